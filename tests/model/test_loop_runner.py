import os
import subprocess
import sys

import numpy as np
import pytest

from perceptron_sim.model import loop_runner
from perceptron_sim.model.loop_runner import JIT_THRESHOLD, run_loop

LOOP_MODULE = "def increment(counter):\n    counter[0] += 1\n"
LONG_RUN_SCRIPT = """
import sys, numpy
from counter_loop import increment
from perceptron_sim.model.loop_runner import run_loop
counter = numpy.zeros(1)
run_loop(increment, [counter], [], 10**9)
print(counter[0], "numba" in sys.modules)
"""


def accumulate_products(total, xs, ws):
    for index in range(len(xs)):
        total[0] += xs[index] * ws[index]


def run_python(script, **options):
    process = subprocess.run(
        [sys.executable, "-B", "-c", script], capture_output=True, text=True, timeout=120, **options
    )
    assert (process.returncode, process.stderr) == (0, "")
    return process.stdout


def test_compiled_floats_are_added_in_order_and_never_fused(monkeypatch):
    xs, ws = np.random.default_rng(0).normal(size=(1000, 2)).T  # not contiguous
    xs.flags.writeable = False
    totals = []
    for threshold in (np.inf, 0):
        monkeypatch.setattr(loop_runner, "JIT_THRESHOLD", threshold)
        total = np.zeros(1)
        run_loop(accumulate_products, [total], [xs, ws], 1)
        totals.append(total[0])
    assert totals[0] == totals[1] != 0


@pytest.mark.parametrize(
    ("x", "x_dtype", "total_dtype"), [(2**60 + 1, np.uint64, np.int64), (2**99 + 1, object, object)]
)
def test_wide_integers_stay_exact_in_a_long_run(x, x_dtype, total_dtype):
    total, inputs = np.zeros(1, total_dtype), [np.array([x], x_dtype), np.array([-3])]
    run_loop(accumulate_products, [total], inputs, JIT_THRESHOLD + 1)
    assert total.tolist() == [-3 * x]


def test_short_run_does_not_import_numba():
    script = "import sys, perceptron_sim as p; p.train('and'); print('numba' in sys.modules)"
    assert run_python(script) == "False\n"


def test_long_run_compiles_when_no_cache_directory_can_be_created(tmp_path):
    (tmp_path / "counter_loop.py").write_text(LOOP_MODULE)
    # Unlike permissions, a regular file in place of the directory also stops the root user.
    blocker = tmp_path / "__pycache__"
    blocker.touch()
    variables = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], str(blocker))
    assert run_python(LONG_RUN_SCRIPT, cwd=tmp_path, env=os.environ | variables) == "1.0 True\n"
    assert not list(tmp_path.rglob("*.nbi"))


def test_long_run_writes_the_cache_and_survives_its_corruption(tmp_path):
    (tmp_path / "counter_loop.py").write_text(LOOP_MODULE)
    options = {"cwd": tmp_path, "env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}}
    assert run_python(LONG_RUN_SCRIPT, **options) == "1.0 True\n"
    (index_file,) = tmp_path.rglob("*.nbi")
    index_file.write_bytes(b"")
    assert run_python(LONG_RUN_SCRIPT, **options) == "1.0 True\n"
