"""cocotb tests, run inside the simulator by test_buses.py.

cocotbext-axi and cocotbext-wishbone drive the bus. Every access has a timeout.
"""

import logging
import pickle
import struct
from itertools import count, repeat
from pathlib import Path
from random import Random

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge, Timer, with_timeout
from cocotbext import axi
from cocotbext.axi.axil_channels import AxiLiteAWTransaction, AxiLiteWTransaction
from cocotbext.wishbone.driver import WBOp, WishboneMaster

from core_bench import ReferenceLearner
from perceptron_hdl.bus.registers import SampleLayout, build_register_map

PARAMETERS = pickle.loads(Path("parameters.pickle").read_bytes())
REGISTERS, LAYOUT = build_register_map(PARAMETERS), SampleLayout.from_parameters(PARAMETERS)
TIMEOUT_CYCLES = 100  # for one access, stalls included
rng = Random(0)


def generate_pauses(probability):
    return (rng.random() < probability for _ in count())


def run_with_timeout(coroutine, cycles=TIMEOUT_CYCLES):
    return with_timeout(coroutine, 10 * cycles, "ns")


class AxiManager:
    def __init__(self, dut):
        self.clock, self.reset, self.active = dut.aclk, dut.aresetn, 0
        common = dut.aclk, dut.aresetn, False
        self.master = axi.AxiLiteMaster(axi.AxiLiteBus.from_prefix(dut, "s_axi"), *common)
        self.source = axi.AxiStreamSource(axi.AxiStreamBus.from_prefix(dut, "s_axis"), *common)
        self.sink = axi.AxiStreamSink(axi.AxiStreamBus.from_prefix(dut, "m_axis"), *common)
        w, r = self.master.write_if, self.master.read_if
        for channel in w.aw_channel, w.w_channel, w.b_channel, r.ar_channel, r.r_channel:
            channel.set_pause_generator(generate_pauses(0.3))
        self.stall_streams(generate_pauses(0.3), generate_pauses(0.5))

    def stall_streams(self, source, sink):
        self.source.set_pause_generator(source)
        self.sink.set_pause_generator(sink)

    async def write(self, address, word, size=4):
        data = word.to_bytes(4, "little")[:size]
        expected = axi.AxiResp.OKAY if size == 4 else axi.AxiResp.SLVERR
        assert (await run_with_timeout(self.master.write(address, data))).resp == expected

    async def write_without_strobes(self, address, word):
        port = self.master.write_if
        await port.aw_channel.send(AxiLiteAWTransaction(awaddr=address))
        await port.w_channel.send(AxiLiteWTransaction(wdata=word, wstrb=0))
        assert (await run_with_timeout(port.b_channel.recv())).bresp == axi.AxiResp.OKAY

    async def read(self, address):
        return await run_with_timeout(self.master.read_dword(address))


class WishboneManager:
    def __init__(self, dut):
        self.clock, self.reset, self.active = dut.clk, dut.rst, 1
        names = {name: name for name in ("cyc", "stb", "we", "adr", "ack", "sel")}
        names |= {"datwr": "dat_w", "datrd": "dat_r"}
        self.master = WishboneMaster(dut, "wb", dut.clk, signals_dict=names)

    async def access(self, *operation, **options):
        (reply,) = await run_with_timeout(
            self.master.send_cycle([WBOp(*operation, idle=rng.randrange(3), **options)])
        )
        return int(reply.datrd)

    async def write(self, address, word, size=4):
        await self.access(address, word, sel=(1 << size) - 1)

    async def write_without_strobes(self, address, word):
        await self.access(address, word, sel=0)

    async def read(self, address):
        return await self.access(address)


