"""Elaborates Verilog files into one flat module with simulation semantics."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ....data.cell_parsing import quote_text
from ..format_detection import get_format_suffix
from ..source_netlist import LineError
from .asynchronous_resets import check_reset_glitches, lower_asynchronous_resets
from .driver_checks import check_drivers
from .flat_module import BITWISE_CELLS, FlatModule, Json
from .normalization import remove_buffers, restore_array_indices
from .preprocessor import Token, preprocess
from .process_checks import check_processes
from .source_structure import (
    SOURCE_FILE_NAME,
    ModuleDeclaration,
    PreparedSource,
    find_modules,
    find_self_instance,
    remove_unused_modules,
)
from .unknown_values import check_high_impedance, resolve_unknown_values
from .yosys_session import YosysSession

_WORD_CELLS = ("$mux", "$pmux", "$dff", "$adff", "$aldff", "$dffsr", "$eq", "$ne", "$eqx", "$nex")
# Instances lose their `src`, which `flatten` would merge into that of their contents.
# No pass optimizes, because an optimizer may choose any value for an x. `proc_rmdead` is omitted,
# because an x selects the default of an otherwise complete case statement.
_SCRIPT = f"""\
hierarchy -check
setattr -unset src * %C
flatten -noscopeinfo
tee -q -o processes.txt dump -readable p:*
{{insert_buffers}}
proc_clean; proc_prune; proc_init; proc_arst; proc_mux
{{insert_buffers}}
proc_dlatch; proc_dff; proc_memwr; proc_clean
{{separate_drivers}}
opt_expr -keepdc t:$mem*; memory_memx; memory_collect
{{size_checks}}
memory_map
simplemap * {" ".join(f"t:{kind} %d" for kind in (*_WORD_CELLS, *BITWISE_CELLS))}
{{insert_buffers}}
setattr -unset hdlname
"""
# The write enables of a memory's initial contents must remain constants.
_INSERT_BUFFERS = "insbuf * w:*$memwr$*_EN* %d"
# Flip-flops stand in for the assignments, as `check` overflows its stack on a long path.
_DETECT_CONFLICTS = (
    "design -push-copy; insbuf -buf $_FF_ D Q; tee -q -o check.txt check; design -pop"
)
_COMBINATIONAL_UPDATE = re.compile(r"sync always\n((?: +update .*\n)+)")
_CONFLICT_WARNING = re.compile("multiple conflicting drivers|Drivers conflicting with a constant")


@dataclass(frozen=True)
class ElaboratedDesign:
    """The top ``module``, and the ``source`` that its locations refer to."""

    module: FlatModule
    source: PreparedSource


def elaborate_verilog(
    paths: Sequence[Path],
    yosys: YosysSession,
    *,
    encoding: str | None = None,
    top_name: str | None = None,
    top_option: str = "top",
    size_checks: str = "",
    expose_unknowns: bool = False,
) -> ElaboratedDesign:
    """Read ``paths``, of which the first is the main file, and flatten the top module.

    Parameters
    ----------
    paths
        The source files. All are read as SystemVerilog if one has the suffix ``.sv``.
    yosys
        The session to run Yosys in.
    encoding
        The text encoding of the files. By default it is detected.
    top_name
        The top module. By default it is the one that no other module instantiates.
    top_option
        The option that sets ``top_name``, for error messages.
    size_checks
        Yosys commands to run before memories are expanded.
    expose_unknowns
        See :func:`.unknown_values.resolve_unknown_values`.

    Raises
    ------
    ValueError
        If the source is invalid or unsupported. The message omits the main file's name.
    """
    is_systemverilog = any(get_format_suffix(path) == ".sv" for path in paths)
    tokens = preprocess(paths, encoding)
    modules = find_modules(tokens)
    if top_name is None:
        names = _find_top_candidates(tokens, modules, paths[0], yosys, is_systemverilog)
        if len(names) > 1:
            listed = ", ".join(map(quote_text, names))
            problem = f"there are several top modules ({listed}); select one with `{top_option}`"
            raise ValueError(problem)
        (top_name,) = names
    elif top_name not in (names := [module.name for module in modules]):
        listed = ", ".join(map(quote_text, names)) or "none"
        raise ValueError(f"there is no module {quote_text(top_name)}; the modules are {listed}")
    tokens = remove_unused_modules(tokens, modules, [top_name])
    source = PreparedSource(tokens, is_systemverilog=is_systemverilog, top_name=top_name)

    # Buffers keep wires distinct, which the checks need, but multiply the size of the netlist.
    is_buffered = source.has_blocking_code
    module = _flatten_top(source, yosys, size_checks, is_buffered=is_buffered)
    if not is_buffered and _needs_buffers(source, yosys):
        is_buffered = True
        module = _flatten_top(source, yosys, size_checks, is_buffered=is_buffered)
    for name, direction in module.port_directions.items():
        if direction == "inout":
            problem = f"{quote_text(name)} is an inout; a port must be an input or an output"
            raise source.make_error(module.wires[name].location, problem)
    if is_buffered:
        check_drivers(module, source)
        check_processes(module, source, yosys, yosys.read_file("processes.txt"))
    remove_buffers(module)
    restore_array_indices(module)
    remove_buffers(module)
    lower_asynchronous_resets(module, source)
    check_reset_glitches(module, source, yosys)
    check_high_impedance(module, source, yosys)
    resolve_unknown_values(module, source, yosys, expose_unknowns=expose_unknowns)
    remove_buffers(module)
    return ElaboratedDesign(module, source)


def _find_top_candidates(
    tokens: Sequence[Token],
    modules: Sequence[ModuleDeclaration],
    main_path: Path,
    yosys: YosysSession,
    is_systemverilog: bool,
) -> list[str]:
    """Return the modules that no other instantiates. Modules without ports are testbenches.

    Those in the main file take precedence, and among them one that is named as the file.
    """
    candidates = {module.name: module for module in modules if module.has_ports}
    if not candidates:
        raise ValueError("it holds no module with ports")
    if len(candidates) > 1:
        tokens = remove_unused_modules(tokens, modules, candidates)
        source = PreparedSource(tokens, is_systemverilog=is_systemverilog)
        listing = _read_source(source, yosys, "", "delete p:*")
        for name, module in listing.items():
            for cell in module["cells"].values():
                if cell["type"] != name and len(candidates) > 1:
                    candidates.pop(re.sub(r"^\$array:\d+:\d+:\\?", "", cell["type"]), None)
    in_main_file = [name for name in candidates if candidates[name].tokens[0].line.is_in_main_file]
    names = in_main_file or list(candidates)
    stem = main_path.name.partition(".")[0]
    return [stem] if stem in names else names


def _needs_buffers(source: PreparedSource, yosys: YosysSession) -> bool:
    """Whether an unbuffered run found two drivers, or a variable that is assigned continuously."""
    updates = "".join(_COMBINATIONAL_UPDATE.findall(yosys.read_file("processes.txt")))
    variables = {path.rpartition(".")[2] for path in re.findall(r"\s\\(\S+)", updates)}
    has_conflict = _CONFLICT_WARNING.search(yosys.read_file("check.txt"))
    return bool(has_conflict or variables - source.find_loop_variables())


def _flatten_top(
    source: PreparedSource, yosys: YosysSession, size_checks: str, *, is_buffered: bool
) -> FlatModule:
    script = _SCRIPT.format(
        insert_buffers=_INSERT_BUFFERS if is_buffered else "",
        separate_drivers=_INSERT_BUFFERS if is_buffered else _DETECT_CONFLICTS,
        size_checks=size_checks,
    )
    modules = _read_source(source, yosys, "-defer", script)
    name = next(name for name in modules if "top" in modules[name]["attributes"])
    return FlatModule.from_json(name.removeprefix("\\"), modules[name])


def _read_source(source: PreparedSource, yosys: YosysSession, options: str, script: str) -> Json:
    source.write_files(yosys.work_directory)
    language = "-sv" if source.is_systemverilog else ""
    try:
        return yosys.export_modules(
            f"read_verilog -noblackbox {language} {options} {SOURCE_FILE_NAME}\n{script}"
        )
    except ValueError as error:
        raise _translate_error(str(error), source) from None


def _translate_error(message: str, source: PreparedSource) -> ValueError:
    """Return Yosys's error ``message`` with the user's line, and without internal file names."""
    if prefix := re.match(rf"{SOURCE_FILE_NAME}:[-.\d]+: *(ERROR: *)?", message):
        return source.make_error(prefix[0], message[prefix.end() :])
    if "recursive instantiation" in message and (instance := find_self_instance(source.tokens)):
        return LineError(instance.line, f"the module {quote_text(instance.name)} uses itself")
    if missing := re.match(r"Module `\\(\S+)' referenced in module .* is not part of", message):
        problem = f"there is no module {quote_text(missing[1])}; add its file with `source`"
    else:
        problem = re.sub(rf"\S*{SOURCE_FILE_NAME}\S*", "here", message)
    if source.find_line(message) is None:  # use the first mention of the last name in the message
        for name in re.findall(r"[\\`']([\w$]+)", message)[-1:]:
            for token in source.tokens:
                if token.name == name:
                    return LineError(token.line, problem)
    return source.make_error(message, problem)
