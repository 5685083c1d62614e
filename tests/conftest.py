import gc
import os
import shlex
import shutil
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from perceptron_sim import cli
from tools import ROOT

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
gc.set_threshold(200_000)  # circuits allocate many objects, and few become unreachable

# The tests with the marker `quick`: every package is covered, and no external tool is needed.
QUICK_TEST_PATHS = (
    "backends/verilog/test_directed_cases.py",
    "backends/verilog/test_identifiers.py",
    "cli",
    "commands/test_circuits.py",
    "commands/test_demo.py",
    "data",
    "frontends/networks/test_onnx_import.py",
    "frontends/test_net.py",
    "frontends/test_netlists.py",
    "hdl/test_arithmetic.py",
    "hdl/test_streams.py",
    "logic/test_certificates.py",
    "logic/test_expressions.py",
    "model/test_layers.py",
    "model/test_learners.py",
    "model_file",
    "simulation/engine/test_engine.py",
    "simulation/test_divergence.py",
    "support/test_graph_traversal.py",
    "training/test_weight_quantization.py",
    "views/test_column_packing.py",
)


def pytest_itemcollected(item):
    if any(item.path.is_relative_to(ROOT / "tests" / path) for path in QUICK_TEST_PATHS):
        item.add_marker(pytest.mark.quick)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    """Exclude objects that predate the test from garbage collection, to shorten its scans."""
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown():
    """Collect garbage now, so that an `UnusedElaboratable` warning cannot fail a later test."""
    try:
        return (yield)
    finally:
        gc.collect()


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _forbid_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _forbid_skip((yield))


def _forbid_skip(report):
    """Report a skipped test as failed if ``PERCEPTRON_SIM_FORBID_SKIPS`` is set."""
    if report.skipped and os.environ.get("PERCEPTRON_SIM_FORBID_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"skips are forbidden here: {report.longrepr}"
    return report


@pytest.fixture
def work_directory(tmp_path, monkeypatch):
    """Change to a temporary directory that contains only a copy of ``examples``."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def shell(work_directory, capsys):
    """Return a function that runs a command line in the temporary working directory."""

    def run(line):
        status = cli.run(shlex.split(line))
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err, words=" ".join(out.split()))

    return run
