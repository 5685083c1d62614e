"""Binary decision diagrams (BDDs), which are canonical for a given variable order."""

from collections import Counter
from collections.abc import Iterable
from functools import cache

from ..aig import FALSE, TRUE, Aig, BooleanGraph, Literal
from ..cones import sort_topologically

_MAX_INPUTS = 300  # bounds the recursion depth
_MAX_SIFTING_STEPS = 300_000
_SIFTING_STEPS_PER_PAIR = 150  # a pass swaps each pair of variables about twice


class BddLimitError(Exception):
    """BDD construction exceeded its input limit or step budget."""


class BddManager(BooleanGraph):
    """The BDDs of ``signals`` in ``aig``, built within ``max_steps`` AND operations.

    Equal functions have equal literals.

    Attributes
    ----------
    order
        The input names, from the top level down.
    roots
        The BDD literal of each of ``signals``.
    """

    def __init__(self, aig: Aig, signals: list[int], max_steps: int) -> None:
        if len(aig.inputs) > _MAX_INPUTS:
            raise BddLimitError
        super().__init__()
        cone = sort_topologically(
            [x >> 1 for x in signals], lambda node: [x >> 1 for x in aig.gates.get(node, ())]
        )
        names = {x >> 1: name for name, x in aig.inputs.items()}
        self.order = [names[node] for node in reversed(cone) if node in names]
        self._nodes = [(len(self.order), FALSE, FALSE)]  # level, high and low
        self._levels: list[dict[tuple[int, int], int]] = [{} for _ in self.order]
        self._step_budget = max_steps

        node_literals = {0: FALSE}
        for level, name in enumerate(self.order):
            node_literals[aig.inputs[name] >> 1] = self.get_or_add_node(level, TRUE, FALSE)
        for node in cone:
            if node in aig.gates:
                node_literals[node] = self.and_(
                    *(node_literals[x >> 1] ^ x & 1 for x in aig.gates[node])
                )
        self.roots = [node_literals[x >> 1] ^ x & 1 for x in signals]

    def get_or_add_node(self, level: int, high: int, low: int) -> int:
        """Return the BDD with the cofactors ``high`` and ``low`` for the variable at ``level``."""
        if high == low:
            return low
        key = high ^ low & 1, low & ~1  # the low branch is never inverted
        if key not in self._levels[level]:
            self._levels[level][key] = len(self._nodes)
            self._nodes.append((level, *key))
        return 2 * self._levels[level][key] + (low & 1)

    def get_top_level(self, *literals: int) -> int:
        """Return the first level that any of ``literals`` depends on."""
        return min(self._nodes[x >> 1][0] for x in literals)

    def get_cofactors(self, literal: int, level: int) -> tuple[int, int]:
        """Return the high and low cofactors of ``literal``, which has no node above ``level``."""
        node_level, high, low = self._nodes[literal >> 1]
        return (
            (high ^ literal & 1, low ^ literal & 1) if node_level == level else (literal, literal)
        )

    def _create_and_node(self, pair: tuple[Literal, Literal]) -> Literal:
        if len(self._and_cache) > self._step_budget:
            raise BddLimitError
        a, b = pair
        level = min(self._nodes[a >> 1][0], self._nodes[b >> 1][0])
        (a1, a0), (b1, b0) = self.get_cofactors(a, level), self.get_cofactors(b, level)
        return self.get_or_add_node(level, self.and_(a1, b1), self.and_(a0, b0))

    def compute_support(self, literals: Iterable[int]) -> frozenset[int]:
        """Return the levels that ``literals`` depend on."""
        nodes = sort_topologically(
            [x >> 1 for x in literals],
            lambda node: [x >> 1 for x in self._nodes[node][1:] if x > TRUE],
        )
        return frozenset(self._nodes[node][0] for node in nodes if node)

    def compute_implied_literals(self, literal: int) -> frozenset[int]:
        """Return ``2 * level + inverted`` for the variable values that ``literal`` implies."""

        @cache
        def collect(x: int) -> frozenset[int]:
            if x <= TRUE:
                return frozenset()
            level = self.get_top_level(x)
            high, low = self.get_cofactors(x, level)
            if FALSE in (high, low):
                return collect(high or low) | {2 * level if high else 2 * level + 1}
            return collect(high) & collect(low)

        return collect(literal)

    def quantify_existentially(self, literal: int, levels: frozenset[int]) -> int:
        """Return the BDD that is 1 where ``literal`` is 1 for some values at ``levels``."""

        @cache
        def quantify(x: int) -> int:
            if x <= TRUE:
                return x
            level = self.get_top_level(x)
            high, low = map(quantify, self.get_cofactors(x, level))
            return (
                self.or_(high, low) if level in levels else self.get_or_add_node(level, high, low)
            )

        return quantify(literal)

    def restrict_to_care_set(self, literal: int, care: int) -> int:
        """Return a BDD that equals ``literal`` where ``care`` is 1, and is usually smaller."""

        @cache
        def restrict(x: int, care: int) -> int:
            if x <= TRUE or care <= TRUE:
                return x if care else FALSE
            level = self.get_top_level(x, care)
            (x1, x0), (care1, care0) = (
                self.get_cofactors(x, level),
                self.get_cofactors(care, level),
            )
            if x1 == x0:
                return restrict(x, self.or_(care1, care0))
            if FALSE in (care1, care0):
                return restrict(x1, care1) if care1 else restrict(x0, care0)
            return self.get_or_add_node(level, restrict(x1, care1), restrict(x0, care0))

        return restrict(literal, care)

    def sift_variables(self) -> None:
        """Move each variable in turn to the level that minimises the node count."""
        use_counts = Counter(x >> 1 for x in self.roots)
        for level in self._levels:
            for key, node in list(level.items()):
                if use_counts[node]:
                    use_counts.update(x >> 1 for x in key)
                else:
                    del level[key]
        self._and_cache.clear()
        self._step_budget = min(_SIFTING_STEPS_PER_PAIR * len(self.order) ** 2, _MAX_SIFTING_STEPS)
        size, before = sum(map(len, self._levels)), None
        while size != before:
            before = size
            for name in list(self.order):
                position = best = self.order.index(name)
                best_size = size
                for end in 0, len(self.order) - 1:
                    while (
                        position != end
                        and self._step_budget > 0
                        and (size < 2 * best_size or (end and position < best))
                    ):
                        size += self._swap_levels(position if end else position - 1, use_counts)
                        position += 1 if end else -1
                        best_size, best = (
                            (size, position) if size < best_size else (best_size, best)
                        )
                while position != best:
                    size += self._swap_levels(
                        position if position < best else position - 1, use_counts
                    )
                    position += 1 if position < best else -1

    def _swap_levels(self, top: int, use_counts: Counter[int]) -> int:
        """Swap the levels ``top`` and ``top + 1`` in place. Return the change in node count."""
        upper, lower = self._levels[top : top + 2]
        before = len(upper) + len(lower)
        self._step_budget -= before + 1
        mixed = {
            node: (key, *(self.get_cofactors(x, top + 1) for x in key))
            for key, node in upper.items()
            if self.get_top_level(*key) == top + 1
        }
        for key, *_ in mixed.values():
            del upper[key]
            use_counts.subtract(x >> 1 for x in key)
        for level, nodes in (top + 1, upper), (top, lower):
            self._levels[level] = nodes
            for key, node in nodes.items():
                self._nodes[node] = (level, *key)
        self.order[top : top + 2] = self.order[top + 1], self.order[top]

        first_new = len(self._nodes)
        for key, node in list(lower.items()):
            if not use_counts[node]:
                del lower[key]
                use_counts.subtract(x >> 1 for x in key)
        for node, (_, high, low) in mixed.items():
            key = (
                self.get_or_add_node(top + 1, high[0], low[0]),
                self.get_or_add_node(top + 1, high[1], low[1]),
            )
            self._nodes[node], lower[key] = (top, *key), node
            use_counts.update(x >> 1 for x in key)
        use_counts.update(x >> 1 for _, *key in self._nodes[first_new:] for x in key)
        return len(upper) + len(lower) - before

    def build_multiplexers(self, aig: Aig, literals: Iterable[int]) -> list[int]:
        """Add the BDDs ``literals`` to ``aig`` as multiplexers, and return their AIG literals."""
        node_literals = {0: FALSE}

        def build_literal(literal: int) -> int:
            if literal >> 1 not in node_literals:
                node_literals[literal >> 1] = build_multiplexer(*self._nodes[literal >> 1])
            return node_literals[literal >> 1] ^ literal & 1

        def build_multiplexer(level: int, high: int, low: int) -> int:
            a, below = aig.inputs[self.order[level]], self.get_top_level(high, low)
            (p, q), (r, s) = self.get_cofactors(high, below), self.get_cofactors(low, below)
            if p == s != q == r:  # depends only on the XOR of the two variables
                return aig.mux(
                    aig.xor(a, aig.inputs[self.order[below]]), build_literal(q), build_literal(p)
                )
            return aig.mux(a, build_literal(high), build_literal(low))

        return [build_literal(literal) for literal in literals]
