# amaranth: UnusedElaboratable=no
"""The top-level module of a fixed circuit, which maps its signals to Verilog ports."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from amaranth.hdl import Cat, Elaboratable, EnableInserter, Module, Signal
from amaranth.lib.wiring import Component, In, Out

from perceptron_hdl import Network

from ...model.bus_names import group_bus_bits
from .identifiers import Namespace, to_identifier
from .writer.module_writer import Port


class PortMapping(NamedTuple):
    """The ``indices`` of the circuit's inputs or outputs on one port, from ``lsb_index`` up."""

    indices: list[int]
    lsb_index: int = 0


class FixedModule(Elaboratable):
    """A :class:`Network` with named ports and optional pipeline controls.

    Parameters
    ----------
    network
        The logic.
    names
        The names of the input ports. By default they are those of the circuit's inputs.
    signed_buses
        The buses to declare as signed. An output with a signed shape is always declared so.
    valid
        Add ``in_valid``, and ``out_valid``, which is delayed by the latency. Reset clears it.
    enable
        Add ``enable``. While it is low, every register keeps its value.

    Attributes
    ----------
    inputs, outputs : dict of PortMapping
        The ports that carry the circuit's signals.
    ports : dict of Port
        All ports except ``clock_ports``.
    has_reset : bool
        Whether ``clock_ports`` includes ``rst``. A circuit that has a port of that name gets none.
    """

    def __init__(
        self,
        network: Network,
        *,
        names: Sequence[str] | None = None,
        signed_buses: Sequence[str] = (),
        valid: bool = False,
        enable: bool = False,
    ) -> None:
        self.network, self.valid, self.enable = network, valid, enable
        self.circuit = circuit = network.circuit
        self.latency = network.latency
        y_names = [name for name, _ in circuit.outputs]
        has_own_reset = "rst" in (*(names or circuit.inputs), *y_names)
        self.has_reset = valid or (bool(circuit.registers) and not has_own_reset)
        is_clocked = bool(self.latency or circuit.registers)
        self.clock_ports = _select_names(clk=is_clocked, rst=self.has_reset)
        controls = _select_names(enable=enable, in_valid=valid)
        namespace = Namespace([*self.clock_ports, *controls, *_select_names(out_valid=valid)])
        x_widths = [input_format.width for input_format in circuit.input_formats]
        output_shapes = circuit.output_shapes
        y_widths = [shape.width for shape in output_shapes]
        self.inputs = _allocate_port_names(
            _group_ports(names or circuit.inputs, x_widths), namespace, "x", "_in"
        )
        self.outputs = _allocate_port_names(_group_ports(y_names, y_widths), namespace, "y", "_out")

        self.ports = {name: Port(In, Signal(name=name)) for name in controls}
        for flow, port_mappings, widths, bit_names in (
            (In, self.inputs, x_widths, names or circuit.inputs),
            (Out, self.outputs, y_widths, y_names),
        ):
            for name, (indices, lsb_index) in port_mappings.items():
                is_signed = bit_names[indices[0]].rpartition("[")[0] in signed_buses
                signal = Signal(sum(widths[index] for index in indices), name=name)
                self.ports[name] = Port(flow, signal, lsb_index, is_signed)
        for name, (indices, _) in self.outputs.items():
            if len(indices) == 1 and output_shapes[indices[0]].signed:
                self.ports[name] = self.ports[name]._replace(is_signed=True)
        if valid:
            self.ports["out_valid"] = Port(Out, Signal(name="out_valid"))

    def elaborate(self, platform: object) -> Module:
        network, port_signals = (
            self.network,
            {name: port.signal for name, port in self.ports.items()},
        )
        m = network.elaborate(platform)
        for signal in (*network.x, *network.outputs):
            signal.name = ""  # the writer inlines unnamed signals
        for name, (indices, _) in self.inputs.items():
            width = len(port_signals[name]) // len(indices)
            for position, index in enumerate(indices):
                m.d.comb += network.x[index].eq(port_signals[name].word_select(position, width))
        for name, (indices, _) in self.outputs.items():
            bits = [network.outputs[index] for index in indices]
            m.d.comb += port_signals[name].eq(Cat(y[0] for y in bits) if len(bits) > 1 else bits[0])
        if self.valid:
            stages = Signal(self.latency, name="valid_stages")
            m.d.sync += stages.eq(Cat(port_signals["in_valid"], stages))
            m.d.comb += port_signals["out_valid"].eq(stages[-1])
        return EnableInserter(port_signals["enable"])(m) if self.enable else m


def add_default_ports(component: Component | FixedModule) -> Component | FixedModule:
    """Wrap a :class:`Network` in a :class:`FixedModule`. Other components are unchanged."""
    return FixedModule(component) if isinstance(component, Network) else component


def get_pin_names(port_mappings: Mapping[str, PortMapping]) -> list[str]:
    """Return the Verilog reference to each signal in ``port_mappings``, in the circuit's order."""
    pin_names = {
        index: name if len(indices) == 1 else f"{name}[{lsb_index + position}]"
        for name, (indices, lsb_index) in port_mappings.items()
        for position, index in enumerate(indices)
    }
    return [pin_names[index] for index in sorted(pin_names)]


def _select_names(**conditions: bool) -> list[str]:
    return [name for name, condition in conditions.items() if condition]


def _allocate_port_names(
    requested_ports: Iterable[tuple[str, PortMapping]],
    namespace: Namespace,
    fallback_prefix: str,
    suffix: str,
) -> dict[str, PortMapping]:
    """Allocate an identifier for each port. Names that are valid identifiers have priority."""
    ports = sorted(requested_ports, key=lambda port: to_identifier(port[0]) != port[0])
    named_ports = [
        (
            namespace.allocate(name, f"{fallback_prefix}{mapping.indices[0] + 1}", suffix=suffix),
            mapping,
        )
        for name, mapping in ports
    ]
    return dict(sorted(named_ports, key=lambda port: min(port[1].indices)))


def _group_ports(names: Sequence[str], widths: Sequence[int]) -> Iterator[tuple[str, PortMapping]]:
    """Yield the ports for ``names``. Single bits ``a[0]``, ``a[1]``, … form one port ``a``."""
    index_by_name = {name: index for index, name in enumerate(names)}
    if len(index_by_name) < len(names) or max(widths, default=1) > 1:
        yield from ((name, PortMapping([index])) for index, name in enumerate(names))
        return
    for port, bits in group_bus_bits(names).items():
        lsb_index = int(bits[-1][len(port) + 1 : -1]) if bits[1:] else 0
        yield port, PortMapping([index_by_name[bit] for bit in reversed(bits)], lsb_index)
