"""Certificates that a function is not linearly separable, and their exact verification."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

from ..support.errors import CheckFailed
from .truth_tables import TruthTable

MAX_EXPANDED_ROWS = 10_000


@dataclass(frozen=True)
class Certificate:
    """Two equally large multisets of true and false rows, with equal column sums.

    For any weights, both sides have the same ``Σu``. The true rows require ``Σu > 0`` and the false
    rows require ``Σu ≤ 0``, so no weights exist.
    """

    true_rows: tuple[str, ...]
    false_rows: tuple[str, ...]

    @property
    def row_counts(self) -> tuple[Mapping[str, int], Mapping[str, int]]:
        """The multiplicity of each true row and of each false row."""
        return Counter(self.true_rows), Counter(self.false_rows)


@dataclass(frozen=True)
class CountedCertificate(Certificate):
    """A certificate that stores each row once, with its multiplicity.

    Used above ``MAX_EXPANDED_ROWS`` rows per side, which pair features can require.
    """

    true_repeats: tuple[int, ...]
    false_repeats: tuple[int, ...]

    @property
    def row_counts(self) -> tuple[Mapping[str, int], Mapping[str, int]]:
        return (
            dict(zip(self.true_rows, self.true_repeats, strict=True)),
            dict(zip(self.false_rows, self.false_repeats, strict=True)),
        )


def build_certificate(
    table: TruthTable, repeats: Mapping[int, int], *, pairs: bool = False
) -> Certificate:
    """Build and verify the certificate for ``table`` where row ``r`` occurs ``repeats[r]`` times.

    If ``pairs`` is true, the column sums include the products of input pairs.
    """
    rows = {
        f"{row:0{table.input_count}b}": repeat_count
        for row, repeat_count in sorted(repeats.items())
    }
    true_counts = Counter({row: n for row, n in rows.items() if table.outputs[int(row, 2)] == "1"})
    false_counts = Counter(rows) - true_counts
    if true_counts.total() <= MAX_EXPANDED_ROWS:
        certificate = Certificate(tuple(true_counts.elements()), tuple(false_counts.elements()))
    else:
        certificate = CountedCertificate(
            tuple(true_counts),
            tuple(false_counts),
            tuple(true_counts.values()),
            tuple(false_counts.values()),
        )
    check_certificate(table, certificate, pairs=pairs)
    return certificate


def check_certificate(table: TruthTable, certificate: Certificate, *, pairs: bool = False) -> None:
    """Raise ``CheckFailed`` unless ``certificate`` is valid for ``table``.

    If ``pairs`` is true, the column sums include the products of input pairs.
    """
    true_counts, false_counts = certificate.row_counts
    labels_match = all(
        repeat_count > 0 and table.outputs[int(row, 2)] == output
        for side, output in ((true_counts, "1"), (false_counts, "0"))
        for row, repeat_count in side.items()
    )
    if not (
        true_counts
        and labels_match
        and compute_column_sums(true_counts, pairs) == compute_column_sums(false_counts, pairs)
    ):
        raise CheckFailed("the proof that no neuron computes this function failed its exact check")


def compute_column_sums(side: Mapping[str, int], pairs: bool) -> dict[tuple[int, ...], int]:
    """Return the nonzero feature sums of the row multiset ``side``, keyed by input indices.

    The key ``()`` is the bias. If ``pairs`` is true, products of input pairs are included.
    """
    sums: Counter[tuple[int, ...]] = Counter()
    for row, repeat_count in side.items():
        set_bits = [index for index, bit in enumerate(row) if bit == "1"]
        for degree in range(3 if pairs else 2):
            sums.update(dict.fromkeys(combinations(set_bits, degree), repeat_count))
    return sums
