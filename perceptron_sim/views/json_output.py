"""Serializes a command's result for ``--json``."""

import json
import os
from dataclasses import fields
from typing import Any


def format_json(result: Any) -> str:
    return json.dumps(result, default=_to_json_value, allow_nan=False)


def _to_json_value(value: Any) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    field_names = (field.name for field in fields(value) if field.metadata.get("json", True))
    return {name: getattr(value, name) for name in field_names}
