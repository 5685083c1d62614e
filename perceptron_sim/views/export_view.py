"""Terminal output of ``export``."""

import shlex
from pathlib import Path

from rich.console import Console

from ..backends.verilog.verilog_module import ExportResult
from ..support.text_formatting import escape_unprintable
from .terminal_formatting import show_command, show_heading


def show_export(console: Console, result: ExportResult) -> None:
    name, output_directory = result.module, Path(result.verilog).parent
    show_heading(console, f"Exported the module {name}.")
    files_by_kind = {
        "Verilog": result.verilog,
        "testbench": result.testbench,
        "vectors": result.vectors,
        "driver": result.driver,
        "register map": result.register_map,
        "core file": result.core_file,
        "constraints": result.constraints,
    }
    paths = {kind: path for kind, path in files_by_kind.items() if path}
    width = max(map(len, paths))
    for kind, path in paths.items():
        console.print(f"  {kind:{width}}  {escape_unprintable(path)}", soft_wrap=True)
    console.print("\nTo run the testbench in Icarus Verilog:")
    if output_directory != Path():
        show_command(console, f"cd {shlex.quote(str(output_directory))}")
    show_command(console, f"iverilog -g2005 -o {name}.vvp {name}.v {name}_tb.v && vvp {name}.vvp")
