"""A constrained-random testbench that compares a core with the learning rule."""

import random
from collections import Counter, deque
from dataclasses import dataclass
from itertools import islice
from math import sumprod
from typing import NamedTuple

from amaranth.hdl import ClockDomain, Module
from amaranth.sim import Simulator

from perceptron_sim.model.evaluation import compute_outputs


@dataclass(frozen=True)
class Traffic:
    """The probability of each event in a cycle, or of each kind of sample."""

    offer: float = 1
    take: float = 1
    learn: float = 1
    access: float = 0
    reset: float = 0
    short: float = 0
    seed: int = 0


class Sample(NamedTuple):
    codes: list
    target: int
    learn: bool
    last: bool
    short: bool


class ReferenceLearner:
    """The learning rule, in plain integers."""

    def __init__(self, parameters):
        self.parameters, self.saturated = parameters, False
        self.rows = [list(row) for row in parameters.weight_rows]

    @property
    def weights(self):
        return [w for row in self.rows for w in row]

    def run_step(self, codes, target, learn, margin):
        """Return the sums, y, and whether an update occurred."""
        parameters = self.parameters
        sums = self.compute_sums(compute_outputs(parameters.features, [codes])[0].tolist())
        if len(sums) == 1:
            y, sign = int(sums[0] + parameters.tie > 0), 1 if target else -1
            lead, errors = sign * sums[0], {0: sign}
        else:
            y = sums.index(max(sums))
            if target >= len(sums):
                return sums, y, False
            rival = max((k for k in range(len(sums)) if k != target), key=sums.__getitem__)
            lead, errors = sums[target] - sums[rival], {target: 1, rival: -1}
        if update := learn and (y != target or lead < margin):
            class_weight = parameters.class_weights[target] if parameters.class_weights else 1
            self.apply_errors(errors, parameters.step * class_weight)
        return sums, y, update

    def compute_sums(self, features):
        self.x = [self.parameters.one, *features]
        return [sumprod(row, self.x) for row in self.rows]

    def apply_errors(self, errors, step):
        for neuron, error in errors.items():
            self.update_row(self.rows[neuron], self.x, error, step)

    def update_row(self, row, x, error, step):
        limits = self.parameters.weight_range
        for slot in range(0 if self.parameters.learns_bias else 1, len(x)):
            updated = row[slot] + error * round(step * x[slot])
            row[slot] = min(max(updated, limits.low), limits.high)
            self.saturated |= updated not in limits


class ReferenceBackpropLearner(ReferenceLearner):
    """Backpropagation as ``BackpropParameters`` states it, in plain integers."""

    def compute_sums(self, features):
        parameters, rows = self.parameters, iter(self.rows)
        self.layers = []
        inputs = [feature << parameters.feature_shift for feature in features]
        for initial_rows in parameters.layer_weights:
            layer, x = list(islice(rows, len(initial_rows))), [parameters.one, *inputs]
            truncated = [[w >> parameters.truncated_bits for w in row] for row in layer]
            self.layers.append((layer, truncated, x))
            sums = [sumprod(row, x) for row in truncated]
            limit = 8 * parameters.one - 1
            inputs = [min(max(u >> parameters.activation_shift, 0), limit) for u in sums]
        return sums

    def apply_errors(self, errors, step):
        for depth, (layer, truncated, x) in enumerate(reversed(self.layers)):
            for neuron, error in errors.items():
                self.update_row(layer[neuron], x, error, step / 2 if depth else step)
            gradients = {
                slot - 1: sum(error * truncated[neuron][slot] for neuron, error in errors.items())
                for slot in range(1, len(x))
                if 0 < x[slot] < 8 * self.parameters.one - 1
            }
            errors = {neuron: 1 if g > 0 else -1 for neuron, g in gradients.items() if g}


def create_reference_learner(parameters):
    has_hidden_layers = len(parameters.layer_weights) > 1
    return (ReferenceBackpropLearner if has_hidden_layers else ReferenceLearner)(parameters)


