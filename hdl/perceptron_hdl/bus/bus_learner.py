"""Base class of the bus wrappers."""

from collections.abc import Mapping

from amaranth.hdl import ClockDomain, Module, ResetInserter, Value
from amaranth.lib import wiring

from ..cores import Core
from .peripheral import Peripheral


class BusLearner(wiring.Component):
    """A :class:`Peripheral` with the ports of one bus protocol, including its clock and reset.

    Attributes
    ----------
    title : str
        The protocol's name, as written in documentation.
    clock : str
        The name of the clock port.
    has_dma : bool
        Whether the wrapper has streams for a DMA engine.
    """

    title: str
    clock: str
    has_dma: bool
    ports: Mapping[str, wiring.Member]

    def __init__(self, core: Core) -> None:
        self.core, self.peripheral = core, Peripheral(core)
        self.registers = self.peripheral.registers
        super().__init__(dict(self.ports))

    def add_peripheral(self, m: Module, reset: Value) -> Peripheral:
        """Add the clock domain and the peripheral to ``m``. Only ``reset`` resets the bus logic."""
        m.domains.sync = domain = ClockDomain(local=True)
        m.submodules.peripheral = ResetInserter(self.peripheral.soft_reset)(self.peripheral)
        m.d.comb += [
            domain.clk.eq(getattr(self, self.clock)),
            domain.rst.eq(reset),
            self.irq.eq(self.peripheral.irq),
        ]
        return self.peripheral
