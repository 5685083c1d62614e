"""A learning core, its monitor and the learning rule, connected into one transition system."""

from functools import partial

from amaranth.lib.wiring import In

from perceptron_hdl import BackpropParameters, Learner

from ...logic.aig import FALSE, TRUE, Literal
from .abc_solver import Deadline
from .backprop_specification import BackpropStep
from .cell_netlist import CellNetlist, Net, read_component
from .circuit_specification import CircuitSpecification
from .datapath_extraction import Datapath
from .learner_properties import COVERS, FAULTS
from .multicycle_monitor import MulticycleMonitor
from .parallel_monitor import ParallelMonitor
from .reduced_cores import get_configuration
from .rule_specification import RuleStep, build_weighted_sums, select_by_index
from .time_frames import TimeFrames
from .transition_system import TransitionSystem
from .verify_result import VerifyResult
from .word_arithmetic import Word, WordArithmetic, encode_constant, split_into_chunks


class MonitoredCore(TransitionSystem):
    """Observes the ports of ``netlist``, each key of ``FAULTS`` and ``COVERS``, and ``sample``.

    Parameters
    ----------
    scripted, assume_reset
        As for :class:`LearnerMonitor`. With ``assume_reset``, the first cycle is not checked.
    datapath
        Apply the rule to the module's own weights and sums, which become free variables within
        their ranges. It is then a fault if the module's initial or next weights are not the rule's.

    Attributes
    ----------
    create_result
        Creates a ``VerifyResult`` that names the module and its configuration.
    choice
        The free variables behind each field of the monitor's ``choice``.
    """

    def __init__(
        self,
        netlist: CellNetlist,
        core: Learner,
        deadline: Deadline,
        *,
        scripted: bool = False,
        assume_reset: bool = False,
        datapath: Datapath | None = None,
    ) -> None:
        super().__init__(datapath.arithmetic if datapath else WordArithmetic(), deadline)
        self.core, aig, members = core, self.aig, core.signature.members
        self.create_result = partial(
            VerifyResult, module=netlist.module, parameters=get_configuration(core)
        )
        self.port_names = ("rst", *members)
        monitor_class = ParallelMonitor if core.kind == "parallel" else MulticycleMonitor
        self.monitor = monitor_class(core, scripted=scripted, assume_reset=assume_reset)
        self._initial_weights = [
            encode_constant(code, core.parameters.weight_bits)
            for row in core.parameters.weight_rows
            for code in row
        ]
        monitor_frames = self.add_netlist(read_component(self.monitor, deadline))
        weight_state = _map_nets(datapath.weight_nets, datapath.weights) if datapath else {}
        core_frames = self.add_netlist(netlist, weight_state)

        fields = self.monitor.choice.shape()
        self.choice = {name: aig.add_variables(field.width) for name, field in fields}
        if datapath:
            self.choice["beat"] = datapath.sample_data
        monitor_frames.drive_input("choice", [bit for word in self.choice.values() for bit in word])
        ports = {"rst": monitor_frames.read_output("reset")}
        monitor_frames.drive_input("rst", ports["rst"])
        for name in members:
            if members[name].flow == In:
                ports[name] = monitor_frames.read_output(name)
        for name, word in ports.items():
            core_frames.drive_input(name, word)
        for name in members:
            if name not in ports:
                ports[name] = core_frames.read_output(name)
                monitor_frames.drive_input(name, ports[name])
        self._ports, self._cut_points = ports, set[int]()
        weight_fault = self._connect_rule(monitor_frames, core_frames, datapath)
        if datapath and not assume_reset:
            expected = _map_nets(datapath.weight_nets, self._initial_weights)
            if any(netlist.initial_values.get(net) != bit for net, bit in expected.items()):
                weight_fault = TRUE

        is_feasible = self._constrain_sums(datapath.sums) if datapath else TRUE
        is_checked = aig.and_(is_feasible, self.started if assume_reset else TRUE)
        is_running = aig.and_(is_checked, ports["rst"][0] ^ 1)
        events = {}
        for name, bit in zip(FAULTS, monitor_frames.read_output("faults"), strict=True):
            applies_in_reset = self.monitor.is_cycle_accurate or name == "reset_handshake"
            events[name] = [aig.and_(is_checked if applies_in_reset else is_running, bit)]
        for name, bit in zip(COVERS, monitor_frames.read_output("covers"), strict=True):
            events[COVERS[name]] = [aig.and_(is_running, bit)]
        fault = self.arithmetic.reduce_or(
            [aig.and_(is_feasible, weight_fault), *(events[name][0] for name in FAULTS)]
        )
        observed = ports | events | {"sample": monitor_frames.read_output("sample")}
        self.finalize(observed, fault, self._cut_points)

    def _constrain_sums(self, sums: list[Word]) -> Literal:
        """Return 1 while every free sum has been within ``sum_range`` in every cycle so far."""
        arithmetic, sum_range = self.arithmetic, self.core.parameters.sum_range
        low = encode_constant(sum_range.low, sum_range.signed_bits)
        high = encode_constant(sum_range.high, sum_range.signed_bits)
        violations = [
            arithmetic.compare_greater(*pair, True) for u in sums for pair in ((low, u), (u, high))
        ]
        was_violated = self.aig.add_variable()
        self.latches[was_violated] = arithmetic.reduce_or([was_violated, *violations])
        return self.latches[was_violated] ^ 1

    def _connect_rule(
        self, monitor_frames: TimeFrames, core_frames: TimeFrames, datapath: Datapath | None
    ) -> Literal:
        """Drive the monitor from the rule. Return 1 if the next ``datapath`` weights differ."""
        arithmetic, aig, parameters = self.arithmetic, self.aig, self.core.parameters
        initial_weights = self._initial_weights
        if datapath:
            weights, features = datapath.weights, datapath.features
            actual = [
                [core_frames.read_net(net, 1) for net in nets] for nets in datapath.weight_nets
            ]
            first_rule_literal = 2 * len(aig)
        else:
            latches = [aig.add_variables(len(word)) for word in initial_weights]
            weights = list(map(_xor_constant, latches, initial_weights, strict=True))
            circuit = parameters.features
            x = split_into_chunks(monitor_frames.read_output("sample"), circuit.format.width)
            specification = CircuitSpecification(arithmetic, circuit, x, self.deadline).build_all()
            features = [specification.get_word(name) for name in circuit.drivers]

        target = monitor_frames.read_output("target")
        (learning,) = monitor_frames.read_output("learning")
        steps_on_accept = self.monitor.is_cycle_accurate
        # The result's mistake bit is checked in this same cycle. As a lemma it shortens induction.
        mistake = None if steps_on_accept else self._ports["m_axis_tdata"][len(target)]
        step: RuleStep
        controls = target, learning, mistake
        if isinstance(parameters, BackpropParameters):
            step = BackpropStep(arithmetic, parameters, weights, features, *controls)
        elif datapath:
            step = RuleStep(arithmetic, parameters, weights, features, datapath.sums, *controls)
        else:
            sums = build_weighted_sums(arithmetic, parameters, weights, features)
            step = RuleStep(arithmetic, parameters, weights, features, sums, *controls)

        addresses, index = self.monitor.addresses, self._ports["weight_index"]
        readable = dict(zip(addresses, weights if steps_on_accept else step.weights, strict=True))
        monitor_frames.drive_input("rdata", select_by_index(arithmetic, index, readable))
        monitor_frames.drive_input("y", step.y)
        monitor_frames.drive_input("update", [step.update])
        monitor_frames.drive_input("saturates", [step.clipped])

        write_controls = ("weight_valid", "weight_ready", "weight_write")
        is_write = aig.and_all(self._ports[name][0] for name in write_controls)
        (reset,), wdata = self._ports["rst"], self._ports["weight_wdata"]
        next_weights = []
        for address, updated, initial in zip(addresses, step.weights, initial_weights, strict=True):
            address_word = encode_constant(address, len(index))
            is_addressed = arithmetic.compare_not_equal(index, address_word, False) ^ 1
            word = arithmetic.select_word(aig.and_(is_write, is_addressed), wdata, updated)
            next_weights.append(arithmetic.select_word(reset, initial, word))
        if datapath:
            # Logic that the module and the rule share structurally is hidden from the solver.
            shared = (word for word in step.candidates if max(word) < first_rule_literal)
            self._cut_points.update(bit >> 1 for word in (*datapath.sums, *shared) for bit in word)
            return arithmetic.reduce_or(
                arithmetic.compare_not_equal(*pair, False)
                for pair in zip(actual, next_weights, strict=True)
            )
        for word, next_word, initial in zip(latches, next_weights, initial_weights, strict=True):
            self.latches.update(zip(word, _xor_constant(next_word, initial), strict=True))
        return FALSE


def _map_nets(registers: list[list[Net]], words: list[Word]) -> dict[Net, Literal]:
    pairs = zip(registers, words, strict=True)
    return {net: bit for nets, word in pairs for net, bit in zip(nets, word, strict=True)}


def _xor_constant(word: Word, initial_value: Word) -> Word:
    """A latch starts at 0, so it stores the complement of a bit whose initial value is 1."""
    return [bit ^ initial for bit, initial in zip(word, initial_value, strict=True)]
