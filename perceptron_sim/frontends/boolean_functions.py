"""Builds the circuit of one Boolean function, on the ports ``x1`` … ``xn`` and ``y``."""

from dataclasses import replace
from fractions import Fraction

from perceptron_hdl import Inputs
from perceptron_hdl.feature_maps import make_input_names

from ..logic import NAMED_FUNCTIONS, Certificate, TruthTable, solve
from ..logic.function_parser import parse_logic
from ..logic.truth_tables import TEXTBOOK_WEIGHTS
from ..model.model import Model
from ..options.option_groups import CircuitOptions
from .readers.circuit_builder import SourceCircuit, build_named_circuit

MAX_NAME_LENGTH = 60


def normalize_function_name(text: str) -> str:
    """Return ``text`` as a design name: whitespace collapsed, a gate's name in lower case."""
    name = " ".join(text.split())
    name = name.lower() if name.lower() in NAMED_FUNCTIONS else name
    return name if len(name) <= MAX_NAME_LENGTH else name[: MAX_NAME_LENGTH - 3] + "..."


def build_boolean_function(
    text: str, options: CircuitOptions
) -> tuple[SourceCircuit, Certificate | None]:
    """Build the circuit of ``text``, which is a gate's name, a truth table or an expression.

    ``options`` provides ``deep``, ``fan_in`` and ``objective``. Also returns the certificate of a
    table that is not linearly separable, or None.
    """
    logic = parse_logic(text)
    names = logic.names if isinstance(logic, TruthTable) else tuple(logic.inputs)
    ports = make_input_names(len(names))
    if names[0] == "x0":
        ports = ("x0", *ports[:-1])
    if row := TEXTBOOK_WEIGHTS.get(normalize_function_name(text)):
        model = Model.from_inputs(Inputs(2)).append_output_rows([[*map(Fraction, row)]])
        return SourceCircuit(model, names), None
    if isinstance(logic, TruthTable):
        table = replace(logic, names=ports)
        solution = solve(
            table, deep=options.deep, fan_in=options.fan_in, objective=options.objective
        )
        model = Model.from_circuit(solution.circuit)
        return SourceCircuit(model, names, table), solution.certificate

    from ..logic.mapping import map_logic

    mapped = map_logic(logic, fan_in=options.fan_in, objective=options.objective)
    source = build_named_circuit(mapped, ports, ["y"])
    return replace(source, input_names=names), None
