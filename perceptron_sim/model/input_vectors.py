"""Test vectors: the rows of input codes that ``gate``, testbenches and proofs apply."""

from collections.abc import Callable, Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from perceptron_hdl import LOGIC, Format, Range
from perceptron_hdl.circuit import Argmax, Circuit, Neuron, Node, RangeCheck, Sum
from perceptron_hdl.learner_parameters import MAX_CLASSES

from .code_arrays import Array, select_code_dtype
from .evaluation import IntegerModel, classify_rows

MAX_TABLE_INPUTS = 16
MAX_PROBED_BOUNDS = 32
MAX_PROBED_NODES = 16  # nodes whose extreme sums and thresholds get directed vectors

type LeadFunction = Callable[[Array], Array]
"""Maps rows to numbers that are positive where a neuron outputs 1, or where a class wins."""


def has_truth_table(circuit: Circuit) -> bool:
    """Return whether ``circuit`` is combinational, has few logic inputs, and outputs classes."""
    is_logic = circuit.format == LOGIC and not circuit.registers
    output_ranges = (circuit.ranges[name] for name in circuit.drivers)
    outputs_classes = all(codes.low >= 0 and codes.high < MAX_CLASSES for codes in output_ranges)
    return is_logic and outputs_classes and len(circuit.inputs) <= MAX_TABLE_INPUTS


def enumerate_rows(
    input_count: int, input_format: Format = LOGIC, part: slice = slice(None)
) -> NDArray[np.int64]:
    """Return a ``part`` of all rows in counting order. The first input is the most significant."""
    return _enumerate_codes([input_format] * input_count, part)


def enumerate_input_rows(circuit: Circuit, part: slice = slice(None)) -> Array:
    """Like :func:`enumerate_rows`, for the inputs of ``circuit``, in the dtype of their codes."""
    return _enumerate_codes(circuit.input_formats, part).astype(select_code_dtype(circuit.format))


def _enumerate_codes(formats: Sequence[Format], part: slice) -> NDArray[np.int64]:
    widths = [number_format.width for number_format in formats]
    shifts = np.array([sum(widths) - end for end in accumulate(widths)], np.int64)
    lows, highs = _get_code_limits(formats)
    row_indices = np.arange(*part.indices(1 << sum(widths)))[:, None]
    return np.asarray((row_indices >> shifts & highs - lows) + lows)


def _get_code_limits(formats: Sequence[Format]) -> tuple[Array, Array]:
    ranges = [number_format.code_range for number_format in formats]
    return np.array([r.low for r in ranges], np.int64), np.array([r.high for r in ranges], np.int64)


def generate_random_rows(circuit: Circuit, row_count: int, rng: np.random.Generator) -> Array:
    """Return ``row_count`` rows in which each input is uniform over the codes of its format."""
    lows, highs = _get_code_limits(circuit.input_formats)
    return rng.integers(lows, highs + 1, (row_count, len(circuit.inputs)))


def compute_truth_table(circuit: Circuit) -> str:
    """Return the first output on every row, as the digits of a truth table."""
    return "".join(map(str, classify_rows(circuit, enumerate_input_rows(circuit)).tolist()))


