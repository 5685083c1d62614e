"""Prints a certificate of linear inseparability as a proof by contradiction."""

from collections.abc import Mapping, Sequence
from math import prod

from rich.console import Console
from rich.table import Table
from rich.text import Text

from perceptron_hdl import Inputs

from ..data.input_encoding import Encoding
from ..logic import Certificate
from ..model.formula_names import get_feature_factors
from ..support.text_formatting import escape_unprintable, format_weight_label

_MAX_ROWS = 12  # for each output value
_MAX_TERMS = 20  # in one printed sum


def show_certificate(
    console: Console, certificate: Certificate, encoding: Encoding, *, pairs: bool = False
) -> None:
    """Print the inequality of each row of ``certificate``, and their contradictory sums.

    ``encoding`` gives the input names and levels. ``pairs`` adds a weight for each pair feature.
    """
    names, levels = encoding.names, {"0": -1 if encoding.bipolar else 0, "1": 1}
    features = get_feature_factors(Inputs(len(names), pairs=pairs).circuit)
    labels = [format_weight_label(feature) for feature in features]

    def format_sum(side: Mapping[str, int]) -> str:
        """Return the sum of ``u`` over the rows of ``side``, in terms of the weights."""
        factors = [
            sum(count * prod(levels[row[i]] for i in feature) for row, count in side.items())
            for feature in ((), *features)
        ]
        return _format_linear_combination(
            dict(zip((_get_bias_label(names), *labels), factors, strict=True))
        )

    positive_rows, negative_rows = certificate.row_counts
    sides = (positive_rows, "1", "> 0", "green"), (negative_rows, "0", "≤ 0", "red")
    has_multiplicities = max(*positive_rows.values(), *negative_rows.values()) > 1
    feature_clause = ", even with pair features" if pairs else ""
    console.print(Text(f"No single neuron computes this function{feature_clause}.", "bold"))
    console.print(_format_assumption(encoding, pairs))

    table = Table(box=None, padding=(0, 0, 0, 2), header_style="dim")
    table.add_column("row", no_wrap=True)
    table.add_column("y")
    table.add_column("needs", overflow="fold")
    if has_multiplicities:
        table.add_column("times", justify="right", overflow="fold")
    for side, y, relation, style in sides:
        for row, multiplicity in list(side.items())[:_MAX_ROWS]:
            inequality = Text.assemble(format_sum({row: 1}), " ", (relation, style))
            table.add_row(
                row,
                Text(y, style),
                inequality,
                *([f"{multiplicity:,}"] if has_multiplicities else []),
            )
        if len(side) > _MAX_ROWS:
            table.add_row("…", Text(y, style), f"{len(side) - _MAX_ROWS} more rows")
    console.print(table)

    multiplicity_clause = ", each as many times as shown" if has_multiplicities else ""
    for side, y, relation, style in sides:
        console.print(
            Text.assemble(
                f"Add the rows with y = {y}{multiplicity_clause}:  {format_sum(side)} ",
                (relation, style),
            )
        )
    console.print("The two sums are the same, and no number is both above 0 and at most 0.")


def _get_bias_label(names: Sequence[str]) -> str:
    return "w0" if "b" in names else "b"


def _format_assumption(encoding: Encoding, pairs: bool) -> str:
    names, input_count = encoding.names, len(encoding.names)
    weights = "w1, w2" if input_count == 2 else f"w1 … w{input_count}"
    inputs, bias = escape_unprintable(", ".join(names)), _get_bias_label(names)
    return (
        f"Suppose one did, with a bias {bias} and weights {weights} on the inputs {inputs}."
        + ("\nThe weight w1,2 is on the product of inputs 1 and 2, and so on." if pairs else "")
        + ("\nA 0 in a row stands for −1." if encoding.bipolar else "")
    )


def _format_linear_combination(factors: Mapping[str, int]) -> str:
    """Format the coefficient of each label as in ``2b + w1 − 3w2``."""
    terms = [
        f"{'−' if factor < 0 else '+'} {'' if abs(factor) == 1 else abs(factor)}{label}"
        for label, factor in factors.items()
        if factor
    ]
    if len(terms) > _MAX_TERMS:
        terms[3:-1] = ["+ …"]
    return " ".join(terms).removeprefix("+ ")
