# amaranth: UnusedElaboratable=no
"""The learning cores."""

from ..backprop_parameters import BackpropParameters
from ..learner_parameters import LearnerParameters
from .axi_stream_learner import Learner
from .backprop import BackpropLearner
from .core import Core
from .core_interfaces import WeightPort
from .folded_core import FoldedLearner
from .parallel_core import ParallelLearner
from .pipelined_core import PipelinedLearner

__all__ = [
    "CORES",
    "BackpropLearner",
    "Core",
    "FoldedLearner",
    "Learner",
    "ParallelLearner",
    "PipelinedLearner",
    "WeightPort",
    "learning_core",
    "stream_core",
]

CORES = ("parallel", "pipelined", "folded")


def stream_core(
    parameters: LearnerParameters,
    core: str | None = None,
    lanes: int | None = None,
    multipliers: int | None = None,
) -> Core:
    """Build a learning core with stream interfaces.

    Parameters
    ----------
    parameters
        The features, initial weights and learning rule.
    core
        One of ``CORES``. The default is ``"folded"`` if ``lanes`` is given, else ``"parallel"``.
    lanes
        The inputs per beat of the folded core. The default is 1.
    multipliers
        The products per cycle, for ``BackpropParameters``. The default depends on their size.
    """
    if isinstance(parameters, BackpropParameters):
        if core not in (None, "folded"):
            raise ValueError(f"hidden layers learn only on the folded core; got `core={core}`")
        return BackpropLearner(parameters, 1 if lanes is None else lanes, multipliers)
    if multipliers is not None:
        raise ValueError("`multipliers` requires hidden layers that learn")
    if core is None:
        core = "parallel" if lanes is None else "folded"
    if core not in CORES:
        raise ValueError(f"core must be one of {', '.join(CORES)}, not {core!r}")
    if core == "folded":
        return FoldedLearner(parameters, 1 if lanes is None else lanes)
    if lanes is not None:
        raise ValueError(
            f"the {core} core takes a whole sample at once; drop the lanes, or use the folded core"
        )
    return PipelinedLearner(parameters) if core == "pipelined" else ParallelLearner(parameters)


def learning_core(
    parameters: LearnerParameters,
    core: str | None = None,
    lanes: int | None = None,
    multipliers: int | None = None,
) -> Learner:
    """Build a core with flat AXI4-Stream ports. The parameters are :func:`stream_core`'s."""
    return Learner(stream_core(parameters, core, lanes, multipliers))
