# amaranth: UnusedElaboratable=no
"""The parallel learning core: multiply, add, compare and update, all in one cycle."""

from amaranth.hdl import Module, Mux, Signal
from amaranth.lib import wiring

from ..learner_parameters import LearnerParameters
from .core import Core
from .decision_stage import DecisionStage
from .result_stage import is_reset_inactive
from .sample_filter import add_sample_filter
from .weight_bank import WeightBank


class ParallelLearner(Core):
    """One multiplier for each weight.

    Throughput is one sample per cycle at any update rate, and the latency is one cycle.
    The weight port is ready except in reset. :class:`Core` describes the ports.
    """

    kind = "parallel"
    max_undecided_samples = 0

    def __init__(self, parameters: LearnerParameters) -> None:
        super().__init__(parameters, DecisionStage(parameters), lanes=parameters.input_count)
        self._bank = WeightBank(parameters)

    def _get_weight_rows(self) -> list[list[Signal]]:
        return self._bank.rows

    def elaborate(self, platform: object) -> Module:
        m = Module()
        samples = add_sample_filter(m, self.parameters, self.samples)
        m.submodules.bank = bank = self._bank
        wiring.connect(m, wiring.flipped(self.weight_port), bank.port)
        self.add_decision(m, samples.p, samples.p.last)

        m.d.comb += bank.x.eq(self.add_packed_features(m))
        m.d.comb += [total.eq(u) for total, u in zip(self.rule.totals, bank.sums, strict=True)]

        can_accept = self.result_stage.ready & ~self.weight_port.valid
        m.d.comb += [
            samples.ready.eq(can_accept & is_reset_inactive()),
            self.decide.eq(samples.valid & samples.ready),
            bank.target.eq(samples.p.target),
            bank.update_enable.eq(Mux(self.decide, self.rule.update_enable, 0)),
            bank.open.eq(1),
            self.saturated.eq(bank.saturated),
        ]
        return m
