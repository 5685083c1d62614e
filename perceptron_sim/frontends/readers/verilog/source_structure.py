"""The modules and procedural blocks in a token list, and the source text that Yosys reads.

Yosys discards sensitivity lists and delays, and cannot parse most testbenches, so these are found
here. Everything else about the syntax is left to Yosys.
"""

import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ....data.cell_parsing import quote_text
from ..source_netlist import LineError
from .preprocessor import (
    BRACKET_DEPTH_CHANGES,
    SourceLine,
    Token,
    find_named_file,
    resolve_file_name,
    split_list,
)

SOURCE_FILE_NAME = "design.v"
ARRAY_INDEX_ATTRIBUTE = "array_index"

_LOCATION = re.compile(rf"{re.escape(SOURCE_FILE_NAME)}:([1-9][0-9]*)")
_CASE_KEYWORDS = ("case", "casex", "casez")
_BLOCK_DEPTH_CHANGES = {"begin": 1, "end": -1, "endcase": -1, **dict.fromkeys(_CASE_KEYWORDS, 1)}
_SYSTEMVERILOG_PROCEDURES = ("always_comb", "always_ff", "always_latch")
_CASE_QUALIFIERS = ("unique", "unique0", "priority")
_DECLARATION_KEYWORDS = ("wire", "reg", "integer", "logic", "bit", "byte", "int")
_OUTPUT_TASK = re.compile(
    r"\$(f?(display|write|strobe|monitor)[bho]?|dump\w+|finish|stop|info|warning|error|fatal)"
)
_UNSUPPORTED_KEYWORDS = {
    keyword: construct
    for construct, keywords in {
        "a simulation-only statement": "force release deassign fork wait forever",
        "a user-defined primitive": "primitive",
        "a switch-level or tri-state construct": "tri0 tri1 trireg pullup pulldown nmos pmos cmos "
        "rnmos rpmos rcmos tran tranif0 tranif1 rtran rtranif0 rtranif1",
    }.items()
    for keyword in keywords.split()
}


@dataclass(frozen=True)
class ModuleDeclaration:
    """A module, with its ``tokens`` from ``module`` to ``endmodule``."""

    name: str
    tokens: Sequence[Token]
    has_ports: bool


@dataclass(frozen=True)
class Procedure:
    """An ``always`` or ``initial`` block. ``events`` are the items of its event control."""

    keyword: Token
    events: Sequence[Sequence[Token]]
    body: Sequence[Token]

    @property
    def is_clocked(self) -> bool:
        return any(event and event[0].text in ("posedge", "negedge") for event in self.events)

    @property
    def is_combinational(self) -> bool:
        return self.keyword.text != "initial" and not self.is_clocked

    @cached_property
    def blocking_targets(self) -> set[str]:
        """The names that ``body`` assigns with a blocking assignment."""
        return {token.name for token, operator in iter_targets(self.body) if operator != "<="}


def find_modules(tokens: Sequence[Token]) -> list[ModuleDeclaration]:
    """Return the module declarations in ``tokens``, in source order."""
    modules: dict[str, ModuleDeclaration] = {}
    start = None
    for index, token in enumerate(tokens):
        if token.text in ("module", "macromodule"):
            if start is not None:
                break
            start = index
        elif token.text == "endmodule" and start is not None:
            module = _parse_module(tokens[start : index + 1])
            if module.name in modules:
                problem = f"the module {quote_text(module.name)} is already defined on line "
                raise LineError(
                    tokens[start].line, f"{problem}{modules[module.name].tokens[0].line}"
                )
            modules[module.name], start = module, None
    if start is not None:
        raise LineError(tokens[start].line, "this module has no endmodule")
    return list(modules.values())


def _parse_module(tokens: Sequence[Token]) -> ModuleDeclaration:
    index = 2
    while _get_text(tokens, index) == "import":
        index = _find_text(tokens, index, ";") + 1
    if _get_text(tokens, index) == "#":
        index = skip_brackets(tokens, index + 1)
    has_ports = _get_text(tokens, index) != ";" and _get_text(tokens, index + 1) != ")"
    return ModuleDeclaration(tokens[1].name, tokens, has_ports)


