"""Encoding of class labels as class indices, for training and for prediction."""

import logging
import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from .categories import MIN_COMMON_COUNT, Categorical
from .cell_parsing import (
    BOOLEAN_VALUES,
    create_infinity_error,
    format_list,
    normalize_name,
    parse_number,
    quote_text,
)
from .table_limits import MAX_CLASSES

log = logging.getLogger(__name__)

NO_LABEL = 255
"""The target of a row whose class is unknown."""

_MAX_REST_LABELS = 1000  # a one-versus-rest model stores at most this many negative labels
_MAX_CODE_COUNT = 16


class InvalidLabelError(ValueError):
    """A column cannot be the label. A caller that knows the other columns may suggest one."""


def encode_labels(
    labels: Categorical, column: str, positive: object, format_location: Callable[[int], str]
) -> tuple[NDArray[np.uint8], tuple[str, ...], tuple[str, ...]]:
    """Return the targets, the class names, and the labels merged into class 0 by ``positive``.

    Parameters
    ----------
    labels
        The label of each row. Three or more classes are numbered in sorted order.
    column
        The name of the label column, for messages.
    positive
        The label of class 1 for one-versus-rest classification, or None.
    format_location
        Converts a row index to its source location, for messages.
    """
    names, subject = labels.names, f"the label column {quote_text(column)}"
    check_finite_labels(labels, column, format_location)
    if len(names) < 2:
        contents = f"only one class, {quote_text(names[0])}" if names else "no values"
        raise InvalidLabelError(f"{subject} has {contents}; give rows of two classes or more")
    positive_index = _find_class(names, "1" if positive is None else str(positive))
    if positive is None or positive_index is None:
        if problem := diagnose_labels(labels):
            raise InvalidLabelError(f"{subject} {problem}")
        if positive is not None:
            raise InvalidLabelError(
                f"{subject} has no class {quote_text(str(positive))}; "
                f"give `positive` one of {format_list(names)}"
            )
    if positive is None and len(names) > 2:
        _check_singleton_classes(labels, column, format_location)
        return labels.map_values(range(len(names)), NO_LABEL).astype(np.uint8), names, ()
    positive_index = 1 if positive_index is None else positive_index
    others = names[:positive_index] + names[positive_index + 1 :]
    classes = (
        others[0] if len(others) == 1 else f"not {names[positive_index]}",
        names[positive_index],
    )
    rest = others if _is_one_vs_rest(classes) and len(others) <= _MAX_REST_LABELS else ()
    targets = labels.map_values([index == positive_index for index in range(len(names))], NO_LABEL)
    return targets.astype(np.uint8), classes, rest


def diagnose_labels(labels: Categorical) -> str | None:
    """Return the reason why ``labels`` cannot be classes, or None if they can."""
    count, row_count = len(labels.names), int(labels.counts.sum())
    if count > 2 and _is_measurement(
        [parse_number(name) for name in labels.names[:1000]], row_count
    ):
        return (
            f"looks like a measurement, not classes: it has {count:,} different numbers, "
            f"from {labels.names[0]} to {labels.names[-1]}"
        )
    if count > MAX_CLASSES:
        return (
            f"has {count:,} different values, such as {format_list(labels.names, 3)}, and a "
            f"circuit distinguishes at most {MAX_CLASSES} classes; `positive` selects one-vs-rest"
        )
    return None


def _check_singleton_classes(
    labels: Categorical, column: str, format_location: Callable[[int], str]
) -> None:
    """Reject a misspelled label, which would become a class and shift the other class indices."""
    for row, name, common_name in labels.find_typos():
        raise ValueError(
            f"{format_location(row)}, column {quote_text(column)}: {quote_text(name)} occurs "
            f"only here, and looks like a typo of {quote_text(common_name)}; "
            "correct it, or remove the row"
        )
    rare = np.flatnonzero(labels.counts < MIN_COMMON_COUNT).tolist()
    if len(rare) == 1 == labels.counts[rare[0]]:
        location = format_location(labels.find_first_row(rare[0]))
        log.warning(
            f"Class {quote_text(labels.names[rare[0]])} occurs only on {location}. "
            "If it is a mistake, correct or remove that row."
        )


def _is_measurement(values: list[float | None], row_count: int) -> bool:
    """Whether numeric labels are measurements rather than class codes.

    Codes are integers with two of three properties: they count up from about 0, there are few of
    them, and they repeat.
    """
    numbers = [value for value in values if value is not None]
    if len(numbers) < len(values):
        return False
    if not all(value.is_integer() for value in numbers):
        return True
    count = len(numbers)
    is_consecutive = numbers[0] in (-1, 0, 1) and numbers[-1] < 2 * count
    is_small_set, is_repeated = count <= _MAX_CODE_COUNT, row_count >= 2 * count
    return [is_consecutive, is_small_set, is_repeated].count(True) < 2


def check_finite_labels(
    labels: Categorical, column: str, format_location: Callable[[int], str]
) -> None:
    """Raise ``ValueError`` if a label is infinite. The parameters are as in ``encode_labels``."""
    for index, name in enumerate(labels.names):
        if "inf" in name.lower() and math.isinf(parse_number(name, ".") or 0):
            raise create_infinity_error(format_location(labels.find_first_row(index)), column)


def match_classes(
    labels: Categorical, classes: Sequence[str], rest: Sequence[str]
) -> NDArray[np.uint8]:
    """Encode ``labels`` by a model's ``classes`` and ``rest``, with ``NO_LABEL`` if unknown."""
    known = {normalize_name(name): 0 for name in rest}
    known |= {normalize_name(name): target for target, name in enumerate(classes)}
    if len(classes) == 2 and not _is_one_vs_rest(classes):  # Accept synonyms, such as yes for 1.
        target_of_bit = {
            BOOLEAN_VALUES[name]: target for name, target in known.items() if name in BOOLEAN_VALUES
        }
        words = (*BOOLEAN_VALUES.items(), ("-1", 0))
        known = {word: target_of_bit[bit] for word, bit in words if bit in target_of_bit} | known
    are_unknown_negative = (
        _is_one_vs_rest(classes)
        and not rest
        and _are_like_training_labels(labels.names, classes[1])
    )
    targets = [
        known.get(normalize_name(name), 0 if are_unknown_negative else NO_LABEL)
        for name in labels.names
    ]
    return labels.map_values(targets, NO_LABEL).astype(np.uint8)


def _is_one_vs_rest(classes: Sequence[str]) -> bool:
    return len(classes) == 2 and classes[0] == f"not {classes[1]}"


def _are_like_training_labels(names: Sequence[str], positive: str) -> bool:
    """Whether ``names`` are spelled like ``positive``, for a model that stores no ``rest``."""
    keys, positive_key = [normalize_name(name) for name in names], normalize_name(positive)
    if positive_key in keys:
        return True
    if parse_number(positive_key) is not None:
        return all(key.lstrip("-").isdecimal() for key in keys)
    return not any(positive_key in key or parse_number(key) is not None for key in keys)


def _find_class(names: Sequence[str], name_to_find: str) -> int | None:
    """Return the index of a name in ``names``, or that of a synonym such as ``yes`` for ``1``."""
    keys, name_to_find = [normalize_name(name) for name in names], normalize_name(name_to_find)
    synonyms = [
        word for word, bit in BOOLEAN_VALUES.items() if bit == BOOLEAN_VALUES.get(name_to_find)
    ]
    return next((keys.index(word) for word in [name_to_find, *synonyms] if word in keys), None)
