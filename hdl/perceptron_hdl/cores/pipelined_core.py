# amaranth: UnusedElaboratable=no
"""The pipelined learning core: it speculates on no update, and replays on a misprediction."""

from amaranth.hdl import Cat, Const, EnableInserter, Module, Mux, Signal, Value
from amaranth.lib import data, wiring

from ..learner_parameters import LearnerParameters
from ..multiply_accumulate import Term, build_pipelined_tree, count_tree_stages
from ..ranges import Range
from .core import Core
from .core_interfaces import get_tag_fields, pack_tag
from .decision_stage import DecisionStage
from .result_stage import is_reset_inactive
from .sample_filter import add_sample_filter
from .weight_bank import WeightBank


def _shift_replay_ring(m: Module, ring: list[Signal], new: Value, replay: Value) -> None:
    """Shift ``ring`` by one stage. The first loads ``new``, or the last during ``replay``."""
    sources = [Mux(replay, ring[-1], new), *ring[:-1]]
    m.d.sync += [register.eq(source) for register, source in zip(ring, sources, strict=True)]


class PipelinedLearner(Core):
    """One multiplier for each weight, with registers between multiplying, adding and updating.

    Accepts one sample per cycle until an update occurs. The in-flight samples were then summed
    with stale weights, so they are replayed, which costs ``depth`` cycles. A result is valid
    ``depth + 2`` cycles after its sample is accepted. The weight port stalls until the
    pipeline is empty. :class:`Core` describes the ports.

    Attributes
    ----------
    depth : int
        The stages before the one that decides: 2 up to 9 features, 3 up to 49, 4 up to 249, …
        With more than two classes, the decision stage's latency is added.
    """

    kind = "pipelined"

    def __init__(self, parameters: LearnerParameters) -> None:
        super().__init__(
            parameters, DecisionStage(parameters, pipelined=True), lanes=parameters.input_count
        )
        self._adder_stages = max(1, count_tree_stages(parameters.feature_count + 1, sums=2))
        self.depth = 1 + self._adder_stages + self.rule.latency
        self.max_undecided_samples = self.depth + 1
        self._bank = WeightBank(parameters, pipelined=True)
        self.busy = Signal()

    def _get_weight_rows(self) -> list[list[Signal]]:
        return self._bank.rows

    def elaborate(self, platform: object) -> Module:
        m = Module()
        samples = add_sample_filter(m, self.parameters, self.samples)
        port, result_stage = self.weight_port, self.result_stage
        advance = Signal()  # low under back-pressure, which stalls every stage
        features = self.add_packed_features(m)
        m.submodules.bank = EnableInserter(advance)(bank := self._bank)
        wiring.connect(m, wiring.flipped(port), bank.port)

        # Each sample is delayed alongside its sum, so that it can be replayed.
        stages = range(self.depth)
        x = [Signal.like(bank.x, name=f"x_stage{stage}", reset_less=True) for stage in stages]
        layout = data.StructLayout({**get_tag_fields(self.parameters), "valid": 1})
        tags = [Signal(layout, name=f"tag_stage{stage}") for stage in stages]
        deciding = Signal(layout)  # the sample in the last stage
        replays = Signal(self.depth - 1)  # a 1 for each stale stage still to replay
        replay = Signal()
        learned = Signal()
        input_tag = Cat(pack_tag(samples.p), samples.valid & ~port.valid)
        with m.If(advance):
            _shift_replay_ring(m, x, features, replay)
            _shift_replay_ring(m, tags, input_tag, replay)
            m.d.sync += [
                deciding.eq(tags[-1]),
                deciding.valid.eq(tags[-1].valid & ~replay),
                deciding.learn.eq(tags[-1].learn & tags[-1].valid & ~replay),
                replays.eq(Mux(learned, -1, replays >> 1)),
            ]
            stage0_features = list(x[0])
            totals = [self._build_sum(m, stage0_features, k) for k in range(len(bank.rows))]

        # An empty last stage does not learn, which keeps `valid` off the critical path. A rule with
        # stages of its own reads `learn` too early for that.
        is_valid = deciding.valid if self.rule.latency else Const(1)
        m.d.comb += [
            advance.eq(result_stage.ready | ~deciding.valid),
            replay.eq(learned | replays[0]),
            samples.ready.eq(advance & ~replay & ~port.valid & is_reset_inactive()),
            self.decide.eq(deciding.valid & result_stage.ready),
            bank.x.eq(x[-2]),
            bank.target.eq(tags[-2].target),
            learned.eq(is_valid & self.update),
            bank.update_enable.eq(Mux(is_valid, self.rule.update_enable, 0)),
            self.busy.eq(Cat(tag.valid for tag in (*tags, deciding)).any()),
            self.saturated.eq(bank.saturated),
        ]
        m.d.sync += bank.open.eq(port.valid & ~bank.open & ~self.busy)
        m.d.comb += [inner.eq(u.value) for inner, u in zip(self.rule.totals, totals, strict=True)]
        self.add_decision(m, [*tags, deciding][1 + self._adder_stages], deciding.last, advance)
        return m

    def _build_sum(self, m: Module, x: list[Value], neuron: int) -> Term:
        """Build the sum of ``neuron``: one multiplier stage, followed by the adder stages."""
        parameters, offset = self.parameters, self.rule.offset
        prefix = parameters.get_signal_prefix(neuron)
        b, *w = (Term(weight, parameters.weight_range) for weight in self._bank.rows[neuron])
        terms = [
            b.multiply_constant(parameters.one).add_term(
                Term(Const(offset), Range.from_value(offset))
            )
        ]
        terms += [
            Term(xi, parameters.feature_range).multiply_term(wi)
            for xi, wi in zip(x, w, strict=True)
        ]
        terms = [term.add_register(m, f"{prefix}product{i}") for i, term in enumerate(terms)]
        # The last addition is left to the rule's first stage, which has timing slack.
        half = (len(terms) + 1) // 2
        low = build_pipelined_tree(m, terms[:half], self._adder_stages, f"{prefix}low_sum")
        high = build_pipelined_tree(m, terms[half:], self._adder_stages, f"{prefix}high_sum")
        return low.add_term(high)
