"""Yosys's flip-flop cells in BLIF files."""

import random
from itertools import product

import pytest

HEADER = ".model m\n.inputs C D E R S L AD\n.outputs Q\n"

# Each cell type's pins and its next state, from the behavioural models in Yosys's simcells.v. The
# last item is the output while an asynchronous control is active.
CELLS = {
    "$_FF_": ("D", "D", "q"),
    "$_DFF_P_": ("C D", "D", "q"),
    "$_DFFE_PN_": ("C D E", "q if E else D", "q"),
    "$_SDFF_PN1_": ("C D R", "D if R else 1", "q"),
    "$_SDFFE_PP1P_": ("C D R E", "1 if R else D if E else q", "q"),
    "$_SDFFCE_PP0N_": ("C D R E", "q if E else 0 if R else D", "q"),
    "$_DFF_PP1_": ("C D R", "1 if R else D", "1 if R else q"),
    "$_DFFE_PN0P_": ("C D R E", "0 if not R else D if E else q", "q if R else 0"),
    "$_DFFSR_PNP_": ("C D S R", "0 if R else D if S else 1", "0 if R else q if S else 1"),
    "$_DFFSRE_PPNP_": (
        "C D S R E",
        "0 if not R else 1 if S else D if E else q",
        "0 if not R else 1 if S else q",
    ),
    "$_ALDFF_PP_": ("C D L AD", "AD if L else D", "AD if L else q"),
    "$_ALDFFE_PNP_": ("C D L AD E", "AD if not L else D if E else q", "q if L else AD"),
}


@pytest.mark.parametrize("cell_type", CELLS)
def test_cell_matches_behavioural_model(read, cell_type):
    pins, next_state, output = CELLS[cell_type]
    connections = " ".join(f"{pin}={pin}" for pin in [*pins.split(), "Q"])
    design = read("a.blif", f"{HEADER}.subckt {cell_type} {connections}\n")
    names = design.inputs.split()
    rows = random.Random(0).choices(list(product((0, 1), repeat=len(names))), k=300)
    expected, state = "", 0
    for row in rows:
        values = dict(zip(names, row, strict=True), q=state)
        expected += str(eval(output, values))
        state = eval(next_state, values)
    assert design.run(rows) == {"Q": expected}


def test_blackbox_declaration_does_not_hide_cell(read):
    blackbox = ".end\n.model $_DFF_P_\n.inputs C D\n.outputs Q\n.blackbox\n.end\n"
    design = read("a.blif", f".inputs C D\n.outputs Q\n.subckt $_DFF_P_ C=C D=D Q=Q\n{blackbox}")
    assert design.run("1 0 0") == {"Q": "010"}


@pytest.mark.parametrize(
    ("instance", "message"),
    [
        ("$_DLATCH_P_ E=E D=D Q=Q", "line 4: $_DLATCH_P_ is a latch"),
        ("$_TBUF_ A=D E=E Y=Q", "line 4: $_TBUF_ is a tri-state buffer"),
        ("$_DFF_N_ C=C D=D Q=Q", "line 4: a falling edge"),
        ("$_DFF_PP_ C=C D=D Q=Q", "line 4: Yosys has no cell type '$_DFF_PP_'"),
        ("$_DFFE_PP_ C=C D=D Q=Q", "line 4: $_DFFE_PP_ needs the pins C D E Q; got C D Q"),
        ("$_DFF_PP0_ C=C D=D R=Q Q=Q", "line 4: the asynchronous clear, set or load of 'Q'"),
        ("$_DFF_P_ C=C D=other Q=Q", "line 4: 'other' is neither an input nor assigned"),
        ("$add A=D B=E Y=Q", "line 4: this file has no model called '$add'; in Yosys, run synth"),
    ],
)
def test_unsupported_cell_is_rejected_with_cause(assert_rejected, instance, message):
    assert_rejected(message, "a.blif", f"{HEADER}.subckt {instance}\n")
