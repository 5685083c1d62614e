"""Runs what the manual shows: each page's commands and Python, in order, in an empty directory."""

import re
import runpy
import subprocess

import pytest

from tools import ROOT, needs, needs_fpga

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def read_code_blocks(page):
    """Return each code block's language and text, and the output shown after it."""
    pattern = r"^```(sh|python)\n(.*?)^```\n(?:\n```text\n([^$].*?)^```)?"
    return re.findall(pattern, page.read_text(encoding="utf-8"), re.M | re.S)


def make_page_parameter(page):
    tools = any(re.search(r"\b(verify|synth)\b", code) for _, code, _ in read_code_blocks(page))
    icarus = any("iverilog" in code for _, code, _ in read_code_blocks(page))
    marks = [needs_fpga] if tools else []
    if icarus:
        marks.append(needs("iverilog"))
    return pytest.param(page, id=page.name, marks=marks)


@pytest.mark.parametrize(
    "page", [make_page_parameter(page) for page in PAGES if read_code_blocks(page)]
)
def test_page_commands_print_documented_output(shell, capsys, page):
    names = {"__name__": "__main__"}
    for language, code, shown in read_code_blocks(page):
        if language == "python":
            exec(code, names)
        printed = " ".join(capsys.readouterr().out.split())
        for line in re.findall(r"^(?:pip .* && )?perceptron-sim (.*?)(?:\s+#.*)?$", code, re.M):
            run = shell(line)
            assert run.status == 0, f"{line}: {run.err}"
            printed += f" {run.words}"
        for line in re.findall(r"^\(.* iverilog .*\)$", code, re.M):
            printed += subprocess.check_output(line, shell=True, text=True)
        for line in shown.replace("…", "\n").splitlines():
            assert " ".join(line.split()) in printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_exist(page):
    for target in re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_named_source_files_exist(page):
    directories = "perceptron_sim", "hdl", "tests", "benchmarks", "scripts", "examples"
    paths = [path.as_posix() for name in directories for path in (ROOT / name).rglob("*.*")]
    for name in re.findall(r"`([\w/]+\.(?:py|js))`", page.read_text(encoding="utf-8")):
        assert any(path.endswith(f"/{name}") for path in paths), name


def test_sklearn_example_matches_estimator(work_directory, capsys):
    runpy.run_path("examples/sklearn_to_verilog.py")
    estimator_accuracy, circuit_accuracy = re.findall(r"\d+\.\d%", capsys.readouterr().out)
    assert circuit_accuracy == estimator_accuracy
    assert "module cancer" in (work_directory / "rtl/cancer.v").read_text()
