"""The types of option values, and the parser that validates and normalizes each."""

import math
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from perceptron_hdl import Format


@dataclass(frozen=True)
class ValueType:
    """How the value of an option is documented and parsed.

    Attributes
    ----------
    description
        The accepted Python types, for docstrings.
    parse
        Takes a value and the option's name. Returns the normalized value, or
        raises ``ValueError``. It must accept its own result, for ``dataclasses.replace``.
    from_text
        Converts a command-line argument before ``parse``. ``bool`` makes the option a flag.
    repeatable
        Whether the command line accepts the option more than once, and passes a tuple.
    """

    description: str
    parse: Callable[[Any, str], Any] = lambda value, _name: value
    from_text: Callable[[str], Any] = str
    repeatable: bool = False


def parse_integer(value: Any, name: str) -> int:
    from ..model.exact_numbers import validate_integer

    if value is None:
        raise ValueError(f"`{name}` must be an integer; got None")
    return int(validate_integer(value, f"`{name}`"))


def parse_number(value: Any, name: str) -> Fraction:
    from ..model.exact_numbers import parse_exact_number

    return parse_exact_number(value, f"`{name}`")


def parse_weights(value: Any, _name: str) -> tuple[Fraction, ...]:
    from ..model.exact_numbers import parse_exact_numbers

    return parse_exact_numbers(value, "weight")


def parse_class_weight(value: Any, name: str) -> Any:
    """Parse ``"balanced"``, a weight for each class, or a mapping from classes to weights."""
    from ..model.exact_numbers import parse_exact_numbers

    if isinstance(value, str) and value.strip().lower() == "balanced":
        return "balanced"
    numbers = list(value.values()) if isinstance(value, Mapping) else value
    try:
        weights = parse_exact_numbers(numbers, "weight")
    except ValueError:
        raise ValueError(
            f"`{name}` must be 'balanced' or a number for each class, as in 1,20; got {value!r}"
        ) from None
    if any(weight <= 0 for weight in weights):
        raise ValueError(f"each `{name}` must be positive; got {float(min(weights)):g}")
    return (
        dict(zip(map(str, value), weights, strict=True)) if isinstance(value, Mapping) else weights
    )


def parse_missing_values(value: Any, name: str) -> tuple[float, ...]:
    """Parse numbers, comma-separated text or ``"none"`` into a sorted tuple."""
    items = value if isinstance(value, Iterable) else [value]
    if isinstance(value, str):
        items = [] if value.strip().lower() == "none" else value.replace("−", "-").split(",")
    with suppress(TypeError, ValueError, OverflowError):
        numbers = {float(item) for item in items}
        if all(map(math.isfinite, numbers)):
            return tuple(sorted(numbers))
    raise ValueError(f"`{name}` must be 'none' or finite numbers, as in -9999,999; got {value!r}")


def parse_paths(value: Any, name: str) -> tuple[Path, ...]:
    """Return one path, or an iterable of paths, as a tuple."""
    try:
        return tuple(map(Path, [value] if isinstance(value, str | os.PathLike) else value))
    except TypeError:
        raise ValueError(f"`{name}` must be a path or a list of paths; got {value!r}") from None


def parse_format(value: Any, _name: str) -> Format:
    from perceptron_hdl import Format

    return Format.parse(value)


def parse_integers(value: Any, name: str) -> tuple[int, ...]:
    values = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return tuple(parse_integer(item, name) for item in values)


def parse_layer_sizes(value: Any, name: str) -> tuple[int, ...]:
    """Parse the neuron count of one or two hidden layers."""
    sizes = parse_integers(value, name)
    if not 1 <= len(sizes) <= 2:
        raise ValueError(f"`{name}` takes the sizes of one or two hidden layers; got {len(sizes)}")
    if min(sizes) < 1:
        raise ValueError(f"each of `{name}` needs at least one neuron; got {min(sizes):,}")
    return sizes


def split_integers(text: str) -> list[int]:
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        raise ValueError(f"expected comma-separated integers; got {text!r}") from None


def make_integer_type(minimum: int, maximum: int | None = None) -> ValueType:
    """Return the type of integers from ``minimum`` to ``maximum``, both included."""
    bounds = f"at least {minimum:,}" if maximum is None else f"from {minimum:,} to {maximum:,}"

    def parse(value: Any, name: str) -> int:
        integer = parse_integer(value, name)
        if integer < minimum or (maximum is not None and integer > maximum):
            raise ValueError(f"`{name}` must be {bounds}; got {integer:,}")
        return integer

    return ValueType(f"int, {bounds}", parse, int)


def make_number_type(is_valid: Callable[[Fraction], bool], requirement: str) -> ValueType:
    """Return the type of exact numbers that satisfy ``is_valid``, as ``requirement`` words it."""

    def parse(value: Any, name: str) -> Fraction:
        number = parse_number(value, name)
        if not is_valid(number):
            raise ValueError(f"`{name}` must be {requirement}; got {value}")
        return number

    return ValueType(f"number or str, {requirement}", parse)


def make_choice_type(*choices: str | int) -> ValueType:
    """Return the type of the values in ``choices``."""
    description = " or ".join(map(repr, choices))

    def parse(value: Any, name: str) -> str | int:
        if value not in choices:
            raise ValueError(f"`{name}` must be {description}; got {value!r}")
        return choices[choices.index(value)]

    return ValueType(description, parse, type(choices[0]))


TEXT = ValueType("str")
TEXT_LIST = ValueType("sequence of str", repeatable=True)
PATH = ValueType("str or path")
PATH_LIST = ValueType("str, path, or sequence of them", parse_paths, repeatable=True)
FLAG = ValueType("bool", lambda value, _name: bool(value), bool)
INTEGER = ValueType("int", parse_integer, int)
INTEGERS = ValueType("int or sequence of int", parse_integers, split_integers)
LAYER_SIZES = ValueType("int, or sequence of one or two", parse_layer_sizes, split_integers)
FLOAT = ValueType("float", from_text=float)
NUMBER = ValueType("number or str", parse_number)
WEIGHTS = ValueType("sequence of numbers, or comma-separated str", parse_weights)
CLASS_WEIGHT = ValueType("'balanced', numbers, comma-separated str, or dict", parse_class_weight)
MISSING_VALUES = ValueType("numbers, comma-separated str, or 'none'", parse_missing_values)
FORMAT = ValueType("str or Format", parse_format)
CYCLE_RANGE = ValueType("str or range")
CALLBACK = ValueType("callable")
