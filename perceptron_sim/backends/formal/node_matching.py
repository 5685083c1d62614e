"""Matches a circuit's nodes to a module's bits in topological order, and proves each match.

A proved node is a cut point for the nodes that read it, so the work is linear in the circuit's
size, whatever its depth.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, compress

from perceptron_hdl import Range
from perceptron_hdl.circuit import Circuit, Neuron, Node, Sum

from ...logic.aig import FALSE, Literal
from ...logic.bit_columns import pack_column
from ...logic.cones import Cone
from ...model.code_arrays import Array
from ...model.evaluation import evaluate_circuit
from ...model.input_vectors import generate_test_vectors
from ..verilog.identifiers import to_identifier
from .circuit_specification import CircuitSpecification
from .linear_forms import LinearForm, combine_forms, word_to_form
from .local_checks import isolate_fault
from .threshold_proof import prove_threshold
from .time_frames import TimeFrames
from .word_arithmetic import Word, encode_constant

SIMULATION_ROW_COUNT = 512
MAX_EQUIVALENCE_CANDIDATES = 16
MAX_SAT_BITS = 20


class NodeMatcher:
    """Assigns to each node of ``specification`` its bits in ``cone``, which ``frames`` has built.

    Wire names, ``hints`` and ``simulate`` only propose candidates: a wrong one can make the proof
    fail, but never unsound. ``simulate`` returns each literal's column on rows of input codes.

    Attributes
    ----------
    failed
        An unmatched node is too large for the SAT solver.
    mismatch
        1 where a guessed node differs from its specification. The caller must prove it 0.
    cut_points
        The nodes of the matched wide sums, which the solver should treat as variables.
    """

    def __init__(
        self,
        specification: CircuitSpecification,
        frames: TimeFrames,
        cone: Cone,
        simulate: Callable[[Array], Mapping[Literal, int]],
        hints: Mapping[str, Word] = {},
    ) -> None:
        self.specification, self.frames, self.simulate, self.hints = (
            specification,
            frames,
            simulate,
            hints,
        )
        self.circuit, self.arithmetic = specification.circuit, specification.arithmetic
        self.failed, self.mismatch, self.cut_points = False, FALSE, set[int]()
        self._in_cone = {FALSE, *cone.variables, *(gate for gate, _, _ in cone.gates)}
        self._sum_finder = SumFinder(frames)
        nodes = _list_used_nodes(self.circuit)
        for node in reversed(nodes):
            if not isinstance(node, Neuron):  # its readers may ignore its lowest or highest bits
                frames.complete_wires(to_identifier(node.name))
                frames.complete_wires(_get_total_name(node))
        required_names = {
            *hints,
            *(x for node in nodes if not isinstance(node, Sum) for x in node.inputs),
        }
        for node in nodes:
            specification.deadline.check_remaining_seconds()
            value_range = self.circuit.ranges[node.name]
            if value_range.low == value_range.high:
                constant = encode_constant(value_range.low, value_range.shape.width)
                specification.assign_word(node.name, constant)
                continue
            if type(node) is Sum and node.name not in required_names:
                if len(node.inputs) > 1 and (word := self._find_total(node)):
                    specification.assign_word(node.name, word)
                continue  # otherwise its terms are substituted into the sums that read it
            if word := self._prove_sum_node(node) if isinstance(node, Sum) else None:
                specification.assign_word(node.name, word)
            elif (
                isinstance(node, Sum) and len(specification.build_linear_form(node)) > MAX_SAT_BITS
            ):
                self.failed = True
                return
            else:
                specification.assign_word(node.name, self._guess_node_bits(node))

    def _prove_sum_node(self, node: Sum) -> Word | None:
        """Return the bits that the adders' equations prove equal to ``node``, or None."""
        if not isinstance(node, Neuron):
            form, value_range = (
                self.specification.build_linear_form(node),
                self.circuit.ranges[node.name],
            )
            word = self._find_total(node) or self._sum_finder.find_among(
                self._find_named_candidates(node), form, value_range
            )
            if not word and len(form) > MAX_SAT_BITS:
                word = self._sum_finder.find_sum(form, value_range)
            self.cut_points.update(bit >> 1 for bit in word or ())
            return word
        strict_neuron = replace(node, bias=node.bias + node.tie)
        u, value_range = (
            self.specification.build_linear_form(strict_neuron),
            self.circuit.compute_sum_range(strict_neuron),
        )
        candidates = chain(
            self._find_named_candidates(node), self._find_equivalence_candidates(node)
        )
        return next(
            (y for y in candidates if prove_threshold(self.arithmetic, y[0], u, value_range)), None
        )

    def _find_total(self, node: Sum) -> Word | None:
        """Return the bits of ``node`` from the wire that holds all output bits of its adders.

        That total is congruent to the sum, but for an offset that may invert the sum's top bit.
        """
        width = self.circuit.ranges[node.name].shape.width
        for total in self.frames.iter_built_wires([_get_total_name(node)]):
            form = self.specification.build_linear_form(node)
            difference = combine_forms((1, word_to_form(total)), (-1, form))
            residue = self.arithmetic.compute_residue(difference, width)
            if len(total) >= width and residue <= {(0, 1 << width - 1)}:
                return [*total[: width - 1], total[width - 1] ^ bool(residue)]
        return None

    def _guess_node_bits(self, node: Node) -> Word:
        """Return the most likely bits for ``node``, and add their check to ``mismatch``."""
        built = self.specification.build_node(node)
        if all(bit & ~1 in self._in_cone for bit in built):
            return built
        operand_bits = [bit for name in node.inputs for bit in self.specification.get_word(name)]
        for word in self._find_named_candidates(node):
            differs = self.arithmetic.compare_not_equal(word, built, False)
            if (fault := isolate_fault(self.arithmetic.aig, differs, operand_bits)) is not None:
                self.mismatch = self.arithmetic.aig.or_(self.mismatch, fault)
                return word
        expected, values = self._get_expected_signatures(node), self._simulation[1]
        named = (
            word
            for word in self._find_named_candidates(node)
            if [*map(values.get, word)] == expected
        )
        word = next(chain(named, self._find_equivalence_candidates(node)), built)
        differs = self.arithmetic.compare_not_equal(word, built, False)
        self.mismatch = self.arithmetic.aig.or_(self.mismatch, differs)
        return word

    def _find_named_candidates(self, node: Node) -> Iterator[Word]:
        width = self.circuit.ranges[node.name].shape.width
        words = chain(
            [self.hints.get(node.name, [])],
            self.frames.iter_built_wires([to_identifier(node.name)]),
        )
        return (word for word in words if len(word) == width)

    def _find_equivalence_candidates(self, node: Node) -> Iterator[Word]:
        """Yield words with the simulation signature of ``node``, the newest first."""
        choices = [
            self._literals_by_signature[value][::-1][:MAX_EQUIVALENCE_CANDIDATES]
            for value in self._get_expected_signatures(node)
        ]
        yield from map(list, zip(*choices, strict=False))

    def _get_expected_signatures(self, node: Node) -> list[int]:
        column, width = self._simulation[0][node.name], self.circuit.ranges[node.name].shape.width
        return [pack_column(column >> bit_index & 1) for bit_index in range(width)]

    @cached_property
    def _simulation(self) -> tuple[Mapping[str, Array], Mapping[Literal, int]]:
        """The columns of the circuit's signals and of the module's literals, on the same rows."""
        rows = generate_test_vectors(self.circuit, SIMULATION_ROW_COUNT)
        return evaluate_circuit(self.circuit, rows).signals, self.simulate(rows)

    @cached_property
    def _literals_by_signature(self) -> Mapping[int, Sequence[Literal]]:
        literals = defaultdict(list)
        for bit, value in self._simulation[1].items():
            literals[value].append(bit)
        return literals


