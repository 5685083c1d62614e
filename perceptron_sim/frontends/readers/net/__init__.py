"""Reader for ``.net`` circuit files.

The stages are ``statement_parser``, name resolution in ``block_scope``, expansion of blocks and
buses in ``flattening``, and ``neuron_lowering``.
"""

from ....options.option_groups import MappingOptions
from ..circuit_builder import SourceCircuit
from .flattening import FlatCircuit
from .neuron_lowering import lower_to_neurons
from .statement_parser import parse_blocks


def read_net(text: str, options: MappingOptions) -> SourceCircuit:
    """Convert the circuit ``text`` to neurons, mapping its expressions with ``options``."""
    return lower_to_neurons(FlatCircuit(*parse_blocks(text)), options)
