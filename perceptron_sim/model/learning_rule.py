"""The learning rule, stated once for the integer model and the float reference."""

from typing import Any, NamedTuple

from .code_arrays import Array

NO_UPDATE = -1


class RuleConstants(NamedTuple):
    """The rule's constants, as codes or as real numbers.

    An update moves a weight by ``numerator / denominator`` times its feature, and the bias is a
    weight on the constant ``one``. Weights stay from ``low`` to ``high``.
    """

    one: float
    numerator: float
    denominator: float
    low: float
    high: float
    margin: float
    tie: int
    learns_bias: bool
    learns: bool = True


class Decisions(NamedTuple):
    """The learner's decision and update for each sample.

    Attributes
    ----------
    sums
        A column for each neuron.
    leads
        The target's sum minus the rival's, which is positive for a correct class.
    rivals
        The class whose weights were decreased, or ``NO_UPDATE``.
    weights
        Each neuron's first weights after the sample, if they are recorded.
    """

    sums: Array
    leads: Array
    y: Array
    rivals: Array
    weights: Array

    @property
    def updates(self) -> Array:
        return self.rivals >= 0

    def take_first(self, count: int) -> Decisions:
        return Decisions(*(column[:count] for column in self))


def run_learning_steps(
    layer: Array,
    sums: Array,
    leads: Array,
    ys: Array,
    rivals: Array,
    recorded_weights: Array,
    xs: Array,
    targets: Array,
    rule: Any,
    class_factors: Array,
) -> bool:
    """Run one step for each row of ``xs``, and fill in the arrays of :class:`Decisions`.

    ``layer`` has a row for each neuron, with the bias first. An update toward the target ``t`` is
    multiplied by ``class_factors[t]``. Returns whether a weight saturated. This function runs on
    nested lists in the interpreter, and on arrays under Numba.
    """
    one, numerator, denominator, low, high, margin, tie, learns_bias, learns = rule
    neuron_count, saturated = len(layer), False
    last = neuron_count - 1

    def apply_update(weight: Any, change: Any) -> Any:
        if denominator > 1:
            change, remainder = divmod(change, denominator)
            if 2 * remainder + change % 2 > denominator:  # round to nearest, ties to even
                change += 1
        return weight + change

    for k in range(len(xs)):
        x, t, u = xs[k], int(targets[k]), sums[k]
        if neuron_count == 1:
            w = layer[0]
            total = w[0] * one
            for i in range(len(x)):
                total += x[i] * w[i + 1]
            u[0] = total
            rival, lead = 1 - t, u[0] if t else -u[0]
            wins_tie = t == tie
        else:
            # Float additions must stay in order, so four independent sums are interleaved to hide
            # their latency. The last group repeats the last neuron.
            for n0 in range(0, neuron_count, 4):
                n1, n2, n3 = min(n0 + 1, last), min(n0 + 2, last), min(n0 + 3, last)
                w0, w1, w2, w3 = layer[n0], layer[n1], layer[n2], layer[n3]
                u0, u1, u2, u3 = w0[0] * one, w1[0] * one, w2[0] * one, w3[0] * one
                for i in range(len(x)):
                    u0 += x[i] * w0[i + 1]
                    u1 += x[i] * w1[i + 1]
                    u2 += x[i] * w2[i + 1]
                    u3 += x[i] * w3[i + 1]
                u[n0], u[n1], u[n2], u[n3] = u0, u1, u2, u3
            rival = 0 if t else 1
            for n in range(neuron_count):
                if n != t and u[n] > u[rival]:
                    rival = n
            lead, wins_tie = u[t] - u[rival], t < rival
        is_correct = lead > 0 or (lead == 0 and wins_tie)
        leads[k], ys[k], rivals[k] = lead, t if is_correct else rival, NO_UPDATE

        if learns and (lead < margin or not is_correct):
            rivals[k], class_step = rival, numerator * class_factors[t]
            for n in range(neuron_count):
                neuron_class = n if neuron_count > 1 else 1  # a single neuron represents class 1
                if neuron_class != t and neuron_class != rival:
                    continue
                w, step = layer[n], class_step if neuron_class == t else -class_step
                if learns_bias:
                    w[0] = apply_update(w[0], step * one)
                for i in range(len(x)):
                    w[i + 1] = apply_update(w[i + 1], step * x[i])
                out_of_range = False
                for i in range(len(w)):
                    out_of_range |= (w[i] < low) | (w[i] > high)
                if out_of_range:
                    saturated = True
                    for i in range(len(w)):
                        w[i] = min(max(w[i], low), high)
        if len(recorded_weights):
            for n in range(neuron_count):
                for i in range(len(recorded_weights[k][n])):
                    recorded_weights[k][n][i] = layer[n][i]
    return saturated
