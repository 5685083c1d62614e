"""Renders text templates that contain ``@PLACEHOLDERS@``."""

import re
from collections.abc import Mapping
from importlib.resources import files


def render_template(path: str, includes: Mapping[str, str] = {}, /, **values: object) -> str:
    """Return the template with each placeholder replaced by its value.

    Parameters
    ----------
    path
        The template, relative to the package.
    includes
        Maps a placeholder to the path of another template, which is rendered in its position.
    values
        The value of each placeholder, under its name in lower case.
    """
    values |= {
        placeholder: render_template(include_path, **values)
        for placeholder, include_path in includes.items()
    }
    text = (files("perceptron_sim") / path).read_text("utf-8")
    return re.sub(r"@([A-Z_]+)@", lambda placeholder: str(values[placeholder[1].lower()]), text)
