# ruff: noqa: RUF009 (declare_option and include_options return dataclass fields)
"""The option groups that several commands share, and that internal functions take."""

from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from .declaration import Options, declare_option, include_options
from .value_types import (
    CLASS_WEIGHT,
    FLAG,
    FORMAT,
    INTEGER,
    LAYER_SIZES,
    MISSING_VALUES,
    NUMBER,
    PATH_LIST,
    TEXT,
    TEXT_LIST,
    WEIGHTS,
    ValueType,
    make_choice_type,
    make_integer_type,
    make_number_type,
)

if TYPE_CHECKING:
    from collections.abc import Iterable

    from perceptron_hdl import Format

    from ..model.class_weights import ClassWeightOption

DEFAULT_RATE = 0.1
MAX_EPOCHS = 10**9
MAX_HIDDEN_NEURONS = 16384
RATE = make_number_type(lambda rate: 0 < rate <= 1, "above 0 and at most 1")


@dataclass(frozen=True, kw_only=True)
class EngineOptions(Options):
    """The choice of simulator."""

    engine: str = declare_option("The simulator.", TEXT, "compiled|amaranth", default="compiled")


@dataclass(frozen=True, kw_only=True)
class TextFileOptions(Options):
    """How to decode a text file."""

    encoding: str | None = declare_option(
        "The file's text encoding, such as cp1252.", TEXT, "NAME", default_text="detected"
    )


@dataclass(frozen=True, kw_only=True)
class TableOptions(TextFileOptions):
    """How to read a training set from a table."""

    label: str | None = declare_option(
        "The column to learn.", TEXT, "COLUMN", default_text="the last"
    )
    positive: object = declare_option("The class that gives y = 1.", ValueType("label"), "CLASS")
    ignore: Iterable[str] = declare_option("Columns to exclude.", TEXT_LIST, "COLUMN,…", default=())
    missing: tuple[float, ...] | None = declare_option(
        "The numbers that mark a missing value, such as -9999.",
        MISSING_VALUES,
        "V,…|none",
        default_text="detected",
    )


@dataclass(frozen=True, kw_only=True)
class NeuronOptions(Options):
    """The weights and number formats of a neuron, whether it is fixed or learns."""

    weights: tuple[Fraction, ...] | None = declare_option(
        "One neuron's weights, read exactly. A learner starts from them.", WEIGHTS, "W1,W2,…"
    )
    bias: Fraction | None = declare_option(
        "The bias that goes with `weights`.", NUMBER, "B", default_text="0"
    )
    threshold: Fraction | None = declare_option(
        "Fire above T: a bias of -T, which training does not update.", NUMBER, "T"
    )
    tie: Literal[0, 1] | None = declare_option(
        "The output for a sum of 0.", make_choice_type(0, 1), "0|1", default_text="0"
    )
    input_format: Format | None = declare_option(
        "Take unscaled inputs in this format, such as u1, s8 or SQ3.5.", FORMAT, "FORMAT"
    )
    weight_format: Format | None = declare_option(
        "Round the weights to this format.", FORMAT, "FORMAT"
    )
    bipolar: bool = declare_option("Logic levels are -1 and +1.", FLAG, default=False)

    def validate(self) -> None:
        super().validate()
        if self.threshold is not None and self.bias is not None:
            raise ValueError("`threshold=T` sets the bias to -T, as `bias` does; give only one")

    @property
    def initial_bias(self) -> Fraction | None:
        """The bias that ``bias`` or ``threshold`` gives, if either does."""
        return self.bias if self.threshold is None else -self.threshold


@dataclass(frozen=True, kw_only=True)
class MappingOptions(Options):
    """How logic is mapped to neurons."""

    fan_in: int | None = declare_option(
        "The maximum number of inputs of a neuron.", make_integer_type(2), "N", default_text="16"
    )
    objective: str = declare_option(
        "What the mapping of logic to neurons minimises first.",
        make_choice_type("neurons", "depth"),
        "neurons|depth",
        default="neurons",
    )


