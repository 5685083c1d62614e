"""Incremental timing analysis, which keeps edits of a network within a depth limit."""

from .threshold_network import ThresholdNetwork


class DepthBounds:
    """Conservative arrival and required depths of the nodes of ``network``.

    Attributes
    ----------
    arrival
        For each node, an upper bound on its depth.
    required
        For each node, a depth at which no output exceeds ``max_depth``.
    """

    def __init__(self, network: ThresholdNetwork, max_depth: int) -> None:
        self._network = network
        self.arrival = network.compute_depths()
        self.required = network.compute_required_depths(max_depth)
        self._undo_log: list[tuple[dict[int, int], int, int]] = []

    def update(self, node: int) -> None:
        """Tighten the bounds after the fan-ins of ``node`` changed."""
        neurons, arrival, required = self._network.neurons, self.arrival, self.required
        queue = [node]
        for x in queue:
            depth = neurons[x].compute_depth(arrival)
            if depth > arrival[x]:
                self._assign(arrival, x, depth)
                queue += self._network.readers[x]
        queue = [node]
        for x in queue:
            for source in neurons[x].weights if x in neurons else ():
                if required[source] >= required[x]:
                    self._assign(required, source, required[x] - 1)
                    queue.append(source)

    def commit(self) -> None:
        """Keep the updates since the last commit."""
        self._undo_log.clear()

    def roll_back(self) -> None:
        """Undo the updates since the last commit."""
        while self._undo_log:
            depths, node, depth = self._undo_log.pop()
            depths[node] = depth

    def _assign(self, depths: dict[int, int], node: int, depth: int) -> None:
        self._undo_log.append((depths, node, depths[node]))
        depths[node] = depth
