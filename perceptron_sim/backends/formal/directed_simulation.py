"""Bit-parallel simulation of the directed cases on a learner and its monitor."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...logic.aig import Literal
from ...logic.bit_columns import pack_word_columns
from ..verilog.directed_cases import DirectedCase, generate_directed_cases
from ..verilog.learner_test_sequence import split_into_beats
from .monitored_core import MonitoredCore
from .transition_system import CycleValues

type Stimulus = dict[str, Sequence[int]]
"""Fields of the monitor's ``choice``, with a value for each run."""

BURST_SAMPLE_COUNT = 4


def simulate_directed_cases(system: MonitoredCore) -> list[CycleValues]:
    """Simulate one run for each directed case, followed by a burst, up to the first fault."""
    cases = list(generate_directed_cases(system.core.parameters))
    cycles: list[CycleValues] = []

    def pack_stimulus(stimulus: Stimulus) -> dict[Literal, int]:
        fields = {"accept": [1] * len(cases), **stimulus}
        words = [system.choice[name] for name in fields]
        return pack_word_columns(words, np.array(list(fields.values()), object).T)

    def generate_inputs() -> Iterator[dict[Literal, int]]:
        no_request = pack_stimulus({})
        yield no_request  # the first cycle may be a reset
        for request in _generate_requests(system, cases):
            yield pack_stimulus(request)
            # The monitor holds a request until it is accepted, or reports a timeout.
            while _has_pending_request(cycles[-1]):
                yield no_request
        monitor = system.monitor
        yield from [no_request] * monitor.idle_delay
        burst_cycles = monitor.latency + BURST_SAMPLE_COUNT * monitor.idle_delay
        yield from [pack_stimulus(next(_generate_beats(system, cases)))] * burst_cycles

    for cycle in system.simulate(generate_inputs(), len(cases)):
        cycles.append(cycle)  # generate_inputs reads the latest cycle
    return cycles


def _generate_requests(system: MonitoredCore, cases: list[DirectedCase]) -> Iterator[Stimulus]:
    """Write the weights, send the sample, and read the weights back."""
    all_ones, addresses = [-1] * len(cases), system.monitor.addresses
    reads: list[Stimulus] = [
        {"weight_request": all_ones, "index": [address] * len(cases)} for address in addresses
    ]
    weight_columns = zip(*(case.weights for case in cases), strict=True)
    for read, column in zip(reads, weight_columns, strict=True):
        yield read | {"write": all_ones, "wdata": column}
    yield from _generate_beats(system, cases)
    yield from reads


def _generate_beats(system: MonitoredCore, cases: list[DirectedCase]) -> Iterator[Stimulus]:
    core = system.core
    user = [case.target | case.learn << core.parameters.class_bits for case in cases]
    for beat in zip(*(split_into_beats(core, case.codes) for case in cases), strict=True):
        yield {"send": [1] * len(cases), "user": user, "beat": beat}


def _has_pending_request(cycle: CycleValues) -> bool:
    handshakes = ("s_axis_tvalid", "s_axis_tready"), ("weight_valid", "weight_ready")
    return any(cycle[valid][0] & ~cycle[ready][0] for valid, ready in handshakes)
