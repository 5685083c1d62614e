"""The perceptron as Amaranth components, for use inside your own designs."""

from .backprop_parameters import BackpropParameters
from .circuit import Circuit
from .cores import (
    CORES,
    BackpropLearner,
    Core,
    FoldedLearner,
    Learner,
    ParallelLearner,
    PipelinedLearner,
    WeightPort,
    learning_core,
    stream_core,
)
from .feature_maps import GateParameters, Inputs
from .learner_parameters import LearnerParameters
from .multiply_accumulate import MultiplyAccumulate
from .network import FeatureMap, Gate, Network, fixed_circuit
from .number_format import LOGIC, Format
from .ranges import Range
from .threshold import Threshold
from .weight_update import WeightUpdate

__all__ = [
    "CORES",
    "LOGIC",
    "BackpropLearner",
    "BackpropParameters",
    "Circuit",
    "Core",
    "FeatureMap",
    "FoldedLearner",
    "Format",
    "Gate",
    "GateParameters",
    "Inputs",
    "Learner",
    "LearnerParameters",
    "MultiplyAccumulate",
    "Network",
    "ParallelLearner",
    "PipelinedLearner",
    "Range",
    "Threshold",
    "WeightPort",
    "WeightUpdate",
    "fixed_circuit",
    "learning_core",
    "stream_core",
]
