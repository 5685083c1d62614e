"""Graph traversals whose call depth does not depend on the depth of the graph."""

from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress

MAX_NESTED_CALLS = 32


def traverse_postorder[Vertex: Hashable](
    roots: Iterable[Vertex], get_successors: Callable[[Vertex], Iterable[Vertex]]
) -> list[Vertex]:
    """Return the vertices reachable from ``roots``, in depth-first postorder.

    ``get_successors`` is called once for each vertex, in preorder. Back edges are ignored.
    """
    order: list[Vertex] = []
    visited: set[Vertex] = set()
    path: list[Vertex] = []
    iterators = [iter(roots)]
    while iterators:
        for vertex in iterators[-1]:
            if vertex not in visited:
                visited.add(vertex)
                path.append(vertex)
                iterators.append(iter(get_successors(vertex)))
                break
        else:
            iterators.pop()
            if path:
                order.append(path.pop())
    return order


class CyclicDependencyError(Exception):
    """The value of a key depends on itself."""


class _DepthExceeded(Exception):
    """Unwinds the call stack to the work loop of a :class:`StackSafeCache`."""


class StackSafeCache[Key: Hashable, Value](dict[Key, Value]):
    """A dictionary that fills a missing key with ``compute(key)``, which may look up other keys.

    The keys in progress are kept on an explicit stack. After ``MAX_NESTED_CALLS`` nested misses
    the Python call stack is unwound, and a loop resumes from the innermost key. An interrupted
    call is repeated once its dependency is cached, so ``compute`` must be safe to call again.
    Two caches must not depend on each other.
    """

    def __init__(self, compute: Callable[[Key], Value]) -> None:
        self._compute = compute
        self._pending: dict[Key, None] = {}  # a stack with a constant-time membership test
        self._max_pending_count = 0

    def __missing__(self, key: Key) -> Value:
        if key in self._pending:
            raise CyclicDependencyError
        self._pending[key] = None
        if len(self._pending) == 1:
            self._resolve_pending()
        elif len(self._pending) > self._max_pending_count:
            raise _DepthExceeded
        else:
            self[key] = self._compute(key)
            self._pending.popitem()
        return self[key]

    def _resolve_pending(self) -> None:
        try:
            while self._pending:
                key = next(reversed(self._pending))
                self._max_pending_count = len(self._pending) + MAX_NESTED_CALLS
                with suppress(_DepthExceeded):
                    self[key] = self._compute(key)
                    self._pending.popitem()
        finally:
            self._pending.clear()
