"""Greedy elimination of the two-term subexpressions that several weighted sums have in common.

Each weight is split into signed digits ``±odd·2**shift``. The digits of one sum with the same odd
factor form a *group*, which is a set of shifted operands. A pair of them that recurs in any groups,
at any common shift and sign, is added once and becomes a new operand.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from heapq import heapify, heappop, heappush
from itertools import combinations
from typing import NamedTuple

from .signed_digits import recode_weight

type Row = Mapping[int, int]
"""The non-zero weights of one sum, by operand index."""
type _Term = tuple[int, int]
"""A shift and an operand index."""
type _GroupKey = tuple[int, int]
"""A row index and an odd factor."""
type _Groups = dict[_GroupKey, dict[_Term, bool]]
"""The terms of each group, and whether each is negative."""

MAX_BLOCK_TERMS = 64  # per group; the time is proportional to this and to the total term count
HEAP_BIT_COST = 1.2  # the logic cells that one more bit costs in a sum
SHARED_ADDER_OVERHEAD = 1.0  # the logic cells of a shared adder, beyond one for each column


class Subexpression(NamedTuple):
    """``first ± second·2**shift``, where ``first`` and ``second`` are operand indices."""

    first: int
    second: int
    shift: int
    negative: bool


def extract_subexpressions(
    rows: Sequence[Row], widths: Sequence[int], window: int = 2
) -> tuple[list[Subexpression], list[Row]]:
    """Return the subexpressions that are estimated to save logic cells, and the rewritten ``rows``.

    ``widths`` holds the bit width of each operand. Subexpression ``k`` is the operand with index
    ``len(widths) + k``, and reads only operands with lower indices. ``window`` is that of
    :func:`recode_weight`; with 2, all digits are powers of two.
    """
    subexpressions: list[Subexpression] = []
    all_widths, rewritten = [*widths], [Counter[int]() for _ in rows]
    for groups in _split_into_blocks(rows, window):
        subexpressions += _Block(groups, all_widths).extract_all()
        for (row_index, odd), terms in groups.items():
            for (shift, operand), negative in terms.items():
                rewritten[row_index][operand] += (-odd if negative else odd) << shift
    return subexpressions, [*rewritten]


def _split_into_blocks(rows: Sequence[Row], window: int) -> Iterator[_Groups]:
    """Partition the operands into blocks, and yield the groups of each block.

    Only terms of one block are paired, which keeps the pair count linear in the term count.
    """
    weights_by_operand = defaultdict[int, dict[int, int]](dict)
    for row_index, row in enumerate(rows):
        for operand, weight in row.items():
            weights_by_operand[operand][row_index] = weight
    block: _Groups = {}
    for operand, weights in weights_by_operand.items():
        is_full = False
        for row_index, weight in weights.items():
            for odd, shift, negative in recode_weight(weight, window):
                group = block.setdefault((row_index, odd), {})
                group[shift, operand] = negative
                is_full |= len(group) >= MAX_BLOCK_TERMS
        if is_full:
            yield block
            block = {}
    yield block


def _describe_pair(a: tuple[_Term, bool], b: tuple[_Term, bool]) -> Subexpression:
    """Return the sum of two signed terms, without their common shift and sign."""
    ((first_shift, first), first_negative), ((shift, second), negative) = (
        (a, b) if a < b else (b, a)
    )
    return Subexpression(first, second, shift - first_shift, negative != first_negative)


class _Block:
    """Rewrites ``groups`` in place, and appends the widths of new operands to ``widths``."""

    def __init__(self, groups: _Groups, widths: list[int]) -> None:
        self._groups, self._widths = groups, widths
        self._pair_counts = Counter[Subexpression]()
        self._uses = defaultdict[int, set[tuple[_GroupKey, int]]](set)  # with the shifts
        for key, group in groups.items():
            self._pair_counts.update(
                _describe_pair(a, b) for a, b in combinations(group.items(), 2)
            )
            for shift, operand in group:
                self._uses[operand].add((key, shift))

    def extract_all(self) -> Iterator[Subexpression]:
        """Replace the pair with the highest gain and yield it, until no pair has a gain."""
        queue = self._rank_pairs(self._pair_counts)
        heapify(queue)
        while queue:
            negated_gain, pair = heappop(queue)
            gain = self._estimate_gain(pair, self._pair_counts[pair])
            if gain < -negated_gain:  # the count has fallen since the pair was queued
                if gain > 0:
                    heappush(queue, (-gain, pair))
            elif self._estimate_gain(pair, len(matches := self._find_matches(pair))) > 0:
                for entry in self._rank_pairs(self._replace_matches(pair, matches)):
                    heappush(queue, entry)
                yield pair

    def _rank_pairs(self, pairs: Mapping[Subexpression, int]) -> list[tuple[float, Subexpression]]:
        """Return the negated gain of each of ``pairs`` that has one, with the pair."""
        counts = self._pair_counts
        gains = ((self._estimate_gain(x, counts[x]), x) for x in pairs if counts[x] > 1)
        return [(-gain, pair) for gain, pair in gains if gain > 0]

    def _estimate_gain(self, pair: Subexpression, use_count: int) -> float:
        """Estimate the logic cells saved. The adder spans only the columns with two bits."""
        column_count = min(self._widths[pair.first] - pair.shift, self._widths[pair.second])
        if column_count < 2:
            return 0
        return use_count * (column_count - 1) * HEAP_BIT_COST - column_count - SHARED_ADDER_OVERHEAD

    def _find_matches(self, pair: Subexpression) -> list[tuple[_GroupKey, int]]:
        """Return the group and the shift of non-overlapping occurrences of ``pair``."""
        matches: dict[tuple[_GroupKey, int], None] = {}
        for key, shift in sorted(self._uses[pair.first]):
            group = self._groups[key]
            expected_sign = group[shift, pair.first] != pair.negative
            overlaps = pair.first == pair.second and (key, shift - pair.shift) in matches
            if group.get((shift + pair.shift, pair.second)) == expected_sign and not overlaps:
                matches[key, shift] = None
        return [*matches]

    def _replace_matches(
        self, pair: Subexpression, matches: Sequence[tuple[_GroupKey, int]]
    ) -> Counter[Subexpression]:
        """Replace ``matches`` of ``pair`` by a new operand, and return the pairs that it is in."""
        new_operand, new_pairs = len(self._widths), Counter[Subexpression]()
        top_columns = self._widths[pair.first], self._widths[pair.second] + pair.shift
        self._widths.append(max(*top_columns, min(top_columns) + 1))
        for key, shift in matches:
            group = self._groups[key]
            new_term = (shift, new_operand), group[shift, pair.first]
            for term in (shift, pair.first), (shift + pair.shift, pair.second):
                removed = term, group.pop(term)
                self._uses[term[1]].remove((key, term[0]))
                self._pair_counts.subtract(_describe_pair(removed, x) for x in group.items())
            added_pairs = [_describe_pair(new_term, x) for x in group.items()]
            self._pair_counts.update(added_pairs)
            new_pairs.update(added_pairs)
            group[new_term[0]] = new_term[1]
            self._uses[new_operand].add((key, shift))
        return new_pairs