@dataclass(frozen=True, kw_only=True)
class CircuitOptions(MappingOptions, TextFileOptions, NeuronOptions):
    """How to build a fixed-weight circuit from a design, or from ``weights``."""

    deep: bool = declare_option(
        "Allow more than two layers, for fewer neurons.", FLAG, default=False
    )
    label: str | None = declare_option(
        "The output columns of a truth table.", TEXT, "COLUMN,…", default_text="the last"
    )
    source: tuple[Path, ...] = declare_option(
        "Another Verilog file. May be repeated.", PATH_LIST, "FILE", default=()
    )
    top: str | None = declare_option(
        "The top Verilog module.", TEXT, "MODULE", default_text="the one that no other uses"
    )


@dataclass(frozen=True, kw_only=True)
class CoreOptions(Options):
    """The learning rule and core, for both training and an exported learner."""

    rate: Fraction | None = declare_option(
        "The learning rate, in (0, 1].",
        RATE,
        "R",
        default_text=f"the model's, else {DEFAULT_RATE}, or by the size of `layers`",
    )
    margin: Fraction | None = declare_option(
        "Also update on correct samples whose lead is below this. 0 is the textbook rule.",
        make_number_type(lambda margin: margin >= 0, "0 or more"),
        "M",
        default_text="by the inputs' scale, or 1 with `layers`",
    )
    class_weight: ClassWeightOption | None = declare_option(
        "Multiply each update by the weight of its target's class.",
        CLASS_WEIGHT,
        "balanced|W0,W1,…",
        default_text="equal, unless the model or tuning sets them",
    )
    skip_clipped: bool | None = declare_option(
        "Only classify a sample with an input at either end of its format.",
        FLAG,
        default_text="off, unless the model or tuning sets it",
    )
    weight_bits: int | None = declare_option("Weights saturate at this width.", INTEGER, "N")
    features: str | None = declare_option(
        "Add the product of each pair of inputs as a feature.", make_choice_type("pairs"), "pairs"
    )
    core: str | None = declare_option(
        "The learning core.", TEXT, "parallel|pipelined|folded", default_text="by size"
    )
    lanes: int | None = declare_option("Inputs per beat of the folded core.", INTEGER, "N")
    layers: tuple[int, ...] | None = declare_option(
        "The sizes of one or two hidden ReLU layers, which learn by backpropagation.",
        LAYER_SIZES,
        "N[,N]",
    )
    multipliers: int | None = declare_option(
        "Products per cycle, with `layers`.", make_integer_type(1), "N", default_text="by size"
    )

    @property
    def pairs(self) -> bool:
        """Whether the features include the products of input pairs."""
        return self.features == "pairs"


