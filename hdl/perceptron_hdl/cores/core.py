# amaranth: UnusedElaboratable=no
"""The interface and the contract that every learning core shares."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from amaranth.hdl import Cat, Const, EnableInserter, Module, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ..circuit import Circuit
from ..learner_parameters import LearnerParameters
from ..network import Network
from .core_interfaces import WeightPort, create_sample_signature
from .decision_stage import DecisionStage
from .range_monitor import RangeMonitor
from .result_stage import ResultStage


class Core(wiring.Component):
    """A perceptron that learns on chip. The cores differ only in timing and size.

    Each sample gives one result, in order, and is decided with the weights that result from
    all earlier samples. Reset is synchronous, and restores the initial weights. While
    it is high, so that no transfer is lost, the core's ``ready`` and ``valid`` outputs are low.

    Members
    -------
    samples : In(stream)
        A sample is ``beats`` transfers. Each has ``x``, the next ``lanes`` input codes; the
        ``target``; ``learn``, which is 0 only to classify; and ``last``, on an epoch's last beat.
        A sample whose target is out of range is only classified, and so is one with an input
        outside ``parameters.learning_bounds``.
    results : Out(stream)
        ``y``; ``mistake``, where it differs from the target; and the sample's ``last``.
    converged : Out(1)
        The last complete epoch had no mistake. Reset or a weight write clears it. A sample that is
        only classified changes neither this nor ``mistakes``.
    mistakes : Out(32)
        Mistakes since reset, modulo 2³².
    saturated : Out(1)
        An update has been clipped since reset.
    weight_port : In(WeightPort)
        A request is served after every sample that has begun, and no new sample begins meanwhile.
    misaligned : Out(1)
        Since reset, ``last`` has come before a sample's last beat. That ends the sample, which is
        not learned from, and whose ``y`` is undefined. The next beat begins a new one.
    out_of_range : Out(1)
        Only with ``parameters.input_bounds``, and valid with ``results``: an input of that sample
        was outside its bounds. It does not affect learning.
    margin : In(parameters.margin_shape)
        Only with ``parameters.margin_port``. It is read in the cycle of each decision.

    Attributes
    ----------
    The following are not ports, but probes for simulation.

    decide : Value
        High in the cycle before a result first becomes valid.
    sums, y, update
        While ``decide`` is high: each neuron's sum, the result, and whether an update follows.
    busy : Value
        A sample that was accepted has yet to be decided, or to finish its update; or a write or
        a reset has yet to reach the weights. ``weights`` and ``saturated`` may lag until it falls.
    """

    kind: str
    max_undecided_samples: int  # the most samples that are accepted and wait for their decision

    def __init__(self, parameters: LearnerParameters, rule: DecisionStage, *, lanes: int) -> None:
        self.parameters, self.rule, self.lanes = parameters, rule, lanes
        self.beats = -(-parameters.input_count // lanes)
        self.decide = Signal()
        self.sums, self.y, self.update = rule.sums, rule.y, rule.update
        self.busy: Value = Const(0)
        self.result_stage = ResultStage(parameters.class_bits)
        margin = In(parameters.margin_shape, init=parameters.margin)
        super().__init__(
            {
                "samples": In(
                    create_sample_signature(parameters, parameters.features.format.shape, lanes)
                ),
                "results": self.result_stage.signature.members["results"],
                "converged": Out(1),
                "mistakes": Out(32),
                "saturated": Out(1),
                "weight_port": In(WeightPort(parameters)),
                "misaligned": Out(1),
                **({"out_of_range": Out(1)} if parameters.input_bounds else {}),
                **({"margin": margin} if parameters.margin_port else {}),
            }
        )

    @cached_property
    def weights(self) -> list[Value]:
        """Simulation probes: for each neuron in turn, the bias and then each weight."""
        return [w for row in self._get_weight_rows() for w in row]

    def _get_weight_rows(self) -> Iterable[Sequence[Value]]:
        raise NotImplementedError

    def add_features(self, m: Module, circuit: Circuit) -> list[Signal]:
        """Add ``circuit`` to ``m``, and return its outputs for the current input beat."""
        m.submodules.features = features = Network(circuit)
        m.d.comb += [x.eq(code) for x, code in zip(features.x, self.samples.p.x, strict=True)]
        return features.outputs

    def add_packed_features(self, m: Module) -> Value:
        """Return the concatenated features of the input sample, with the first in the low bits."""
        circuit = self.parameters.features
        if circuit.drivers == circuit.inputs:
            return self.samples.p.x.as_value()
        return Cat(self.add_features(m, circuit))

    def add_decision(
        self, m: Module, summed: data.View, last: Value, advance: Value | None = None
    ) -> None:
        """Add the decision stage and the result stage to ``m``.

        ``summed`` is the tag of the sample that enters the decision stage, and ``last`` belongs to
        the sample that leaves it. ``advance`` is the clock enable of that stage's registers.
        """
        rule = self.rule
        m.submodules.rule = rule if advance is None else EnableInserter(advance)(rule)
        m.submodules.result_stage = result_stage = self.result_stage
        wiring.connect(m, result_stage.results, wiring.flipped(self.results))
        if self.parameters.margin_port:
            m.d.comb += rule.margin.eq(self.margin)
        if self.parameters.input_bounds:
            self._add_range_monitor(m)
        port = self.weight_port
        m.d.comb += [
            rule.target.eq(summed.target),
            rule.learn.eq(summed.learn),
            result_stage.decide.eq(self.decide),
            result_stage.y.eq(rule.y),
            result_stage.mistake.eq(rule.mistake),
            result_stage.last.eq(last),
            result_stage.learning.eq(rule.learning),
            result_stage.clear_converged.eq(port.valid & port.ready & port.write),
            self.converged.eq(result_stage.converged),
            self.mistakes.eq(result_stage.mistakes),
        ]

    def latch_target(self, m: Module, target: Value) -> Signal:
        """Return the ``target`` of the latest decision, for an update that is deferred."""
        pending_target = Signal(self.parameters.class_bits)
        with m.If(self.decide):
            m.d.sync += pending_target.eq(target)
        return pending_target

    def _add_range_monitor(self, m: Module) -> None:
        m.submodules.range_monitor = monitor = RangeMonitor(
            self.parameters, lanes=self.lanes, depth=self.max_undecided_samples
        )
        m.d.comb += [
            monitor.accept.eq(self.samples.valid & self.samples.ready),
            monitor.x.eq(self.samples.p.x),
            monitor.last.eq(self.samples.p.last),
            monitor.decide.eq(self.decide),
            self.out_of_range.eq(monitor.out_of_range),
        ]
