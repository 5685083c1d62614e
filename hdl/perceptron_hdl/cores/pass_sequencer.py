"""The control state machine of the folded core."""

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out


class PassSequencer(wiring.Component):
    """Starts one pass over the rows at a time, and waits for it to leave the pipeline.

    A sample's pass visits rows 1 to ``rows`` as its features arrive, then row 0. If they end early,
    the pass continues. A sweep visits the same rows with no sample. An access visits one row,
    for the weight port. Reset starts a sweep.

    Members
    -------
    offered, ready
        The handshake of a row of a sample's features.
    last : In(1)
        That row ends an epoch.
    truncated : Out(1)
        Such a row is accepted, and is not the sample's last.
    hold : In(1)
        Start nothing: the last sum has yet to be decided, and cannot be in this cycle.
    summed : In(1)
        The last sum has yet to be decided.
    stale : In(1)
        A weight update is pending.
    request, request_row : In
        The weight port is waiting, and for which row.
    visit, row : Out
        A row enters the pipeline, and which.
    access : Out(1)
        It is the weight port's.
    adding : Out(1)
        ``latency`` cycles ago, a sample's row entered.
    done, was_sample : Out(1)
        ``latency + decision_latency`` cycles ago, a pass's last row entered; and it was a sample's.
        The next pass may start in the next cycle.
    idle : Out(1)
        No pass is in progress.
    """

    def __init__(self, *, rows: int, latency: int, decision_latency: int) -> None:
        self.rows, self.latency, self.decision_latency = rows, latency, decision_latency
        inputs = ("offered", "last", "hold", "summed", "stale", "request")
        outputs = ("ready", "truncated", "visit", "access", "adding", "done", "was_sample", "idle")
        super().__init__(
            {
                **{name: In(1) for name in inputs},
                **{name: Out(1) for name in outputs},
                "request_row": In(range(rows + 1)),
                "row": Out(range(rows + 1), init=1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        row_accepted = self.offered & self.ready
        is_top_row = self.row == self.rows

        with m.If(self.visit):
            m.d.sync += self.row.eq(Mux(is_top_row, 0, self.row + 1))
        with m.FSM(init="sweep", name="pass") as fsm:
            with m.State("idle"):
                m.d.comb += self.ready.eq(~self.hold & ~self.request)
                with m.If(self.truncated):
                    m.next = "skip"
                with m.Elif(row_accepted):
                    m.next = "bias" if self.rows == 1 else "features"
                with m.Elif(self.stale):
                    m.next = "sweep"
                with m.Elif(self.request & ~self.summed):
                    m.d.sync += self.row.eq(self.request_row)
                    m.next = "access"
            with m.State("features"):
                m.d.comb += self.ready.eq(1)
                with m.If(row_accepted & is_top_row):
                    m.next = "bias"
                with m.Elif(self.truncated):
                    m.next = "skip"
            with m.State("skip"):
                with m.If(is_top_row):
                    m.next = "bias"
            with m.State("bias"):
                m.next = "drain"
            with m.State("sweep"):
                with m.If(self.row == 0):
                    m.next = "drain"
            with m.State("access"):
                m.d.sync += self.row.eq(1)
                m.next = "drain"
            with m.State("drain"):
                with m.If(self.done):
                    m.next = "idle"

        sample = row_accepted | fsm.ongoing("bias")
        ending = fsm.ongoing("bias") | self.access | fsm.ongoing("sweep") & (self.row == 0)
        samples = Signal(self.latency + self.decision_latency)
        endings = Signal(self.latency + self.decision_latency)
        m.d.sync += [samples.eq(Cat(sample, samples)), endings.eq(Cat(ending, endings))]
        m.d.comb += [
            self.idle.eq(fsm.ongoing("idle")),
            self.access.eq(fsm.ongoing("access")),
            self.visit.eq(sample | self.access | fsm.ongoing("sweep") | fsm.ongoing("skip")),
            self.truncated.eq(row_accepted & self.last & ~is_top_row),
            self.adding.eq(samples[self.latency - 1]),
            self.was_sample.eq(samples[-1]),
            self.done.eq(endings[-1]),
        ]
        return m
