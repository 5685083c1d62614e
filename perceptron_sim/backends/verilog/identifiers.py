"""Validation of Verilog identifiers, and conversion of arbitrary names to unique identifiers."""

import re
from collections import Counter
from collections.abc import Iterable

MAX_IDENTIFIER_LENGTH = 100
# Verilog-2005's keywords, and SystemVerilog's, because many tools read a .v file as the latter.
# The last line lists the words that Icarus and Verilator reserve.
_KEYWORDS = """
accept_on alias always always_comb always_ff always_latch and assert assign assume automatic before
begin bind bins binsof bit break buf bufif0 bufif1 byte case casex casez cell chandle checker class
clocking cmos config const constraint context continue cover covergroup coverpoint cross deassign
default defparam design disable dist do edge else end endcase endchecker endclass endclocking
endconfig endfunction endgenerate endgroup endinterface endmodule endpackage endprimitive endprogram
endproperty endsequence endspecify endtable endtask enum event eventually expect export extends
extern final first_match for force foreach forever fork forkjoin function generate genvar global
highz0 highz1 if iff ifnone ignore_bins illegal_bins implements implies import incdir include
initial inout input inside instance int integer interconnect interface intersect join join_any
join_none large let liblist library local localparam logic longint macromodule matches medium
modport module nand negedge nettype new nexttime nmos nor noshowcancelled not notif0 notif1 null or
output package packed parameter pmos posedge primitive priority program property protected pull0
pull1 pulldown pullup pulsestyle_ondetect pulsestyle_onevent pure rand randc randcase randsequence
rcmos real realtime ref reg reject_on release repeat restrict return rnmos rpmos rtran rtranif0
rtranif1 s_always s_eventually s_nexttime s_until s_until_with scalared sequence shortint shortreal
showcancelled signed small soft solve specify specparam static string strong strong0 strong1 struct
super supply0 supply1 sync_accept_on sync_reject_on table tagged task this throughout time
timeprecision timeunit tran tranif0 tranif1 tri tri0 tri1 triand trior trireg type typedef union
unique unique0 unsigned until until_with untyped use uwire var vectored virtual void wait wait_order
wand weak weak0 weak1 while wildcard wire with within wor xnor xor
bool wone wreal mailbox process semaphore std TOP
"""
KEYWORDS = frozenset(_KEYWORDS.split())


class Namespace:
    """Allocates unique identifiers, none of which is in ``reserved``."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._allocated, self._counts = {*reserved}, Counter[str]()

    def allocate(self, preferred: str, fallback: str, *, suffix: str = "") -> str:
        """Return a unique identifier for ``preferred``, or for ``fallback`` if that has none.

        A collision is resolved by appending ``suffix``, and then ``_v2``, ``_v3``, and so on.
        """
        name = to_identifier(preferred) or fallback
        if name in self._allocated:
            name += suffix
        if name in self._allocated:
            return self.allocate_numbered(f"{name}_v", first=2)
        self._allocated.add(name)
        return name

    def allocate_numbered(self, prefix: str, first: int = 1) -> str:
        """Return ``prefix`` followed by the lowest unused number from ``first``."""
        while (name := f"{prefix}{first + self._counts[prefix]}") in self._allocated:
            self._counts[prefix] += 1
        self._allocated.add(name)
        return name


def to_identifier(text: str) -> str:
    """Convert ``text`` to an identifier, which is empty if ``text`` has no valid character.

    ``fa1.t`` becomes ``fa1_t``, ``22`` becomes ``_22``, and ``or`` becomes ``or_``.
    """
    name = "_".join(re.findall(r"\w+", text, re.ASCII))[:MAX_IDENTIFIER_LENGTH]
    if name[:1].isdigit():
        return f"_{name}"
    return f"{name}_" if name in KEYWORDS else name


def validate_module_name(name: str) -> None:
    """Raise ValueError if ``name`` is not an identifier or is a keyword."""
    if not re.fullmatch(rf"[A-Za-z_]\w{{0,{MAX_IDENTIFIER_LENGTH - 1}}}", name, re.ASCII):
        raise ValueError(
            f"{name!r} cannot name a Verilog module; use up to {MAX_IDENTIFIER_LENGTH} letters, "
            "digits and underscores, with no digit first"
        )
    if name in KEYWORDS:
        raise ValueError(
            f"{name!r} is a reserved word in Verilog; name the module {name}_gate, for example"
        )
