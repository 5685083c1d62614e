"""Trains on one batch at a time, as an exported learner does, for ``partial_fit``."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..backends.learner_design import plan_learner
from ..data.dataset import Dataset
from ..data.input_encoding import Encoding
from ..model.learner_setup import LearnerSetup
from ..model_file import Classifier
from ..options.option_groups import MAX_EPOCHS, HardwareOptions, TrainingOptions
from ..simulation.samples import Samples
from ..simulation.training_run import TrainingRun
from .initialization import RunSettings, find_unclipped_rows, prepare_run, select_training_core
from .input_formats import fit_initial_encoding
from .splitting import split_dataset


@dataclass(frozen=True)
class OnlineLearner:
    """A learning core between two batches. ``setup`` starts from its exact current weights."""

    setup: LearnerSetup
    encoding: Encoding

    @classmethod
    def from_classifier(cls, classifier: Classifier, options: TrainingOptions) -> Self:
        """Return the learner that ``export`` would build from ``classifier``."""
        names = "weight_bits", "weight_format", "core", "lanes", "multipliers"
        keywords = {name: getattr(options, name) for name in names}
        plan = plan_learner(classifier, HardwareOptions.from_keywords(**keywords))
        setup = plan.setup.replace_parameters(learns_bias=options.threshold is None)
        return cls(setup, plan.encoding)

    @classmethod
    def from_first_batch(cls, rows: Dataset, options: TrainingOptions) -> Self:
        """Return an untrained learner whose scaling, features and margin suit ``rows``."""
        is_absent = np.bincount(rows.targets, minlength=len(rows.classes)) == 0
        if options.class_weight == "balanced" and is_absent.any():
            raise ValueError(
                "`class_weight=balanced` counts the rows of the first batch, which has none of "
                f"class {rows.classes[is_absent.argmax()]!r}; give a weight for each class"
            )
        options = replace(options, epochs=MAX_EPOCHS, holdout=None, shuffle=False)
        split = split_dataset(rows, options, None)
        encoding = fit_initial_encoding(split, options)
        setup = prepare_run(split, RunSettings(options, encoding)).setup
        return cls.from_classifier(cls(setup, encoding).build_classifier(), options)

    def build_classifier(self) -> Classifier:
        """Return the model that classifies as the core now does."""
        return Classifier(self.setup.build_model(self.setup.parameters.weight_rows), self.encoding)

    def fit_batch(self, rows: Dataset, options: TrainingOptions) -> Self:
        """Simulate one pass over ``rows`` in their order, and return the resulting learner."""
        setup, encoding, parameters = self.setup, self.encoding, self.setup.parameters
        samples = Samples(encoding.encode(rows), rows.targets, encoding, parameters.features)
        if parameters.learning_bounds:
            samples = samples.take(find_unclipped_rows(samples))
        if not len(samples):
            return self
        core = select_training_core(encoding, options).build_core(parameters)
        state = TrainingRun(setup, core, samples, 1, options.engine).run_to_completion()
        weight_rows = parameters.split_weights(state.weights)
        learned = replace(
            setup,
            parameters=parameters.replace_weights(weight_rows),
            initial_model=setup.build_model(weight_rows),
        )
        return replace(self, setup=learned)
