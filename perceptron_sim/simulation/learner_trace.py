# amaranth: UnusedElaboratable=no
"""Traces a learning core's ports and codes, their real values, and the float reference."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from amaranth.hdl import Module, Mux, Signal, Value

from perceptron_hdl import Circuit, Learner, LearnerParameters

from ..model.code_arrays import Array, dequantize_codes
from ..model.learner_setup import LearnerSetup
from ..model.learning_rule import NO_UPDATE
from .engine import SignalTap
from .samples import Samples, compute_batch_size
from .trace_recording import Recording
from .waves.trace_variables import Variable

MAX_TRACED_INPUTS = 64  # also the weights per neuron, where MAX_TRACED_WEIGHTS is exceeded
MAX_TRACED_WEIGHTS = 256
MAX_PORT_BITS = 64
TOP_SCOPE = ("learner",)
CODES_SCOPE, REAL_SCOPE, FLOAT_SCOPE = ((*TOP_SCOPE, scope) for scope in ("codes", "real", "float"))
TRACED_PORTS = (
    *("s_axis_tvalid", "s_axis_tready", "s_axis_tdata", "s_axis_tuser", "s_axis_tlast"),
    *("m_axis_tvalid", "m_axis_tready", "m_axis_tdata", "m_axis_tlast"),
    *("converged", "saturated", "mistakes"),
)


def build_input_variables(
    scope: tuple[str, ...], circuit: Circuit, names: Sequence[str]
) -> list[Variable]:
    """Return a variable in ``scope`` for each traced input, with its alias from ``names``."""
    ports, input_format = circuit.inputs, circuit.format
    aliases = names if names and tuple(names) != ports else [""] * len(ports)
    return [
        Variable(scope, x, input_format.width, input_format.signed, alias=alias)
        for x, alias in zip(ports[:MAX_TRACED_INPUTS], aliases, strict=False)
    ]


class TracedWeight(NamedTuple):
    """A weight's subscope and name, and its index: among all weights, and on the weight port."""

    scope: tuple[str, ...]
    name: str
    flat_index: int
    neuron: int
    slot: int


def _list_output_scopes(parameters: LearnerParameters) -> list[tuple[str, ...]]:
    count = parameters.neuron_count
    return [(f"class{index}",) for index in range(count)] if count > 1 else [()]


