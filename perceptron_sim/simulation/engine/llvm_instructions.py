"""A builder of textual LLVM IR for integers and integer vectors."""

from typing import NamedTuple


class Operand(NamedTuple):
    """An LLVM value of ``lanes`` integers with ``bits`` bits each, signed unless ``bits`` is 1."""

    name: str
    bits: int
    lanes: int = 1

    @property
    def type(self) -> str:
        return f"i{self.bits}" if self.lanes == 1 else f"<{self.lanes} x i{self.bits}>"

    @property
    def suffix(self) -> str:
        """The type suffix of an overloaded intrinsic's name, such as ``v4i32``."""
        return f"i{self.bits}" if self.lanes == 1 else f"v{self.lanes}i{self.bits}"

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


def make_constant_operand(values: list[int], bits: int) -> Operand:
    text = "<" + ", ".join(f"i{bits} {value}" for value in values) + ">"
    return Operand(text if len(values) > 1 else str(values[0]), bits, len(values))


class InstructionBuilder:
    """Collects instructions in ``lines``, and the intrinsics that they call in ``declarations``."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.declarations: set[str] = set()
        # Maps an unpacked value to the stored words that it was loaded from.
        self._stored_words: dict[Operand, Operand] = {}

    def emit(self, instruction: str, bits: int = 64, lanes: int = 1) -> Operand:
        result = Operand(f"%v{len(self.lines)}", bits, lanes)
        self.lines.append(f"{result.name} = {instruction}")
        return result

    def resize(self, a: Operand, bits: int, signed: bool = True) -> Operand:
        if bits not in (1, a.bits) and signed:
            a = self._stored_words.get(a, a)
        if a.bits == bits:
            return a
        opcode = "trunc" if bits < a.bits else "sext" if signed and a.bits > 1 else "zext"
        return self.emit(f"{opcode} {a} to {a._replace(bits=bits).type}", bits, a.lanes)

    def emit_address(self, base: str, offset: int, row: str = "0", stride: int = 0) -> str:
        row_offset = self.emit(f"mul i64 {row}, {stride}")
        start = self.emit(f"getelementptr i8, ptr {base}, {row_offset}")
        return f"ptr {self.emit(f'getelementptr i8, ptr {start.name}, i64 {offset}').name}, align 1"

    def load(self, address: str, bits: int, lanes: int) -> Operand:
        return self.emit(f"load {Operand('', bits, lanes).type}, {address}", bits, lanes)

    def store(self, value: Operand, address: str) -> None:
        self.lines.append(f"store {value}, {address}")

    def call_intrinsic(self, intrinsic: str, result: Operand, args: list[Operand]) -> Operand:
        function = f"{result.type} @llvm.{intrinsic}"
        self.declarations.add(f"declare {function}({', '.join(arg.type for arg in args)})")
        return self.emit(f"call {function}({', '.join(map(str, args))})", result.bits, result.lanes)

    def unpack_words(self, words: Operand, bits: int) -> Operand:
        """Convert ``words`` from their storage width to the working width ``bits``."""
        if bits == words.bits:
            return words
        if bits == 1:
            value = self.emit(f"icmp ne {words}, zeroinitializer", 1, words.lanes)
        else:
            value = self.resize(words, bits)
        self._stored_words[value] = words
        return value

    def shuffle(self, vector: Operand, lane_indices: list[int]) -> Operand:
        if lane_indices == list(range(vector.lanes)):
            return vector
        if (
            vector in self._stored_words
        ):  # stored words shuffle faster than wider lanes or single bits
            return self.unpack_words(
                self.shuffle(self._stored_words[vector], lane_indices), vector.bits
            )
        if vector.lanes == 1:
            insertion = f"insertelement <1 x {vector.type}> poison, {vector}, i32 0"
            name = f"<1 x {vector.type}> {self.emit(insertion).name}"
            broadcast = f"shufflevector {name}, {name}, {make_constant_operand(lane_indices, 32)}"
            return self.emit(broadcast, vector.bits, len(lane_indices))
        if len(lane_indices) == 1:
            return self.emit(f"extractelement {vector}, i32 {lane_indices[0]}", vector.bits)
        return self.emit(
            f"shufflevector {vector}, {vector}, {make_constant_operand(lane_indices, 32)}",
            vector.bits,
            len(lane_indices),
        )