def remove_unused_modules(
    tokens: Sequence[Token], modules: Sequence[ModuleDeclaration], root_names: Iterable[str]
) -> list[Token]:
    """Return ``tokens`` without the modules that ``root_names`` never refer to, transitively."""
    unused = {module.name: module for module in modules}
    pending = list(root_names)
    while pending and unused:
        if module := unused.pop(pending.pop(), None):
            pending += unused.keys() & {token.name for token in module.tokens}
    removed = {id(token) for module in unused.values() for token in module.tokens}
    # The label after `endmodule` lies outside the module's tokens.
    for index, token in enumerate(tokens if removed else ()):
        if token.text == "endmodule" and _get_text(tokens, index + 1) == ":":
            removed.update(map(id, tokens[index + 1 : index + 3]))
    return [token for token in tokens if id(token) not in removed]


def find_self_instance(tokens: Sequence[Token]) -> Token | None:
    """Return the first reference to a module that leads back to the module containing it."""
    modules = find_modules(tokens)
    names = {module.name for module in modules}
    for module in modules:
        for token in module.tokens[2:]:
            if token.name in names:
                used = find_modules(remove_unused_modules(tokens, modules, [token.name]))
                if any(other.name == module.name for other in used):
                    return token
    return None


def iter_targets(tokens: Sequence[Token]) -> Iterator[tuple[Token, str]]:
    """Yield each identifier that an assignment operator follows, with that operator.

    Selects and an enclosing concatenation may lie between. ``<=`` may also be a comparison.
    """
    concatenated: list[Token] = []
    for index, token in enumerate(tokens):
        if token.is_identifier:
            concatenated.append(token)
            end = index + 1
            while _get_text(tokens, end) == "[":
                end = skip_brackets(tokens, end)
            if _get_text(tokens, end) in ("=", "<=", "+=", "-=", "*=", "&=", "|=", "^="):
                yield token, tokens[end].text
            elif _get_text(tokens, end) not in (",", "}"):
                concatenated.pop()
        elif token.text == "}" and _get_text(tokens, index + 1) in ("=", "<="):
            yield from ((target, tokens[index + 1].text) for target in concatenated)
        elif token.text in (";", ")", ":", "=", "<="):
            concatenated = []


def skip_brackets(tokens: Sequence[Token], start: int) -> int:
    """Return the index after the bracket that closes ``tokens[start]``, or else ``start + 1``."""
    return _skip_nested(tokens, start, BRACKET_DEPTH_CHANGES)


def _skip_nested(tokens: Sequence[Token], start: int, depth_changes: dict[str, int]) -> int:
    depth = 0
    for index in range(start, len(tokens)):
        depth += depth_changes.get(tokens[index].text, 0)
        if depth <= 0:
            return index + 1
    return len(tokens)


def _get_text(tokens: Sequence[Token], index: int) -> str:
    return tokens[index].text if 0 <= index < len(tokens) else ""


def _find_text(tokens: Sequence[Token], start: int, text: str) -> int:
    indices = range(start, len(tokens))
    return next((index for index in indices if tokens[index].text == text), len(tokens))


def _skip_statement(tokens: Sequence[Token], index: int) -> int:
    """Return the index after the procedural statement that starts at ``index``."""
    open_if_count = 0
    while index < len(tokens):
        text = tokens[index].text
        if text in ("if", "for", "while", "repeat", "#", "@"):
            open_if_count += 1 if text == "if" else 0
            index = skip_brackets(tokens, index + 1)
            continue
        if text == "begin" or text in _CASE_KEYWORDS:
            index = _skip_nested(tokens, index, _BLOCK_DEPTH_CHANGES)
            index += 2 if _get_text(tokens, index) == ":" else 0
        else:
            index = _find_text(tokens, index, ";") + 1
        if not open_if_count or _get_text(tokens, index) != "else":
            break
        open_if_count -= 1
        index += 1
    return min(index, len(tokens))


def _parse_procedure(tokens: Sequence[Token], start: int) -> tuple[Procedure, int]:
    """Return the procedure whose keyword is at ``start``, and the index after it."""
    index, events = start + 1, []
    if tokens[start].text != "initial" and _get_text(tokens, index) == "@":
        control_end = skip_brackets(tokens, index + 1)
        control = tokens[index + 1 : control_end]
        events = split_list(control[1:-1] or control, (",", "or"))
        index = control_end
    end = _skip_statement(tokens, index)
    return Procedure(tokens[start], events, tokens[index:end]), end