def list_traced_weights(parameters: LearnerParameters) -> list[TracedWeight]:
    """Return up to ``MAX_TRACED_WEIGHTS`` weights of each layer: the first of each neuron."""
    traced, flat_index, neuron = [], 0, 0
    for number, rows in enumerate(parameters.layer_weights, 1):
        scopes: list[tuple[str, ...]] = [(f"layer{number}", f"h{i}") for i in range(len(rows))]
        if number == len(parameters.layer_weights):
            scopes = _list_output_scopes(parameters)
        slot_count = row_length = len(rows[0])
        if len(rows) * row_length > MAX_TRACED_WEIGHTS:
            slot_count = min(MAX_TRACED_INPUTS + 1, max(MAX_TRACED_WEIGHTS // len(rows), 1))
        for index, slot in product(range(min(len(rows), MAX_TRACED_WEIGHTS)), range(slot_count)):
            name, offset = f"w{slot}" if slot else "b", index * row_length + slot
            traced.append(
                TracedWeight(scopes[index], name, flat_index + offset, neuron + index, slot)
            )
        flat_index, neuron = flat_index + len(rows) * row_length, neuron + len(rows)
    return traced


class LearnerTracer:
    """Writes a core's signals in each cycle of a run to ``recording``.

    ``step``, ``x``, ``target``, ``u`` and ``y`` belong to the latest decision. The float reference
    takes each step in the cycle in which the circuit decides it.

    Attributes
    ----------
    first_divergence
        The step and the cycle of the first traced decision on which the two differ.
    """

    def __init__(
        self, setup: LearnerSetup, samples: Samples, epochs: int, recording: Recording
    ) -> None:
        self.first_divergence: tuple[int, int] | None = None
        self._setup, self._samples, self._recording = setup, samples, recording
        self._step_count, self._cycle = epochs * len(samples), recording.cycles.start
        self._float_learner = setup.create_float_learner()
        self._traced_weights = list_traced_weights(setup.parameters)
        neuron_count = setup.parameters.neuron_count
        self._float_decisions: list[Array] = [
            np.zeros((1, neuron_count)),
            *np.zeros((2, 1), np.int8),
        ]

    def attach(self, m: Module, core: Learner, settled: Value) -> SignalTap:
        """Add the cycle and step counters to ``m``, and return the tap that records ``core``."""
        # Exclude the sample after the last epoch, which has already entered the core.
        decide = core.decide & ~settled
        cycle, decision_count = Signal(63), Signal(range(self._step_count + 1))
        m.d.sync += [cycle.eq(cycle + 1), decision_count.eq(decision_count + decide)]
        latest = []
        for value in (core.y, *core.sums):
            register = Signal.like(value)
            latest.append(Mux(decide, value, register))
            m.d.sync += register.eq(latest[-1])

        ports = {name: getattr(core, name) for name in TRACED_PORTS}
        self._ports = {name: port for name, port in ports.items() if len(port) <= MAX_PORT_BITS}
        cycles, weight_probes = self._recording.cycles, core.weights
        return SignalTap(
            [*self._ports.values(), decide, decide & core.update, decision_count, *latest],
            condition=(cycle >= cycles.start) & (cycle < cycles.stop),
            state=[weight_probes[weight.flat_index] for weight in self._traced_weights],
        )

    def write(self, columns: list[Array]) -> None:
        """Append the tap's ``columns`` for the next cycles to the recording."""
        decide, update, decision_count, y, *other_columns = columns[len(self._ports) :]
        if not len(decide):
            return
        samples, setup, parameters = self._samples, self._setup, self._setup.parameters
        sums, weights = (
            other_columns[: parameters.neuron_count],
            other_columns[parameters.neuron_count :],
        )
        step = np.maximum(decision_count + decide - 1, 0)
        epoch, row = np.divmod(step, len(samples))
        inputs = build_input_variables(CODES_SCOPE, parameters.features, samples.encoding.names)
        input_columns = dict(zip(inputs, samples.codes[row, :MAX_TRACED_INPUTS].T, strict=True))
        target, class_bits = samples.targets[row], parameters.class_bits
        rival = _find_rivals(sums, target)
        float_sums, float_y, float_rival, float_weights = self._synchronize_reference(
            decision_count, decide
        )

        ports = zip(self._ports.items(), columns, strict=False)
        widths = parameters.sum_range.shape.width, parameters.weight_bits
        trace = {
            **{Variable(TOP_SCOPE, name, len(port)): column for (name, port), column in ports},
            Variable(CODES_SCOPE, "decide", 1): decide,
            Variable(CODES_SCOPE, "update", 1): update,
            Variable(CODES_SCOPE, "step", self._step_count.bit_length()): step,
            Variable(CODES_SCOPE, "epoch", (self._step_count // len(samples)).bit_length()): epoch
            + 1,
            **input_columns,
            Variable(CODES_SCOPE, "target", class_bits): target,
            **({Variable(CODES_SCOPE, "rival", class_bits): rival} if len(sums) > 1 else {}),
            **self._build_layer_columns(CODES_SCOPE, y, sums, weights, widths),
            **{
                Variable(REAL_SCOPE, x.name, 0): samples.decode_inputs(input_columns[x])
                for x in input_columns
            },
            **self._build_layer_columns(
                REAL_SCOPE,
                None,
                [dequantize_codes(u, setup.sum_unit) for u in sums],
                [dequantize_codes(w, setup.unit) for w in weights],
            ),
            **self._build_layer_columns(
                FLOAT_SCOPE, float_y, list(float_sums.T), list(float_weights.T)
            ),
        }
        if self._cycle == self._recording.cycles.start:
            self._recording.begin_trace(list(trace))
        updated_rival = np.where(update, rival, NO_UPDATE)
        differs = np.flatnonzero(decide & ((float_y != y) | (float_rival != updated_rival)))
        if self.first_divergence is None and len(differs):
            self.first_divergence = int(step[differs[0]]), self._cycle + int(differs[0])
            if self._recording.recorder:
                self._recording.recorder.retain_cycle(self.first_divergence[1])
        self._recording.write(self._cycle, list(trace.values()))
        self._cycle += len(decide)

    def _build_layer_columns(
        self,
        scope: tuple[str, ...],
        y: Array | None,
        sums: list[Array],
        weights: list[Array],
        widths: tuple[int, int] = (0, 0),
    ) -> dict[Variable, Array]:
        """Return the variables of the sums, the output and the weights, with their values.

        Hidden neurons, and three or more classes, get a subscope each. ``widths`` are the bit
        widths of a sum and of a weight, or 0 for real values.
        """
        is_code = bool(widths[0])
        parameters = self._setup.parameters
        scopes = [(*scope, *subscope) for subscope in _list_output_scopes(parameters)]
        sum_variables = [Variable(item, "u", widths[0], is_code) for item in scopes]
        weight_variables = [
            Variable((*scope, *w.scope), w.name, widths[1], is_code, is_analog=not is_code)
            for w in self._traced_weights
        ]
        output = {} if y is None else {Variable(scope, "y", parameters.class_bits): y}
        trace = (
            dict(zip(sum_variables, sums, strict=True))
            | output
            | dict(zip(weight_variables, weights, strict=True))
        )
        scope_order = list(dict.fromkeys([scope, *(variable.scope for variable in trace)]))
        return dict(sorted(trace.items(), key=lambda item: scope_order.index(item[0].scope)))

    def _synchronize_reference(self, decision_count: Array, decide: Array) -> list[Array]:
        """Advance the float reference, and return its sums, output, rival and weights per cycle."""
        float_learner, first_step = self._float_learner, int(decision_count[0])
        while lag := first_step - float_learner.steps:  # skip the steps before the trace
            self._advance_reference(min(lag, compute_batch_size(float_learner.rows.shape[1])))
        traced = self._traced_weights
        initial_weights = float_learner.weights[None, [weight.flat_index for weight in traced]]
        neurons, slots = [weight.neuron for weight in traced], [weight.slot for weight in traced]
        updated_weights = self._advance_reference(int(decide.sum()), max(slots) + 1)
        weights = np.concatenate([initial_weights, updated_weights[:, neurons, slots]])
        weights = weights[decision_count - first_step]
        return [
            *(item[decision_count + decide - first_step] for item in self._float_decisions),
            weights,
        ]

    def _advance_reference(self, count: int, recorded_weights: int = 0) -> Array:
        """Run ``count`` float steps, and return the weights after each.

        ``_float_decisions`` then holds the previous decision, followed by these.
        """
        decisions = self._samples.run_training_steps(self._float_learner, count, recorded_weights)
        pairs = zip(
            self._float_decisions, (decisions.sums, decisions.y, decisions.rivals), strict=True
        )
        self._float_decisions = [np.concatenate([previous[-1:], item]) for previous, item in pairs]
        return decisions.weights


def _find_rivals(sums: list[Array], targets: Array) -> Array:
    """Return, for each cycle, the class with the highest sum other than the target."""
    if len(sums) == 1:
        return 1 - targets.astype(np.int8)
    other_sums = np.array(sums)
    other_sums[targets, np.arange(len(targets))] = other_sums.min() - 1
    return np.asarray(other_sums.argmax(axis=0))
