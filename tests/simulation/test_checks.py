"""Every run must detect faults that are injected into the hardware."""

from operator import attrgetter

import pytest

from perceptron_hdl import CORES, Network, ParallelLearner, WeightUpdate
from perceptron_hdl.cores.decision_stage import DecisionStage
from perceptron_hdl.cores.result_stage import ResultStage
from perceptron_sim import CheckFailed, train


def inject_fault(monkeypatch, component, fault):
    """Append the statements of ``fault`` to ``component``. The last assignment to a signal wins."""
    original = component.elaborate

    def elaborate(self, platform):
        m = original(self, platform)
        fault(self, m)
        return m

    monkeypatch.setattr(component, "elaborate", elaborate)


def make_stuck_at_fault(port, value):
    def fault(self, m):
        m.d.comb += attrgetter(port)(self).eq(value)

    return fault


def fire_on_zero_sum(self, m):
    m.d.comb += self.y.eq(self.sums[0] >= 0)


@pytest.mark.parametrize("engine", ["compiled", "amaranth"])
def test_mismatch_exits_1_and_reports_cycle_inputs_and_values(shell, monkeypatch, engine):
    inject_fault(monkeypatch, DecisionStage, fire_on_zero_sum)
    run = shell(f"train and --engine {engine} -o and.json --vcd and.vcd")
    assert run.status == 1
    assert run.err == (
        "error: the circuit differs from the integer model in cycle 1, on input codes (0, 0): the "
        "circuit has u = 0, y = 1, mistake = 1, update = 1, the model u = 0, y = 0, mistake = 0, "
        "update = 0\n"
    )


def test_gate_mismatch_exits_1_and_writes_no_file(shell, monkeypatch, work_directory):
    inject_fault(monkeypatch, Network, make_stuck_at_fault("y", 0))
    run = shell("gate --weights=30,-20,7 --bias=-10 --input-format s8 -o gate.json")
    assert run.status == 1
    assert "the circuit differs from the integer model in cycle" in run.err
    assert not (work_directory / "gate.json").exists()


@pytest.mark.parametrize("core", CORES)
def test_wrong_update_is_detected_in_next_sum(monkeypatch, core):
    inject_fault(monkeypatch, WeightUpdate, make_stuck_at_fault("w_next", 3))
    with pytest.raises(CheckFailed, match=r"on input codes \(0, 0\): the circuit has u = 3"):
        train("and", core=core)


def test_wrong_last_update_is_detected_in_final_weights(monkeypatch):
    inject_fault(monkeypatch, WeightUpdate, make_stuck_at_fault("w_next", 2))
    with pytest.raises(CheckFailed, match=r"weights=\(2, 2, 2\).*weights=\(1, 1, 1\)"):
        train("and", epochs=1)


def test_false_convergence_is_detected(monkeypatch):
    def force_convergence(self, m):
        with m.If(self.decide & self.last):
            m.d.sync += self.converged.eq(1)

    inject_fault(monkeypatch, ResultStage, force_convergence)
    with pytest.raises(CheckFailed, match=r"the circuit has .*converged=True"):
        train("xor")


def test_stalled_core_times_out(monkeypatch):
    inject_fault(monkeypatch, ParallelLearner, make_stuck_at_fault("samples.ready", 0))
    with pytest.raises(CheckFailed, match="timeout: the core produced no result"):
        train("and")


def test_ignored_margin_is_detected(monkeypatch):
    def update_only_on_mistake(self, m):
        m.d.comb += self.update.eq(self.learning & self.mistake)

    inject_fault(monkeypatch, DecisionStage, update_only_on_mistake)
    with pytest.raises(CheckFailed, match=r"update = 0, the model .* update = 1"):
        train("and", margin=1)


def test_update_with_learning_off_is_detected(monkeypatch, work_directory):
    inject_fault(monkeypatch, DecisionStage, make_stuck_at_fault("learning", 1))
    with pytest.raises(CheckFailed, match=r"update = 1, the model .* update = 0"):
        train("examples/iris.csv", epochs=1, holdout=0.5)
