"""The function of each combinational Yosys cell, as an and-inverter graph."""

from collections.abc import Mapping

from ...logic.aig import FALSE
from .cell_netlist import Cell
from .word_arithmetic import Word, WordArithmetic, extend_word

COMPARISON_CELLS = {
    "$gt": ("A", "B", 0),
    "$lt": ("B", "A", 0),
    "$le": ("A", "B", 1),
    "$ge": ("B", "A", 1),
}
ADDER_COEFFICIENTS = {"$add": (1, 1), "$sub": (1, -1), "$neg": (-1,)}
SHIFT_CELLS = ("$shl", "$sshl", "$shr", "$sshr", "$shift", "$shiftx")


def build_cell_output(
    arithmetic: WordArithmetic, cell: Cell, ports: Mapping[str, Word]
) -> Word | None:
    """Return the output of ``cell`` for its input ``ports``, or None if it is unsupported."""
    aig, kind = arithmetic.aig, cell.kind
    a, b, select = (ports.get(name, []) for name in "ABS")
    match kind:
        case "$_BUF_":
            return a
        case "$_NOT_":
            return [a[0] ^ 1]
        case "$_AND_":
            return [aig.and_(*a, *b)]
        case "$_OR_":
            return [aig.or_(*a, *b)]
        case "$_XOR_" | "$_XNOR_":
            return [arithmetic.xor(*a, *b) ^ (kind == "$_XNOR_")]
        case "$mux" | "$_MUX_":
            return arithmetic.select_word(select[0], b, a)
        case "$pmux":
            return _build_parallel_mux(arithmetic, a, b, select)

    width, signed = len(cell.outputs), all(name in cell.signed for name in ports)
    if kind in ADDER_COEFFICIENTS:
        operands = (extend_word(word, width, signed) for word in (a, b))
        return arithmetic.add_terms(list(zip(ADDER_COEFFICIENTS[kind], operands, strict=False)))
    if kind == "$mul":
        return arithmetic.multiply(a, b, signed, width)
    if kind in COMPARISON_CELLS:
        left, right, is_inverted = COMPARISON_CELLS[kind]
        return extend_word(
            [arithmetic.compare_greater(ports[left], ports[right], signed) ^ is_inverted],
            width,
            False,
        )
    if kind in ("$eq", "$ne"):
        return extend_word(
            [arithmetic.compare_not_equal(a, b, signed) ^ (kind == "$eq")], width, False
        )
    if kind in SHIFT_CELLS:
        return _build_shifter(arithmetic, cell, a, b, width)
    return None


def _build_parallel_mux(
    arithmetic: WordArithmetic, default: Word, cases: Word, selects: Word
) -> Word:
    """Return the selected case. If several are selected, the result is undefined."""
    aig, result, any_selected, has_conflict = arithmetic.aig, default, FALSE, FALSE
    for index, select in enumerate(selects):
        case = cases[index * len(default) :][: len(default)]
        result = arithmetic.select_word(select, case, result)
        has_conflict, any_selected = (
            aig.or_(has_conflict, aig.and_(any_selected, select)),
            aig.or_(any_selected, select),
        )
    return arithmetic.select_word(has_conflict, aig.add_variables(len(default)), result)


def _build_shifter(
    arithmetic: WordArithmetic, cell: Cell, word: Word, amount: Word, width: int
) -> Word:
    kind, size = cell.kind, max(len(word), width)
    word = list(word) if kind == "$shiftx" else extend_word(word, size, "A" in cell.signed)

    def create_fill_bits(count: int) -> Word:
        if kind == "$shiftx":  # a part select out of range
            return arithmetic.aig.add_variables(count)
        return [word[-1] if kind == "$sshr" and "A" in cell.signed else FALSE] * count

    def shift_word(bits: Word, amount_bits: Word, left: bool) -> Word:
        for stage, amount_bit in enumerate(amount_bits):
            distance = min(1 << stage, len(bits))
            shifted = (
                create_fill_bits(distance) + bits[: len(bits) - distance]
                if left
                else bits[distance:] + create_fill_bits(distance)
            )
            bits = arithmetic.select_word(amount_bit, shifted, bits)
        return bits

    word += create_fill_bits(size - len(word))
    result = shift_word(word, amount, kind in ("$shl", "$sshl"))
    if kind in ("$shift", "$shiftx") and "B" in cell.signed:
        shifted_left = shift_word(word, arithmetic.add_terms([(-1, amount)]), True)
        result = arithmetic.select_word(amount[-1], shifted_left, result)
    return result[:width]
