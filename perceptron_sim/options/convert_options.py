# ruff: noqa: RUF009 (declare_option and include_options return dataclass fields)
"""The options of ``convert``."""

from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any, override

from .command_options import ProgressOptions
from .declaration import declare_option, include_options
from .option_groups import (
    EngineOptions,
    HardwareOptions,
    LearnerOptions,
    NeuronOptions,
    TextFileOptions,
)
from .value_types import PATH, TEXT, ValueType, make_integer_type, make_number_type

if TYPE_CHECKING:
    from ..support.output_files import PathLike

DEFAULT_MIN_AGREEMENT = 0.99


@dataclass(frozen=True, kw_only=True)
class ConvertOptions(ProgressOptions, EngineOptions, TextFileOptions):
    output: PathLike | None = declare_option("Save the model.", PATH, "MODEL.json", short_flag="-o")
    min_agreement: Fraction = declare_option(
        "Take the narrowest formats that give the source's class on this fraction of new rows.",
        make_number_type(lambda fraction: 0 < fraction < 1, "above 0 and below 1, such as 0.99"),
        "A",
        default=DEFAULT_MIN_AGREEMENT,
    )
    max_loss: Fraction | None = declare_option(
        "Instead, prune and fine-tune for the least area, and lose at most this many points of "
        "accuracy on new rows. It needs labels.",
        make_number_type(lambda points: 0 < points < 100, "above 0 and below 100, such as 1"),
        "POINTS",
    )
    label: str | None = declare_option(
        "The column of labels.", TEXT, "COLUMN", default_text="the last, if there is one extra"
    )
    seed: int = declare_option(
        "The random seed for the held-out rows and the fine-tuning.",
        make_integer_type(0),
        "N",
        default=0,
    )

    weight_codes: Any = declare_option(
        "Instead, make a model of the weight codes that were read from a learner exported from the "
        "source. Repeat that export's options, such as `rate` or `weight_bits`.",
        ValueType("str, path or sequence of int"),
        "FILE",
    )
    neuron: NeuronOptions = include_options(NeuronOptions)
    learning: LearnerOptions = include_options(LearnerOptions)

    def get_learner_options(self) -> HardwareOptions:
        """Return the options of the export that ``weight_codes`` were read from."""
        keywords = vars(self.neuron) | vars(self.learning) | {"seed": self.seed or None}
        return HardwareOptions.from_keywords(learner=True, **keywords)

    @override
    def validate(self) -> None:
        if self.weight_codes is None:
            if unused := self.neuron.list_non_default() + self.learning.list_non_default():
                raise ValueError(
                    f"`{unused[0]}` describes a learner; add `weight_codes`, or drop it"
                )
        elif unused := [name for name in ("max_loss", "label") if getattr(self, name) is not None]:
            raise ValueError(
                f"`{unused[0]}` is for a network and its data; drop it or `weight_codes`"
            )
        if self.max_loss is not None and float(self.min_agreement) != DEFAULT_MIN_AGREEMENT:
            raise ValueError(
                "`min_agreement` keeps the weights and `max_loss` changes them; give one"
            )