def generate_test_vectors(circuit: Circuit, count: int, effort: int | None = None) -> Array:
    """Return the extreme rows of ``circuit``, followed by seeded random rows.

    Parameters
    ----------
    count
        The number of random rows.
    effort
        If given, about ``2 * count`` more rows lie at a neuron's threshold or between two classes.
        They are needed because, on random rows of 64 bytes, a weight that is off by one changes
        almost no output. Each step doubles the work, and gets two bits closer to the threshold.
    """
    (lows, highs), rng = _get_code_limits(circuit.input_formats), np.random.default_rng(0)
    code_range = circuit.format.code_range
    rows = [np.clip(code, lows, highs) for code in sorted({code_range.low, 0, code_range.high})]
    probed_nodes = [] if circuit.registers else _select_probed_nodes(circuit)
    for inlined in (circuit.inline_affine_inputs(x) for x in probed_nodes if isinstance(x, Sum)):
        weights = dict(zip(inlined.inputs, inlined.weights, strict=True))
        is_positive = np.array([weights.get(name, 0) > 0 for name in circuit.inputs])
        rows += [np.where(is_high, highs, lows) for is_high in (is_positive, ~is_positive)]
    extreme_rows = np.array(rows)
    rows += list(generate_random_rows(circuit, count, rng))
    if effort is not None:
        # Rows that are biased towards an extreme exercise the top bits of the adders.
        is_extreme = rng.random((count, len(lows))) < rng.random((count, 1))
        corner_rows = np.where(rng.integers(0, 2, (count // 4, len(lows))), highs, lows)
        biased_rows = np.where(is_extreme, rng.choice(extreme_rows, count), rows[-count:])
        seed_rows = np.vstack([rows, biased_rows, corner_rows])
        rows = list(seed_rows)
        for node in probed_nodes:
            compute_lead = _make_lead_function(circuit, node)
            pair_count = -(-count // len(probed_nodes))
            near = _bisect_rows(circuit, compute_lead, rng.permutation(seed_rows), pair_count, rng)
            rows += [*near, *_refine_rows(circuit, compute_lead, near[::2], effort, rng)]
    for check in circuit.nodes:
        if isinstance(check, RangeCheck) and check.inputs == circuit.inputs:
            rows += list(generate_boundary_rows(check.bounds, code_range))
    return np.array(rows).clip(lows, highs).astype(select_code_dtype(circuit.format))


def generate_boundary_rows(bounds: Sequence[Range], code_range: Range) -> Array:
    """Return rows on ``bounds``, alternating with rows that have one input one code outside.

    At most ``MAX_PROBED_BOUNDS`` evenly spaced inputs are moved, and never beyond ``code_range``.
    """
    lows, highs = np.array([(bound.low, bound.high) for bound in bounds]).T
    rows = []
    for index in range(0, len(bounds), -(-len(bounds) // MAX_PROBED_BOUNDS)):
        for inside, offset in (lows, -1), (highs, 1):
            outside = inside.copy()
            outside[index] += offset
            rows += [inside, outside]
    return np.array(rows).clip(code_range.low, code_range.high)


def _list_compared_nodes(circuit: Circuit) -> list[Node]:
    """Return the neurons, and the operands of an argmax, which may be requantized sums."""
    operands = {name for node in circuit.nodes if isinstance(node, Argmax) for name in node.inputs}
    return [node for node in circuit.nodes if isinstance(node, Neuron) or node.name in operands]


def _select_probed_nodes(circuit: Circuit) -> list[Node]:
    """Return evenly spaced compared nodes, from the last to the first."""
    nodes = _list_compared_nodes(circuit)
    return nodes[:: -len(nodes) // MAX_PROBED_NODES or 1]


def _make_lead_function(circuit: Circuit, node: Node) -> LeadFunction:
    if isinstance(node, Neuron):
        cone = IntegerModel(circuit.extract_cone([node.name]), sums=[node.name])
        return lambda rows: cone(rows, {}).sums[node.name].astype(object) + node.tie
    others = (other for other in _list_compared_nodes(circuit) if other is not node)
    rivals = [other.name for other in others if not isinstance(other, Neuron)]
    classes = IntegerModel(circuit, [node.name, *rivals])

    def compute_lead(rows: Array) -> Array:
        scores = classes(rows, {}).signals
        rival_score = np.max([scores[name] for name in rivals], 0) if rivals else 0
        return np.asarray(scores[node.name].astype(object) - rival_score)

    return compute_lead


def _bisect_rows(
    circuit: Circuit,
    compute_lead: LeadFunction,
    seed_rows: Array,
    pair_count: int,
    rng: np.random.Generator,
) -> Array:
    """Return ``pair_count`` pairs of adjacent rows, one on each side of the threshold."""
    is_above = compute_lead(seed_rows) > 0
    if is_above.all() or not is_above.any():
        return seed_rows[:0]
    shape = pair_count, seed_rows.shape[1]
    below, above = np.resize(seed_rows[~is_above], shape), np.resize(seed_rows[is_above], shape)
    for _ in range(circuit.format.width + len(circuit.inputs).bit_length() + 8):
        middle = below + above + rng.integers(0, 2, shape, np.int8) >> 1
        is_above = compute_lead(middle) > 0
        above[is_above], below[~is_above] = middle[is_above], middle[~is_above]
    return np.vstack([below, above])


def _refine_rows(
    circuit: Circuit, compute_lead: LeadFunction, rows: Array, effort: int, rng: np.random.Generator
) -> list[Array]:
    """Flip low bits of each row to get the least positive lead, and the greatest other lead.

    This is a meet-in-the-middle search: the subsets of each half of the bits are enumerated
    separately, and matched by binary search.
    """
    (lows, _), input_count = _get_code_limits(circuit.input_formats), len(circuit.inputs)
    min_width = min((number_format.width for number_format in circuit.input_formats), default=0)
    flip_count, refined = min(effort, input_count * min_width // 2), []
    subsets = np.arange(1 << flip_count)[:, None] >> np.arange(flip_count) & 1
    for row in rows if flip_count else ():
        bit_indices, inputs = np.divmod(np.arange(2 * flip_count), input_count)
        inputs = rng.permutation(input_count)[inputs]
        offsets = row[inputs] - lows[inputs]
        deltas = np.zeros((2 * flip_count, input_count), np.int64)
        deltas[np.arange(2 * flip_count), inputs] = (offsets ^ 1 << bit_indices) - offsets
        leads = compute_lead(np.vstack([row, row + deltas]))
        gains = (leads[1:] - leads[0]).astype(float)
        left, right = float(leads[0]) + subsets @ gains[::2], subsets @ gains[1::2]
        order = right.argsort(kind="stable")
        for target_lead in (0, 1):
            nearest = right[order].searchsorted(-left, "right") - 1 + target_lead
            matches = order[nearest.clip(0, len(order) - 1)]
            best = np.abs(left + right[matches] - target_lead).argmin()
            refined.append(
                row + subsets[best] @ deltas[::2] + subsets[matches[best]] @ deltas[1::2]
            )
    return refined