class LearnerDriver:
    """A register-level driver, with an integer model that predicts each result."""

    @classmethod
    async def start(cls, dut):
        logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.WARNING)
        await Timer(1, "ns")  # Icarus loses track of a port that is set at once at time 0
        self = cls()
        self.bus = bus = AxiManager(dut) if hasattr(dut, "aclk") else WishboneManager(dut)
        bus.reset.value = bus.active
        Clock(bus.clock, 10, "ns").start(start_high=False)
        await ClockCycles(bus.clock, 2)
        bus.reset.value = 1 - bus.active
        self.model, self.margin = ReferenceLearner(PARAMETERS), PARAMETERS.margin
        return self

    async def write_register(self, name, value=0, **fields):
        value |= REGISTERS[name].pack(**fields)
        for number, address in enumerate(REGISTERS[name].addresses):
            await self.bus.write(address, value >> 32 * number & 0xFFFF_FFFF)

    async def read_register(self, name):
        words = [await self.bus.read(address) for address in REGISTERS[name].addresses]
        data = struct.pack(f"<{len(words)}I", *words)
        return int.from_bytes(data, "little", signed=name == "weight")

    async def read_flags(self, name):
        word = await self.read_register(name)
        return {field.name for field in REGISTERS[name].fields if word & field.mask}

    async def wait_until_clear(self, name, flag):
        for _ in range(30):
            if flag not in await self.read_flags(name):
                return
        raise AssertionError(f"{name}.{flag} stays set")

    async def read_weight(self, neuron, slot):
        await self.write_register("weight_command", PARAMETERS.get_weight_index(neuron, slot))
        await self.wait_until_clear("status", "weight_busy")
        return await self.read_register("weight")

    async def read_weights(self):
        slots = range(PARAMETERS.feature_count + 1)
        return [
            [await self.read_weight(n, slot) for slot in slots]
            for n in range(PARAMETERS.neuron_count)
        ]

    def generate_sample(self, last=False):
        """A random sample as the C struct holds it, and its result."""
        input_format = PARAMETERS.features.format
        codes = [
            rng.randint(input_format.code_range.low, input_format.code_range.high)
            for _ in range(LAYOUT.input_count)
        ]
        target, learn = rng.randrange(PARAMETERS.class_count), rng.random() < 0.8
        _, y, _ = self.model.run_step(codes, target, learn, self.margin)
        size = LAYOUT.field_bits // 8
        x = b"".join(code.to_bytes(size, "little", signed=input_format.signed) for code in codes)
        data = bytes([target, learn, last, 0]) + x.ljust(4 * LAYOUT.word_count, b"\x55")
        return data, y | (y != target) << PARAMETERS.class_bits

    async def write_words(self, data):
        for number, (word,) in enumerate(struct.iter_unpack("<I", data)):
            await self.write_register("sample_data" if number else "sample_start", word)

    async def check_sample(self, last=False):
        data, result = self.generate_sample(last)
        await self.write_words(data)
        await self.wait_until_clear("result", "pending")
        assert await self.read_register("result") == 1 << 31 | result

    async def check_dma(self, samples):
        data, results = zip(*(self.generate_sample() for _ in range(samples)), strict=True)
        await self.bus.source.send(b"".join(data))
        assert await self.receive() == list(results)

    async def receive(self):
        frame = await run_with_timeout(self.bus.sink.recv(), 2000)
        return [word for (word,) in struct.iter_unpack("<I", frame.tdata)]

    async def check_refused(self, write):
        await self.write_register("events", refused=1)
        await write
        assert "refused" in await self.read_flags("events")

    async def check_weights(self):
        assert await self.read_weights() == self.model.rows


@cocotb.test()
async def test_learning_matches_integer_model(dut):
    driver = await LearnerDriver.start(dut)
    last = PARAMETERS.neuron_count - 1
    for margin in PARAMETERS.margin, 0, 3000:
        driver.margin = margin
        await driver.write_register("margin", margin)
        driver.model.rows[last][2] = weight = PARAMETERS.weight_range.low + margin // 10
        await driver.write_register("weight", weight)
        await driver.write_register(
            "weight_command", PARAMETERS.get_weight_index(PARAMETERS.neuron_count - 1, 2), write=1
        )
        for _ in range(3):
            await driver.write_words(driver.generate_sample()[0])  # this result is never read
            await driver.check_sample()
        if isinstance(driver.bus, AxiManager):
            await driver.check_dma(10)
    await driver.write_words(driver.generate_sample()[0])
    await driver.check_weights()

    assert (await driver.read_flags("events") & {"refused", "misaligned"}, dut.irq.value) == (
        set(),
        0,
    )
    await driver.write_register("events", 0xFF)
    await driver.write_register("irq_enable", epoch=1)
    await driver.check_sample()
    assert dut.irq.value == 0
    await driver.check_sample(last=True)
    assert dut.irq.value == 1
    await driver.write_register("events", epoch=1)
    assert ("result" in await driver.read_flags("events"), dut.irq.value) == (True, 0)


