# amaranth: UnusedElaboratable=no
"""Builds the named module that ``export``, ``verify`` and ``synth`` operate on."""

import logging
import re
from dataclasses import replace
from pathlib import Path

from perceptron_hdl import LOGIC, Network
from perceptron_hdl.arithmetic_network import ArithmeticNetwork
from perceptron_hdl.network import EXPORT_EFFORT

from ..frontends.design import Design, DesignLike, resolve_design
from ..frontends.raw_inputs import append_range_flag
from ..logic import NAMED_FUNCTIONS
from ..model.input_vectors import compute_truth_table, has_truth_table
from ..model.model import Model
from ..options.option_groups import FixedModuleOptions, HardwareOptions
from ..simulation.command_results import UNNAMED_DESIGN_NAME
from ..support.output_files import PathLike
from ..support.text_formatting import format_count
from .bus.bus_module import build_bus_module
from .learner_design import resolve_learner
from .synthesis.targets import DEVICES
from .verilog.fixed_module import FixedModule
from .verilog.header_comment import format_fixed_header, format_learner_header
from .verilog.identifiers import to_identifier, validate_module_name
from .verilog.verilog_module import VerilogModule

log = logging.getLogger(__name__)

MAX_NAME_LENGTH = 80
MAX_DEFAULT_ARITHMETIC_WEIGHTS = 16
UNLEARNED_DESIGN_NAME = "unlearned"
OPERATOR_WORDS = {"&*∧·": "and", "|+∨": "or", "^⊕": "xor", "~!¬": "not", "'": "bar", "→": "implies"}
OPERATOR_TRANSLATION = str.maketrans(
    {operator: f" {word} " for operators, word in OPERATOR_WORDS.items() for operator in operators}
)


def build_verilog_module(design: DesignLike | None, options: HardwareOptions) -> VerilogModule:
    """Build the module that ``export`` writes for ``design``."""
    if options.name is not None:
        validate_module_name(options.name)
    if options.learner:
        return _build_learner_module(design, options)
    if unused := options.learning.list_non_default():
        raise ValueError(f"`{unused[0]}` is for a learning core; add `learner`, or drop it")
    return _build_fixed_module(resolve_design(design, options.circuit), options.name, options.fixed)


def _build_learner_module(design: DesignLike | None, options: HardwareOptions) -> VerilogModule:
    if unused := options.list_fixed_options():
        alternatives = {"pipeline": "`core=pipelined`", "style": "its weights in registers"}
        alternative = alternatives.get(unused[0], "the ports of a stream")
        raise ValueError(f"`{unused[0]}` is for fixed weights; a learner has {alternative}")
    learner = resolve_learner(design, options)
    name, bus = options.name or _derive_identifier(learner.name), options.learning.bus
    if bus is not None:
        return build_bus_module(name, bus, learner.core.core, learner.setup, learner.encoding)
    header = format_learner_header(name, learner.core, learner.setup, learner.encoding)
    return VerilogModule(name, learner.core, header)


def _build_fixed_module(
    design: Design, name: str | None, options: FixedModuleOptions
) -> VerilogModule:
    if (options.valid or options.enable) and not options.pipeline:
        option = "valid" if options.valid else "enable"
        raise ValueError(f"`{option}` is for a pipeline; add `pipeline=N`")
    circuit = append_range_flag(design.model.circuit, design.encoding)
    network: Network
    if (options.style or _choose_default_style(design.model)) == "arithmetic":
        network = ArithmeticNetwork(circuit, pipeline=options.pipeline or 0)
    else:
        network = Network(circuit, pipeline=options.pipeline or 0, effort=EXPORT_EFFORT)
    names = design.encoding.names if options.named_ports else _choose_default_port_names(design)
    module = FixedModule(
        network,
        names=names,
        signed_buses=design.encoding.signed,
        valid=options.valid,
        enable=options.enable,
    )
    wrong_rows = find_wrong_rows(design)
    if wrong_rows:
        log.warning(
            "This model did not learn its function: it gets %s wrong.",
            format_count(len(wrong_rows), "row"),
        )
    name = name or derive_module_name(UNLEARNED_DESIGN_NAME if wrong_rows else design.name)
    return VerilogModule(
        name, module, format_fixed_header(name, module, design.model, design.encoding, wrong_rows)
    )


