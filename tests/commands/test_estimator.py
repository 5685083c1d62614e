import subprocess
import sys
from dataclasses import fields

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures
from sklearn.utils.estimator_checks import check_estimator

from perceptron_sim import CircuitClassifier, export, from_sklearn, gate, predict, train
from perceptron_sim.options.option_groups import TrainingOptions

IRIS = load_iris(as_frame=True)
X, y = IRIS.data, IRIS.target_names[IRIS.target]


def test_estimator_passes_check_estimator():
    results = check_estimator(CircuitClassifier(epochs=10), on_skip=None)
    assert len(results) > 50
    # That check runs only if SciPy was imported with its array API switched on.
    assert {r["check_name"] for r in results if r["status"] != "passed"} <= {
        "check_array_api_input"
    }


def test_parameters_match_training_options():
    parameters = CircuitClassifier().get_params()
    assert parameters.keys() == {field.name for field in fields(TrainingOptions)} - {"steps"}
    assert TrainingOptions(**parameters) == TrainingOptions()


def test_estimator_matches_train_and_is_a_design(tmp_path):
    estimator = CircuitClassifier(epochs=20, seed=3).fit(X, y)
    assert estimator.classifier_ == train(X, y, epochs=20, seed=3).classifier
    outputs = predict(estimator, X[X.columns[::-1]]).outputs
    assert estimator.classes_[outputs].tolist() == estimator.predict(X).tolist()
    assert export(estimator, name="iris", output=tmp_path).module == "iris"


def test_estimator_learns_and_gate():
    rows = [[0, 0], [0, 1], [1, 0], [1, 1]]
    estimator = CircuitClassifier(shuffle=False, margin=0).fit(rows, [0, 0, 0, 1])
    assert gate(estimator).table == "0001"
    assert estimator.decision_function(rows) == pytest.approx([-0.2, -0.1, 0, 0.1])


def test_estimator_works_in_pipeline_and_grid_search():
    pipeline = make_pipeline(MinMaxScaler(), CircuitClassifier())
    assert cross_val_score(pipeline, X, y, cv=2).mean() > 0.9
    search = GridSearchCV(pipeline, {"circuitclassifier__input_bits": [1, 8]}, cv=2).fit(X, y)
    assert search.best_params_ == {"circuitclassifier__input_bits": 8}
    outputs = predict(from_sklearn(search, X), X).outputs
    assert search.classes_[outputs].tolist() == search.predict(X).tolist()
    raw = predict(from_sklearn(search, X), X, input_format="UQ4.8").outputs
    assert np.mean(np.equal(raw, outputs)) > 0.98


def test_unsupported_estimators_are_rejected():
    with pytest.raises(ValueError, match=r"fit this CircuitClassifier first"):
        gate(CircuitClassifier())
    pipeline = make_pipeline(PolynomialFeatures(), CircuitClassifier(epochs=1)).fit(X, y)
    with pytest.raises(ValueError, match=r"from_sklearn\(estimator, X\)"):
        gate(pipeline)
    with pytest.raises(ValueError, match="PolynomialFeatures is not linear"):
        from_sklearn(pipeline, X)
    with pytest.raises(ValueError, match="65 classes"):
        CircuitClassifier().fit(np.c_[range(260)], np.arange(260) % 65)


def test_scikit_learn_is_optional():
    script = """
import sys
sys.modules["sklearn"] = None
from perceptron_sim import *
import perceptron_sim
perceptron_sim.CircuitClassifier
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "line 6" in process.stderr and "CircuitClassifier needs scikit-learn" in process.stderr
