"""Boolean functions as perceptrons: minimal weights, inseparability certificates and networks."""

from .aig import Aig
from .certificates import Certificate
from .function_parser import parse_function
from .solutions import Solution, refute, solve
from .truth_tables import NAMED_FUNCTIONS, TruthTable

__all__ = [
    "NAMED_FUNCTIONS",
    "Aig",
    "Certificate",
    "Solution",
    "TruthTable",
    "parse_function",
    "refute",
    "solve",
]
