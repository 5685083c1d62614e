from itertools import chain

import numpy as np

from perceptron_sim.simulation.waves.trace_variables import Variable
from perceptron_sim.simulation.waves.vcd_reader import read_vcd
from perceptron_sim.simulation.waves.waveform_recorder import WaveformRecorder
from traces import snapshot_waveform

TOP = ("top",)


def test_recorded_waveform_equals_vcd_round_trip(write_vcd):
    trace = {
        Variable(TOP, "y", 1): np.array([0, 0, 1, 1, 0], dtype=bool),
        Variable(TOP, "w", 70, signed=True): np.array([-(2**69), 1, 1, -1, 0], dtype=object),
        Variable(TOP, "u", 0, is_analog=True): np.array([0.5, 0.5, np.nan, np.nan, np.nan]),
    }
    recorder = WaveformRecorder(list(trace))
    for start, stop in [(0, 3), (3, 3), (3, 5)]:
        recorder.write(7 + start, [column[start:stop] for column in trace.values()])
    assert snapshot_waveform(recorder.build_waveform()) == snapshot_waveform(
        read_vcd(write_vcd(trace, first_cycle=7))[0]
    )


def test_max_changes_retains_start_end_and_requested_cycle():
    recorder = WaveformRecorder([Variable(TOP, "cycle", 32)], max_changes=9000)
    for start in range(0, 100_000, 1000):
        if start == 60_000:
            recorder.retain_cycle(60_001)
        recorder.write(start, [np.arange(start, start + 1000)])
    waveform = recorder.build_waveform()
    assert waveform.intervals == (range(3000), range(59_000, 62_000), range(98_000, 100_000))
    counter = waveform.tracks[1]
    assert list(counter.at) == list(counter.values) == [*chain(*waveform.intervals)]
