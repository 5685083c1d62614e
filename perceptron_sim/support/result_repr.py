"""The text and HTML representations of results, for a prompt and for Jupyter."""

import reprlib
from collections.abc import Callable
from functools import singledispatch
from typing import Any

EXCLUDE_FROM_JSON = {"json": False}  # the metadata of a dataclass field that the JSON omits


@singledispatch
def render_result_html(result: object) -> str | None:
    """Return the HTML of ``result`` for Jupyter, or None if it has none.

    Result types are defined below the views, so ``commands`` registers the implementation.
    """
    return None


class _BriefRepr(reprlib.Repr):
    def __init__(self) -> None:
        super().__init__(maxstring=70)

    def repr_tuple(self, value: tuple[Any, ...], level: int) -> str:
        is_nested = value and isinstance(value[0], tuple)  # such as one weight row per class
        return "(...)" if is_nested else super().repr_tuple(value, level)

    def repr_float(self, value: float, level: int) -> str:
        return repr(float(f"{value:.6g}"))

    def repr_instance(self, value: Any, level: int) -> str:
        """Represent a path or a format by its text."""
        if value is None or isinstance(value, bool):
            return repr(value)
        return self.repr_str(str(value), level)


def _get_nested_attribute(value: object, path: str) -> object:
    """Return the attribute at the dotted ``path``, or None if an intermediate one is None."""
    for name in path.split("."):
        if value is None:
            break
        value = getattr(value, name)
    return value


def add_repr_methods[C: type[Any]](*attribute_paths: str) -> Callable[[C], C]:
    """Return a class decorator that adds ``_repr_html_``, and a ``repr`` of ``attribute_paths``."""

    def format_repr(self: object) -> str:
        fields = [
            f"{path.rpartition('.')[2]}={_BriefRepr().repr(value)}"
            for path in attribute_paths
            if (value := _get_nested_attribute(self, path)) is not None
        ]
        return f"{type(self).__name__}({', '.join([*fields, '...'])})"

    def decorate(cls: C) -> C:
        for name, method in {"__repr__": format_repr, "_repr_html_": render_result_html}.items():
            setattr(cls, name, method)
        return cls

    return decorate
