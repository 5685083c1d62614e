"""Verilog tokenizer and preprocessor.

Yosys's preprocessor defines ``YOSYS``, keeps synthesis pragmas, and shifts line numbers after a
multi-line comment, so it is not used.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from ....data.cell_parsing import quote_text
from ....data.table_reader import read_text
from ..source_netlist import MAX_NESTING_DEPTH, LineError

MAX_INCLUDE_BYTES = 1 << 24
MAX_EXPANDED_TOKENS = 2_000_000
"""The limit on the tokens that includes and macros add."""
PREDEFINED_MACROS = ("__ICARUS__",)

_IDENTIFIER = r"[A-Za-z_][\w$]*"
_TOKEN = re.compile(
    rf"""(?P<gap>(?:\s|\\\n|//[^\n]*|/\*.*?\*/|\(\*(?!\s*\))(?:"[^"\n]*"|[^"])*?\*\))*+)
    (?P<text>{_IDENTIFIER}|[`$]{_IDENTIFIER}|``|`"|\\\S+|"(?:\\.|[^"\\\n])*"
    |'[sS]?[bodhBODH][ \t]*[0-9a-fA-FxXzZ?_]+|'[01xXzZ]|[0-9][\w.]*|[-+*/%&|^<>=!]=+|/\*|.|\Z)""",
    re.VERBOSE | re.DOTALL,
)
_CONTINUED_LINE = re.compile(r"\\\n|/\*.*?\*/", re.DOTALL)
_CONDITIONAL_DIRECTIVES = ("`ifdef", "`ifndef", "`elsif", "`else", "`endif")
_IGNORED_DIRECTIVES = ("`celldefine", "`endcelldefine", "`resetall", "`end_keywords")
_IGNORED_LINE_DIRECTIVES = ("`line", "`pragma", "`begin_keywords")
BRACKET_DEPTH_CHANGES = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}


class SourceLine(int):
    """A line number that formats as ``3 of adder.v`` unless it is in the main file."""

    path: Path
    is_in_main_file: bool

    def __new__(cls, number: int, path: Path, *, is_in_main_file: bool) -> Self:
        line = super().__new__(cls, number)
        line.path, line.is_in_main_file = path, is_in_main_file
        return line

    def __format__(self, format_spec: str) -> str:
        return f"{int(self)}" if self.is_in_main_file else f"{int(self)} of {self.path.name}"


class Token(NamedTuple):
    """A token. ``separator`` precedes it in the source: nothing, a space or a newline."""

    text: str
    line: SourceLine
    separator: str = " "
    expansion_depth: int = 0

    @property
    def name(self) -> str:
        """The identifier without the backslash of an escaped one."""
        return self.text.removeprefix("\\")

    @property
    def is_identifier(self) -> bool:
        """Whether the token is an identifier or a keyword."""
        return self.text[0].isalpha() or self.text[0] in "_\\"


@dataclass(frozen=True)
class _Macro:
    """``parameters`` maps each name to its default text, and is None without a parameter list."""

    parameters: dict[str, str] | None
    body: Sequence[Token]


def preprocess(paths: Sequence[Path], encoding: str | None) -> list[Token]:
    """Return the tokens of ``paths`` as one compilation unit. ``paths[0]`` is the main file."""
    preprocessor = _Preprocessor(paths[0], encoding)
    tokens: list[Token] = []
    for path in paths:
        if path.resolve() not in preprocessor.loaded_paths:
            tokens += preprocessor.iter_file_tokens(path)
    return tokens


def split_list(tokens: Sequence[Token], separators: Sequence[str] = (",",)) -> list[list[Token]]:
    """Split ``tokens`` at the ``separators`` that are outside all brackets."""
    items: list[list[Token]] = [[]]
    depth = 0
    for token in tokens:
        depth += BRACKET_DEPTH_CHANGES.get(token.text, 0)
        if depth == 0 and token.text in separators:
            items.append([])
        else:
            items[-1].append(token)
    return items


def _iter_tokens(text: str, line: SourceLine, expansion_depth: int = 0) -> Iterator[Token]:
    """Tokenize ``text``, which starts on ``line``."""
    for match in _TOKEN.finditer(text):
        gap, token_text = match.group("gap", "text")
        separator = " " if gap else ""
        if "\n" in gap:
            number = line + gap.count("\n")
            line = SourceLine(number, line.path, is_in_main_file=line.is_in_main_file)
            separator = "\n" if "\n" in _CONTINUED_LINE.sub("", gap) else " "
        if token_text == "/*":
            raise LineError(line, "this comment has no closing */")
        if token_text:
            yield Token(token_text, line, separator, expansion_depth)


def _join_tokens(tokens: Sequence[Token]) -> str:
    text = "".join(f" {token.text}" if token.separator else token.text for token in tokens).strip()
    return f"{text} " if "\\" in text else text  # white space terminates an escaped identifier


class _Preprocessor:
    def __init__(self, main_path: Path, encoding: str | None) -> None:
        self.loaded_paths: set[Path] = set()
        self._main_path, self._encoding = main_path, encoding
        self._macros = dict.fromkeys(PREDEFINED_MACROS, _Macro(None, ()))
        self._pending: list[Token] = []  # a stack, with the next token last
        self._expanded_count = 0

    def iter_file_tokens(self, path: Path) -> Iterator[Token]:
        self._pending = self._load_file(path, 0)[::-1]
        while self._pending:
            token = self._pending.pop()
            if token.text[0] != "`" or token.text == "`default_nettype":
                yield token
            else:
                self._apply_directive(token)

    def _load_file(self, path: Path, expansion_depth: int) -> list[Token]:
        self.loaded_paths.add(path.resolve())
        first_line = SourceLine(0, path, is_in_main_file=path == self._main_path)
        text = re.sub(r"\r*\n|\r", "\n", read_text(path, self._encoding))
        return list(_iter_tokens(f"\n{text}", first_line, expansion_depth))

    def _apply_directive(self, directive: Token) -> None:
        match directive.text:
            case "`define":
                self._define_macro(directive)
            case "`undef":
                self._macros.pop(self._pop_argument(directive).text, None)
            case "`include":
                self._include_file(directive)
            case "`ifdef" | "`ifndef":
                self._select_branch(directive)
            case "`elsif" | "`else" | "`endif":
                raise LineError(directive.line, f"{directive.text} has no matching `ifdef")
            case "`timescale":
                arguments = self._pop_line()
                texts = [token.text for token in arguments]
                # A module may start on the same line, after the precision's unit.
                units = [i for i, text in enumerate(texts) if re.fullmatch(r"\d*[munpf]?s", text)]
                self._pending += arguments[units[1] + 1 :][::-1] if len(units) > 1 else []
            case text if text in _IGNORED_LINE_DIRECTIVES:
                self._pop_line()
            case text if text not in _IGNORED_DIRECTIVES:
                self._expand_macro(directive)

    def _pop_argument(self, directive: Token) -> Token:
        if not self._pending:
            raise LineError(directive.line, f"{directive.text} requires an argument")
        return self._pending.pop()

    def _pop_line(self) -> list[Token]:
        tokens = []
        while self._pending and self._pending[-1].separator != "\n":
            tokens.append(self._pending.pop())
        return tokens

    def _pop_parenthesized_list(self, directive: Token) -> list[list[Token]]:
        tokens = [self._pop_argument(directive)]
        if tokens[0].text != "(":
            raise LineError(directive.line, f"the macro {directive.text} requires arguments")
        depth = 1
        while depth:
            tokens.append(self._pop_argument(directive))
            depth += BRACKET_DEPTH_CHANGES.get(tokens[-1].text, 0)
        return split_list(tokens[1:-1])

    def _push_expansion(self, directive: Token, tokens: list[Token]) -> None:
        self._expanded_count += len(tokens)
        if directive.expansion_depth >= MAX_NESTING_DEPTH:
            problem = f"{directive.text} is recursive, or nested more than {MAX_NESTING_DEPTH} deep"
            raise LineError(directive.line, problem)
        if self._expanded_count > MAX_EXPANDED_TOKENS:
            problem = f"includes and macros exceed the limit of {MAX_EXPANDED_TOKENS:,} tokens"
            raise LineError(directive.line, problem)
        self._pending += tokens[::-1]

    def _select_branch(self, directive: Token) -> None:
        """Replace a conditional, up to its ```endif``, with the tokens of its active branch."""
        selected: list[Token] = []
        is_defined = self._pop_argument(directive).text in self._macros
        is_active = was_active = is_defined == (directive.text == "`ifdef")
        depth = 0
        while self._pending:
            token = self._pending.pop()
            if token.text in ("`ifdef", "`ifndef"):
                depth += 1
            elif token.text == "`endif" and depth:
                depth -= 1
            elif token.text in _CONDITIONAL_DIRECTIVES and not depth:
                if token.text == "`endif":
                    self._pending += selected[::-1]
                    return
                is_true = token.text == "`else" or self._pop_argument(token).text in self._macros
                is_active = is_true and not was_active
                was_active = was_active or is_active
                continue
            if is_active:
                selected.append(token)
        raise LineError(directive.line, f"{directive.text} has no matching `endif")

    def _include_file(self, directive: Token) -> None:
        argument = self._pop_argument(directive)
        while argument.text.startswith("`"):
            self._expand_macro(argument)
            argument = self._pop_argument(directive)
        path = resolve_file_name(argument)
        if path.stat().st_size > MAX_INCLUDE_BYTES:
            problem = f"{argument.text} exceeds the limit of {MAX_INCLUDE_BYTES >> 20} MiB"
            raise LineError(directive.line, problem)
        self._push_expansion(directive, self._load_file(path, directive.expansion_depth + 1))

    def _define_macro(self, directive: Token) -> None:
        name = self._pop_argument(directive).text
        parameters = None
        if self._pending and self._pending[-1].text == "(" and not self._pending[-1].separator:
            items = self._pop_parenthesized_list(directive)
            parameters = {item[0].text: _join_tokens(item[2:]) for item in items if item}
        self._macros[name] = _Macro(parameters, self._pop_line())

    def _expand_macro(self, directive: Token) -> None:
        macro = self._macros.get(directive.text[1:])
        if macro is None:
            raise LineError(directive.line, f"the macro {directive.text} is not defined")
        replacements = {"``": "", '`"': '"', **(macro.parameters or {})}
        if macro.parameters is not None:
            arguments = self._pop_parenthesized_list(directive)
            if len(arguments) > max(len(macro.parameters), 1):
                problem = f"the macro {directive.text} has too many arguments: {len(arguments)}"
                raise LineError(directive.line, problem)
            for name, argument in zip(macro.parameters, arguments, strict=False):
                replacements[name] = _join_tokens(argument) or replacements[name]
        body = [
            token._replace(text=replacements.get(token.text, token.text)) for token in macro.body
        ]
        text = (" " if directive.separator else "") + _join_tokens(body)
        tokens = list(_iter_tokens(text, directive.line, directive.expansion_depth + 1))
        self._push_expansion(directive, tokens)


def resolve_file_name(literal: Token) -> Path:
    """Return the file that a string ``literal`` names, relative to the file that contains it."""
    path = find_named_file(literal)
    if path is None:
        name = quote_text(literal.text.strip('"'))
        raise LineError(literal.line, f"there is no file {name} beside {literal.line.path.name}")
    return path


def find_named_file(literal: Token) -> Path | None:
    """Like :func:`resolve_file_name`, but return None if there is no such file."""
    name = re.sub(r"\\+", "/", literal.text[1:-1])  # Windows separators
    path = literal.line.path.parent / name
    return path if literal.text.startswith('"') and path.is_file() else None
