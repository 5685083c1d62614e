"""The classification and update decision that all cores share."""

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..argmax import build_argmax
from ..learner_parameters import LearnerParameters
from ..multiply_accumulate import build_mux_tree
from ..ranges import Range


def is_positive_update(parameters: LearnerParameters, target: Value, neuron: int) -> Value:
    """Whether an update toward ``target`` adds to the weights of ``neuron``, or subtracts."""
    return target if parameters.neuron_count == 1 else target == neuron


class DecisionStage(wiring.Component):
    """Decides a sample from its sums, and which neurons must learn from it.

    A sample is learned from if it is a mistake, or if its lead is under the margin. With several
    classes, it updates the target's neuron and the rival's, which is the highest of the others.

    Combinational, unless ``pipelined``. Then the search for the rival has a register after each
    round, and the outputs follow the inputs, all but ``margin``, by ``latency`` cycles.

    Members
    -------
    totals : In
        Each neuron's sum, plus ``offset``.
    target, learn : In
        The sample's class, and whether it may be learned from.
    margin : In
        Only read if ``parameters.margin_port``.
    y, mistake : Out
        The decision, and whether it differs from the target.
    learning : Out(1)
        ``learn`` was high, and the target is in range.
    update, update_enable : Out
        An update is required, and a mask of the neurons to update.

    Attributes
    ----------
    offset : int
        ``u > 0`` looks at every bit, while ``u − 1 ≥ 0`` needs only the sign. So a pipelined
        core starts its sum at −1, where that helps.
    sums : list of Signal
        Simulation probes for the sums that the outputs belong to.
    """

    def __init__(self, parameters: LearnerParameters, *, pipelined: bool = False) -> None:
        self.parameters, neurons = parameters, parameters.neuron_count
        self.offset = parameters.tie - 1 if pipelined and neurons == 1 else 0
        self.latency = 1 + parameters.class_bits if pipelined and neurons > 1 else 0
        self.sums = [
            Signal(parameters.sum_range.shape, name=parameters.get_signal_prefix(neuron) + "u")
            for neuron in range(neurons)
        ]
        super().__init__(
            {
                "totals": In((parameters.sum_range + Range.from_value(self.offset)).shape).array(
                    neurons
                ),
                "target": In(parameters.class_bits),
                "learn": In(1),
                **({"margin": In(parameters.margin_shape)} if parameters.margin_port else {}),
                "y": Out(parameters.class_bits),
                **{name: Out(1) for name in ("mistake", "learning", "update")},
                "update_enable": Out(neurons),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        parameters = self.parameters
        margin = self.margin if parameters.margin_port else parameters.margin
        decide = (
            self._add_binary_decision
            if parameters.neuron_count == 1
            else self._add_multiclass_decision
        )
        below_margin = decide(m, margin)
        if not parameters.margin_port and not parameters.margin:
            below_margin = Const(0)  # a lead under 0 is a mistake already
        m.d.comb += self.update.eq(self.learning & (self.mistake | below_margin))
        for u, total in zip(self.sums, self.totals, strict=True):
            delayed_total = self._delay(m, total, u.name, range(self.latency))
            m.d.comb += u.eq(delayed_total - self.offset if self.offset else delayed_total)
        return m

    def _add_binary_decision(self, m: Module, margin: Value | int) -> Value:
        """Drive all outputs except ``update``. Return whether the lead is under ``margin``."""
        (total,) = self.totals
        m.d.comb += [
            self.y.eq(total >= 1 - self.parameters.tie + self.offset),
            self.mistake.eq(self.y != self.target),
            self.learning.eq(self.learn),
            self.update_enable.eq(self.update),
        ]
        return Mux(self.target, total < self.offset + margin, total > self.offset - margin)

    def _add_multiclass_decision(self, m: Module, margin: Value | int) -> Value:
        """Do the same with one neuron per class, where ``y`` is the target or its rival."""
        classes, rounds = self.parameters.class_count, range(1 + self.parameters.class_bits)
        rival, rival_sum = self._find_rival(m)
        target = self._delay(m, self.target, "target", rounds)
        learn = self._delay(m, self.learn, "learn", rounds)
        target_sum = self._delay(m, build_mux_tree(self.totals, self.target), "target_sum", rounds)
        is_valid_target = target < classes if classes & classes - 1 else Const(1)

        lead = Signal((target_sum - rival_sum).shape())
        m.d.comb += [
            lead.eq(target_sum - rival_sum),
            self.mistake.eq(~is_valid_target | (lead < 0) | (lead == 0) & (rival < target)),
            self.y.eq(Mux(self.mistake, rival, target)),
            self.learning.eq(learn & is_valid_target),
            self.update_enable.eq(
                Cat(self.update & ((target == k) | (rival == k)) for k in range(classes))
            ),
        ]
        return lead < margin

    def _find_rival(self, m: Module) -> tuple[Value, Value]:
        """Return the index and the sum of the highest class other than the target."""
        excluded = self.parameters.sum_range.low - 1  # below the sum of every class
        sums = [
            self._delay(m, Mux(self.target == k, excluded, u), f"entry{k}", range(1))
            for k, u in enumerate(self.totals)
        ]

        def add_stage(value: Value, name: str, stage: int) -> Value:
            return self._delay(m, value, name, range(stage, stage + 1))

        return build_argmax(m, sums, add_stage=add_stage)

    def _delay(self, m: Module, value: Value, name: str, stages: range) -> Value:
        """Pass ``value`` through ``stages``, which are registers if ``latency`` is nonzero."""
        for stage in stages:
            later = Signal(value.shape(), name=f"{name}_stage{stage}", reset_less=True)
            m.d["sync" if self.latency else "comb"] += later.eq(value)
            value = later
        return value
