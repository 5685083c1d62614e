"""A perceptron as a real digital circuit: simulated, traced, proved and exported.

Each command is a function here. They load on first use, so that importing the package is free.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .backends.formal.verify_result import VerifyResult as VerifyResult
    from .backends.synthesis.synthesis_results import SynthResult as SynthResult
    from .backends.verilog.verilog_module import ExportResult as ExportResult
    from .commands.convert import convert as convert
    from .commands.demo import demo as demo
    from .commands.estimator import CircuitClassifier as CircuitClassifier
    from .commands.export import export as export
    from .commands.gate import gate as gate
    from .commands.predict import predict as predict
    from .commands.sweep import sweep as sweep
    from .commands.synth import synth as synth
    from .commands.train import train as train
    from .commands.verify import verify as verify
    from .commands.view import view as view
    from .frontends.from_sklearn import from_sklearn as from_sklearn
    from .frontends.networks.convert_result import ConvertResult as ConvertResult
    from .model_file import Classifier as Classifier
    from .model_file import load as load
    from .simulation.command_results import DemoResult as DemoResult
    from .simulation.command_results import GateResult as GateResult
    from .simulation.command_results import PredictResult as PredictResult
    from .simulation.command_results import SweepResult as SweepResult
    from .simulation.command_results import TrainResult as TrainResult
    from .simulation.waves.waveform import ViewResult as ViewResult
    from .support.errors import CheckFailed as CheckFailed

_COMMANDS = "demo gate train predict convert sweep export verify synth view"
_HOMES = {name: f".commands.{name}" for name in _COMMANDS.split()}
_HOMES |= {"from_sklearn": ".frontends.from_sklearn"}
_HOMES |= {"CheckFailed": ".support.errors", "Classifier": ".model_file", "load": ".model_file"}
_HOMES |= {
    f"{name}Result": ".simulation.command_results"
    for name in ("Demo", "Gate", "Train", "Predict", "Sweep")
}
_HOMES |= {
    "ExportResult": ".backends.verilog.verilog_module",
    "SynthResult": ".backends.synthesis.synthesis_results",
}
_HOMES |= {
    "ConvertResult": ".frontends.networks.convert_result",
    "VerifyResult": ".backends.formal.verify_result",
    "ViewResult": ".simulation.waves.waveform",
}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)
    _HOMES["CircuitClassifier"] = (
        ".commands.estimator"  # not in __all__, as scikit-learn is optional
    )

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES[name], __name__), name)

    def __dir__() -> list[str]:
        return list(_HOMES)
