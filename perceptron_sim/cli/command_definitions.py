"""Registers each command with its arguments. The options come from ``options/``."""

from collections.abc import Sequence
from typing import Any

from click import Argument, argument

from ..options import command_options
from ..options.convert_options import ConvertOptions
from .dispatch import cli, register_command

__all__ = ["cli"]

DESIGN_HELP = """\b
DESIGN is one of:
  a gate         and, nand, or, nor, not, xor, xnor, majority
  a truth table  table:0001 (outputs in row order)
  an expression  "a & (b | ~c)", "A'B + AB'" or "Σm(1,2,7)"
  a circuit      adder.net, or "s = a ^ b; c = a & b"
  a logic file   .csv (a truth table), .blif, .pla, .bench, .aig, .aag or .v
  a model file   model.json"""

DESIGN = argument("design", required=False)


class CaseSensitiveArgument(Argument):
    """An argument that keeps the letter case of its name, which click converts to lowercase."""

    def __init__(self, declarations: Sequence[str], **attributes: Any) -> None:
        super().__init__(declarations, **attributes)
        [self.name] = declarations


register_command(
    "demo", "Build and train the basic gates, and show why XOR fails.", command_options.DemoOptions
)
register_command(
    "gate",
    "Build a circuit with fixed weights, and simulate it.",
    command_options.GateOptions,
    DESIGN,
    epilog=DESIGN_HELP,
)
register_command(
    "train",
    "Learn a function or a table of data on the simulated chip.",
    command_options.TrainOptions,
    argument("source", metavar="DESIGN|DATA.csv"),
    progress_label="Training",
    epilog=DESIGN_HELP,
)
register_command(
    "predict",
    "Run a table's rows through the simulated circuit.",
    command_options.PredictOptions,
    argument("design"),
    argument("data", metavar="DATA.csv"),
    exclude=("weights", "bias"),
    epilog=DESIGN_HELP,
)
register_command(
    "convert",
    "Turn an ONNX network, or a learner's weights, into a model.",
    ConvertOptions,
    argument("source", metavar="MODEL.onnx|MODEL.json", required=False),
    argument("X", cls=CaseSensitiveArgument, metavar="[DATA.csv]", required=False),
    progress_label="Converting",
    epilog="DATA holds rows as the network takes them. One more, last column is the label. "
    "The options after --weight-codes describe the learner, and apply only with it.",
)
register_command(
    "sweep",
    "Find how many input and weight bits the data needs.",
    command_options.SweepOptions,
    argument("source", metavar="DATA.csv"),
    exclude=("input_format", "steps"),
    progress_label="Sweeping",
    epilog="Without --holdout, a quarter of the rows is held out, or each quarter in turn.",
)
register_command(
    "view",
    "Draw a VCD in the terminal, or as a page.",
    command_options.ViewOptions,
    argument("file", metavar="FILE.vcd"),
)
register_command(
    "export",
    "Write Verilog, with a self-checking testbench.",
    command_options.ExportOptions,
    DESIGN,
    epilog=DESIGN_HELP,
)
register_command(
    "verify",
    "Prove the Verilog equal to the model.",
    command_options.VerifyOptions,
    DESIGN,
    epilog=DESIGN_HELP,
)
register_command(
    "synth",
    "Measure area and clock rate, or build a bitstream.",
    command_options.SynthOptions,
    DESIGN,
    epilog=DESIGN_HELP,
)
