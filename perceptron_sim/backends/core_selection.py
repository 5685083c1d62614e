"""Selects a learning core for the size of a layer, and enforces the size limits."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from perceptron_hdl import Learner, LearnerParameters, learning_core
from perceptron_hdl.cores.hidden_layer import MAX_UNITS

MAX_WEIGHTS = 300_000
MAX_MULTIPLIERS = 8192
MAX_BACKPROP_MULTIPLIERS = 256
MAX_LAYER_NEURONS = 4096
# With several classes or hidden neurons, more weights than this are stored in block RAM.
FOLDED_CORE_WEIGHT_THRESHOLD = 256


@dataclass(frozen=True)
class CoreSelection:
    """The arguments of ``learning_core``. None selects its default."""

    core: str | None
    lanes: int | None
    multipliers: int | None = None

    def build_core(self, parameters: LearnerParameters) -> Learner:
        return learning_core(parameters, self.core, self.lanes, self.multipliers)


def select_core(
    core: str | None,
    lanes: int | None,
    *,
    feature_count: int,
    neuron_count: int,
    has_hidden_layer: bool,
    has_pair_features: bool,
) -> CoreSelection:
    """Return the requested ``core`` and ``lanes``, or by default the folded core for a large layer.

    Raises ``ValueError`` if the layer exceeds ``MAX_WEIGHTS`` or ``MAX_MULTIPLIERS``.
    """
    weight_count = neuron_count * feature_count
    if weight_count > MAX_WEIGHTS:
        feature_kind = "hidden neurons" if has_hidden_layer else "features"
        raise ValueError(
            f"{neuron_count} classes on {feature_count:,} {feature_kind} need {weight_count:,} "
            f"weights, and at most {MAX_WEIGHTS:,} can be simulated; use fewer of either"
        )
    can_fold = (has_hidden_layer or neuron_count > 1) and not has_pair_features
    if core is None and lanes is None and can_fold and weight_count > FOLDED_CORE_WEIGHT_THRESHOLD:
        core = "folded"
    if core == "folded" or (core is None and lanes is not None):
        features_per_cycle = MAX_UNITS if has_hidden_layer else min(lanes or 1, feature_count)
        suggestion = "fewer `lanes`"
    else:
        features_per_cycle = feature_count
        suggestion = "fewer features" if has_pair_features else "`core=folded`"
    multiplier_count = neuron_count * features_per_cycle
    if multiplier_count > MAX_MULTIPLIERS:
        raise ValueError(
            f"this core needs {multiplier_count:,} multipliers, and at most "
            f"{MAX_MULTIPLIERS:,} can be simulated; use {suggestion}"
        )
    return CoreSelection(core, lanes)


def select_backprop_core(
    core: str | None, lanes: int | None, multipliers: int | None, layer_sizes: Sequence[int]
) -> CoreSelection:
    """Return the requested core for a network whose ``layer_sizes`` begin with the input count.

    Raises ``ValueError`` if it exceeds a limit on its weights, neurons or multipliers.
    """
    weight_count = sum(fan_in * size for fan_in, size in pairwise(layer_sizes))
    if weight_count > MAX_WEIGHTS:
        raise ValueError(
            f"a {'-'.join(map(str, layer_sizes))} network has {weight_count:,} weights, and "
            f"at most {MAX_WEIGHTS:,} can be simulated; use smaller `layers`"
        )
    if max(layer_sizes[1:]) > MAX_LAYER_NEURONS:
        raise ValueError(
            f"each of `layers` has at most {MAX_LAYER_NEURONS:,} neurons; "
            f"got {max(layer_sizes[1:]):,}"
        )
    if multipliers is not None and multipliers > MAX_BACKPROP_MULTIPLIERS:
        raise ValueError(
            f"`multipliers` must be at most {MAX_BACKPROP_MULTIPLIERS}; got {multipliers:,}"
        )
    return CoreSelection(core, lanes, multipliers)
