"""The ``convert`` command: turns a trained float network into a fixed-point model."""

from typing import Any

from ..frontends.networks.convert_result import ConvertResult
from ..options.convert_options import ConvertOptions
from ..options.declaration import accept_options


@accept_options(ConvertOptions)
def convert(
    source: Any = None, X: Any = None, y: Any = None, *, options: ConvertOptions
) -> ConvertResult:
    """Convert a trained network, and measure the simulated circuit on held-out rows.

    With ``weight_codes``, turn the weights of an exported learner into a model instead.

    Parameters
    ----------
    source : str, path, onnx.ModelProto or fitted scikit-learn classifier
        The network, or the path of an ONNX file. With ``weight_codes``, the design that the
        learner was exported from, if it had one.
    X : str, path, array or data frame
        Representative rows as the network takes them, or the path of a table of them.
    y : array, default: None
        The label of each row, if ``X`` is a matrix. Labels are needed only for the accuracy.
    {options}
    """
    if options.weight_codes is not None:
        from ..training.weight_readback import convert_weight_codes

        if X is not None or y is not None:
            raise ValueError("`weight_codes` takes no data; score the new model with predict")
        return convert_weight_codes(source, options)
    if source is None or X is None:
        raise ValueError("convert needs a network and rows of its data, or `weight_codes`")
    try:
        from ..training.conversion import convert_network

        return convert_network(source, X, y, options)
    except ModuleNotFoundError as error:
        if error.name not in ("onnx", "scipy"):
            raise
        raise ValueError(
            f"convert needs the library {error.name}: pip install 'perceptron-sim[onnx]'"
        ) from None
