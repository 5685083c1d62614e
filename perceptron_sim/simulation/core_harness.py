"""Test hardware that streams the same samples into a learning core in every epoch."""

from amaranth.hdl import Cat, Elaboratable, Module, Signal, Value

from perceptron_hdl import Learner


def slice_codes(row: Value, count: int, width: int) -> list[Value]:
    """Return the low ``width`` bits of each of the ``count`` integers packed in ``row``."""
    item_bits = len(row) // count
    return [row[lane * item_bits : lane * item_bits + width] for lane in range(count)]


class Harness(Elaboratable):
    """Sends ``beats`` beats to ``core`` in each of ``epochs`` epochs, with no back-pressure.

    ``item_bits`` is the width of each integer in ``row``, and ``learn`` enables learning.

    Attributes
    ----------
    index
        The index of the current beat. The bench drives ``row`` and ``target`` from it.
    last_beat
        The index of an epoch's last beat: ``beats - 1`` unless the bench drives it.
    update, sums
        The core's update flag and sums for the latest result.
    settled
        The current result ends an epoch without an update.
    done
        The core has settled, or has finished the last epoch.
    """

    def __init__(
        self, core: Learner, *, beats: int, epochs: int, item_bits: int, learn: bool
    ) -> None:
        self.core, self.learn = core, learn
        self.index = Signal(range(beats))
        self.last_beat = Signal(range(beats), init=beats - 1)
        self.row = Signal(core.lanes * item_bits)
        self.target = Signal(core.parameters.class_bits)
        self.update, self.sums = Signal(), [Signal(u.shape(), name="u") for u in core.sums]
        self.epochs_left = Signal(range(epochs + 1), init=epochs)
        self.epoch_has_update = Signal()
        self.settled = core.m_axis_tvalid & core.m_axis_tlast & ~self.epoch_has_update
        self.done = self.settled | (self.epochs_left == 0) & ~core.busy

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.core = core = self.core
        width = core.parameters.features.format.width
        m.d.comb += [
            core.s_axis_tvalid.eq(self.epochs_left != 0),
            core.s_axis_tdata.eq(Cat(slice_codes(self.row, core.lanes, width))),
            core.s_axis_tuser.eq(Cat(self.target, self.learn)),
            core.s_axis_tlast.eq(self.index == self.last_beat),
            core.m_axis_tready.eq(1),
        ]
        with m.If(core.s_axis_tvalid & core.s_axis_tready):
            with m.If(core.s_axis_tlast):
                m.d.sync += [self.index.eq(0), self.epochs_left.eq(self.epochs_left - 1)]
            with m.Else():
                m.d.sync += self.index.eq(self.index + 1)
        with m.If(core.decide):
            m.d.sync += self.update.eq(core.update)
            m.d.sync += [register.eq(u) for register, u in zip(self.sums, core.sums, strict=True)]
        epoch_ends = core.m_axis_tvalid & core.m_axis_tlast
        m.d.sync += self.epoch_has_update.eq(
            self.epoch_has_update & ~epoch_ends | core.decide & core.update
        )
        return m
