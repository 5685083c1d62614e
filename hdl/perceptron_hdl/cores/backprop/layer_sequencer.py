"""The control state machine of the backpropagation core."""

from collections.abc import Callable

from amaranth.hdl import Const, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...multiply_accumulate import build_mux_tree
from .neuron_schedule import LayerSchedule, NeuronSchedule


class LayerSequencer(wiring.Component):
    """Issues one slot of one group of neurons per cycle. Slot 0 is the bias.

    A *forward pass* issues each group's slots in turn, and applies the pending update. After the
    decision, an update emits the output errors and runs a *backward pass*, which issues each
    slot's groups in turn, from the output layer down to the second layer. The pipeline is drained
    after each layer. A forward pass without a sample follows reset, and flushes a pending update.

    Members
    -------
    offered, ready, last
        The handshake of one input, and its ``last``.
    expects_sample : In(1)
        A sample is in the input stages, so the pending update can wait for its pass.
    draining : In(1)
        The pipeline is not empty.
    can_decide, update : In(1)
        The result stage has room, and the decision requires an update.
    request, request_group, request_slot : In
        The weight port is waiting. The location follows ``request`` by one cycle.
    layer, group, slot : Out
        The location that is issued.
    forward, backward, access_read, access_write : Out(1)
        A location is issued, and why. An access is a read followed by a write.
    ends_sum : Out(1)
        It is the last term of a neuron's sum, or in the backward pass of an error.
    from_input : Out(1)
        Its operand is an input that is not yet in the operand memory.
    is_truncated : Out(1)
        The input that is accepted ends its sample early.
    idle, decide, output_error : Out(1)
        No pass is in progress; the sample is decided; the next output neuron's error is due.
    starts_forward, starts_backward : Out(1)
        A forward pass, or the backward pass over ``layer``, begins in the next cycle.
    pending, reload : Out(1)
        The forward pass applies an update, or restores the initial weights.
    """

    def __init__(self, schedule: NeuronSchedule) -> None:
        self._schedule, layers = schedule, schedule.layers
        slots = range(1 + max(max(layer.fan_in, layer.neuron_count) for layer in layers))
        groups = range(schedule.group_count)
        inputs = "offered last expects_sample draining can_decide update request"
        outputs = (
            "ready forward backward access_read access_write ends_sum from_input is_truncated "
            "idle decide output_error starts_forward starts_backward pending"
        )
        super().__init__(
            {
                **{name: In(1) for name in inputs.split()},
                **{name: Out(1) for name in outputs.split()},
                "request_group": In(groups),
                "request_slot": In(slots),
                "layer": Out(range(len(layers))),
                "group": Out(groups),
                "slot": Out(slots),
                "reload": Out(1, init=1),
            }
        )

    def select_by_layer(self, get_constant: Callable[[LayerSchedule], int]) -> Value:
        """Return the result of ``get_constant`` for the current ``layer``."""
        constants = [Const(get_constant(layer)) for layer in self._schedule.layers]
        return build_mux_tree(constants, self.layer)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        schedule, layer, group, slot = self._schedule, self.layer, self.group, self.slot
        has_sample = Signal()
        takes_input = Signal()  # the current slot waits for an input
        ends_layer = Signal()
        is_last_slot = Signal()
        is_last_group = Signal()
        first_group = self.select_by_layer(lambda layer: layer.first_group)
        m.d.comb += [
            is_last_slot.eq(slot == self.select_by_layer(lambda layer: layer.fan_in)),
            is_last_group.eq(group == self.select_by_layer(lambda layer: layer.last_group)),
            self.ready.eq(takes_input),
            self.from_input.eq((group == 0) & (slot != 0)),
            self.is_truncated.eq(takes_input & self.offered & self.last & ~is_last_slot),
        ]

        with m.FSM(init="forward", name="pass"):
            with m.State("idle"):
                m.d.comb += self.idle.eq(1)
                m.d.sync += [layer.eq(0), group.eq(0), slot.eq(0), has_sample.eq(self.offered)]
                with m.If(self.offered | self.pending & ~self.expects_sample):
                    m.d.comb += self.starts_forward.eq(1)
                    m.next = "forward"
                with m.Elif(self.request):
                    m.next = "locate"

            with m.State("forward"):
                m.d.comb += self.ends_sum.eq(is_last_slot)
                with m.If(~takes_input | self.offered):
                    m.d.comb += self.forward.eq(1)
                    m.d.sync += slot.eq(slot + 1)
                    with m.If(has_sample & (group == 0) & (slot == 0)):
                        m.d.sync += takes_input.eq(1)
                    with m.If(takes_input & (self.last | is_last_slot)):
                        m.d.sync += takes_input.eq(0)
                    with m.If(is_last_slot):
                        m.d.sync += [slot.eq(0), group.eq(group + 1), ends_layer.eq(is_last_group)]
                        with m.If(
                            is_last_group | ~self.select_by_layer(schedule.can_overlap_groups)
                        ):
                            m.next = "drain_forward"
            with m.State("drain_forward"), m.If(~self.draining):
                with m.If(~ends_layer | (layer != len(schedule.layers) - 1)):
                    m.d.sync += layer.eq(layer + ends_layer)
                    m.next = "forward"
                with m.Else():
                    m.d.sync += [self.pending.eq(0), self.reload.eq(0)]
                    with m.If(has_sample):
                        m.next = "decide"
                    with m.Else():
                        m.next = "idle"

            with m.State("decide"), m.If(self.can_decide):
                m.d.comb += self.decide.eq(1)
                m.next = "check_update"
            with m.State("check_update"):
                with m.If(self.update):
                    m.next = "output_errors"
                with m.Else():
                    m.next = "idle"
            with m.State("output_errors"):
                m.d.comb += self.output_error.eq(1)
                m.d.sync += slot.eq(slot + 1)
                with m.If(slot == schedule.layers[-1].neuron_count - 1):
                    m.next = "start_backward"
            with m.State("start_backward"):
                m.d.comb += self.starts_backward.eq(1)
                m.d.sync += [slot.eq(1), group.eq(first_group)]
                m.next = "backward"
            with m.State("backward"):
                m.d.comb += [self.backward.eq(1), self.ends_sum.eq(is_last_group)]
                m.d.sync += group.eq(group + 1)
                with m.If(is_last_group):
                    m.d.sync += [group.eq(first_group), slot.eq(slot + 1)]
                    with m.If(is_last_slot):
                        m.next = "drain_backward"
            with m.State("drain_backward"), m.If(~self.draining):
                m.d.sync += layer.eq(layer - 1)
                with m.If(layer == 1):
                    m.d.sync += self.pending.eq(1)
                    m.next = "idle"
                with m.Else():
                    m.next = "start_backward"

            with m.State("locate"):
                m.d.sync += [group.eq(self.request_group), slot.eq(self.request_slot)]
                m.next = "access_read"
            with m.State("access_read"):
                m.d.comb += self.access_read.eq(1)
                m.next = "access_write"
            with m.State("access_write"):
                m.d.comb += self.access_write.eq(1)
                m.next = "drain_access"
            with m.State("drain_access"), m.If(~self.draining):
                m.next = "idle"
        return m
