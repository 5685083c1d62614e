# amaranth: UnusedElaboratable=no
"""Converts an Amaranth component to Verilog-2005, identically on every run and machine."""

from amaranth.hdl import ClockDomain, Fragment, Value
from amaranth.lib.wiring import Component, In

from .fixed_module import FixedModule, add_default_ports
from .identifiers import validate_module_name
from .writer.module_instances import Platform
from .writer.module_writer import Port, write_modules

TIMESCALE = """\
`ifndef VERILATOR
`timescale 1ns / 1ns
`endif
"""
"""No module has a delay, but some simulators require a timescale in every file or in none.

Verilator, which would then require one in the user's files too, gets a lint waiver instead.
"""


def to_verilog(component: Component, name: str) -> str:
    """Return ``component`` as the module ``name``, with submodules called ``name__…``."""
    validate_module_name(name)
    component = add_default_ports(component)
    domain = ClockDomain("sync")
    ports = get_ports(component, domain)
    if name in ports:
        raise ValueError(f"{name!r} is a signal inside the module; choose another name for it")
    fragment = Fragment.get(component, Platform())
    if "sync" not in fragment.domains:
        fragment.add_domains(domain)
    return TIMESCALE + write_modules(fragment, name, ports)


def get_ports(component: Component, domain: ClockDomain | None = None) -> dict[str, Port]:
    """Return the ports in order: ``clk`` and ``rst`` of ``domain`` if needed, then the members."""
    component = add_default_ports(component)
    if isinstance(component, FixedModule):
        member_ports, clock_ports = component.ports, component.clock_ports
    else:
        members = component.signature.flatten(component)
        member_ports = {
            "_".join(map(str, path)): Port(m.flow, Value.cast(v)) for path, m, v in members
        }
        clock_ports = [] if member_ports.keys() & {"clk", "aclk"} else ["clk", "rst"]
    domain = domain or ClockDomain("sync")
    return {name: Port(In, getattr(domain, name)) for name in clock_ports} | member_ports
