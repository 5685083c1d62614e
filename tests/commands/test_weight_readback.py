"""``convert`` with ``weight_codes``, ``partial_fit``, and the class weights of an estimator."""

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression

from perceptron_sim import CircuitClassifier, convert, from_sklearn, load, train
from perceptron_sim.backends.learner_design import resolve_learner
from perceptron_sim.data.array_input import load_unlabelled_array
from perceptron_sim.model.backprop_learners import create_integer_learner
from perceptron_sim.model.evaluation import compute_outputs
from perceptron_sim.options.option_groups import HardwareOptions

ORDER = np.random.default_rng(0).permutation(150)
X, Y = (array[ORDER] for array in load_iris(return_X_y=True))


def run_exported_learner(design, **options):
    """Return the integer model of the exported learner after one pass, and the rows' codes."""
    learner = resolve_learner(design, HardwareOptions.from_keywords(learner=True, **options))
    model = create_integer_learner(learner.core.parameters)
    codes = learner.encoding.encode(load_unlabelled_array(X)).codes
    for row, target in zip(codes.tolist(), Y.tolist(), strict=True):
        model.run_step(row, target)
    return model, codes


@pytest.fixture(scope="module")
def trained():
    return train(X, Y, epochs=2, tune=False, class_weight="1,2,3")


@pytest.mark.parametrize(
    "options", [{}, {"rate": 0.03, "weight_bits": 24}, {"layers": 3, "from_zero": True}]
)
def test_model_from_weight_codes_classifies_like_learner(trained, work_directory, options):
    learner, codes = run_exported_learner(trained, **options)
    (work_directory / "codes.txt").write_text(",\r\n".join(map(str, learner.weights)), "utf-8-sig")
    convert(trained, weight_codes="codes.txt", output="new.json", **options)
    model = load("new.json").model
    assert (compute_outputs(model.circuit, codes)[:, 0] == learner.classify_rows(codes).y).all()
    assert model.class_weights == (1, 2, 3)
    if "layers" not in options:
        restarted = resolve_learner("new.json", HardwareOptions(learner=True)).core.parameters
        assert np.ravel(restarted.initial_weights).tolist() == learner.weights.tolist()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 2", "has 2 codes, and the learner has 3: 1 neuron with a bias and 2 weights"),
        ("1 2 128", "code 3 is 128, outside the range -128 to 127"),
        ("1\n2.5 3", "line 2: '2.5' is not a weight code"),
    ],
)
def test_invalid_weight_codes_are_refused(shell, work_directory, text, message):
    (work_directory / "codes.txt").write_text(text)
    result = shell("convert --inputs 2 --weight-bits 8 --weight-codes codes.txt -o new.json")
    assert (result.status, (work_directory / "new.json").exists()) == (2, False)
    assert message in " ".join(result.err.split())


def test_partial_fit_continues_as_exported_learner():
    estimator = CircuitClassifier(epochs=1, tune=False, skip_clipped=True).fit(X, Y)
    learner, _ = run_exported_learner(estimator)
    estimator.partial_fit(X[:70], Y[:70]).partial_fit(X[70:], Y[70:])
    expected = convert(
        CircuitClassifier(**estimator.get_params()).fit(X, Y), weight_codes=learner.weights
    )
    assert estimator.classifier_.model == expected.classifier.model


def test_partial_fit_requires_consistent_classes():
    with pytest.raises(ValueError, match="classes must be passed on the first call"):
        CircuitClassifier().partial_fit(X, Y)
    with pytest.raises(ValueError, match="y has the label 2, which is not in classes"):
        CircuitClassifier().partial_fit(X, Y, classes=[0, 1])


def test_from_sklearn_records_class_weights():
    y = np.arange(4000) % 10 == 0
    rows = np.random.default_rng(0).normal(size=(4000, 2)) + y[:, None]
    weighted = LogisticRegression(class_weight={True: 5}).fit(rows, y)
    assert from_sklearn(weighted, rows).model.class_weights == (1, 5)
    balanced = LogisticRegression(class_weight="balanced").fit(rows, y)
    assert from_sklearn(balanced, rows, y).model.class_weights == (1, 9)
    assert from_sklearn(balanced, rows).model.class_weights == (1, pytest.approx(9, abs=1))
