"""Sentinel detection, the ``missing`` option, and the row counts printed beside accuracies."""

import json

import numpy as np
import pytest
from scipy.stats import hypergeom

from perceptron_sim import predict, train
from perceptron_sim.data.column_selection import build_training_set
from perceptron_sim.data.sentinels import _compute_hypergeometric_tail, find_sentinels
from tools import ROOT

SENTINEL_CSV = ROOT / "tests/cases/tables/sentinel.csv"


@pytest.fixture
def full_scale_csv(tmp_path):
    """600 rows, of which 20 faults saturate sensor `a` at 999, and 30 others raise sensor `b`."""
    a, b = np.random.default_rng(0).normal(30, 4, (2, 600)).round(1)
    a[:20], b[20:50] = 999, b[20:50] + 30
    path = tmp_path / "full_scale.csv"
    path.write_text("a,b,fault\n" + "".join(f"{a[i]},{b[i]},{i < 50:d}\n" for i in range(600)))
    return path


def test_value_that_predicts_class_is_a_reading(full_scale_csv, caplog):
    caplog.set_level("INFO")
    result = train(full_scale_csv)
    assert (result.rows, result.skipped) == (600, ())
    assert sum(predict(result, full_scale_csv).outputs[:20]) >= 18
    assert "holds 999 in 20 rows. The class depends on it" in caplog.text


@pytest.mark.parametrize(
    ("rare_class_matches", "other_matches", "expected"),
    [(1, 0, {0: (-9999,)}), (3, 57, {0: (-9999,)}), (4, 0, {}), (15, 45, {})],
)
def test_dependence_must_be_significant(rare_class_matches, other_matches, expected):
    column, targets = np.linspace(20, 40, 1000), (np.arange(1000) < 50).astype(np.uint8)
    column[:rare_class_matches] = column[50 : 50 + other_matches] = -9999
    assert find_sentinels(("x",), column[:, None], targets) == expected


def test_each_candidate_value_is_tested_separately():
    column, targets = np.linspace(20, 40, 1000), (np.arange(1000) < 100).astype(np.uint8)
    column[:20], column[50::50] = 999, -9999
    assert find_sentinels(("x",), column[:, None], targets) == {0: (-9999,)}


@pytest.mark.parametrize("counts", [(1000, 50, 60, 9), (20, 19, 5, 5), (10**6, 5000, 9000, 70)])
def test_hypergeometric_tail_matches_scipy(counts):
    *population, hit_count = counts
    expected = hypergeom.sf(hit_count - 1, *population)
    assert _compute_hypergeometric_tail(*counts) == pytest.approx(expected, rel=1e-6)


def test_missing_option_replaces_detection(shell, full_scale_csv):
    def count_skipped(arguments):
        return len(json.loads(shell(f"train {arguments} --epochs 1 --json").out)["skipped"])

    assert count_skipped(f"{full_scale_csv} --missing -1,999") == 20
    assert count_skipped(f"{SENTINEL_CSV}") == 82
    assert count_skipped(f"{SENTINEL_CSV} --missing none") == 0
    assert count_skipped(f"{SENTINEL_CSV} --missing -1") == 0


def test_model_stores_missing_values_for_every_numeric_column():
    result = train([[1, 5], [2, -1], [8, 5], [9, 6]], [0, 0, 1, 1], missing=-1)
    assert result.skipped == (2,)
    assert predict(result, [[-1, 5], [9, 5]]).outputs == [None, 1]


def test_missing_values_spare_categories_and_nonnegative_labels(table):
    parsed = table("x,colour,y\n1,red,0\n0,red,1\n2,blue,1\n3,blue,2\n4,red,-1\n")
    dataset = build_training_set(parsed, missing_values=(-1, 0))
    assert (dataset.classes, dataset.skipped_lines) == (("0", "1", "2"), (3, 6))
    assert build_training_set(table("x,y\n1,-1\n2,1\n"), missing_values=(-1,)).classes[0] == "-1"


@pytest.mark.parametrize("missing", ["", "NA", "1,,2", "inf", [None]])
def test_invalid_missing_option_is_rejected(missing):
    with pytest.raises(ValueError, match="`missing` must be 'none' or finite numbers"):
        train(SENTINEL_CSV, missing=missing)


def test_every_accuracy_states_excluded_row_count(shell):
    clause = "leaving out 82 rows with a missing value"
    assert shell(f"train {SENTINEL_CSV} --holdout 0.3 -o m.json").words.count(clause) == 3
    assert f"%, {clause}" in shell(f"predict m.json {SENTINEL_CSV}").words
    assert predict("m.json", SENTINEL_CSV).unscored == 82
    sweep = shell(f"sweep {SENTINEL_CSV} --input-bits 8 --weight-bits 8 --epochs 2 -o s.json")
    assert sweep.words.count(clause) == 4