def _get_total_name(node: Node) -> str:
    return to_identifier(f"{node.name}_total")


def _list_used_nodes(circuit: Circuit) -> list[Node]:
    """Return the combinational nodes that can affect an endpoint, in topological order."""
    used, nodes = set(circuit.endpoints), list[Node]()
    for node in reversed(circuit.combinational_nodes):
        if node.name in used:
            nodes.append(node)
            if isinstance(node, Sum):
                used.update(compress(node.inputs, node.weights))
            elif circuit.ranges[node.name].low < circuit.ranges[node.name].high:
                used.update(node.inputs)
    return nodes[::-1]


class SumFinder:
    """Searches a module's wires for one that holds a given sum."""

    def __init__(self, frames: TimeFrames) -> None:
        self.frames, self.arithmetic = frames, frames.arithmetic
        self._by_width: dict[int, dict[object, Word]] = {}

    def find_among(
        self, words: Iterable[Word], form: LinearForm, value_range: Range
    ) -> Word | None:
        """Return the first of ``words`` that :meth:`find_sum` would accept, or None."""
        residue = self.arithmetic.compute_residue(form, value_range.shape.width)
        return next(
            (word for word in words if residue in self.arithmetic.compute_word_residues(word)), None
        )

    def find_sum(self, form: LinearForm, value_range: Range) -> Word | None:
        """Return bits that always equal ``form``, in the shape of ``value_range``, or None."""
        width = value_range.shape.width
        if width not in self._by_width:
            words = {
                tuple(word[:width]) for word in self.frames.iter_built_wires() if len(word) >= width
            }
            self._by_width[width] = {
                residue: list(word)
                for word in sorted(words)
                for residue in self.arithmetic.compute_word_residues(list(word))
            }
        return self._by_width[width].get(self.arithmetic.compute_residue(form, width))
