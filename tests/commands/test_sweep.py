import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event

import loky
import numpy as np
import pytest

from perceptron_hdl.node_logic import build_argmax
from perceptron_sim import load, predict, sweep
from perceptron_sim.simulation import engine_cache, shared_datapath
from perceptron_sim.simulation.engine import create_engine
from perceptron_sim.support.errors import CheckFailed
from perceptron_sim.training.worker_pool import _launch_workers, run_jobs


def test_sweep_finds_narrowest_pair_within_one_point():
    x = np.random.default_rng(0).normal(size=(1200, 3))
    with ThreadPoolExecutor(1) as executor:
        widths = {"input_bits": [2, 8], "weight_bits": [2, 8, 12]}
        result = sweep(x, x @ [5, 2, 1] > 1, holdout=0.5, epochs=20, executor=executor, **widths)
        assert executor.submit(int).result() == 0  # the caller's executor is left open
    accuracy = {(point.input_bits, point.weight_bits): point.accuracy for point in result.points}
    assert accuracy[8, 12] == result.baseline > 0.98
    assert max(accuracy[2, 12], accuracy[8, 2]) < 0.95
    assert (result.narrowest.input_bits, result.narrowest.weight_bits) == (8, 8)


def test_small_table_is_cross_validated(shell):
    run = shell("sweep examples/iris.csv --positive setosa --input-bits 4,8 --weight-bits 3,8")
    assert "on 150 rows, by 4-fold cross-validation" in run.words
    assert "* The narrowest widths" in run.words


def test_narrowest_pair_is_saved(work_directory):
    widths = {"input_bits": [3, 8], "weight_bits": [3, 4, 8]}
    with ThreadPoolExecutor(1) as executor:
        result = sweep(
            "examples/iris.csv", positive="virginica", output="m.json", executor=executor, **widths
        )
    model = load("m.json").model
    assert model.circuit.format.width == result.narrowest.input_bits
    assert model.weight_bits <= result.narrowest.weight_bits
    assert predict("m.json", "examples/iris.csv").accuracy == result.accuracy > 0.94


def test_sweep_tunes_input_range_as_train_does():
    x = np.random.default_rng(0).lognormal(0, 3, (2000, 2))
    options = {"input_bits": [8, 16], "weight_bits": 12, "holdout": 0.25}
    with ThreadPoolExecutor(1) as executor:
        assert sweep(x, x[:, 0] > x[:, 1], executor=executor, **options).narrowest.input_bits == 16


@pytest.mark.parametrize("options", [{}, {"positive": "virginica", "tie": 1, "lanes": 2}])
def test_engine_cache_does_not_change_scores(work_directory, monkeypatch, options):
    def run_sweep():
        with ThreadPoolExecutor(1) as executor:
            widths = {"input_bits": 5, "weight_bits": [3, 12], "epochs": 20}
            return sweep("examples/iris.csv", executor=executor, **widths, **options)

    engine_builds = []
    monkeypatch.setattr(
        engine_cache,
        "create_engine",
        lambda *arguments: engine_builds.append(1) or create_engine(*arguments),
    )
    cached_result = run_sweep()
    assert len(engine_builds) < 4
    monkeypatch.setattr("perceptron_sim.training.width_sweep.EngineCache", lambda: None)
    assert run_sweep() == cached_result


def test_datapath_bug_is_detected(work_directory, monkeypatch):
    monkeypatch.setattr(
        shared_datapath, "build_argmax", lambda m, sums, name: build_argmax(m, sums[::-1], name)
    )
    with ThreadPoolExecutor(1) as executor, pytest.raises(CheckFailed, match="circuit has y ="):
        sweep("examples/iris.csv", input_bits=5, epochs=2, executor=executor)


def test_dask_executor_gives_same_result(work_directory):
    options = {"input_bits": [3, 8], "weight_bits": [3, 8], "holdout": 0.3, "epochs": 5}
    cluster_options = {"n_workers": 1, "host": "127.0.0.1", "dashboard_address": None}
    with pytest.importorskip("distributed").Client(**cluster_options) as client:
        result = sweep("examples/iris.csv", executor=client.get_executor(), **options)
    with ThreadPoolExecutor(1) as executor:
        assert result == sweep("examples/iris.csv", executor=executor, **options)


def test_closing_run_jobs_cancels_pending_jobs():
    release, started = Event(), []
    with ThreadPoolExecutor(1) as executor:
        results = run_jobs([int, release.wait, lambda: started.append(1)], executor)
        assert next(results) == 0
        results.close()
        release.set()
    assert not started


def test_killed_worker_raises_child_process_error(tmp_path, monkeypatch):
    parent_pid, marker_path = os.getpid(), tmp_path / "mark"

    def run_job():
        if os.getpid() != parent_pid:
            marker_path.touch()
            os._exit(1)
        for _ in range(6000):  # keep this process busy until the worker has taken the other job
            time.sleep(0 if marker_path.exists() else 0.01)

    monkeypatch.setattr(loky, "cpu_count", lambda: 2)
    with pytest.raises(ChildProcessError, match="a worker was killed"):
        list(run_jobs([run_job, run_job], None))


def test_narrowest_pair_preserves_rare_class_recall(work_directory):
    x = np.random.default_rng(0).normal(size=(8000, 3))
    y = x.sum(axis=1) > 4.4
    options = {"input_bits": [2, 8], "weight_bits": [2, 8], "output": "m.json"}
    with ThreadPoolExecutor(1) as executor:
        result = sweep(x, y, class_weight="1,1", executor=executor, **options)
    assert result.baseline - result.points[0].accuracy < 0.01
    assert np.mean(predict("m.json", x[y]).outputs) > 0.7


@pytest.mark.skipif(os.name == "nt", reason="Windows has no signal masks")
def test_worker_starts_with_sigint_blocked():
    get_signal_mask = partial(signal.pthread_sigmask, signal.SIG_BLOCK, [])
    with loky.ProcessPoolExecutor(1) as pool, ThreadPoolExecutor(1) as thread:
        thread.submit(_launch_workers, pool, 1).result()
        assert signal.SIGINT in pool.submit(get_signal_mask).result()
    assert signal.SIGINT not in get_signal_mask()
