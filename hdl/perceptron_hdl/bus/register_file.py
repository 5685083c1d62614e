"""Address decoding and storage, for any register map."""

from types import SimpleNamespace

from amaranth.hdl import Cat, Const, Module, Shape, Signal, Value

from .registers import WORD_BITS, Access, BusRegister, RegisterMap


class RegisterFile:
    """A signal for each field, such as ``register_file.status.busy``, with read and write logic.

    The caller drives the read-only fields and sets the write-1-to-clear fields. Write-only fields
    are not stored: they follow the write data combinationally.
    """

    def __init__(self, registers: RegisterMap) -> None:
        self._registers = registers.values()
        self._fields = {
            register.name: SimpleNamespace(
                **{
                    field.name: Signal(
                        Shape(field.width, field.signed),
                        init=field.reset,
                        name=f"{register.name}_{field.name}".removesuffix("_value"),
                    )
                    for field in register.fields
                }
            )
            for register in self._registers
        }

    def __getattr__(self, name: str) -> SimpleNamespace:
        return self._fields[name]

    def add_decoder(self, m: Module, address: Value) -> dict[str, Signal]:
        """Return a select signal for each writable register, decoded from the byte ``address``."""
        selects = {}
        for register in self._registers:
            if register.access != Access.READ:
                selects[register.name] = select = Signal(name=f"to_{register.name}")
                m.d.comb += select.eq(address[2:].matches(*(a // 4 for a in register.addresses)))
        return selects

    def add_reads(self, m: Module, address: Value, word: Signal) -> None:
        """Drive ``word`` with the word at ``address``, or with 0 if that address is unreadable."""
        with m.Switch(address[2:]):
            for register in self._registers:
                if register.access != Access.WRITE:
                    bits = self.concatenate_fields(register)
                    for word_index, offset in enumerate(register.addresses):
                        with m.Case(offset // 4):
                            m.d.comb += word.eq(bits.word_select(word_index, WORD_BITS))

    def concatenate_fields(self, register: BusRegister) -> Value:
        """Return all words of ``register``, with each field at its bit offset."""
        parts: list[Value] = []
        for field in register.fields:
            gap = Const(0, field.shift - sum(map(len, parts)))
            parts += [gap, getattr(self._fields[register.name], field.name)]
        extension_bit = parts[-1][-1] if register.fields[-1].signed else Const(0, 1)
        padding_bits = len(register.addresses) * WORD_BITS - sum(map(len, parts))
        return Cat(*parts, extension_bit.replicate(padding_bits))

    def add_writes(self, m: Module, enable: Value, address: Value, word: Value) -> None:
        """Write ``word`` to ``address`` in each cycle in which ``enable`` is high."""
        for register in self._registers:
            for word_index, offset in enumerate(register.addresses):
                for field in register.fields:
                    stored = getattr(self._fields[register.name], field.name)
                    stored = stored[word_index * WORD_BITS : (word_index + 1) * WORD_BITS]
                    written_bits = word[field.shift : field.shift + len(stored)]
                    if register.access == Access.WRITE:
                        m.d.comb += stored.eq(written_bits)
                    elif register.access != Access.READ:
                        clears = register.access == Access.CLEAR
                        with m.If(enable & (address[2:] == offset // 4)):
                            m.d.sync += stored.eq(
                                stored & ~written_bits if clears else written_bits
                            )
