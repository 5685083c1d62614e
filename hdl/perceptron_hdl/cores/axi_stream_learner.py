"""A learning core with the flat AXI4-Stream ports of the exported Verilog."""

from typing import Any

from amaranth.hdl import Cat, Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from .core import Core


class Learner(wiring.Component):
    """A port adapter for ``core``, with no logic. Other attributes are forwarded to ``core``.

    ``s_axis_*`` is its ``samples``, ``m_axis_*`` its ``results`` and ``weight_*`` its
    ``weight_port``. ``s_axis_tdata`` has ``x1`` lowest, ``s_axis_tuser`` is ``{learn, target}``,
    and ``m_axis_tdata`` is ``{mistake, y}``. Data are padded at the top to whole bytes.
    """

    def __init__(self, core: Core) -> None:
        self.core = core
        samples, results = core.samples, core.results
        self._ports = {
            "s_axis_tvalid": (In, samples.valid),
            "s_axis_tready": (Out, samples.ready),
            "s_axis_tdata": (In, samples.p.x.as_value()),
            "s_axis_tuser": (In, Cat(samples.p.target, samples.p.learn)),
            "s_axis_tlast": (In, samples.p.last),
            "m_axis_tvalid": (Out, results.valid),
            "m_axis_tready": (In, results.ready),
            "m_axis_tdata": (Out, Cat(results.p.y, results.p.mistake)),
            "m_axis_tlast": (Out, results.p.last),
        }
        inits = {}
        for path, member, core_signal in core.signature.flatten(core):
            if path[0] not in ("samples", "results"):
                name = f"weight_{path[1]}" if path[0] == "weight_port" else path[0]
                self._ports[name], inits[name] = (member.flow, core_signal), member.init
        shapes = {
            name: -(-len(core_signal) // 8) * 8 if name.endswith("tdata") else core_signal.shape()
            for name, (_, core_signal) in self._ports.items()
        }
        super().__init__(
            {
                name: flow(shapes[name], init=inits.get(name))
                for name, (flow, _) in self._ports.items()
            }
        )

    def __getattr__(self, name: str) -> Any:
        if name == "core" or name in self.core.signature.members:
            raise AttributeError(f"{name!r} is a member of the core; use stream_core() for it")
        return getattr(self.core, name)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.core = self.core
        for name, (flow, core_signal) in self._ports.items():
            port = getattr(self, name)
            m.d.comb += core_signal.eq(port) if flow == In else port.eq(core_signal)
        return m
