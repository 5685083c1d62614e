"""A cocotb test that test_axi_stream.py runs in the simulator. cocotbext-axi drives the ports."""

import json
import random
from itertools import count
from pathlib import Path

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles
from cocotbext.axi import AxiStreamBus, AxiStreamFrame, AxiStreamSink, AxiStreamSource


def generate_pauses(seed, probability):
    rng = random.Random(seed)
    return (rng.random() < probability for _ in count())


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def send_epochs(dut):
    Clock(dut.clk, 10, "ns").start()
    source = AxiStreamSource(AxiStreamBus.from_prefix(dut, "s_axis"), dut.clk, dut.rst)
    sink = AxiStreamSink(AxiStreamBus.from_prefix(dut, "m_axis"), dut.clk, dut.rst)
    for port in dut.weight_valid, dut.weight_write, dut.weight_index, dut.weight_wdata:
        port.value = 0
    dut.rst.value = 1
    await ClockCycles(dut.clk, 2)
    dut.rst.value = 0

    results = []
    for index, epoch in enumerate(json.loads(Path("epochs.json").read_text())):
        source.set_pause_generator(generate_pauses(index, epoch["idle"]))
        sink.set_pause_generator(generate_pauses(100 + index, epoch["back_pressure"]))
        await source.send(AxiStreamFrame(bytes(epoch["tdata"]), tuser=epoch["tuser"]))
        results.append(list((await sink.recv()).tdata))
    await ClockCycles(dut.clk, 50)
    assert sink.empty()
    Path("results.json").write_text(json.dumps(results))
