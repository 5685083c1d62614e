import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Perceptron, RidgeClassifier
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer, RobustScaler, StandardScaler
from sklearn.svm import SVC, LinearSVC

from perceptron_sim import from_sklearn, gate, predict


@pytest.mark.parametrize(
    "estimator_class", [LinearDiscriminantAnalysis, Perceptron, RidgeClassifier, LinearSVC]
)
def test_circuit_matches_estimator_predictions(estimator_class):
    x, y = load_breast_cancer(return_X_y=True)
    estimator = estimator_class().fit(x, y)
    assert predict(from_sklearn(estimator, x), x).outputs == estimator.predict(x).tolist()


@pytest.mark.parametrize("step", [1, 2.5])
def test_zero_sum_gets_estimator_class(step, caplog):
    x = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * step
    estimator = SVC(kernel="linear").fit(x[[0, 3]], [0, 1])
    assert not estimator.decision_function(x[1:3]).any()
    assert predict(from_sklearn(estimator, x), x).outputs == estimator.predict(x).tolist()
    assert predict(from_sklearn(estimator, x[[0, 3]]), x).outputs == [0, 1, 1, 1]  # no tie in X
    assert (estimator.predict(x).tolist(), caplog.text) == ([0, 1, 1, 1], "")


def test_gate_accepts_coef_and_intercept_arrays():
    x, y = load_iris(return_X_y=True)
    estimator = LogisticRegression().fit(x, y == 0)
    circuit = gate(weights=estimator.coef_, bias=estimator.intercept_, input_format="UQ4.8")
    assert circuit.weights == tuple(estimator.coef_[0])
    assert predict(circuit, x).outputs == [1] * 50 + [0] * 100


@pytest.mark.parametrize(
    "estimator_class", [LinearDiscriminantAnalysis, RidgeClassifier, LinearSVC]
)
def test_multiclass_import_keeps_class_names_and_predictions(estimator_class):
    wine = load_wine()
    estimator = estimator_class().fit(wine.data, wine.target_names[wine.target])
    result = predict(from_sklearn(estimator, wine.data), wine.data)
    assert [result.classes[y] for y in result.outputs] == estimator.predict(wine.data).tolist()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "steps",
    [
        [StandardScaler()],
        [RobustScaler(), "passthrough", MinMaxScaler(clip=True)],
        [make_pipeline(StandardScaler(), PCA(3))],
        [make_column_transformer((StandardScaler(), ["proline", "alcohol", "hue"]))],
    ],
)
def test_linear_transformers_are_folded_into_weights(steps, tmp_path):
    x, y = load_wine(return_X_y=True, as_frame=True)
    pipeline = make_pipeline(*steps, LogisticRegression())
    search = GridSearchCV(pipeline, {"logisticregression__alpha": [1000, 1]}, cv=2).fit(x, y)
    from_sklearn(search, x[::2]).save(tmp_path / "wine.json")
    assert predict(tmp_path / "wine.json", x).outputs == search.predict(x).tolist()


def test_warning_counts_predictions_changed_by_rounding(caplog):
    x, y = load_iris(return_X_y=True)
    estimator = LinearDiscriminantAnalysis().fit(x, y)
    outputs = predict(from_sklearn(estimator, x, input_bits=2), x).outputs
    mismatch_count = np.count_nonzero(outputs != estimator.predict(x))
    assert f"rounding changes {mismatch_count} of 150 decisions" in caplog.text


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (SVC(), "SVC has no coef_"),
        (SVC(kernel="linear"), "votes between pairs of classes"),
        (LinearRegression(), "give a classifier"),
        (make_pipeline(Normalizer(), Perceptron()), "Normalizer is not linear"),
        (make_pipeline(SimpleImputer(), Perceptron()), "SimpleImputer fills in missing values"),
        (
            make_pipeline(make_column_transformer((SimpleImputer(), [0, 2])), Perceptron()),
            "ColumnTransformer fills in missing values",
        ),
    ],
)
def test_unsupported_estimator_is_rejected(estimator, message):
    x, y = load_iris(return_X_y=True)
    with pytest.raises(ValueError, match=message):
        from_sklearn(estimator.fit(x, y), x)


def test_frame_columns_are_matched_by_name():
    x, y = load_breast_cancer(return_X_y=True, as_frame=True)
    estimator, reordered = RidgeClassifier().fit(x, y), x[x.columns[::-1]]
    outputs = predict(from_sklearn(estimator, reordered), reordered).outputs
    assert outputs == estimator.predict(x).tolist()


def test_linearity_check_tolerates_large_offsets():
    x, y = load_iris(return_X_y=True)
    x = x + 1e8
    pipeline = make_pipeline(StandardScaler(), RidgeClassifier()).fit(x, y)
    assert predict(from_sklearn(pipeline, x), x).outputs == pipeline.predict(x).tolist()


@pytest.mark.parametrize("input_format", [None, "SQ20.12"])
@pytest.mark.parametrize("load_dataset", [load_breast_cancer, load_iris, load_wine])
def test_far_out_reading_gets_estimator_class(load_dataset, input_format):
    x, y = load_dataset(return_X_y=True)
    pipeline = make_pipeline(StandardScaler(), LogisticRegression()).fit(x, y)
    rng = np.random.default_rng(0)
    rows, columns = rng.choice(x, 1000), rng.integers(0, x.shape[1], 1000)
    deviations = rng.choice([-500, -50, -10, 10, 50, 500], 1000)
    rows[np.arange(1000), columns] += deviations * x.std(axis=0)[columns]
    outputs = predict(from_sklearn(pipeline, x), rows, input_format=input_format).outputs
    assert outputs == pipeline.predict(rows).tolist()


def build_mlp(activation="relu"):
    return MLPClassifier((3,), activation, learning_rate_init=0.05, max_iter=30, random_state=0)


def scale_inputs(estimator):
    return make_pipeline(StandardScaler(), estimator)


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
@pytest.mark.parametrize(
    ("estimator", "class_count"),
    [
        (build_mlp("identity"), 3),
        (scale_inputs(build_mlp()), 3),
        (scale_inputs(build_mlp("tanh")), 2),
        (OneVsRestClassifier(LinearSVC()), 3),
        (OneVsRestClassifier(SVC(kernel="linear")), 2),
        (make_pipeline(PCA(3), OneVsRestClassifier(scale_inputs(LogisticRegression()))), 3),
        (FixedThresholdClassifier(scale_inputs(LogisticRegression()), threshold=0.9), 2),
        (FixedThresholdClassifier(LogisticRegression(), threshold=0.9, pos_label=0), 2),
        (scale_inputs(FixedThresholdClassifier(LinearSVC(), threshold=-1.0)), 2),
        (FixedThresholdClassifier(scale_inputs(build_mlp()), threshold=0.2), 2),
        (TunedThresholdClassifierCV(LogisticRegression(), scoring="precision", cv=2), 2),
    ],
)
def test_network_or_wrapped_classifier_matches_estimator(estimator, class_count):
    x, y = load_iris(return_X_y=True)
    expected = estimator.fit(x, y if class_count == 3 else y // 2).predict(x)
    assert len(set(expected)) > 1
    assert predict(from_sklearn(estimator, x, input_bits=12), x).outputs == expected.tolist()


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
@pytest.mark.parametrize("estimator", [build_mlp(), OneVsRestClassifier(Perceptron())])
def test_multilabel_classifier_is_rejected(estimator):
    x, y = load_iris(return_X_y=True)
    with pytest.raises(ValueError, match="is a multilabel classifier"):
        from_sklearn(estimator.fit(x, np.c_[y > 0, y > 1]), x)
