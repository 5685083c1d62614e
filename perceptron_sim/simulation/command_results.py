"""The result types of the simulating commands. ``--json`` prints their fields."""

import builtins
from dataclasses import dataclass, field
from typing import Any

from ..data.dataset import Dataset
from ..logic import Certificate
from ..model.code_arrays import Array
from ..model.learner_setup import LearnerSetup
from ..model_file import Classifier
from ..support.result_repr import EXCLUDE_FROM_JSON, add_repr_methods
from .divergence import Divergence
from .epoch_statistics import Epoch, EpochStatistics
from .gate_run import GateRun
from .inference import predict_row
from .samples import Samples
from .training_run import Timings
from .waves.waveform import Waveform

UNNAMED_DESIGN_NAME = "neuron"  # the name of a design that was given only as weights


class _CallableResult:
    """A result that evaluates its circuit when called, as in ``gate("and")(1, 1)``."""

    classifier: Classifier

    def __call__(self, /, *values: Any, **named_values: Any) -> Any:
        """Return the simulated output for one row of raw values, or a tuple of several outputs."""
        return predict_row(self.classifier, values, named_values)


@dataclass(frozen=True)
class Weights:
    """The real values of a neuron's weights and bias.

    With three or more classes, both are tuples with one entry per class.
    """

    weights: tuple[Any, ...]
    bias: Any

    @staticmethod
    def from_layer(rows: Array) -> Weights:
        """Build the weights from one row per neuron, with the bias in column 0."""
        weights, biases = tuple(map(tuple, rows[:, 1:].tolist())), tuple(rows[:, 0].tolist())
        return Weights(weights, biases) if len(rows) > 1 else Weights(weights[0], biases[0])


@dataclass(frozen=True)
class NamedNeuron(Weights):
    """A neuron that outputs 1 for a sum above 0, or the sum of a class that feeds an argmax."""

    name: str
    inputs: tuple[str, ...]


@dataclass(frozen=True)
class NamedRegister:
    """A register that delays the signal ``input`` by one clock cycle. Its initial value is 0."""

    name: str
    input: str


@add_repr_methods("name", "inputs", "neurons", "table", "weights", "bias")
@dataclass(frozen=True)
class GateResult(_CallableResult):
    """The result of ``gate``.

    Attributes
    ----------
    weights, bias
        Those of a single neuron. They are None for a network, whose neurons are in ``network``.
    table, tables
        The simulated truth table of a single output, and the table of each output.
    outputs
        For each of ``output_names``, the signal that drives it, or ``"0"`` or ``"1"``.
    """

    name: str
    inputs: int
    table: str | None
    separable: bool | None
    neurons: int
    weights: tuple[float, ...] | None
    bias: float | None
    layers: tuple[tuple[Weights, ...], ...]
    certificate: Certificate | None
    rows: int
    divergence: Divergence | None
    files: tuple[str, ...]
    weight_format: str | None
    input_names: tuple[str, ...]
    output_names: tuple[str, ...]
    outputs: tuple[str, ...]
    tables: tuple[str, ...] | None
    network: tuple[NamedNeuron, ...]
    registers: tuple[NamedRegister, ...]
    depth: int
    classifier: Classifier = field(repr=False, metadata=EXCLUDE_FROM_JSON)
    run: GateRun = field(repr=False, compare=False, metadata=EXCLUDE_FROM_JSON)


@dataclass(frozen=True)
class SavedModel(Weights):
    """The saved weights, which need ``bits`` bits. ``averaged`` is always false."""

    averaged: bool
    bits: int


@dataclass(frozen=True)
class Score:
    """An accuracy, and ``confusion[t][y]``: the number of rows with target ``t``, output ``y``."""

    accuracy: float
    confusion: tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class FloatResult(Weights, Score):
    """The final weights, the score and the epochs of the float reference."""

    converged: bool
    epochs: int
    history: tuple[Epoch, ...]


@dataclass(frozen=True, eq=False)
class ReportData:
    """The data of a traced run that a report shows.

    ``samples`` are in epoch order. ``weights`` holds the final codes, with one row per neuron.
    """

    title: str
    setup: LearnerSetup
    samples: Samples
    waveform: Waveform
    statistics: EpochStatistics
    float_statistics: EpochStatistics
    divergence: Divergence | None
    core: str
    weights: Array


@dataclass(frozen=True)
class Holdout:
    """The held-out scores of the saved model, the core with learning off, and the reference."""

    rows: int
    circuit: Score
    chip: Score
    float: Score


@dataclass(frozen=True)
class Step(Weights):
    """One training step: the inputs, sum, output and target, and the weights after the update."""

    epoch: int
    x: tuple[float, ...]
    u: float | tuple[float, ...]
    y: int
    target: int
    update: bool


