"""Categorical columns: the classes of a label, or the categories of a text input."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .cell_parsing import format_number, is_missing, normalize_name, parse_number, strip_quotes
from .rank_statistics import compute_significance

MIN_COMMON_COUNT = 5  # a name that occurs this often is assumed to be spelled correctly


@dataclass(frozen=True, eq=False)
class Categorical:
    """A column as its distinct ``names`` and each row's ``index`` into them, or −1 if missing."""

    names: tuple[str, ...]
    index: NDArray[np.intp]

    @classmethod
    def from_numbers(cls, values: NDArray[np.float64]) -> Self:
        """Return a category for each distinct number in ``values``, in ascending order."""
        distinct = np.unique(values[~np.isnan(values)])
        index = np.where(np.isnan(values), -1, np.searchsorted(distinct, values))
        return cls(tuple(map(format_number, distinct.tolist())), index)

    @property
    def counts(self) -> NDArray[np.intp]:
        """The number of rows that hold each name."""
        return np.bincount(self.index + 1, minlength=len(self.names) + 1)[1:]

    def find_first_row(self, name_index: int) -> int:
        """Return the index of the first row that holds ``names[name_index]``."""
        return int(np.argmax(self.index == name_index))

    def map_values(self, values: Sequence[int], missing: int = -1) -> NDArray[np.intp]:
        """Return ``values[i]`` for each row with ``names[i]``, and ``missing`` for the rest."""
        return np.array([*values, missing], np.intp)[self.index]

    def find_typos(self) -> Iterator[tuple[int, str, str]]:
        """Yield ``(row, name, common_name)`` for each unique name close to a common one."""
        counts = self.counts
        common = [self.names[i] for i in np.flatnonzero(counts >= MIN_COMMON_COUNT)]
        for rare_index in np.flatnonzero(counts == 1).tolist():
            rare_name = self.names[rare_index]
            similar = (
                name for name in common if _is_typo(normalize_name(rare_name), normalize_name(name))
            )
            if common_name := next(similar, None):
                yield self.find_first_row(rare_index), rare_name, common_name

    def merge_spellings(self, *, keep_case: bool = False) -> Self:
        """Merge the spellings of each name into the first, and sort the names.

        ``keep_case`` keeps apart the spellings that differ in anything but quotes and padding.
        """
        keys = [
            (normalize_name(name), strip_quotes(name) if keep_case else "")
            if count and not is_missing(name)
            else None
            for name, count in zip(self.names, self.counts, strict=True)
        ]
        first_spelling = {
            key: name for key, name in zip(keys[::-1], self.names[::-1], strict=True) if key
        }
        is_numeric = all(parse_number(name) is not None for name, _ in first_spelling)
        ordered = sorted(first_spelling, key=lambda key: (is_numeric and parse_number(key[0]), key))
        ranks = {key: i for i, key in enumerate(ordered)}
        names = tuple(key[0] if is_numeric else first_spelling[key].strip() for key in ordered)
        return type(self)(names, self.map_values([ranks[key] if key else -1 for key in keys]))

    def match_categories(self, known: tuple[str, ...]) -> Self:
        """Re-index the rows by a model's ``known`` categories, with ``len(known)`` for others.

        A different spelling matches a category unless it matches several.
        """
        exact = {strip_quotes(name): i for i, name in enumerate(known)}
        keys = Counter(map(normalize_name, known))
        normalized = {key: i for i, key in enumerate(map(normalize_name, known)) if keys[key] == 1}
        indices = [
            exact.get(
                strip_quotes(name),
                -1 if is_missing(name) else normalized.get(normalize_name(name), len(known)),
            )
            for name in self.names
        ]
        return type(self)(known, self.map_values(indices))


def is_case_sensitive(
    case_insensitive: Categorical, case_sensitive: Categorical, classes: Categorical
) -> bool:
    """Whether spellings such as ``AA`` and ``aa`` are different categories.

    They are if the column has no other names, or if they are associated with ``classes``. The first
    two arguments are the same column, with and without its spellings merged.
    """
    spellings = Counter(map(normalize_name, case_sensitive.names))
    mixed_case = [
        i for i, name in enumerate(case_insensitive.names) if spellings[normalize_name(name)] > 1
    ]
    groups = ((case_insensitive.index == i) & (classes.index >= 0) for i in mixed_case)
    return len(case_insensitive.names) == len(mixed_case) == 1 or any(
        compute_significance(classes.index[rows], case_sensitive.index[rows]) > 2 for rows in groups
    )


def _is_typo(rare_name: str, common_name: str) -> bool:
    """Whether two names differ by one insertion, deletion, substitution or transposition.

    A difference in digits does not count.
    """
    a, b = rare_name, common_name
    for _ in range(2):  # Strip the common prefix, and then the common suffix.
        prefix_length = next(
            (i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b))
        )
        a, b = a[prefix_length:][::-1], b[prefix_length:][::-1]
    is_single_edit = max(len(a), len(b)) == 1 or (len(a) == 2 and a == b[::-1])
    return is_single_edit and len(common_name) > 1 and not (a + b).isdigit()
