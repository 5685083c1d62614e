"""Predictive coding of a learner's tracks, which lets a report hold a long run.

Inputs and targets follow from each step's row, weight updates from that row's features, and sums
from the weights and features. A prediction is used only if it equals the traced values exactly.
"""

import re
from collections.abc import Mapping
from functools import cache, cached_property, lru_cache

import numpy as np

from ...simulation.command_results import ReportData
from ...simulation.waves.waveform import Track
from .column_packing import Column, encode_column

_MAX_TABLE_SIZE = 400_000  # rows times features; a larger table costs more than it saves
_PREDICTABLE_PATH = re.compile(r"learner\.(codes|float)\.(?:class(\d+)\.)?(b|u|target|w|x)(\d*)")
_STEP_PATH = "learner.codes.step"
type EncodedTracks = Mapping[str, tuple[Column, Column]]


class LearnerTrackPredictor:
    """A ``TrackPredictor`` for the tracks of one training run."""

    def __init__(self, report: ReportData) -> None:
        self._samples, self._setup = report.samples, report.setup
        self._feature_count = report.setup.parameters.feature_count
        self._is_worthwhile = len(report.samples) * self._feature_count <= _MAX_TABLE_SIZE
        self._is_worthwhile &= report.statistics.steps >= 3 * len(report.samples)
        self._get_feature_column = cache(self._encode_feature_column)
        self._get_row_indices = lru_cache(1)(
            lambda steps: encode_column(steps.values % len(report.samples))
        )

    def __call__(
        self, track: Track, values: np.ndarray, times: Column, encoded_tracks: EncodedTracks
    ) -> Column | None:
        match = _PREDICTABLE_PATH.fullmatch(track.variable.path)
        if not (match and self._is_worthwhile and _STEP_PATH in encoded_tracks):
            return None
        scope, neuron, kind, index = match[1], int(match[2] or 1), match[3], int(match[4] or 0)
        if kind in ("x", "target"):
            table = self._samples.codes[:, index - 1] if kind == "x" else self._samples.targets
            return encode_column(table).take(self._find_row_indices(times, encoded_tracks))
        if kind == "u":
            prediction = self._predict_sums(
                track.variable.path.removesuffix("u"), scope, times, encoded_tracks
            )
            expected = values
        else:
            # A weight changes after the decision that causes it, and before the next decision.
            prediction = self._predict_updates(scope, neuron, index).take(
                self._find_row_indices(times + encode_column([-1]), encoded_tracks)
            )
            expected = np.diff(values, prepend=0)
        if prediction is None:
            return None
        prediction = prediction.replace_first(values[0])
        if scope == "codes":
            prediction += encode_column(
                expected - prediction.values
            )  # residual: nonzero on saturation
        return prediction if kind == "u" else prediction.cumsum()

    def _find_row_indices(self, times: Column, encoded_tracks: EncodedTracks) -> Column:
        """Return the row index of the latest decision at each of ``times``."""
        step_times, steps = encoded_tracks[_STEP_PATH]
        return self._get_row_indices(steps).take(step_times.find_latest_indices(times))

    def _predict_updates(self, scope: str, neuron: int, weight_index: int) -> Column:
        """Return, for each row, the amount that an update adds to one weight."""
        signs = np.where(self._samples.targets == neuron, 1, -1)
        if class_weights := self._setup.parameters.class_weights:
            signs = signs * np.array(class_weights, float)[self._samples.targets]
        feature = self._get_feature_column(scope, weight_index)
        if scope == "float":
            return encode_column(signs * float(self._setup.rate)) * feature
        return encode_column(np.rint(signs * float(self._setup.parameters.step) * feature.values))

    def _predict_sums(
        self, prefix: str, scope: str, times: Column, encoded_tracks: EncodedTracks
    ) -> Column | None:
        paths = [
            f"{prefix}b",
            *(f"{prefix}w{weight_index + 1}" for weight_index in range(self._feature_count)),
        ]
        if not all(path in encoded_tracks for path in paths):
            return None
        row_indices = self._find_row_indices(times, encoded_tracks)
        bias_term, *other_terms = (
            self._get_feature_column(scope, weight_index).take(row_indices)
            * weights.take(change_times.find_latest_indices(times))
            for weight_index, (change_times, weights) in enumerate(
                encoded_tracks[path] for path in paths
            )
        )
        return sum(other_terms, bias_term)

    def _encode_feature_column(self, scope: str, weight_index: int) -> Column:
        if weight_index:
            return encode_column(self._feature_tables[scope][:, weight_index - 1])
        one = 1 if scope == "float" else self._setup.parameters.one
        return encode_column(np.full(len(self._samples), one))

    @cached_property
    def _feature_tables(self) -> dict[str, np.ndarray]:
        features_by_scope = {"codes": self._samples.features, "float": self._samples.float_features}
        return {
            scope: features.get_window(0, len(self._samples))
            for scope, features in features_by_scope.items()
        }