def _choose_default_style(model: Model) -> str:
    """Return ``arithmetic`` for a small design on logic inputs. Biases do not count as weights."""
    weight_count = sum(len(node.weights) for node in model.weighted_nodes)
    is_small = weight_count <= MAX_DEFAULT_ARITHMETIC_WEIGHTS
    return "arithmetic" if is_small and model.circuit.format == LOGIC else "optimized"


def _choose_default_port_names(design: Design) -> tuple[str, ...] | None:
    """Return the input names if they are a permutation of the default ports, and otherwise None."""
    names, ports = design.encoding.names, design.model.circuit.inputs
    if names != ports and sorted(names) == sorted(ports):
        return names
    for name, port in zip(names, ports, strict=False):
        if name != port and name in ports:
            log.warning(f"The input {name} is port {port}. With `named_ports` it is port {name}.")
            break
    return None


def resolve_demo_table(design: DesignLike | None, options: HardwareOptions) -> tuple[str, str]:
    """Return the truth table that a board's demo learns, and a name for its files."""
    if options.name is not None:
        validate_module_name(options.name)
    learning = options.learning
    if learning.inputs == 2:
        learning = replace(learning, inputs=None)
    target_hint = f"to measure another design, set `target` to {' or '.join(DEVICES)}"
    if unused := learning.list_non_default() + options.list_fixed_options():
        raise ValueError(
            f"a board's demo has its own learner, so drop `{unused[0]}`; {target_hint}"
        )
    if design is None and options.circuit.weights is None:
        design = "and"
    resolved = resolve_design(design, options.circuit)
    circuit = resolved.model.circuit
    if (len(circuit.inputs), circuit.format, len(circuit.outputs)) != (2, LOGIC, 1):
        raise ValueError(f"a board's demo learns a gate of two inputs, such as `or`; {target_hint}")
    name = options.name or derive_module_name(
        UNLEARNED_DESIGN_NAME if find_wrong_rows(resolved) else resolved.name
    )
    return compute_truth_table(circuit), name


def find_wrong_rows(design: Design) -> tuple[int, ...]:
    """Return the misclassified rows of the truth table that a model learned or is named after."""
    circuit, table = design.unrounded_model.circuit, NAMED_FUNCTIONS.get(design.name)
    if table is None or not has_truth_table(circuit) or len(table.names) != len(circuit.inputs):
        return design.model.wrong_rows
    wrong_rows = (
        row for row, y in enumerate(compute_truth_table(circuit)) if y != table.outputs[row]
    )
    return design.model.wrong_rows or tuple(wrong_rows)


def derive_module_name(design_name: str) -> str:
    """Return a name such as ``and_gate``, whose suffix avoids collisions with Verilog keywords."""
    if design_name == UNNAMED_DESIGN_NAME:
        return "perceptron"
    return _derive_identifier(
        f"{design_name} {'gate' if design_name in NAMED_FUNCTIONS else 'perceptron'}"
    )


def validate_output_directory(output: PathLike) -> Path:
    """Return ``output`` as a path, or raise ``ValueError`` if it exists and is not a directory."""
    directory = Path(output)
    if directory.exists() and not directory.is_dir():
        raise ValueError(f"{directory} is a file; give `output` a directory")
    return directory


def _derive_identifier(text: str) -> str:
    """Return an identifier for ``text`` with operators as words: ``a & ~b`` is ``a_and_not_b``."""
    text = re.sub(r"([&|])\1", r"\1", text).replace("->", "→").translate(OPERATOR_TRANSLATION)
    return to_identifier("_".join(re.findall(r"[A-Za-z0-9]+", text))[-MAX_NAME_LENGTH:])
