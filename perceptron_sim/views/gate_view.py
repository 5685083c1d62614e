"""Terminal output of ``gate``: the circuit's size, its equations and its simulated rows."""

from collections.abc import Sequence
from fractions import Fraction

from rich.console import Console

from perceptron_hdl import LOGIC
from perceptron_hdl.circuit import Neuron, Product, Register, Sum

from ..data.input_encoding import Encoding
from ..model.formula_names import find_conversions, get_formula_names
from ..model.model import WeightRow
from ..simulation.command_results import UNNAMED_DESIGN_NAME, GateResult
from ..support.text_formatting import escape_unprintable, format_count
from .certificate_view import show_certificate
from .gate_table import show_gate_table
from .terminal_formatting import format_divergence, format_number, show_files, show_heading

MAX_LISTED_NODES = 128  # neurons and registers; a larger circuit is summarized
MAX_TERMS = 24


def show_gate(console: Console, result: GateResult) -> None:
    model, encoding = result.classifier.model, result.classifier.encoding
    format_clause = f", weights in {result.weight_format}" if result.weight_format else ""
    name = "given weights" if result.name == UNNAMED_DESIGN_NAME else result.name
    show_heading(console, name, f": {describe_size(result)}{format_clause}")
    if result.certificate:
        console.print()
        show_certificate(console, result.certificate, encoding)
        layers = "Two layers can:" if result.depth == 2 else f"{result.depth} layers can:"
        console.print("\nWith pair features, one can:" if model.has_pairs else f"\n{layers}")
    show_neurons(console, result)
    console.print()
    show_gate_table(console, result)

    if result.registers:
        coverage = f"in all {result.rows:,} clock cycles"
    elif result.tables:
        coverage = f"on all {result.rows:,} rows" if result.rows > 1 else "on its one row"
    else:
        coverage = f"on {result.rows:,} extreme and random rows"
    console.print(f"\nThe simulated circuit equals the integer model {coverage}.")
    if result.divergence:
        console.print(format_divergence(result.divergence), style="yellow")
    show_files(console, result.files)


def describe_size(result: GateResult) -> str:
    """Return the numbers of neurons, registers, inputs and outputs of ``result``, as a phrase."""
    has_multiple_outputs = len(result.outputs) > 1
    size = {0: "no neuron", 1: "one neuron"}.get(result.neurons, f"{result.neurons:,} neurons")
    if result.registers:
        size += f" and {format_count(len(result.registers), 'register')}"
    elif result.neurons > 1 and not has_multiple_outputs:
        size = f"a network of {size}"
    if result.inputs:
        input_format = describe_input_format(result.classifier.encoding)
        size += f" on {format_count(result.inputs, f'{input_format} input')}"
    if has_multiple_outputs:
        size += f", {len(result.outputs):,} outputs"
    return size + (f", depth {result.depth}" if result.depth > 2 or has_multiple_outputs else "")


def show_neurons(console: Console, result: GateResult) -> None:
    """Print the equation of each node of ``result``, or statistics if there are too many."""
    model, circuit = result.classifier.model, result.classifier.model.circuit
    if result.neurons + len(result.registers) > MAX_LISTED_NODES:
        _show_summary(console, result)
        return
    names = get_formula_names(model, result.classifier.encoding.names, "·")
    conversions = find_conversions(circuit, {node.name for node in model.weighted_nodes})

    def format_code(name: str, code: int) -> str:
        return format_number(code * model.signal_units[name])

    lines = []
    for node in circuit.nodes:
        if isinstance(node, Product) or node.name in conversions:
            continue  # its name in `names` is its formula
        operands = [names[name] for name in node.inputs]
        match node:
            case Neuron():
                comparison = "≥" if node.tie else ">"
                formula = f"1 when {format_weighted_sum(model.row(node), operands)} {comparison} 0"
            case Sum():
                formula = format_weighted_sum(model.row(node), operands)
            case Register():
                formula = f"delay({operands[0]})"
            case _:
                formula = node.describe(operands, format_code)
        lines.append((names[node.name], formula))
    wires = ((name, driver) for name, driver in circuit.outputs if name != driver)
    lines += [(name, names[driver]) for name, driver in wires][:MAX_LISTED_NODES]
    width = max((len(name) for name, _ in lines), default=0)
    for name, value in lines:
        console.print(escape_unprintable(f"  {name:>{width}} = {value}"))
    if model.has_bipolar_inputs and not result.classifier.encoding.bipolar:
        console.print("In these sums, an input of 0 counts as −1.")


def _show_summary(console: Console, result: GateResult) -> None:
    fan_in = [len(neuron.inputs) for neuron in result.network] or [0]
    largest = max((abs(w) for neuron in result.network for w in neuron.weights), default=0)
    console.print(
        f"  A neuron has {sum(fan_in) / len(fan_in):.1f} inputs on average, and at most "
        f"{max(fan_in):,}. The largest weight is {format_number(largest)}."
    )
    console.print("  --json lists every neuron.")


def describe_input_format(encoding: Encoding) -> str:
    if encoding.format != LOGIC:
        return str(encoding.format)
    return "bipolar" if encoding.bipolar else "logic"


def format_weighted_sum(row: WeightRow, features: Sequence[str]) -> str:
    """Format the weights in ``row`` on ``features`` as in ``0.5·x1 + 0.5·x2 - 0.6``."""
    bias, *weights = row
    terms = [
        _format_term(weight, name) for weight, name in zip(weights, features, strict=True) if weight
    ]
    if len(terms) > MAX_TERMS:
        terms[MAX_TERMS:] = [f"+ ({len(terms) - MAX_TERMS:,} more)"]
    if bias or not terms:
        terms.append(_format_term(bias, ""))
    text = escape_unprintable(" ".join(terms))
    return text[2:] if text[0] == "+" else "-" + text[2:]


def _format_term(weight: Fraction, name: str) -> str:
    name = f"'{name}'" if name[:1].isdigit() else name  # distinguishes the name from a number
    magnitude = "" if name and abs(weight) == 1 else format_number(abs(weight))
    return f"{'-' if weight < 0 else '+'} {magnitude}{'·' if magnitude and name else ''}{name}"
