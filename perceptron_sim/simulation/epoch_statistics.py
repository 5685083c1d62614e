"""Accumulates the mistakes, the updates and the perceptron criterion of each epoch."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from ..model.code_arrays import Array
from ..model.learning_rule import Decisions

DENSE_HISTORY_EPOCHS = 1000


@dataclass(frozen=True)
class Epoch:
    """The statistics of one epoch, numbered from 1.

    ``criterion`` is the total distance of the mistakes from the boundary: ``−Σ u·t`` for two
    classes. ``weights`` and ``bias`` are the values at the end of the epoch, if they were recorded.
    """

    epoch: int
    mistakes: int
    updates: int
    criterion: float
    weights: tuple[float, ...] | None = None
    bias: float | None = None


class EpochStatistics:
    """Accumulates the decisions of a run with ``row_count`` samples per epoch.

    ``unit`` is the real value of a sum's code 1. The learning curve keeps ``max_curve_epochs``.

    Attributes
    ----------
    history
        The first 1,000 epochs, then those whose number has three significant digits, and the
        latest. Its length grows logarithmically with the run.
    settled
        An epoch made no update. It is the last entry of ``history``.
    """

    def __init__(
        self, row_count: int, unit: Fraction = Fraction(1), max_curve_epochs: int = 0
    ) -> None:
        self.history: list[Epoch] = []
        self.steps, self.settled = 0, False
        self._row_count, self._unit, self._max_curve_epochs = row_count, unit, max_curve_epochs
        self._partial_totals, self._curve_batches = np.zeros((3, 1)), [np.zeros((3, 0))]

    @property
    def converged(self) -> bool:
        """Whether the latest epoch made no mistake."""
        return not self.history[-1].mistakes

    def get_learning_curve(self) -> Array:
        """Return three rows, with a column per epoch: mistakes, updates and criterion."""
        return np.hstack(self._curve_batches)[:, : self._max_curve_epochs] * [
            [1],
            [1],
            [float(self._unit)],
        ]

    def add_decisions(self, decisions: Decisions, targets: Array) -> None:
        """Add a batch of ``decisions``, which covers either whole epochs or a part of one."""
        if self.settled or not len(targets):
            return
        first_epoch = self.steps // self._row_count + 1
        self.steps += len(targets)
        epoch_shape = -1, min(len(targets), self._row_count)
        is_mistake = (decisions.y != targets).astype(float)
        losses = abs(decisions.leads.astype(float)) * is_mistake
        columns = is_mistake, decisions.updates.astype(float), losses
        # On the short rows of a truth table, einsum is several times faster than sum.
        totals = self._partial_totals + [
            np.einsum("ij->i", column.reshape(epoch_shape)) for column in columns
        ]
        if self.steps % self._row_count:
            self._partial_totals = totals
            return
        self._partial_totals = np.zeros((3, 1))
        if not totals[1].all():
            self.settled, totals = True, totals[:, : totals[1].argmin() + 1]
        if first_epoch <= self._max_curve_epochs:
            self._curve_batches.append(totals)

        if self.history and self.history[-1].epoch % _get_history_interval(self.history[-1].epoch):
            self.history.pop()
        last_epoch, interval = first_epoch + totals.shape[1] - 1, _get_history_interval(first_epoch)
        for epoch in [
            *range(first_epoch + -first_epoch % interval, last_epoch, interval),
            last_epoch,
        ]:
            if epoch == last_epoch or not epoch % _get_history_interval(epoch):
                mistakes, updates, criterion_codes = totals[:, epoch - first_epoch]
                criterion = float(Fraction(criterion_codes) * self._unit)
                self.history.append(Epoch(epoch, int(mistakes), int(updates), criterion))


def _get_history_interval(epoch: int) -> int:
    """Return the number of epochs between history entries around ``epoch``."""
    return int(10 ** len(str(epoch))) // DENSE_HISTORY_EPOCHS or 1
