"""The cycle-accurate specification of the parallel core."""

from amaranth.hdl import Const, Module, Signal

from .learner_monitor import LearnerMonitor, delay_one_cycle


class ParallelMonitor(LearnerMonitor):
    """Specifies every output bit in every cycle, so all modules that pass are equivalent."""

    is_cycle_accurate = True

    def elaborate(self, platform: object) -> Module:
        m = Module()
        script_timeout = self.drive_core_inputs(m, Const(0))
        incoming = self.decode_tag(m, Const(1), self.s_axis_tdata, payload_bits=len(self.y))
        m.d.comb += [
            incoming.payload.eq(self.y),
            self.sample.eq(self.s_axis_tdata),
            self.target.eq(incoming.target),
            self.learning.eq(self.beat_accepted & incoming.learn),
        ]

        result = Signal.like(incoming)
        is_pending = Signal()
        has_saturated = Signal()
        with m.If(self.beat_accepted):
            m.d.sync += result.eq(incoming)
        m.d.sync += [
            is_pending.eq(self.beat_accepted | is_pending & ~self.m_axis_tready),
            has_saturated.eq(has_saturated | self.saturates),
        ]
        is_new_result = delay_one_cycle(m, self.beat_accepted)
        flag_mismatch = (self.saturated != has_saturated) | self.misaligned
        self.add_shared_checks(m, result, is_new_result, flag_mismatch)

        expected_ready = ~self.reset & ~self.weight_valid & (~is_pending | self.m_axis_tready)
        decision_mismatch = self.m_axis_tdata[: len(self.y)] != result.payload
        sideband_mismatch = self.build_sideband_mismatch(result)
        result_mismatch = decision_mismatch | sideband_mismatch
        m.d.comb += [
            self.faults.result_order.eq(is_new_result & sideband_mismatch),
            self.faults.decision.eq(is_new_result & decision_mismatch),
            self.faults.result_stability.eq(is_pending & ~is_new_result & result_mismatch),
            self.faults.idle_output.eq(~is_pending & result_mismatch),
            self.faults.arbitration.eq(self.weight_ready == self.reset),
            self.faults.weight_readback.eq(self.weight_rdata != self.rdata),
            self.faults.latency.eq(self.m_axis_tvalid != (is_pending & ~self.reset)),
            self.faults.throughput.eq(self.s_axis_tready != expected_ready),
            self.faults.timeout.eq(script_timeout),
            self.covers.burst.eq(self.beat_accepted & is_new_result),
        ]
        if self.parameters.input_bounds:
            expected_range_flag = Signal()
            with m.If(self.beat_accepted):
                m.d.sync += expected_range_flag.eq(self.build_expected_range_flag())
            m.d.comb += self.faults.range_flag.eq(self.out_of_range != expected_range_flag)
        return m
