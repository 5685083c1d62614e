"""The result types of ``verify``."""

from dataclasses import dataclass
from typing import Literal

from ...support.result_repr import add_repr_methods


@dataclass(frozen=True, kw_only=True)
class CoreConfiguration:
    """The parameters of a learning core. ``step``, ``margin`` and ``start`` are in codes.

    ``start`` lists the initial weights neuron by neuron, each bias first. ``scaled`` means that
    the core takes raw inputs and scales them. ``layers`` has the size of each hidden layer that
    learns.
    """

    core: str
    inputs: int
    input_format: str
    weight_bits: int
    step: str
    lanes: int
    bipolar: bool
    pairs: bool
    start: tuple[int, ...]
    classes: int
    margin: int
    tie: Literal[0, 1]
    hidden: int
    scaled: bool
    class_weights: tuple[float, ...] = ()
    skip_clipped: bool = False
    layers: tuple[int, ...] = ()


@add_repr_methods("result", "reduced", "counterexample")
@dataclass(frozen=True, kw_only=True)
class VerifyResult:
    """A verdict on the Verilog module ``module``.

    Attributes
    ----------
    result
        "partial" means that only a smaller core than the requested one is proved.
    counterexample
        Input codes on which the module fails. For a learner, the sample being decided.
    inputs
        The port of each of those codes, for a circuit with fixed weights.
    reason
        The proof method, the fault, or the cause of an undecided result.
    properties
        The proved properties of a clocked module.
    assumptions
        The conditions on reset under which the proof holds.
    covers
        Events that a learner reached in simulation, which show that the proof is not vacuous.
    parameters
        The configuration of the learner that the verdict applies to.
    step_parameters
        A second configuration, for which two steps from any weights were checked without stalls.
    reduced
        Those configurations are smaller than the requested one, which was not checked.
    trace
        The port values of a refuted clocked module in each cycle, up to the failing one.
    """

    result: Literal["proved", "partial", "refuted", "undecided"]
    counterexample: list[int] | None = None
    inputs: tuple[str, ...] = ()
    reason: str
    module: str | None = None
    properties: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()
    covers: tuple[str, ...] = ()
    parameters: CoreConfiguration | None = None
    step_parameters: CoreConfiguration | None = None
    reduced: bool = False
    trace: tuple[dict[str, int], ...] = ()
