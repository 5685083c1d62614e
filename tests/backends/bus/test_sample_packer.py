"""The packer against a plain function, for each alignment of words and beats."""

from random import Random

import pytest
from amaranth.sim import Simulator

from perceptron_hdl import Format, Inputs, LearnerParameters, stream_core
from perceptron_hdl.bus.registers import SampleLayout
from perceptron_hdl.bus.sample_packer import SamplePacker


def create_packer(count, input_format, lanes):
    parameters = LearnerParameters.from_zero(Inputs(count, Format.parse(input_format)), classes=3)
    return SamplePacker(stream_core(parameters, "folded", lanes))


def simulate_packer(packer, words, beats, stall_probability=0.0):
    """Send (word, last) pairs until ``beats`` have come out. Returns those, and the cycles."""
    rng, pending, received, cycles = Random(0), list(words), [], []

    async def run_testbench(ctx):
        offered = False
        while len(received) < beats and len(cycles) < 2000:
            offered = bool(pending) and (offered or rng.random() >= stall_probability)
            word, last = pending[0] if offered else (rng.getrandbits(32), 1)
            ctx.set(packer.words.valid, offered)
            ctx.set(packer.words.payload, {"word": word, "last": last})
            ctx.set(packer.beats.ready, rng.random() >= stall_probability)
            if offered and ctx.get(packer.words.ready):
                offered = not pending.pop(0)
            if ctx.get(packer.beats.valid & packer.beats.ready):
                received.append(ctx.get(packer.beats.payload))
            cycles.append(await ctx.tick())

    simulator = Simulator(packer)
    simulator.add_clock(1e-6)
    simulator.add_testbench(run_testbench)
    simulator.run()
    return received, len(cycles)


@pytest.mark.parametrize(
    ("count", "input_format", "lanes"),
    [
        *((1, "u1", 1), (4, "s8", 4), (5, "s8", 5), (5, "s5", 1), (7, "u7", 2), (10, "s8", 3)),
        *((9, "s8", 4), (8, "s8", 7), (13, "s8", 6), (3, "u12", 1), (7, "s16", 3), (3, "s20", 2)),
    ],
)
def test_packer_regroups_words_under_stalls_and_short_packets(count, input_format, lanes):
    packer, rng = create_packer(count, input_format, lanes), Random(count)
    layout, input_format = (
        SampleLayout.from_parameters(packer.parameters),
        Format.parse(input_format),
    )
    size, beats = layout.field_bits // 8, -(-count // lanes)
    words, expected = [], []
    for _ in range(12):
        header = bytes(rng.choice(bytes_) for bytes_ in ([0, 1, 2, 6], [0, 1, 128], [0, 2], [9]))
        values = (
            input_format.code_range.low,
            input_format.code_range.high,
            rng.randint(input_format.code_range.low, input_format.code_range.high),
        )
        data = b"".join(
            rng.choice(
                [rng.randbytes(size), value.to_bytes(size, "little", signed=input_format.signed)]
            )
            for value in rng.choices(values, k=layout.word_count * layout.inputs_per_word)
        )
        short = rng.random() < 0.3
        data = data[: 4 * rng.randrange(layout.word_count)] if short else data
        packet, tlast = header + data, short or rng.random() < 0.3
        words += [
            (
                int.from_bytes(packet[offset : offset + 4], "little"),
                tlast and offset + 4 == len(packet),
            )
            for offset in range(0, len(packet), 4)
        ]
        fields = (data[i * size :][:size] for i in range(count))
        codes = [int.from_bytes(field, "little", signed=input_format.signed) for field in fields]
        codes = [
            min(max(code, input_format.code_range.low), input_format.code_range.high)
            for code in codes
        ]
        learn = bool(header[1]) and header[0] < 3 and not short
        expected.append((codes, header[0] % 4, learn, [0] * (beats - 1) + [tlast or header[2] > 0]))

    received, _ = simulate_packer(packer, words, 12 * beats, stall_probability=0.3)
    samples = [received[first : first + beats] for first in range(0, len(received), beats)]
    assert expected == [
        (
            [code for beat in sample for code in beat.x][:count],
            sample[-1].target,
            sample[-1].learn,
            [beat.last for beat in sample],
        )
        for sample in samples
    ]


@pytest.mark.parametrize(
    ("count", "lanes", "period"), [(4, 4, 2), (16, 4, 5), (16, 8, 5), (16, 16, 5)]
)
def test_packer_accepts_one_word_per_cycle(count, lanes, period):
    _, cycles = simulate_packer(
        create_packer(count, "s8", lanes), [(0, 0)] * 10 * period, 10 * count // lanes
    )
    assert cycles == 10 * period + 1
