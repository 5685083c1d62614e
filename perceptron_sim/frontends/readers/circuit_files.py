"""Dispatch from a circuit file's suffix to its reader."""

import re
from pathlib import Path

from ...options.option_groups import CircuitOptions, MappingOptions
from ...support.output_files import PathLike
from .aiger import read_aiger
from .bench import read_bench
from .blif import read_blif
from .circuit_builder import SourceCircuit
from .format_detection import TABLE_SUFFIXES, VERILOG_SUFFIXES, get_format_suffix
from .net import read_net
from .pla import read_pla
from .source_netlist import annotate_errors_with_path

MAX_CIRCUIT_FILE_BYTES = 1 << 24


def read_circuit_file(path: PathLike, options: CircuitOptions) -> SourceCircuit:
    """Read the circuit at ``path`` with the reader for its suffix, and map it to neurons."""
    # These modules import the table reader, which is slow to import.
    from ...data.table_reader import read_bytes, read_table, read_text
    from .truth_table_csv import read_truth_table
    from .verilog.gate_lowering import read_verilog

    suffix, encoding = get_format_suffix(path), options.encoding
    paths = [Path(path), *options.source]
    for file in paths:
        if file.is_file() and file.stat().st_size > MAX_CIRCUIT_FILE_BYTES:
            limit = f"{MAX_CIRCUIT_FILE_BYTES >> 20} MiB"
            raise ValueError(f"{file} exceeds the limit of {limit} for a circuit")
    if suffix in TABLE_SUFFIXES:
        table = read_table(path, encoding, max_bytes=MAX_CIRCUIT_FILE_BYTES)
        with annotate_errors_with_path(path):
            return read_truth_table(table, options.label).map_to_neurons(options)
    if suffix == ".aig":
        data = read_bytes(path)
        with annotate_errors_with_path(path):
            return read_aiger(data).map_to_neurons(options)
    if suffix in VERILOG_SUFFIXES:
        with annotate_errors_with_path(path):
            netlist = read_verilog(paths, encoding=encoding, top_name=options.top)
            return netlist.map_to_neurons(options)
    text = re.sub(r"\r*\n|\r", "\n", read_text(path, encoding))
    with annotate_errors_with_path(path):
        if suffix == ".net":
            return read_net(text, options)
        if suffix == ".aag":
            return read_aiger(text.encode()).map_to_neurons(options)
        if suffix == ".pla":
            return read_pla(text).map_to_neurons(options)
        return (read_blif if suffix == ".blif" else read_bench)(text).map_to_neurons(options)


def read_circuit_text(text: str, options: MappingOptions) -> SourceCircuit:
    """Read a circuit that is given as one argument, in which each ``;`` ends a line."""
    return read_net(text if "\n" in text else text.replace(";", "\n"), options)