def _check_timing_controls(procedure: Procedure) -> None:
    """Reject the delays and event controls that change the values at the end of a clock cycle."""
    body = procedure.body
    if procedure.keyword.text == "always" and not procedure.events:
        problem = "this always block has no event control; use always @* or always @(posedge clk)"
        raise LineError(procedure.keyword.line, problem)
    for index, token in enumerate(body):
        if token.text == "@":
            raise LineError(token.line, "an event control (@) inside a block is simulation-only")
        if token.text == "assign":
            raise LineError(token.line, "assign inside a block is simulation-only; remove assign")
        is_blocking_delay = token.text == "#" and _get_text(body, index - 1) != "<="
        if not is_blocking_delay or procedure.is_combinational:
            continue
        if _get_text(body, index - 1) == "=" or any(iter_targets(body[index:])):
            problem = "this delay postpones an assignment in a simulator, but not in synthesis"
            raise LineError(token.line, f"{problem}; remove it")


def _check_hierarchical_references(tokens: Sequence[Token]) -> None:
    """Reject a reference such as ``instance.signal``, which Yosys leaves unconnected."""
    texts = [token.text for token in tokens]
    if "interface" in texts:
        return
    # An instance's name lies between its module's name or parameters and its port list.
    instance_names = {
        texts[index]
        for index in range(1, len(texts) - 1)
        if texts[index + 1] == "(" and texts[index - 1] != "." and tokens[index].is_identifier
    }
    is_in_defparam = False
    for index, text in enumerate(texts):
        if text in ("defparam", ";"):
            is_in_defparam = text == "defparam"
        elif text in instance_names and _get_text(tokens, index + 1) == "." and not is_in_defparam:
            reference = quote_text("".join(texts[index : index + 3]))
            problem = f"the hierarchical reference {reference} is unsupported; use a port"
            raise LineError(tokens[index].line, problem)


def _find_array_names(tokens: Sequence[Token]) -> set[str]:
    """Return the names that are declared with one unpacked dimension."""
    names = set()
    is_in_declaration = False
    for index, token in enumerate(tokens):
        if token.text in _DECLARATION_KEYWORDS:
            is_in_declaration = True
        elif token.text in (";", "=", ")"):
            is_in_declaration = False
        elif is_in_declaration and token.is_identifier and _get_text(tokens, index + 1) == "[":
            end = skip_brackets(tokens, index + 1)
            if _get_text(tokens, end) in (";", ","):
                names.add(token.name)
    return names