@dataclass(frozen=True, kw_only=True)
class TrainingOptions(EngineOptions, NeuronOptions, CoreOptions):
    """How to train on a dataset. These are the parameters of ``CircuitClassifier``."""

    rate: Fraction | None = declare_option(
        "The learning rate, in (0, 1].",
        RATE,
        "R",
        default_text=f"{DEFAULT_RATE}, or by the size of `layers`",
    )
    tie: Literal[0, 1] = declare_option(
        "The output for a sum of 0.", make_choice_type(0, 1), "0|1", default=0
    )
    epochs: int = declare_option(
        "The maximum number of epochs.", make_integer_type(1, MAX_EPOCHS), "N", default=100
    )
    hidden: int | None = declare_option(
        "Learn behind N fixed hidden neurons.", make_integer_type(0, MAX_HIDDEN_NEURONS), "N"
    )
    holdout: Fraction | None = declare_option(
        "Exclude this fraction of the rows from training, and score it.",
        make_number_type(lambda fraction: 0 < fraction < 1, "between 0 and 1"),
        "FRACTION",
    )
    shuffle: bool = declare_option("Shuffle the rows once.", FLAG, default=True)
    seed: int = declare_option(
        "The random seed for the shuffle, `hidden` and `layers`.",
        make_integer_type(0),
        "N",
        default=0,
    )
    input_bits: int | None = declare_option(
        "Scale the data to this width.", INTEGER, "N", default_text="8, or more by tuning"
    )
    tune: bool = declare_option(
        "Search for better settings if the first run misclassifies rows.", FLAG, default=True
    )
    steps: bool = declare_option(
        "List each training step, with the updated weights.", FLAG, default=False
    )

    def validate(self) -> None:
        super().validate()
        if self.input_format and self.input_bits is not None:
            raise ValueError("`input_format` already sets the width; drop it or `input_bits`")
        if self.layers:
            self._validate_layers()
        elif self.multipliers is not None:
            raise ValueError("`multipliers` requires `layers`; for a single layer, use `lanes`")
        if (self.pairs or self.bipolar) and self.hidden:
            raise ValueError(
                "hidden neurons take unmodified inputs and supply all the features; "
                f"drop `{'features' if self.pairs else 'bipolar'}` or `hidden`"
            )

    def _validate_layers(self) -> None:
        conflicts = {
            "hidden": "its fixed neurons are an alternative to hidden layers that learn",
            "features": "hidden layers that learn take the inputs unmodified",
            "steps": "it lists the weights of a single layer, while `vcd` traces every layer",
        } | dict.fromkeys(("weights", "bias", "threshold"), "all weights start at random")
        for name in self.list_non_default():
            if name in conflicts and not (name == "hidden" and self.hidden == 0):
                raise ValueError(f"`{name}` cannot be used with `layers`: {conflicts[name]}")


@dataclass(frozen=True, kw_only=True)
class LearnerOptions(CoreOptions):
    """The options of an exported learner, which require ``learner``."""

    inputs: int | None = declare_option("The learner's number of inputs.", INTEGER, "N")
    classes: int | None = declare_option(
        "The learner's number of classes, 2 to 64.", INTEGER, "K", default_text="2"
    )
    from_zero: bool = declare_option("Keep all of the design but its weights.", FLAG, default=False)
    seed: int | None = declare_option(
        "The random seed for the initial weights of `layers`.",
        make_integer_type(0),
        "N",
        default_text="0",
    )
    bus: str | None = declare_option(
        "Wrap the learner in a register interface.", TEXT, "axi4-lite|wishbone"
    )


@dataclass(frozen=True, kw_only=True)
class FixedModuleOptions(Options):
    """The options of an exported fixed-weight circuit, which exclude ``learner``."""

    style: str | None = declare_option(
        "Write sums of named weights, or the smallest logic.",
        make_choice_type("arithmetic", "optimized"),
        "arithmetic|optimized",
        default_text="arithmetic for up to 16 weights on logic inputs",
    )
    pipeline: int | None = declare_option(
        "Register stages in a fixed-weight circuit.", INTEGER, "N", default_text="0"
    )
    valid: bool = declare_option(
        "Give the pipeline in_valid, out_valid and rst.", FLAG, default=False
    )
    enable: bool = declare_option(
        "Give the pipeline an enable, which stalls it.", FLAG, default=False
    )
    named_ports: bool = declare_option(
        "Name the input ports as the expression or table does.", FLAG, default=False
    )


@dataclass(frozen=True, kw_only=True)
class HardwareOptions(Options):
    """The Verilog module that ``export``, ``verify`` and ``synth`` work on."""

    circuit: CircuitOptions = include_options(CircuitOptions)
    fixed: FixedModuleOptions = include_options(FixedModuleOptions)
    learning: LearnerOptions = include_options(LearnerOptions)
    name: str | None = declare_option("The Verilog module's name.", TEXT, "MODULE")
    learner: bool = declare_option(
        "Use the learning core, from zero or from the design's weights.", FLAG, default=False
    )

    def list_fixed_options(self) -> list[str]:
        """Return the names of the options in use that apply only to a fixed-weight circuit."""
        return [name for name in self.fixed.list_non_default() if getattr(self.fixed, name)]
