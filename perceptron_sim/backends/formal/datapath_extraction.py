"""Extracts a parallel core's weights, features and sums, so that a proof can abstract them.

Multipliers are intractable for a SAT solver. Each product therefore becomes an uninterpreted
function of its operands, and the adders' equations identify the wires that hold the sums. The
remaining problems are small: the decision, each weight's update, and the handshakes.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from perceptron_hdl import Learner, Range

from ...logic.aig import Literal
from ...logic.bit_columns import pack_word_columns
from ...logic.cones import Cone
from ...model.code_arrays import Array
from ..verilog.learner_test_sequence import list_weight_addresses
from .abc_solver import Deadline, find_satisfying_assignment
from .cell_netlist import CellNetlist, Net
from .circuit_specification import CircuitSpecification
from .linear_forms import combine_forms, word_to_form
from .node_matching import NodeMatcher, SumFinder
from .time_frames import TimeFrames
from .word_arithmetic import Word, WordArithmetic, extend_word, split_into_chunks


@dataclass(frozen=True)
class Datapath:
    """Words of ``arithmetic`` that are proved to hold the core's intermediate values.

    While ``s_axis_tdata`` is ``sample_data`` and the flip-flops ``weight_nets`` hold ``weights``,
    the module's own logic computes ``features``, and ``sums`` of their products with those weights.
    """

    arithmetic: WordArithmetic
    sample_data: Word
    weight_nets: list[list[Net]]
    weights: list[Word]
    features: list[Word]
    sums: list[Word]


def find_datapath(netlist: CellNetlist, core: Learner, deadline: Deadline) -> Datapath | None:
    """Return the datapath of ``netlist``, or None if any part of it is not found."""
    parameters, features = core.parameters, core.parameters.features
    arithmetic = WordArithmetic(abstract_products=True)
    aig = arithmetic.aig
    state: defaultdict[Net, Literal] = defaultdict(aig.add_variable)
    ports = {port: aig.add_variables(len(nets)) for port, nets in netlist.inputs.items()}
    x = ports["s_axis_tdata"][: parameters.input_count * features.format.width]
    codes = split_into_chunks(x, features.format.width)

    def build_decision_frames() -> tuple[TimeFrames, Word]:
        """Return new frames with the logic of the next result, and that result."""
        frames = TimeFrames(netlist, arithmetic, deadline, state.__getitem__)
        for port, word in ports.items():
            frames.drive_input(port, word)
        return frames, frames.read_output("m_axis_tdata", 1)

    frames, result = build_decision_frames()
    nets = _guess_weight_registers(
        core, arithmetic, frames.read_output("weight_rdata"), ports, state
    )
    if nets is None:
        return None
    specification = CircuitSpecification(arithmetic, features, codes, deadline)
    if features.nodes:
        cone = Cone(aig, result)

        def simulate(rows: Array) -> dict[Literal, int]:
            return cone.simulate(pack_word_columns(codes, rows), len(rows))

        matcher = NodeMatcher(specification, frames, cone, simulate)
        if (
            matcher.failed
            or find_satisfying_assignment(aig, matcher.mismatch, deadline) is not None
        ):
            return None
        for name in features.drivers:
            arithmetic.record_range(specification.get_word(name), features.ranges[name])
        # Rebuild, as the features' ranges now show which adders cannot overflow.
        frames, _ = build_decision_frames()

    weights = [[state[net] for net in register] for register in nets]
    feature_words, finder, sums = (
        [specification.get_word(name) for name in features.drivers],
        SumFinder(frames),
        [],
    )
    for b, *row in split_into_chunks(weights, len(feature_words) + 1):
        products = (
            _build_product(arithmetic, w, feature, parameters.feature_range)
            for w, feature in zip(row, feature_words, strict=True)
        )
        form = combine_forms(
            (parameters.one, word_to_form(b, True)), *((1, word_to_form(p, True)) for p in products)
        )
        if (u := finder.find_sum(form, parameters.sum_range)) is None:
            return None
        sums.append(u)
    return Datapath(arithmetic, ports["s_axis_tdata"], nets, weights, feature_words, sums)


def _build_product(arithmetic: WordArithmetic, w: Word, x: Word, feature_range: Range) -> Word:
    """Return ``w·x``. For ``x`` in [−1, 1], that is a multiplexer of ``w``, ``−w`` and 0."""
    if feature_range != Range(-1, 1):
        return arithmetic.multiply(w, x, True, len(w) + len(x))
    w, (nonzero, negative) = extend_word(w, len(w) + 1, True), extend_word(x, 2, True)
    non_negative_product = arithmetic.select_word(nonzero, w, [0] * len(w))
    return arithmetic.select_word(negative, arithmetic.add_terms([(-1, w)]), non_negative_product)


def _guess_weight_registers(
    core: Learner,
    arithmetic: WordArithmetic,
    rdata: Word,
    ports: dict[str, Word],
    state: dict[Net, Literal],
) -> list[list[Net]] | None:
    """Guess each weight's flip-flops as those that ``rdata`` outputs for its address.

    Simulation k sets each flip-flop to bit k of its index in ``state``, and reads every address.
    """
    addresses, nets = list_weight_addresses(core), list(state)
    cone, all_runs = Cone(arithmetic.aig, rdata), (1 << len(addresses)) - 1
    index = pack_word_columns([ports["weight_index"]], np.array(addresses)[:, None])
    net_indices = [[0] * len(rdata) for _ in addresses]
    for bit_index in range(len(nets).bit_length()):
        state_columns = {
            state[net]: all_runs * (net_index >> bit_index & 1)
            for net_index, net in enumerate(nets)
        }
        values = cone.simulate(state_columns | index, len(addresses))
        for run, word in enumerate(net_indices):
            for position, bit in enumerate(rdata):
                word[position] |= (values[bit] >> run & 1) << bit_index
    distinct_indices = {net_index for word in net_indices for net_index in word}
    if len(distinct_indices) < len(addresses) * len(rdata) or max(distinct_indices) >= len(nets):
        return None
    return [[nets[net_index] for net_index in word] for word in net_indices]
