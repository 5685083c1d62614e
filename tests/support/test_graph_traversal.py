import pytest

from perceptron_sim.support.graph_traversal import (
    CyclicDependencyError,
    StackSafeCache,
    traverse_postorder,
)

DEPTH = 20_000


def test_postorder_visits_successors_in_order_and_ignores_back_edges():
    successors = {"a": "bc", "b": "d", "c": "da", "d": "", "e": "b"}
    assert traverse_postorder("ae", successors.get) == list("dbcae")


def test_postorder_handles_a_path_longer_than_the_recursion_limit():
    assert traverse_postorder([DEPTH], lambda n: [n - 1] if n else []) == list(range(DEPTH + 1))


def test_cache_computes_each_key_of_a_deep_recurrence_at_most_twice():
    calls = []

    def compute_triangular_number(n):
        calls.append(n)
        return n + cache[n - 1] if n else 0

    cache = StackSafeCache(compute_triangular_number)
    assert cache[DEPTH] == DEPTH * (DEPTH + 1) // 2
    assert len(calls) <= 2 * (DEPTH + 1)


@pytest.mark.parametrize("cycle_length", [1, 3, 1000])
def test_cache_detects_a_cycle_and_stays_usable(cycle_length):
    cache = StackSafeCache(lambda n: cache[(n + 1) % cycle_length] if n >= 0 else "leaf")
    with pytest.raises(CyclicDependencyError):
        cache[0]
    assert cache[-1] == "leaf"
