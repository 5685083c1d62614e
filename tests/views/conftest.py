import pytest

from browsers import FIREFOX, launch_browser
from tools import needs

BROWSERS = [
    pytest.param("chromium", marks=needs("chromium", "chromedriver")),
    pytest.param("firefox", marks=needs(FIREFOX)),
]


@pytest.fixture(scope="session", params=BROWSERS)
def browser(request, tmp_path_factory):
    with launch_browser(request.param, tmp_path_factory.mktemp(request.param)) as tab:
        yield tab


@pytest.fixture
def open_page(browser):
    """A function that opens a page. Any script error or network request fails the test."""
    browser.errors.clear()
    yield browser.open
    assert not browser.errors
