"""GTKWave save files, which group and format the signals of a VCD."""

from collections.abc import Sequence
from enum import IntFlag
from pathlib import Path, PurePath

from ...support.text_formatting import escape_unprintable
from .trace_variables import Variable
from .vcd_writer import list_declared_variables


class _TraceFlag(IntFlag):
    """GTKWave's trace flags. A line ``@HEX`` sets them for the rows that follow."""

    HEX = 0x2
    DECIMAL = 0x4
    RIGHT_JUSTIFY = 0x20
    BLANK = 0x200
    SIGNED = 0x400
    ANALOG_STEP = 0x8000
    HEIGHT_EXTENSION = 0x20000
    FULL_SCALE = 0x80000
    GROUP_START = 0x800000
    GROUP_END = 0x1000000


def render_save_file(vcd_name: str, variables: Sequence[Variable]) -> str:
    """Return a ``.gtkw`` file for ``vcd_name`` in the same directory, with one group per scope."""
    scopes: dict[tuple[str, ...], list[Variable]] = {}
    for variable in list_declared_variables(variables):
        scopes.setdefault(variable.scope, []).append(variable)
    lines = [
        f'[dumpfile] "{escape_unprintable(vcd_name)}"',
        # With [savefile], GTKWave resolves the VCD's path independently of the working directory.
        f'[savefile] "{escape_unprintable(PurePath(vcd_name).stem)}.gtkw"',
        "[size] 1400 900",
        "[sst_expanded] 0",
        "[signals_width] 260",
        "*-5.6 0",  # the zoom level (about 30 cycles) and the marker time
    ]
    for scope, members in scopes.items():
        title = "-" + ".".join(scope)
        lines += [f"@{_TraceFlag.GROUP_START | _TraceFlag.BLANK:x}", title]
        for variable in members:
            lines += _format_trace_lines(variable)
        lines += [f"@{_TraceFlag.GROUP_END | _TraceFlag.BLANK:x}", title]
    return "\n".join(lines) + "\n"


def _format_trace_lines(variable: Variable) -> list[str]:
    name, flags = variable.path, _TraceFlag.RIGHT_JUSTIFY
    if variable.signed:  # an `integer` in the VCD, which GTKWave names without a bit range
        flags |= _TraceFlag.DECIMAL | _TraceFlag.SIGNED
    else:
        name += f"[{variable.width - 1}:0]" if variable.width > 1 else ""
        flags |= _TraceFlag.HEX if variable.width > 32 else _TraceFlag.DECIMAL
    if not variable.is_analog:
        return [f"@{flags:x}", name]
    flags |= _TraceFlag.ANALOG_STEP | _TraceFlag.FULL_SCALE
    return [f"@{flags:x}", name, f"@{_TraceFlag.HEIGHT_EXTENSION:x}", "-"]


def is_saved_by_gtkwave(path: Path) -> bool:
    """Return whether GTKWave wrote ``path``. Only its save files start with a ``[*]`` comment."""
    return path.suffix == ".gtkw" and path.is_file() and path.read_bytes().startswith(b"[*]")