class PreparedSource:
    """The source text for Yosys, with the mapping from its lines to the user's.

    Parameters
    ----------
    tokens
        The preprocessed source.
    is_systemverilog
        Whether the SystemVerilog keywords are reserved.
    top_name
        The module that gets the ``top`` attribute. Its name never appears in a Yosys script.

    Attributes
    ----------
    procedures
        The procedure that starts on each line of the text. It shares no line with other code.
    casex_lines
        The lines of the text that hold the keyword ``casex``, and nothing else.
    """

    def __init__(
        self, tokens: Sequence[Token], *, is_systemverilog: bool, top_name: str | None = None
    ) -> None:
        self.is_systemverilog = is_systemverilog
        if is_systemverilog:
            # A simulator only reports a violation of these, whereas Yosys assumes there is none.
            tokens = [token for token in tokens if token.text not in _CASE_QUALIFIERS]
        self.tokens = tokens
        self.procedures: dict[int, Procedure] = {}
        self.casex_lines: set[int] = set()
        self._line_starts: list[int] = []
        self._parts: list[str] = []
        self._data_files: dict[str, Path] = {}
        self._replacements: dict[int, str] = {}
        _check_hierarchical_references(tokens)
        self._find_data_files()
        self._render(top_name)

    @property
    def has_blocking_code(self) -> bool:
        """Whether there is a function, a task, a combinational block or a blocking assignment."""
        return any(token.text in ("function", "task") for token in self.tokens) or any(
            procedure.is_combinational or (procedure.is_clocked and procedure.blocking_targets)
            for procedure in self.procedures.values()
        )

    def find_loop_variables(self) -> set[str]:
        """Return the names that ``for`` statements initialize."""
        pairs = zip(self.tokens, self.tokens[2:], strict=False)
        return {variable.name for keyword, variable in pairs if keyword.text == "for"}

    def write_files(self, work_directory: Path) -> None:
        """Write the text, and copy the files that ``$readmemb`` and ``$readmemh`` can read."""
        for name, path in self._data_files.items():
            (work_directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, work_directory / name)
        (work_directory / SOURCE_FILE_NAME).write_text("".join(self._parts), encoding="utf-8")

    def find_line(self, location: str) -> SourceLine | None:
        """Return the user's line for the position in a Yosys message or ``src`` attribute."""
        numbers = parse_line_numbers(location)
        return self.tokens[self._get_line_start(numbers[-1])].line if numbers else None

    def make_error(self, location: str, problem: str) -> ValueError:
        """Return an error on the user's line for ``location``, if it names one."""
        line = self.find_line(location)
        return ValueError(problem) if line is None else LineError(line, problem)

    def get_statement_tokens(self, line_number: int) -> Sequence[Token]:
        """Return the statements that overlap the line ``line_number`` of the text."""
        start, next_start = [
            *self._line_starts[line_number - 1 : line_number + 1],
            len(self.tokens),
        ][:2]
        end = _find_text(self.tokens, next_start - 1, ";")
        while start and self.tokens[start - 1].text != ";":
            start -= 1
        return self.tokens[start:end]

    def get_enclosing_module_tokens(self, line: SourceLine) -> Sequence[Token]:
        """Return the tokens from the start of ``line`` to the next ``endmodule``."""
        start = next(index for index, token in enumerate(self.tokens) if token.line is line)
        return self.tokens[start : _find_text(self.tokens, start, "endmodule")]

    def _get_line_start(self, line_number: int) -> int:
        return self._line_starts[min(line_number, len(self._line_starts)) - 1]

    def _find_data_files(self) -> None:
        tokens = self.tokens
        if not any(token.text.startswith("$readmem") for token in tokens):
            return
        for index, token in enumerate(tokens):
            if not token.text.startswith('"'):
                continue
            if _get_text(tokens, index - 2).startswith("$readmem"):
                name = f"memory_contents_{index}"
                self._data_files[name] = resolve_file_name(token)
                self._replacements[index] = f'"{name}"'
            elif path := find_named_file(token):
                # A parameter may pass this name to $readmem. Its value must not change.
                name = token.text[1:-1]
                if not Path(name).is_absolute() and ".." not in name:
                    self._data_files[name] = path

    def _render(self, top_name: str | None) -> None:
        tokens, replacements = self.tokens, self._replacements
        array_names = _find_array_names(tokens)
        procedure_keywords = {"always", "initial"}
        if self.is_systemverilog:
            procedure_keywords.update(_SYSTEMVERILOG_PROCEDURES)
        procedure_end, line = -1, None
        for index, token in enumerate(tokens):
            text = token.text
            is_procedure_boundary = text in procedure_keywords or index == procedure_end
            is_casex_boundary = "casex" in (text, _get_text(tokens, index - 1))
            if is_procedure_boundary or is_casex_boundary or token.line is not line:
                self._parts.append("\n" if self._line_starts else "")
                self._line_starts.append(index)
                line = token.line
            elif token.separator:
                self._parts.append(" ")

            if text in _UNSUPPORTED_KEYWORDS:
                raise LineError(line, f"{text} is {_UNSUPPORTED_KEYWORDS[text]}, and unsupported")
            if text in procedure_keywords:
                procedure, procedure_end = _parse_procedure(tokens, index)
                _check_timing_controls(procedure)
                self.procedures[len(self._line_starts)] = procedure
                if text in ("always_comb", "always_latch"):  # latches are detected later
                    replacements[index] = "always @*"
            elif text == "casex":
                self.casex_lines.add(len(self._line_starts))
            elif text == "module" and tokens[index + 1].name == top_name:
                replacements[index] = "(* top *) module"
            elif text[0] == "$" and index < procedure_end and _OUTPUT_TASK.fullmatch(text):
                replacements |= dict.fromkeys(range(index, _find_text(tokens, index, ";")), "")
            elif token.name in array_names and _get_text(tokens, index + 1) == "[":
                self._mark_array_index(index + 1)
            self._parts.append(replacements.get(index, f"{text} " if text[0] == "\\" else text))
        self._parts.append("\n")

    def _mark_array_index(self, start: int) -> None:
        """Wrap a variable index in a unary plus, whose cell keeps the bits that Yosys truncates."""
        end = skip_brackets(self.tokens, start) - 1
        index_tokens = self.tokens[start + 1 : end]
        is_range = len(split_list(index_tokens, (":",))) > 1
        if any(token.is_identifier for token in index_tokens) and not is_range:
            self._replacements.setdefault(start, f"[+ (* {ARRAY_INDEX_ATTRIBUTE} *) (")
            self._replacements.setdefault(end, ")]")


def parse_line_numbers(location: str) -> list[int]:
    """Return the lines of the prepared text that a Yosys message or ``src`` attribute names."""
    return [int(number) for number in _LOCATION.findall(location)]
