"""Terminal output of ``verify``."""

from collections.abc import Sequence

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from ..backends.formal.verify_result import CoreConfiguration, VerifyResult
from ..support.text_formatting import format_count
from .terminal_formatting import build_table

HEADLINES = {
    "proved": ("Proved", "bold green"),
    "partial": ("Only a smaller core is proved", "bold yellow"),
    "refuted": ("Refuted", "bold red"),
    "undecided": ("Undecided", "bold yellow"),
}
MAX_TRACE_CYCLES = 8


def show_verify(console: Console, result: VerifyResult) -> None:
    headline, style = HEADLINES[result.result]
    if result.assumptions:
        headline += " under the assumptions below"
    console.print(Text.assemble((headline, style), f". {_describe_verdict(result)}."))

    _show_list(console, "Assumptions", result.assumptions)
    _show_list(console, "In every run", result.properties)
    _show_list(console, "The proof is not vacuous, as it covers runs in which", result.covers)
    if result.properties and result.step_parameters:
        console.print(
            "\nAlso proved, without stalls: two steps in a row from any weights, on "
            f"{_describe_core(result.step_parameters)}."
        )
    if result.reduced:
        note = "The size that you asked for comes from the same code, but was not itself checked."
        console.print(Text(f"\n{note} Only --core parallel is checked at full size.", "bold"))
    if result.trace:
        _show_trace(console, result.trace)
    elif result.inputs and result.counterexample:
        codes = map("{}={}".format, result.inputs, result.counterexample, strict=True)
        console.print(f"The input codes are {' '.join(codes)}")


def _describe_verdict(result: VerifyResult) -> str:
    if result.result == "undecided":
        return _capitalize_first(result.reason)
    is_refuted = result.result == "refuted"
    if result.parameters:
        verb = "differs from the model:" if is_refuted else "follows the model,"
        return f"{_capitalize_first(_describe_core(result.parameters))} {verb} {result.reason}"
    verb = "differs from the model" if is_refuted else "equals the model on every input"
    return f"{result.module} {verb}: {result.reason}"


def _capitalize_first(text: str) -> str:
    return text[0].upper() + text[1:]


def _describe_core(core: CoreConfiguration) -> str:
    input_kind = "bipolar" if core.bipolar else core.input_format
    parts = [format_count(core.inputs, f"{input_kind} input")]
    if core.pairs:
        parts.append("pair features")
    if core.scaled:
        parts.append("their scaling")
    if core.hidden:
        parts.append(format_count(core.hidden, "hidden neuron"))
    parts += [f"a ReLU layer of {format_count(size, 'neuron')}" for size in core.layers]
    if core.classes > 2:
        parts.append(f"{core.classes} classes")
    if core.margin:
        parts.append(f"a margin of {core.margin:,} codes")
    if core.class_weights:
        parts.append(f"class weights {':'.join(f'{weight:g}' for weight in core.class_weights)}")
    if core.skip_clipped:
        parts.append("skipping of clipped samples")
    if core.core == "folded":
        parts.append(format_count(core.lanes, "lane"))
    weights = f"{core.weight_bits}-bit weights and a step of {core.step}"
    return f"a {core.core} core with {', '.join(parts)}, {weights}"


def _show_list(console: Console, title: str, items: Sequence[str]) -> None:
    if items:
        console.print(f"\n{title}:")
        for item in items:
            console.print(Padding(Text(f"- {item}"), (0, 0, 0, 2), expand=False))


def _show_trace(console: Console, trace: Sequence[dict[str, int]]) -> None:
    cycles = range(len(trace))[-MAX_TRACE_CYCLES:]
    rows = ([port, *(f"{trace[cycle][port]:x}" for cycle in cycles)] for port in trace[0])
    console.print("\nThe ports in its last cycles, in hexadecimal (--json has the whole run):")
    console.print(build_table(["cycle", *map(str, cycles)], rows, 1))
