"""The transaction-level specification of the pipelined and folded cores."""

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import data

from .learner_monitor import LearnerMonitor, delay_one_cycle


class MulticycleMonitor(LearnerMonitor):
    """Queues each accepted sample, and checks its result in the cycle that first offers it."""

    is_cycle_accurate = False

    def elaborate(self, platform: object) -> Module:
        m = Module()
        beat_index = Signal(range(self.beat_count))
        script_timeout = self.drive_core_inputs(m, beat_index)
        is_final_beat, is_mid_sample = beat_index == self.beat_count - 1, beat_index != 0
        ends_sample = is_final_beat | self.s_axis_tlast
        beat_bits = len(self.choice.beat)
        earlier_beats = Signal((self.beat_count - 1) * beat_bits)
        all_beats = Cat(earlier_beats, self.s_axis_tdata)
        with m.If(self.beat_accepted):
            m.d.sync += [
                beat_index.eq(Mux(ends_sample, 0, beat_index + 1)),
                earlier_beats.eq(all_beats[beat_bits:]),
            ]
        incoming = self.decode_tag(m, is_final_beat, all_beats, payload_bits=len(self.sample))
        m.d.comb += incoming.payload.eq(all_beats)

        was_stalled = delay_one_cycle(m, self.m_axis_tvalid & ~self.m_axis_tready)
        is_new_result = self.m_axis_tvalid & ~was_stalled
        push = self.beat_accepted & ends_sample
        oldest, occupied = self._add_queue(m, incoming, push, is_new_result)
        m.d.comb += [
            self.sample.eq(oldest.payload),
            self.target.eq(oldest.target),
            self.learning.eq(is_new_result & oldest.learn),
        ]

        is_idle = self._detect_idle(m, occupied[0] | is_mid_sample | self.m_axis_tvalid)
        truncates = push & incoming.truncated
        flag_mismatch = self._check_sticky_flags(m, oldest, is_new_result, is_idle, truncates)
        self.add_shared_checks(m, oldest, is_new_result, flag_mismatch)
        self._check_burst_timing(m, is_new_result, is_idle, is_mid_sample, truncates)

        # A weight request also waits for the rest of a sample, which is not the core's delay.
        has_work = occupied[0] | self.s_axis_tvalid | self.weight_valid & ~is_mid_sample
        has_unfinished_sample = occupied[1] | occupied[0] & ~is_new_result | is_mid_sample
        overtakes_request = self.weight_valid & self.beat_accepted & ~is_mid_sample
        offer = Cat(self.m_axis_tvalid, self.m_axis_tdata, self.m_axis_tlast)
        decision_mismatch = self.m_axis_tdata[: len(self.y)] != self.y
        faults = self.faults
        if self.parameters.input_bounds:
            offer = Cat(offer, self.out_of_range)
            range_mismatch = self.out_of_range != self.build_expected_range_flag()
            m.d.comb += faults.range_flag.eq(is_new_result & ~oldest.truncated & range_mismatch)
        m.d.comb += [
            faults.result_order.eq(
                is_new_result & (~occupied[0] | self.build_sideband_mismatch(oldest))
            ),
            faults.decision.eq(is_new_result & ~oldest.truncated & decision_mismatch),
            faults.weight_readback.eq(self.weight_accessed & (self.weight_rdata != self.rdata)),
            faults.result_stability.eq(was_stalled & (offer != delay_one_cycle(m, offer))),
            faults.arbitration.eq(self.weight_accessed & has_unfinished_sample | overtakes_request),
            faults.timeout.eq(script_timeout | self._add_watchdog(m, has_work)),
        ]
        return m

    def _add_queue(
        self, m: Module, incoming: data.View, push: Value, pop: Value
    ) -> tuple[data.View, Value]:
        """Return the oldest sample without a result, and a 1 for each occupied queue entry."""
        depth = self.queue_depth
        entries = [Signal.like(incoming, name=f"entry{index}") for index in range(depth)]
        occupied = Signal(depth)
        remaining = Mux(pop, occupied >> 1, occupied)
        m.d.sync += occupied.eq(Mux(push, Cat(1, remaining), remaining))
        for index, (entry, next_entry) in enumerate(zip(entries, [*entries[1:], 0], strict=True)):
            is_written = push & Cat(1, remaining)[index] & ~remaining[index]
            m.d.sync += entry.eq(Mux(is_written, incoming, Mux(pop, next_entry, entry)))
        m.d.comb += self.faults.queue_overflow.eq(push & remaining[-1])
        return entries[0], occupied

    def _add_watchdog(self, m: Module, has_work: Value) -> Value:
        """Return 1 once ``has_work`` has lasted several passes without a transfer."""
        timeout_cycles = 3 * (max(self.beat_count, self.latency - 4, self.update_cycles) + 8)
        wait_count = Signal(range(timeout_cycles + 1))
        makes_progress = self.beat_accepted | self.weight_accessed | self.m_axis_tvalid
        m.d.sync += wait_count.eq(Mux(has_work & ~makes_progress, wait_count + 1, 0))
        return wait_count == timeout_cycles

    def _detect_idle(self, m: Module, holds_sample: Value) -> Value:
        """Return 1 after ``idle_delay`` cycles with no sample in the core and no weight request."""
        history = Signal(self.idle_delay)  # a thermometer code, which PDR generalizes well
        is_active = holds_sample | self.beat_accepted | self.weight_valid
        m.d.sync += history.eq(Mux(is_active, 0, Cat(1, history)))
        return history[-1]

    def _check_sticky_flags(
        self, m: Module, oldest: data.View, is_new_result: Value, is_idle: Value, truncates: Value
    ) -> Value:
        """Return 1 if ``saturated`` or ``misaligned`` is early, has fallen, or is overdue."""
        has_saturated = Signal()
        has_truncated = Signal()
        m.d.sync += [
            has_saturated.eq(has_saturated | self.saturates),
            has_truncated.eq(has_truncated | truncates),
        ]

        def build_mismatch(flag: Value, expected: Value, is_due: Value) -> Value:
            return (flag != expected) & (flag | delay_one_cycle(m, flag) | is_idle | is_due)

        saturated_due = self.weight_accessed | is_new_result & has_saturated
        return build_mismatch(
            self.saturated, has_saturated | self.saturates, saturated_due
        ) | build_mismatch(self.misaligned, has_truncated, is_new_result & oldest.truncated)

    def _check_burst_timing(
        self,
        m: Module,
        is_new_result: Value,
        is_idle: Value,
        is_mid_sample: Value,
        truncates: Value,
    ) -> None:
        """Check the exact cycle of each result in a burst of samples sent to an idle core.

        A stall, a weight request or a truncated sample ends the burst. A gap between samples ends
        it after the first result, so the latency of a single sample is checked too.
        """
        in_burst = Signal()
        is_first_result = Signal()
        had_gap = Signal()
        countdown = Signal(range(max(self.latency, self.period + self.update_cycles)))
        is_undisturbed = self.m_axis_tready & ~self.weight_valid & ~truncates
        is_due, has_gap = countdown == 0, had_gap | ~self.s_axis_tvalid
        gap_ends_burst = ~self.s_axis_tvalid & is_mid_sample | has_gap & (is_due | ~is_first_result)
        interval = Mux(self.update, self.period - 1 + self.update_cycles, self.period - 1)
        with m.If(is_idle & self.beat_accepted & is_undisturbed):
            m.d.sync += [in_burst.eq(1), is_first_result.eq(1), countdown.eq(self.latency - 1)]
        with m.Elif(in_burst & is_undisturbed & ~gap_ends_burst):
            m.d.sync += [
                had_gap.eq(has_gap),
                is_first_result.eq(is_first_result & ~is_due),
                countdown.eq(Mux(is_due, interval, countdown - 1)),
            ]
        with m.Else():
            m.d.sync += Cat(in_burst, is_first_result, had_gap, countdown).eq(0)

        is_mistimed = in_burst & (is_new_result != is_due)
        is_blocked = is_idle & ~self.weight_valid & ~self.s_axis_tready
        m.d.comb += [
            self.faults.latency.eq(is_mistimed & is_first_result),
            self.faults.throughput.eq(is_mistimed & ~is_first_result | is_blocked),
            self.covers.burst.eq(in_burst & ~is_first_result & is_due),
        ]
