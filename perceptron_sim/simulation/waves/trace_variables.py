"""The interface between a simulation and its trace sinks: variables and per-cycle values.

Values arrive in consecutive batches, with one column per variable and one element per cycle.
Integer columns have any NumPy integer dtype, or ``object`` above 63 bits. Real columns are float64.
"""

import re
import sys
from dataclasses import dataclass

import numpy as np

from ...support.text_formatting import escape_unprintable

PERIOD_NS = 10
UNBOUNDED_STOP = sys.maxsize


@dataclass(frozen=True)
class Variable:
    """A traced signal.

    A ``width`` of 0 denotes a real number. ``is_analog`` tells viewers to plot the signal.
    ``alias`` is the user's name for it, which may be any text. ``bit_range`` is its declared range,
    such as ``[15:8]``, if that is not ``[width-1:0]``. ``is_event`` marks a Verilog named event,
    which triggers at an instant and holds no value.
    """

    scope: tuple[str, ...]
    name: str
    width: int
    signed: bool = False
    is_analog: bool = False
    alias: str = ""
    bit_range: str = ""
    is_event: bool = False

    @property
    def path(self) -> str:
        return ".".join((*self.scope, self.name))


def find_change_indices(column: np.ndarray, previous: np.ndarray | None = None) -> np.ndarray:
    """Return the indices at which ``column`` differs from its preceding element.

    ``previous`` is a one-element array with the value before index 0. If it is None, index 0 counts
    as a change. NaN equals NaN.
    """
    shifted = np.concatenate((column[:1] if previous is None else previous, column[:-1]))
    is_change = column != shifted
    if column.dtype.kind == "f":
        is_change &= ~(np.isnan(column) & np.isnan(shifted))
    is_change[:1] |= previous is None
    return np.flatnonzero(is_change)


def parse_cycle_range(value: str | range) -> range:
    """Parse ``A:B`` as ``range(A, B)``. A defaults to 0, and B to ``UNBOUNDED_STOP``."""
    text = str(value)
    if isinstance(value, range) and value.step == 1:
        text = f"{value.start}:{value.stop}"
    match = re.fullmatch(r"\s*([0-9]{0,18})\s*:\s*([0-9]{0,18})\s*", text)
    if not match:
        raise ValueError(
            f"a cycle range must have the form 100:200, 100: or :200; "
            f"got '{escape_unprintable(text)}'"
        )
    cycles = range(int(match[1] or 0), int(match[2] or UNBOUNDED_STOP))
    if not cycles:
        raise ValueError(
            f"the cycle range {text.strip()} is empty; A:B excludes B and requires A < B"
        )
    return cycles
