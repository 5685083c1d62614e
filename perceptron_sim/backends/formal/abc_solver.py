"""SAT solving and model checking with the ABC inside Yosys, under a deadline."""

import re
import time
from collections.abc import Iterable, Mapping, Sequence

from ...logic.aig import FALSE, TRUE, Aig, Literal
from ...logic.cones import Cone
from ...support import external_tools
from ...support.errors import CheckFailed

# Yosys starts ABC only for a non-empty design, so the ABC script reads and returns this one.
PLACEHOLDER_MODULE = "module host(input a, b, output y); assign y = a & b; endmodule\n"
CONSTANT_FALSE_AIGER = re.compile(rb"aig \d+ \d+ 0 1 0\n0\n")


class Deadline:
    """A point in time, ``seconds`` from now, that all steps of one proof share."""

    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    def check_remaining_seconds(self) -> float:
        """Return the remaining seconds, or raise ``TimeoutError`` if the deadline has passed."""
        seconds = self._end - time.monotonic()
        if seconds <= 0:
            raise TimeoutError
        return seconds


def find_satisfying_assignment(
    aig: Aig, literal: Literal, deadline: Deadline, cut_points: Iterable[int] = ()
) -> dict[Literal, int] | None:
    """Return an assignment that makes ``literal`` true, or None if it is unsatisfiable.

    The nodes in ``cut_points`` are treated as free variables.
    """
    if literal in (FALSE, TRUE):
        return {} if literal else None
    cone = Cone(aig, [literal], cut_points)
    bits = find_counterexample(
        encode_aiger(cone, cone.variables, {}, literal), deadline, max_cycles=1
    )
    return None if bits is None else dict(zip(cone.variables, map(int, bits), strict=True))


def encode_aiger(
    cone: Cone, inputs: Sequence[Literal], latches: Mapping[Literal, Literal], output: Literal
) -> bytes:
    """Encode ``cone`` as binary AIGER. ``latches`` start at 0, and map to their next values."""
    order = [FALSE, *inputs, *latches, *(gate for gate, _, _ in cone.gates)]
    renumbered = {
        literal + is_inverted: 2 * index + is_inverted
        for index, literal in enumerate(order)
        for is_inverted in (0, 1)
    }
    header = f"aig {len(order) - 1} {len(inputs)} {len(latches)} 1 {len(cone.gates)}"
    lines = [header, *(str(renumbered[literal]) for literal in (*latches.values(), output)), ""]
    data = bytearray("\n".join(lines), "ascii")
    for gate, a, b in cone.gates:
        low, high = sorted((renumbered[a], renumbered[b]))
        for delta in (renumbered[gate] - high, high - low):
            while delta > 0x7F:
                data.append(delta & 0x7F | 0x80)
                delta >>= 7
            data.append(delta)
    return bytes(data)


def find_counterexample(
    problem: bytes, deadline: Deadline, max_cycles: int | None = None
) -> str | None:
    """Return the input bits of each cycle of a run that sets the output of ``problem``, or None.

    With ``max_cycles`` the check is bounded, and otherwise it is PDR. Use 1 for a graph without
    latches.
    """
    if max_cycles is None:
        simplify, solve = "&get; &fraig -x; &put; scorr; dc2", "pdr -nc -s -f"
    else:
        unroll = f"frames -F {max_cycles} -i; orpos; " if max_cycles > 1 else ""
        simplify, solve = f"{unroll}&get; &fraig -x; &put; dc2", "dsat"
    with external_tools.create_work_directory() as work_directory:
        (work_directory / "problem.aig").write_bytes(problem)
        (work_directory / "host.v").write_text(PLACEHOLDER_MODULE)
        (work_directory / "solve.abc").write_text(
            f"write_blif host.blif; read_aiger problem.aig; {simplify}; write_aiger simple.aig; "
            f"{solve}; write_status status.txt; read_blif host.blif\n"
        )
        try:
            script = "read_verilog host.v; simplemap; abc -script solve.abc"
            external_tools.run_yosys_with_timeout(
                ["-p", script], work_directory, deadline.check_remaining_seconds()
            )
        except ValueError as error:
            raise CheckFailed(
                f"the solver failed: {error} (its files are in {work_directory})"
            ) from None
        status = (work_directory / "status.txt").read_text().split()
        if status[0] == "snl_SAT":
            return status[-1]
        # `pdr` gives no verdict on an output that has already been simplified to the constant 0.
        simplified = (work_directory / "simple.aig").read_bytes()
        if status[0] == "snl_UNSAT" or CONSTANT_FALSE_AIGER.match(simplified):
            return None
        raise CheckFailed(f"the solver stopped with no verdict (its files are in {work_directory})")