@cocotb.test()
async def test_truncated_sample_does_not_affect_next_sample(dut):
    driver = await LearnerDriver.start(dut)
    truncated = bytes([1, 1, 0, 0]) + b"\x01" * (4 * LAYOUT.word_count - 4)
    await driver.write_words(truncated)
    await driver.check_sample()
    assert await driver.read_flags("events") >= {"misaligned", "result"}
    await driver.check_refused(driver.write_register("sample_data"))
    await driver.check_refused(driver.bus.write(REGISTERS["margin"].address, 0, size=3))
    await driver.write_words(truncated)
    assert await driver.read_weight(0, 1) == driver.model.rows[0][1]
    if isinstance(driver.bus, WishboneManager):
        # The aborted write stalls, and must not acknowledge the next access.
        await driver.write_words(truncated)
        await abort_wishbone_access(dut, "sample_start", write=True, cycles=1)
        await driver.write_register("irq_enable", 5)
        assert await driver.read_register("irq_enable") == 5
    else:
        await driver.write_words(truncated)
        await driver.bus.source.send(truncated)
        assert len(await driver.receive()) == 1
        assert await driver.read_flags("result") & {"valid", "pending"} == set()
        await driver.check_dma(3)

        # While DMA is stalled in mid-sample, a register sample is refused whole.
        transfer = cocotb.start_soon(driver.check_dma(5))
        await RisingEdge(dut.s_axis_tready)
        driver.bus.stall_streams(repeat(True), repeat(True))
        await driver.check_refused(driver.write_words(truncated + bytes(4)))
        assert await driver.read_flags("result") & {"valid", "pending"} == set()

        # Under back-pressure on results, a weight command may stall. The next is then refused.
        driver.bus.stall_streams(repeat(False), repeat(True))
        await ClockCycles(dut.aclk, 60)
        await driver.write_register("weight_command")
        if "weight_busy" in await driver.read_flags("status"):
            await driver.check_refused(driver.write_register("weight_command", write=1))
        driver.bus.stall_streams(repeat(False), repeat(False))
        await transfer
    await driver.check_weights()


@cocotb.test()
async def test_partial_write_fails_and_empty_write_is_no_op(dut):
    driver = await LearnerDriver.start(dut)
    await driver.check_sample()
    result = await driver.read_register("result")
    for name in "margin", "control", "sample_start":
        await driver.bus.write_without_strobes(REGISTERS[name].address, 1)
    assert "refused" not in await driver.read_flags("events")
    assert await driver.read_register("result") == result
    for size in 1, 2, 3:
        await driver.check_refused(driver.bus.write(REGISTERS["margin"].address, 1, size))
    assert await driver.read_register("margin") == PARAMETERS.margin
    await driver.check_sample()


async def abort_wishbone_access(dut, name, write, cycles):
    dut.wb_cyc.value = dut.wb_stb.value = 1
    dut.wb_we.value, dut.wb_sel.value = write, 0xF
    dut.wb_adr.value = REGISTERS[name].address
    await ClockCycles(dut.clk, cycles)
    dut.wb_cyc.value = dut.wb_stb.value = 0
    await RisingEdge(dut.clk)
    assert dut.wb_ack.value == 0


@cocotb.test()
async def test_random_accesses_never_deadlock(dut):
    driver = await LearnerDriver.start(dut)
    bus, identity = driver.bus, REGISTERS["id"].fields[0].reset
    frequent_addresses = [REGISTERS[name].address for name in ("sample_start", "weight_command")]
    frequent_addresses += [REGISTERS["sample_data"].address] * 3

    async def run_random_accesses(accesses):
        for _ in range(accesses):
            address = rng.choice(
                [*frequent_addresses, 4 * rng.randrange(20), 4 * rng.randrange(64)]
            )
            if rng.random() < 0.8:
                await bus.write(address, rng.getrandbits(32), rng.choice([4] * 9 + [1, 3]))
            elif isinstance(bus, WishboneManager) and rng.random() < 0.7:
                name = rng.choice(["sample_start", "sample_data"])
                await abort_wishbone_access(dut, name, rng.random() < 0.7, rng.randint(1, 4))
                assert await bus.read(0) == identity
            else:
                await bus.read(address)

    if isinstance(bus, AxiManager):
        # DMA sends packets of any length. Either of its streams may stall indefinitely.
        for source, sink in (0.9, 0.2), (0, 1), (1, 0):
            await bus.source.send(rng.randbytes(4 * rng.randint(8, 30)))
            await ClockCycles(bus.clock, 4)
            bus.stall_streams(generate_pauses(source), generate_pauses(sink))
            other = cocotb.start_soon(run_random_accesses(15))
            await run_random_accesses(15)
            await other
            bus.stall_streams(repeat(False), repeat(False))
            await run_with_timeout(bus.source.wait(), 1000)
    await run_random_accesses(100)

    # Without a reset, learning continues from the resulting weights and margin.
    await driver.wait_until_clear("status", "weight_busy")
    driver.model.rows, driver.margin = (
        await driver.read_weights(),
        await driver.read_register("margin"),
    )
    for _ in range(3):
        await driver.check_sample()
    await driver.write_register("control", reset=1)
    driver.model, driver.margin = ReferenceLearner(PARAMETERS), PARAMETERS.margin
    assert [await driver.read_register(name) for name in ("samples", "events", "status")] == [
        0,
        0,
        0,
    ]
    await driver.check_sample()
    await driver.check_weights()
