import json
import shlex
import subprocess
import sys

import pytest

import perceptron_sim
from perceptron_sim.cli import cli

IRIS = "examples/iris.csv --positive setosa"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("gate nadn", "nand"),
        ("gate 'a & & b'", "5"),
        ("gate table:011", "power of two"),
        ("gate", "give either a design"),
        ("gate and --bias 1", "go with --weights"),
        ("gate missing.json", "missing.json: No such file"),
        ("gate examples/iris.csv", "make one with `train"),
        ("gate examples/README.md", "is no model file"),
        ("gate --weights=0.1,0.2 --input-format s8 --weight-format s8", "every weight to 0"),
        ("train and --input-bits 8", "1-bit inputs"),
        ("train and --weights=0.5,0.5 --rate 1e-40", "the rate and the starting weights"),
        (f"train {IRIS} --rate 0.01 --weight-format SQ4.4", "every update to 0"),
        ("gate and --input-format Q8", "not a number format"),
        ("gate --weights=1,nan", "weight 2 must be a finite number"),
        ("gate --weights=1,,2", "weight 2 must be a number"),
        ("gate --weights=1 --bias=-inf", "--bias must be a finite number"),
        ("gate --weights=1 --bias=1/0", "--bias must be a number"),
        ("gate --weights=1e999999999", "of a size from"),
        ("gate --weights=1 --bias=1 --threshold=1", "give only one"),
        ("gate or --weight-format SQ4.2", "row 01 of the truth table from 1 to 0"),
        ("gate or --weight-format SQ4.2", "the narrowest format that works is SQ"),
        ("gate and --weight-format UQ4.4", "only holds weights from 0 to 15.9375, which changes"),
        ("gate and --engine fast", "compiled, amaranth"),
        ("gate and --vcd examples", "is a directory"),
        ("gate and --vcd out.json", "two outputs"),
        ("gate and --colour", "--colour"),
        ("train and --rate 0", "above 0 and at most 1"),
        ("train and --rate 1.5", "above 0 and at most 1"),
        ("train and --rate nan", "finite"),
        ("train and --epochs 0", "from 1 to"),
        ("train and --epochs many", "not a valid integer"),
        ("train and --rate 0.01 --weight-format SQ4.4", "use at least 6 fraction bits"),
        ("train and --weight-format u8", "use SQ9.0"),
        ("train and --weight-bits 1", "2 to 128 bits"),
        ("train and --weights=1", "2 weights are needed"),
        ("train and --features triples", "pairs"),
        ("train and --core parallel --lanes 2", "folded"),
        ("train and --holdout 0.5", "learned in full"),
        ("train and --vcd and.vcd --trace-cycles 900:", "ended before cycle 900"),
        ("train missing.csv", "missing.csv"),
        ("train examples/iris.csv --margin=-1", "0 or more"),
        ("train examples/iris.csv --threshold 1", "--threshold is for one neuron"),
        ("train examples/iris.csv --hidden 16385", "from 0 to 16,384"),
        ("train examples/iris.csv --hidden 4096 --core parallel", "at most 8,192"),
        ("train examples/iris.csv --hidden 64 --steps", "at most 64 weights"),
        ("train xor --hidden 4 --features pairs", "drop --features or --hidden"),
        ("train and --tie 2", "0 or 1"),
        ("train and --threshold 1 --bias 1", "give only one"),
        ("train and --learning-rate 0.5", "it is --rate here"),
        ("train and --weights 0.5, -0.5", "--weights=0.5,-0.5"),
        ("gate --weights 0.5 0.5", "--weights=0.5,0.5"),
        ("export --learner --inputs 2 --classes 65 -o rtl", "from 2 to 64"),
        ("export --learner and --classes 3 -o rtl", "add --from-zero"),
        ("export and --margin 1 -o rtl", "add --learner"),
        (f"train {IRIS} --input-format SQ3.5", "is outside SQ3.5, which holds -4 to 3.96875"),
        (f"train {IRIS} --input-bits 33", "1 to 32"),
        (f"train {IRIS} --holdout 1", "between 0 and 1"),
        (f"train {IRIS} --vcd examples/iris.csv", "is an input"),
    ],
)
def test_invalid_input_prints_one_line_and_writes_nothing(shell, work_directory, line, cause):
    before = {path: path.is_file() and path.read_bytes() for path in work_directory.rglob("*")}
    run = shell(f"{line} -o out.json")
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)
    assert run.err.startswith("error: ")
    assert cause in run.err
    assert {
        path: path.is_file() and path.read_bytes() for path in work_directory.rglob("*")
    } == before


def test_each_command_is_a_function_of_the_same_name():
    assert [getattr(perceptron_sim, name).__name__ for name in cli.commands] == list(cli.commands)


def test_view_prints_json_without_its_waveform(shell):
    shell("gate and --vcd and.vcd")
    assert json.loads(shell("view and.vcd --signals x1 --json").out) == {
        "file": "and.vcd",
        "signals": ["gate.x1", "gate.real.x1"],
        "start": 0,
        "stop": 4,
        "unit": "cycle",
        "truncated": False,
        "page": None,
    }


def test_help_imports_no_large_library():
    command = [sys.executable, "-X", "importtime", "-m", "perceptron_sim", "--help"]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "demo" in process.stdout
    assert not any(library in process.stderr for library in ("numpy", "amaranth", "rich"))


def test_column_name_control_characters_are_escaped(shell, work_directory):
    (work_directory / "odd.csv").write_text("[red]</script><b>,\x1b[2Jb,y\n" + "1,2,0\n5,7,1\n" * 9)
    out = shell("train odd.csv").out
    assert "[red]</script><b>" in out
    assert "\x1b" not in out


@pytest.mark.parametrize("name", ["day", "the day", "it's `when`", "$(day) 'a"])
def test_suggested_option_is_shell_quoted(shell, work_directory, name):
    rows = "".join(f"2024-03-{day + 1:02},{day % 5},{day % 5 > 2}\n" for day in range(20))
    (work_directory / "days.csv").write_text(f"{name},x,y\n{rows}")
    suggested = shell("train days.csv").err.rpartition("; add ")[2]
    assert shlex.split(suggested) == ["--ignore", name]