class CoreTestbench:
    """Drives a core at random, and checks every port and probe in every cycle."""

    def __init__(self, core, traffic):
        self.core, self.parameters, self.traffic = core, core.parameters, traffic
        self.random = random.Random(traffic.seed)
        self.coverage = Counter()
        self.decision_cycles, self.start_cycles = [], []
        self.margin = self.parameters.margin
        self.reset()

    def reset(self):
        self.model = create_reference_learner(self.parameters)
        self.beats, self.undecided, self.pending_results = deque(), deque(), deque()
        self.sample = self.request = None
        self.offering = self.begun = self.epoch_has_mistake = self.converged = self.misaligned = (
            False
        )
        self.mistakes = 0

    def draw_event(self, probability):
        return self.random.random() < probability

    def draw_code(self, codes):
        return self.random.choice(
            [codes.low, codes.high, self.random.randint(codes.low, codes.high)]
        )

    def generate_sample(self):
        core, input_format = self.core, self.parameters.features.format
        codes = [
            self.draw_code(input_format.code_range) for _ in range(self.parameters.input_count)
        ]
        for index, bound in enumerate(self.parameters.learning_bounds or ()):
            if self.draw_event(0.7):
                codes[index] = self.draw_code(bound)
        short = core.beats > 1 and self.draw_event(self.traffic.short)
        target = self.random.getrandbits(self.parameters.class_bits)
        last = short or self.draw_event(0.4)
        self.sample = Sample(codes, target, self.draw_event(self.traffic.learn), last, short)
        for number in range(self.random.randrange(1, core.beats) if short else core.beats):
            beat = codes[number * core.lanes :][: core.lanes]
            self.beats.append(
                sum(c % 2**input_format.width << i * input_format.width for i, c in enumerate(beat))
            )

    def drive(self, ctx, traffic):
        core = self.core
        if not self.offering and self.draw_event(
            self.traffic.offer if self.beats else traffic.offer
        ):
            self.offering = True
            if not self.beats:
                self.generate_sample()
        ctx.set(core.s_axis_tvalid, self.offering)
        if self.offering:
            sample = self.sample
            ctx.set(core.s_axis_tdata, self.beats[0])
            ctx.set(core.s_axis_tuser, sample.target | sample.learn << self.parameters.class_bits)
            ctx.set(core.s_axis_tlast, sample.last and len(self.beats) == 1)
        else:
            for port in (core.s_axis_tdata, core.s_axis_tuser, core.s_axis_tlast):
                ctx.set(port, self.random.getrandbits(len(port)))
        ctx.set(core.m_axis_tready, self.draw_event(traffic.take))
        if self.parameters.margin_port and self.draw_event(0.05):
            self.margin = self.random.getrandbits(self.random.randint(0, len(core.margin)))
            ctx.set(core.margin, self.margin)

        if not self.request:
            index = self.random.getrandbits(len(core.weight_index))
            request = index, self.draw_event(0.5), self.draw_code(self.parameters.weight_range)
            ports = core.weight_index, core.weight_write, core.weight_wdata
            for port, value in zip(ports, request, strict=True):
                ctx.set(port, value)
            self.request = request if self.draw_event(traffic.access) else None
            ctx.set(core.weight_valid, bool(self.request))

    def check_state(self, ctx):
        core = self.core
        assert ctx.get(core.converged) == self.converged
        assert ctx.get(core.mistakes) == self.mistakes
        assert ctx.get(core.saturated) <= self.model.saturated
        assert ctx.get(core.misaligned) <= self.misaligned
        if ctx.get(core.busy):
            return
        assert not self.undecided
        assert [ctx.get(w) for w in core.weights] == self.model.weights
        assert ctx.get(core.saturated) == self.model.saturated
        assert ctx.get(core.misaligned) == self.misaligned
        self.coverage["saturated"] += self.model.saturated

    def check_result(self, ctx):
        core = self.core
        assert ctx.get(core.m_axis_tvalid) == bool(self.pending_results)
        if self.pending_results:
            assert (ctx.get(core.m_axis_tdata), ctx.get(core.m_axis_tlast)) == self.pending_results[
                0
            ]
            if ctx.get(core.m_axis_tready):
                self.pending_results.popleft()

    def check_beat(self, ctx, cycle):
        if not (self.offering and ctx.get(self.core.s_axis_tready)):
            return
        if not self.begun:
            assert not self.request
            self.undecided.append(self.sample)
            self.start_cycles.append(cycle)
        self.beats.popleft()
        self.offering, self.begun = False, bool(self.beats)
        self.misaligned |= self.sample.short and not self.beats

    def check_decision(self, ctx, cycle):
        core = self.core
        if not ctx.get(core.decide):
            return
        codes, target, learn, last, short = self.undecided.popleft()
        learn &= target < self.parameters.class_count and not short
        if learn and (bounds := self.parameters.learning_bounds):
            learn = all(b.low <= x <= b.high for x, b in zip(codes, bounds, strict=True))
            self.coverage["within bounds" if learn else "skipped"] += 1
        assert [ctx.get(w) for w in core.weights] == self.model.weights
        sums, y, update = self.model.run_step(codes, target, learn, self.margin)
        if short:
            y = ctx.get(core.y)
            self.coverage["short"] += 1
        else:
            assert ([ctx.get(u) for u in core.sums], ctx.get(core.y)) == (sums, y)
        assert ctx.get(core.update) == update
        mistake = y != target
        self.pending_results.append((y | mistake << self.parameters.class_bits, last))
        self.decision_cycles.append((cycle, update))
        if learn:
            self.mistakes += mistake
            self.epoch_has_mistake |= mistake
            if last:
                self.converged, self.epoch_has_mistake = not self.epoch_has_mistake, False
        self.coverage["converged"] += self.converged
        self.coverage["below margin"] += update and not mistake

    def check_access(self, ctx):
        if not (self.request and ctx.get(self.core.weight_ready)):
            return
        assert not self.undecided
        (index, write, wdata), self.request = self.request, None
        neuron, slot = divmod(index, 2 ** max(self.parameters.layer_fan_ins).bit_length())
        known = neuron < len(self.model.rows) and slot < len(self.model.rows[neuron])
        assert ctx.get(self.core.weight_rdata) == (self.model.rows[neuron][slot] if known else 0)
        if write:
            self.converged = False
            if known:
                self.model.rows[neuron][slot] = wdata
        self.coverage["write" if write else "read"] += 1

    def run(self, cycles, after=0):
        """Idle for ``after`` cycles, run the traffic, then drain the core."""
        m, core = Module(), self.core
        m.domains.sync = domain = ClockDomain()
        m.submodules.core = core

        async def run_cycle(ctx, cycle, traffic):
            ctx.set(domain.rst, reset := self.draw_event(traffic.reset))
            self.drive(ctx, traffic)
            self.check_state(ctx)
            if reset:
                handshakes = core.s_axis_tready, core.m_axis_tvalid, core.weight_ready
                assert not any(map(ctx.get, handshakes))
                self.reset()
                self.coverage["reset"] += 1
            else:
                self.check_result(ctx)
                self.check_beat(ctx, cycle)
                self.check_decision(ctx, cycle)
                self.check_access(ctx)
            await ctx.tick()

        async def testbench(ctx):
            for cycle in range(-after, 0):
                await run_cycle(ctx, cycle, Traffic(offer=0))
            for cycle in range(cycles):
                await run_cycle(ctx, cycle, self.traffic)
            for cycle in range(cycles, cycles + 1000):
                await run_cycle(ctx, cycle, Traffic(offer=0))
                if not (self.beats or self.request or self.pending_results or ctx.get(core.busy)):
                    return self.check_state(ctx)
            raise AssertionError("the core is still busy after 1000 idle cycles")

        simulator = Simulator(m)
        simulator.add_clock(1e-6)
        simulator.add_testbench(testbench)
        simulator.run()
        return self

    def get_decision_intervals(self):
        """For each decision but the last, whether it was an update and the cycles to the next."""
        pairs = zip(self.decision_cycles, self.decision_cycles[1:], strict=False)
        return {(update, later - cycle) for (cycle, update), (later, _) in pairs}
