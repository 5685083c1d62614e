"""Diagnoses the first step at which the circuit and the float reference decide differently."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial

import numpy as np

from perceptron_hdl import LearnerParameters
from perceptron_hdl.number_format import MAX_BITS

from ..model.backprop_setup import BackpropSetup
from ..model.learner_setup import LearnerSetup, configure_learner
from ..model.learning_rule import Decisions
from ..model.software_learners import IntegerLearner, SoftwareLearner
from ..support.text_formatting import escape_unprintable
from .samples import Samples, compute_batch_size

# The largest difference that is attributed to float64 rounding, relative to the sum's terms.
FLOAT_RELATIVE_TOLERANCE = 1e-11
CAUSE_DESCRIPTIONS = {
    "float-tie": "float64 rounding put the float {quantity} on the wrong side of {boundary}",
    "input-rounding": "rounding or clipping the inputs moved the {quantity} across {boundary}",
    "weight-rounding": "the weight format could not hold a weight or an update",
    "saturation": "a weight had hit the end of its range",
}
BACKPROP_REASON = "the circuit rounds each hidden error to its sign, and truncates its products"


@dataclass(frozen=True)
class Divergence:
    """The first differing decision of the circuit and the float reference.

    Attributes
    ----------
    step
        The zero-based index of the step.
    cause
        A key of ``CAUSE_DESCRIPTIONS``.
    u, float_u
        The circuit's and the reference's sum; among several classes, that of a disputed class.
    cycle
        The clock cycle of the decision, if the run was traced.
    """

    step: int
    cause: str
    u: float
    float_u: float
    explanation: str
    cycle: int | None = None


def describe_divergence(
    step: int,
    cause: str,
    u: Fraction,
    float_u: float,
    quantity: str = "sum",
    boundary: str = "0",
    reason: str | None = None,
    *,
    subject: str = "sum",
    context: str = "",
) -> Divergence:
    """Build a ``Divergence`` in which the two values of ``quantity`` straddle ``boundary``.

    ``u`` and ``float_u`` are printed with enough digits to tell them apart. The default ``reason``
    is the description of ``cause``. ``subject`` names ``u``, and ``context`` starts the text.
    """
    digits = next((d for d in range(3, 18) if f"{float(u):.{d}g}" != f"{float_u:.{d}g}"), 3)
    u_text, float_u_text = (f"{float(value):.{digits}g}" for value in (u, float_u))
    sums = f"{context}the circuit's {subject} is {u_text} and the float reference's {float_u_text}"
    reason = reason or CAUSE_DESCRIPTIONS[cause].format(quantity=quantity, boundary=boundary)
    return Divergence(step, cause, float(u), float(float_u), f"{sums}, as {reason}")


def find_first_difference(exact_decisions: Decisions, float_decisions: Decisions) -> int | None:
    """Return the index of the first sample whose output or update differs, or None."""
    differs = exact_decisions.y != float_decisions.y
    differs |= exact_decisions.rivals != float_decisions.rivals
    return int(differs.argmax()) if differs.any() else None


def diagnose_divergence(
    setup: LearnerSetup,
    samples: Samples,
    step: int,
    exact_decisions: Decisions,
    float_decisions: Decisions,
    models: tuple[SoftwareLearner, SoftwareLearner],
) -> Divergence:
    """Find the cause of the divergence at ``step``.

    The decisions are those of the batch that contains ``step``. ``models`` are the integer and the
    float learner after that batch.
    """
    index = find_first_difference(exact_decisions, float_decisions)
    assert index is not None
    integer_learner, float_learner = models
    is_binary = setup.parameters.neuron_count == 1
    if exact_decisions.y[index] != float_decisions.y[index]:
        neuron, quantity = exact_decisions.y[index], "sum"
        boundary = "0" if is_binary else "another class's"
    elif exact_decisions.updates[index] and float_decisions.updates[index]:
        neuron, quantity, boundary = exact_decisions.rivals[index], "sum", "another class's"
    else:
        neuron, quantity, boundary = samples.targets[step % len(samples)], "lead", "the margin"
    sums = exact_decisions.sums[index].astype(object) * setup.sum_unit
    float_sums = float_decisions.sums[index]

    sum_index = 0 if is_binary else int(neuron)
    describe_cause = partial(
        describe_divergence, step, u=sums[sum_index], float_u=float_sums[sum_index]
    )
    if not is_binary:
        classes, target = samples.encoding.classes, int(samples.targets[step % len(samples)])
        circuit_side, float_side = (
            _describe_decision(classes, target, decisions, index)
            for decisions in (exact_decisions, float_decisions)
        )
        describe_cause = partial(
            describe_cause,
            subject=f"sum for {_format_class(classes, sum_index)}",
            context=f"for the target {_format_class(classes, target)}, the circuit {circuit_side}, "
            f"and the float reference {float_side}; ",
        )
    if isinstance(setup, BackpropSetup):
        # Its core approximates every update, so no other cause can be isolated.
        return describe_cause("weight-rounding", reason=BACKPROP_REASON)

    x = abs(np.append(1.0, samples.float_features.get_window(step, 1)))
    term_magnitude = abs(float_learner.rows).max(axis=0) @ x + float(setup.rate) * x @ x
    wide_parameters = replace(setup.parameters, weight_bits=MAX_BITS)
    if integer_learner.saturated and _decisions_differ(
        setup.parameters, wide_parameters, samples, step + 1
    ):
        cause = "saturation"
    elif setup.is_inexact and _rounding_changes_decisions(
        setup, wide_parameters, samples, step + 1
    ):
        cause = "weight-rounding"
    elif abs(sums - float_sums).max() < FLOAT_RELATIVE_TOLERANCE * term_magnitude:
        cause = "float-tie"
    else:
        cause = "input-rounding"
    return describe_cause(cause, quantity=quantity, boundary=boundary)


def _format_class(classes: Sequence[str], index: int) -> str:
    name = escape_unprintable(classes[index])
    return f"class {index}" if name == str(index) else f"class {index} ({name})"


def _describe_decision(
    classes: Sequence[str], target: int, decisions: Decisions, index: int
) -> str:
    """Describe the output, the rival and the update of the decision at ``index``."""
    other_classes = (y for y in range(len(classes)) if y != target)
    rival = max(other_classes, key=lambda y: decisions.sums[index][y])
    output = f"outputs {_format_class(classes, int(decisions.y[index]))}"
    update = "updates" if decisions.updates[index] else "makes no update"
    return f"{output} and {update} against the rival {_format_class(classes, rival)}"


def _rounding_changes_decisions(
    setup: LearnerSetup, wide_parameters: LearnerParameters, samples: Samples, step_count: int
) -> bool:
    """Return whether exact weights and updates change a decision in ``step_count`` steps."""
    try:
        unrounded = configure_learner(
            setup.initial_model,
            setup.rate,
            setup.margin,
            class_weights=wide_parameters.class_weights,
            learns_bias=wide_parameters.learns_bias,
            step_count=step_count,
        )
    except ValueError:  # no weight width represents these weights exactly
        return True
    return _decisions_differ(wide_parameters, unrounded.parameters, samples, step_count)


def _decisions_differ(
    parameters: LearnerParameters,
    other_parameters: LearnerParameters,
    samples: Samples,
    step_count: int,
) -> bool:
    """Return whether two integer learners decide differently within ``step_count`` steps."""
    models = IntegerLearner(parameters), IntegerLearner(other_parameters)
    batch_size = compute_batch_size(parameters.feature_count)
    for start in range(0, step_count, batch_size):
        count = min(batch_size, step_count - start)
        decisions = [samples.run_training_steps(model, count) for model in models]
        if find_first_difference(*decisions) is not None:
            return True
    return False
