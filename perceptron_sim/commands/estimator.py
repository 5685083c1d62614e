"""The learning core as a scikit-learn classifier. Only this module needs scikit-learn."""

from dataclasses import replace
from inspect import Parameter, Signature
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..data.array_input import get_frame_header, load_unlabelled_array
from ..data.dataset import Dataset, make_unique_names, select_usable_rows
from ..data.input_encoding import EncodedRows
from ..data.table_limits import MAX_CLASSES
from ..model.evaluation import IntegerModel
from ..options.declaration import build_parameters, check_keywords, document_options
from ..options.option_groups import TrainingOptions
from ..simulation.command_results import TrainResult
from ..simulation.inference import predict_outputs
from ..simulation.samples import compute_batch_size
from ..training.fitting import fit_dataset
from ..training.incremental_fitting import OnlineLearner

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "CircuitClassifier needs scikit-learn 1.6 or later: pip install 'scikit-learn>=1.6'"
    ) from error

_PARAMETERS = {name: spec for name, spec in TrainingOptions.get_specs().items() if name != "steps"}


class CircuitClassifier(ClassifierMixin, BaseEstimator):
    """Trains on the simulated learning core, and predicts with the simulated exported circuit.

    A fitted estimator is a design for ``export`` and the other commands.

    Parameters
    ----------
    {options}

    Attributes
    ----------
    classes_
        The labels, in sorted order. The circuit's output is an index into them.
    classifier_
        The saved model.
    result_
        The result that ``train`` returns for the same run, or None after ``partial_fit``.
    n_iter_
        The number of epochs that the last call ran.
    """

    __doc__ = document_options(__doc__, _PARAMETERS)

    def __init__(self, **parameters: Any) -> None:
        check_keywords(type(self).__name__, parameters, _PARAMETERS)
        for name, spec in _PARAMETERS.items():
            setattr(self, name, parameters.get(name, spec.default))

    # scikit-learn discovers an estimator's parameters from this signature.
    __init__.__signature__ = Signature(  # type: ignore[attr-defined]
        [Parameter("self", Parameter.POSITIONAL_OR_KEYWORD), *build_parameters(_PARAMETERS)]
    )

    def fit(self, X: Any, y: Any) -> Self:
        """Train on the samples ``X``, one per row, and their labels ``y``."""
        options = TrainingOptions(**self.get_params())
        dataset, classes = self._load_dataset(X, y, None, reset=True)
        result = fit_dataset(select_usable_rows(dataset), options)
        self.result_: TrainResult | None = result
        self.classes_, self.classifier_, self.n_iter_ = classes, result.classifier, result.epochs
        self._learner: OnlineLearner | None = None
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Continue training with one pass over the rows of ``X`` in their order, without tuning.

        After ``fit``, this runs the learner that ``export`` builds from the fitted model. Otherwise
        the first batch fixes the scaling and the default margin, so it should be representative.

        Parameters
        ----------
        X, y
            The samples, one per row, and their labels.
        classes
            All labels that any batch will have. The first call requires it.
        """
        options, is_first = TrainingOptions(**self.get_params()), not hasattr(self, "classifier_")
        if is_first and classes is None:
            raise ValueError("classes must be passed on the first call to partial_fit")
        classes = self.classes_ if classes is None else np.unique(classes)
        if not is_first and not np.array_equal(classes, self.classes_):
            raise ValueError(f"classes must stay {self.classes_.tolist()}; got {classes.tolist()}")
        dataset, classes = self._load_dataset(X, y, classes, reset=is_first)
        if is_first:
            learner = OnlineLearner.from_first_batch(dataset, options)
        else:
            learner = self._learner or OnlineLearner.from_classifier(self.classifier_, options)
        self._learner = learner.fit_batch(dataset, options)
        self.classes_, self.classifier_ = classes, self._learner.build_classifier()
        self.result_, self.n_iter_ = None, 1
        return self

    def _load_dataset(
        self, X: Any, y: Any, classes: NDArray[Any] | None, *, reset: bool
    ) -> tuple[Dataset, NDArray[Any]]:
        """Return a validated training set and its ``classes``, by default those of ``y``."""
        # validate_data drops the column names and the label's name.
        header, label = get_frame_header(X), getattr(y, "name", None)
        X, y = validate_data(self, X, y, accept_sparse="csr", reset=reset)
        check_classification_targets(y)
        classes = np.unique(y) if classes is None else classes
        if len(unknown := np.setdiff1d(y, classes)):
            raise ValueError(f"y has the label {unknown.tolist()[0]!r}, which is not in classes")
        if not 2 <= len(classes) <= MAX_CLASSES:
            actual = "1 class" if len(classes) == 1 else f"{len(classes):,} classes"
            raise ValueError(f"y must have 2 to {MAX_CLASSES} classes; got {actual}")
        dataset = load_unlabelled_array(X)
        dataset = replace(
            dataset,
            columns=make_unique_names(header) or dataset.columns,
            targets=np.searchsorted(classes, y).astype(np.uint8),
            label=None if label is None else str(label),
            classes=tuple(map(str, classes)),
        )
        return dataset, classes

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the label of each row of ``X``, from the simulated circuit."""
        rows, classifier = self._encode_rows(X), self.classifier_
        outputs = predict_outputs(classifier.model, classifier.encoding, rows, self.engine)
        return self.classes_[outputs[:, 0]]

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Return the sum ``u`` for each row of ``X``: one per class, for three or more classes."""
        codes, model = self._encode_rows(X).codes, self.classifier_.model
        names = [node.name for node in model.output_nodes]
        integer_model = IntegerModel(model.circuit, sums=names)
        scores = np.empty((len(codes), len(names)))
        batch_size = compute_batch_size(len(model.circuit.nodes))
        for start in range(0, len(codes), batch_size):
            batch = slice(start, start + batch_size)
            sums = integer_model(codes[batch], {}).sums
            scores[batch] = np.transpose([sums[name] for name in names])
        scores *= float(model.get_sum_unit(model.output_nodes[0]))
        return scores[:, 0] if len(names) == 1 else scores

    def _encode_rows(self, X: Any) -> EncodedRows:
        check_is_fitted(self, "classifier_")
        X = validate_data(self, X, accept_sparse="csr", reset=False)
        return self.classifier_.encoding.encode(load_unlabelled_array(X))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
