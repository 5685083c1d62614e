"""Readers that convert circuit text and logic files to neurons.

``circuit_files`` has the entry points. It imports the mapper, so it is imported on demand.
"""

from .circuit_builder import SourceCircuit
from .format_detection import CIRCUIT_SUFFIXES, is_circuit_file, is_circuit_text, is_table_file

__all__ = [
    "CIRCUIT_SUFFIXES",
    "SourceCircuit",
    "is_circuit_file",
    "is_circuit_text",
    "is_table_file",
]
