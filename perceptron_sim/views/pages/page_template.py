"""Assembly of a page's markup, styles, scripts and data into one HTML file."""

import html
import json
from collections.abc import Sequence
from importlib.resources import files
from string import Template

from ...support.text_formatting import escape_unprintable

MAX_DATA_SIZE = 9_700_000  # characters; keeps a page under 10 MB
_VIEWER_SCRIPTS = (
    "formatting",
    "input_events",
    "column_unpacking",
    "value_formatting",
    "track",
    "timeline",
    "track_rendering",
    "value_search",
    "lanes",
    "lane_list",
    "lane_filter",
    "lane_controls",
    "lane_rendering",
    "selected_signal",
    "marker",
    "viewer_navigation",
    "viewer_url",
    "viewer",
)


def render_page(
    name: str,
    *,
    title: str,
    data: object,
    extra_scripts: Sequence[str] = (),
    include_viewer: bool = True,
) -> str:
    """Return the page that is built from the assets ``name``.html, .css and .js.

    Parameters
    ----------
    title
        The document title, as plain text.
    data
        A JSON-serializable value, which the scripts read as ``pageData``.
    extra_scripts
        The names of the scripts that run before ``name``.js, without their extension.
    include_viewer
        Whether the page has the waveform viewer.
    """
    viewer_scripts = _VIEWER_SCRIPTS if include_viewer else ()
    scripts = ["dom", *viewer_scripts, *extra_scripts, name]
    return Template(_read_asset("page.html")).substitute(
        title=html.escape(escape_unprintable(title)),
        style="\n".join(_read_asset(f"{sheet}.css") for sheet in ("page", "viewer", name)),
        body=_read_asset(f"{name}.html"),
        viewer=_read_asset("viewer.html") if include_viewer else "",
        # Escape "<", so that a string in the data cannot close the script element.
        data=json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
        script="\n".join(_read_asset(f"{script}.js") for script in scripts),
    )


def _read_asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")
