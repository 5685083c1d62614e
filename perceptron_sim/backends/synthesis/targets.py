"""The supported FPGA devices and development boards."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DeviceFamily:
    """The cell names, packer and file formats that Yosys and nextpnr use for a device family."""

    name: str
    lut: str
    carry: str
    flip_flop: str
    flip_flop_pins: tuple[str, str, str]  # clock, data, output
    dsp: str
    ram: str
    logic_cell: str
    packer: str
    constraints_format: str
    layout_format: str


@dataclass(frozen=True)
class Device:
    family: DeviceFamily
    nextpnr_options: tuple[str, ...]
    synthesis_options: str = ""


type Pin = tuple[str, int, str]  # the platform's resource name, its index, and its silkscreen label


@dataclass(frozen=True)
class Board:
    """A board, the pins of the demo's buttons and LEDs, and further package pins to drive high."""

    platform: str
    device: Device
    pins: dict[str, Pin]
    bitstream_extension: str
    load_command: str
    pulled_high_pins: tuple[str, ...] = ()


ICE40 = DeviceFamily(
    name="ice40",
    lut="SB_LUT4",
    carry="SB_CARRY",
    flip_flop="SB_DFF",
    flip_flop_pins=("C", "D", "Q"),
    dsp="SB_MAC16",
    ram="SB_RAM40_4K",
    logic_cell="ICESTORM_LC",
    packer="icepack",
    constraints_format="pcf",
    layout_format="asc",
)
ECP5 = DeviceFamily(
    name="ecp5",
    lut="LUT4",
    carry="CCU2C",
    flip_flop="TRELLIS_FF",
    flip_flop_pins=("CLK", "DI", "Q"),
    dsp="MULT18X18D",
    ram="DP16KD",
    logic_cell="TRELLIS_COMB",
    packer="ecppack",
    constraints_format="lpf",
    layout_format="textcfg",
)

DEVICES = {  # in order of increasing capacity
    "ice40-hx8k": Device(ICE40, ("--hx8k", "--package", "ct256")),
    "ecp5-25k": Device(ECP5, ("--25k", "--package", "CABGA381")),
    "ecp5-85k": Device(ECP5, ("--85k", "--package", "CABGA381")),
}


def _create_ulx3s_board(size: int) -> Board:
    return Board(
        platform=f"amaranth_boards.ulx3s:ULX3S_{size}F_Platform",
        # The demo multiplies by single bits, which needs no DSP.
        device=Device(ECP5, (f"--{size}k", "--package", "CABGA381"), "-nodsp"),
        pins={
            "x1": ("button_fire", 0, "button F1"),
            "x2": ("button_fire", 1, "button F2"),
            "restart": ("button_pwr", 0, "button PWR"),
            "converged": ("led", 2, "LED D2"),
            "y": ("led", 0, "LED D0"),
            "shown_x1": ("led", 7, "LED D7"),
            "shown_x2": ("led", 6, "LED D6"),
            "mistake": ("led", 4, "LED D4"),
        },
        bitstream_extension="bit",
        load_command="openFPGALoader -b ulx3s",
        # With the ESP32's gpio0 low, its stock firmware may load a bitstream of its own. That pin
        # is L2 up to v3.0 of the board, and F1 from v3.1. The other ball may be high too: F1 then
        # enables the ESP32, and L2 is its gpio22.
        pulled_high_pins=("L2", "F1"),
    )


BOARDS = {
    "icebreaker": Board(
        platform="amaranth_boards.icebreaker:ICEBreakerPlatform",
        device=Device(ICE40, ("--up5k", "--package", "sg48")),
        pins={
            "x1": ("button", 1, "button BTN1"),
            "x2": ("button", 2, "button BTN2"),
            "restart": ("button", 0, "the main board's button"),
            "converged": ("led_g", 0, "the main board's green LED"),
            "y": ("led_r", 1, "LED1, the red one in the middle"),
            "shown_x1": ("led_g", 1, "LED2"),
            "shown_x2": ("led_g", 2, "LED3"),
            "mistake": ("led_r", 0, "the main board's red LED"),
        },
        bitstream_extension="bin",
        load_command="iceprog",
    ),
    "ulx3s": _create_ulx3s_board(85),
    **{f"ulx3s-{size}f": _create_ulx3s_board(size) for size in (12, 25, 45)},
}
