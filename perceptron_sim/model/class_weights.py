"""Resolves the option ``class_weight`` to the weights that a core multiplies its step by."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Literal

from ..support.text_formatting import format_count

type ClassWeights = tuple[Fraction, ...]
"""The weight of each class, of which the smallest is 1. It is empty if all are equal."""
type ClassWeightOption = Literal["balanced"] | tuple[Fraction, ...] | Mapping[str, Fraction]

MAX_CLASS_WEIGHT = 1 << 24
SIGNIFICANT_BITS = 4  # of a small weight; each set bit costs the core an adder


def resolve_class_weights(
    option: ClassWeightOption | None, classes: Sequence[str], row_counts: Sequence[float] = ()
) -> ClassWeights:
    """Return the rounded weights for ``classes``. ``"balanced"`` requires their ``row_counts``."""
    if option is None:
        return ()
    if isinstance(option, str):
        # A class without rows is never a target, so it gets the smallest weight.
        return normalize_class_weights([1 / Fraction(n or max(row_counts)) for n in row_counts])
    class_list = ", ".join(map(repr, classes[:8])) + (", …" if len(classes) > 8 else "")
    if isinstance(option, Mapping):
        if unknown := [name for name in option if name not in classes]:
            raise ValueError(
                f"`class_weight` names {unknown[0]!r}, and the classes are {class_list}"
            )
        return normalize_class_weights([option.get(name, Fraction(1)) for name in classes])
    if len(option) != len(classes):
        raise ValueError(
            f"`class_weight` has {format_count(len(option), 'weight')} for {len(classes)} classes; "
            f"give one each, in the order {class_list}"
        )
    return normalize_class_weights(option)


def normalize_class_weights(weights: Sequence[Fraction]) -> ClassWeights:
    """Scale ``weights`` so that the smallest is 1, and round them.

    Each is rounded to an integer, or to ``SIGNIFICANT_BITS`` bits where that is finer.
    """
    if not weights:
        return ()
    ratios = [weight / min(weights) for weight in weights]
    if max(ratios) > MAX_CLASS_WEIGHT:
        raise ValueError(
            f"the largest class weight must be at most {MAX_CLASS_WEIGHT:,} times the smallest"
        )
    scales = [1 << max(SIGNIFICANT_BITS - int(ratio).bit_length(), 0) for ratio in ratios]
    rounded = tuple(
        Fraction(round(r * scale), scale) for r, scale in zip(ratios, scales, strict=True)
    )
    return rounded if max(rounded) > 1 else ()


def format_class_weights(class_weights: ClassWeights) -> str:
    """Return ``class_weights`` as the command line takes them."""
    return ",".join(f"{float(weight):.10g}" for weight in class_weights)
