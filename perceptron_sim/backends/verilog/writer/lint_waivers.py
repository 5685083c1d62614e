"""Selects and formats the Verilator lint waivers of an exported file."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable

WAIVER_REASONS = {
    "TIMESCALEMOD": "other files may have a timescale or none",
    "WIDTH": "operands extend to the width of their result",
    "UNUSED": "padding, or bits that cannot change the result",
    "CMPCONST": "a comparison that is constant at these widths",
    "UNSIGNED": "an unsigned comparison with 0",
    "DECLFILENAME": "the submodules share this file",
    "SYMRSVDWORD": "a port's name is reserved in C++",
}
# The words of C++, its libraries and SystemC that Verilator warns of, less Verilog's own keywords.
_CPP_WORDS = """
abort alignas alignof and_eq asm atomic_cancel atomic_commit atomic_noexcept auto bit_vector bitand
bitor catch cdecl char char8_t char16_t char32_t co_await co_return co_yield compl complex concept
const_cast const_iterator const_reference consteval constexpr constinit decltype delete deque double
dynamic_cast explicit false far float friend goto huge inline interrupt iterator list long map
multimap multiset mutable namespace near noexcept not_eq nullptr operator or_eq override pascal
priority_queue private public queue reference reflexpr register reinterpret_cast requires sc_clock
sc_in sc_inout sc_out sc_signal sensitive sensitive_neg sensitive_pos set short sizeof stack
static_assert static_cast switch synchronized template thread_local throw transaction_safe
transaction_safe_dynamic true try type_info typeid typename uint8_t uint16_t uint32_t using vector
volatile wchar_t xor_eq
"""
CPP_WORDS = frozenset(_CPP_WORDS.split())

_RANGE = r"(?:\[(\d+):(\d+)\] )?"
_DECLARATION = re.compile(rf"^ *(?:input +)?(?:wire|reg) +(?:signed )?{_RANGE}(\w+)", re.M)
_COMMENT_OR_TARGET = re.compile(r"//.*|\bassign \w+|^ *\w+(?:\[[\d:]+\])? <?= |\.\w+\(", re.M)
_REFERENCE = re.compile(r"(?<![\w'$])([A-Za-z_]\w*)(?:\[(\d+)(?::(\d+))?\])?")


def has_unused_bits(module_text: str) -> bool:
    """Return whether ``module_text`` declares an input, wire or register bit that is not read."""
    read_masks = defaultdict[str, int](int)
    expressions = _COMMENT_OR_TARGET.sub(" ", _DECLARATION.sub("", module_text))
    for name, high, low in set(_REFERENCE.findall(expressions)):
        read_masks[name] |= _compute_mask(high, low or high) if high else -1
    return any(
        _compute_mask(high or "0", low or "0") & ~read_masks[name]
        for high, low, name in _DECLARATION.findall(module_text)
    )


def has_cpp_word(port_names: Iterable[str]) -> bool:
    return not CPP_WORDS.isdisjoint(port_names)


def add_lint_waivers(text: str, waivers: Container[str]) -> str:
    """Return ``text`` with ``waivers`` in effect, and the previous settings restored after it."""
    lines = [
        f"/* verilator lint_off {waiver} */  // {reason}\n"
        for waiver, reason in WAIVER_REASONS.items()
        if waiver in waivers
    ]
    return f"/* verilator lint_save */\n{''.join(lines)}\n{text}/* verilator lint_restore */\n"


def _compute_mask(high: str, low: str) -> int:
    return (2 << int(high)) - (1 << int(low))