@add_repr_methods("name", "converged", "epochs", "accuracy", "weights", "bias")
@dataclass(frozen=True)
class TrainResult(Weights, Score, _CallableResult):
    """The result of ``train``.

    ``separable`` and ``certificate`` are computed only for a truth table that was not learned.
    ``weights`` and ``bias`` are the output layer's. ``layers`` holds the neurons of each hidden
    layer that learned, and ``multipliers`` is None without such layers. ``class_weights`` is
    empty if all classes have the same weight.
    """

    name: str
    converged: bool
    epochs: int
    steps: int
    mistakes: int
    updates: int
    margin: float
    cycles: int
    saturated: bool
    model: SavedModel
    float: FloatResult
    divergence: Divergence | None
    holdout: Holdout | None
    separable: bool | None
    certificate: Certificate | None
    core: str
    lanes: int
    input_format: str
    weight_bits: int
    hidden: int
    rows: int
    classes: tuple[str, ...]
    positive: str | None
    skipped: tuple[int, ...]
    clipped: int
    rounded: int
    history: tuple[Epoch, ...]
    step_table: tuple[Step, ...]
    seconds: Timings = field(compare=False)
    classifier: Classifier = field(repr=False, metadata=EXCLUDE_FROM_JSON)
    is_truth_table: bool = field(metadata=EXCLUDE_FROM_JSON)
    examples: Dataset = field(compare=False, metadata=EXCLUDE_FROM_JSON)  # a subset, for plots
    layers: tuple[tuple[Weights, ...], ...] = ()
    multipliers: int | None = None
    class_weights: tuple[builtins.float, ...] = ()
    skip_clipped: bool = False
    advice: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    story: ReportData | None = field(
        default=None, repr=False, compare=False, metadata=EXCLUDE_FROM_JSON
    )


@add_repr_methods("outputs", "accuracy")
@dataclass(frozen=True)
class PredictResult:
    """The result of ``predict``.

    Attributes
    ----------
    outputs
        One entry per row: a number, a list in the order of ``output_names`` if there are several
        outputs, or None if the row has a missing value.
    accuracy
        The accuracy on the labelled rows, or None if there are none.
    unscored
        The rows that ``accuracy`` excludes for a missing value or an unknown label.
    out_of_range
        The rows with an input outside its training range, or None if the model records no range.
    """

    outputs: list[Any]
    accuracy: float | None
    clipped: int
    rounded: int
    unseen: int
    classes: tuple[str, ...]
    files: tuple[str, ...]
    output_names: tuple[str, ...] = ("y",)
    clocked: bool = False
    unscored: int = 0
    out_of_range: int | None = None
    signed_buses: tuple[str, ...] = field(default=(), metadata=EXCLUDE_FROM_JSON)


@dataclass(frozen=True)
class SweepPoint:
    """The held-out scores of one pair of widths.

    ``recall`` is the accuracy within each class. ``size`` estimates the multipliers' area as
    weights × feature bits × weight bits. A hidden neuron counts as a one-bit feature, plus the
    input bits of its own sum.
    """

    input_bits: int
    weight_bits: int
    accuracy: float
    recall: tuple[float, ...]
    size: int


@add_repr_methods("baseline", "narrowest.input_bits", "narrowest.weight_bits")
@dataclass(frozen=True)
class SweepResult:
    """The result of ``sweep``.

    Attributes
    ----------
    baseline
        The held-out accuracy with the widest inputs and the saved weights.
    accuracy
        The training accuracy of the model in ``files``.
    margin
        The given margin, or None if each run used its default.
    skipped
        The lines that every accuracy excludes for a missing value.
    """

    points: tuple[SweepPoint, ...]
    baseline: float
    baseline_recall: tuple[float, ...]
    narrowest: SweepPoint | None
    rows: int
    held_out: int
    folds: int
    margin: float | None
    accuracy: float | None = None
    advice: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    skipped: tuple[int, ...] = ()

    def preserves_accuracy(self, point: SweepPoint) -> bool:
        """Return whether ``point`` loses under 1 point of accuracy and at most 10 of any recall."""
        lost_row_count = round((self.baseline - point.accuracy) * self.held_out)
        classes = zip(self.baseline_recall, point.recall, strict=True)
        return lost_row_count * 100 < self.held_out and all(
            round(a - b, 9) <= 0.1 for a, b in classes
        )


@add_repr_methods("folder", "report")
@dataclass(frozen=True)
class DemoResult:
    """The result of ``demo``: the fixed gates, the training runs, and the files in ``folder``."""

    gates: tuple[GateResult, ...]
    learned: tuple[TrainResult, ...]
    folder: str
    report: str | None
    files: tuple[str, ...]
