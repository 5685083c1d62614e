"""Small multi-layer models that tests of several packages share."""

from dataclasses import replace
from fractions import Fraction

from perceptron_hdl import Format, Inputs
from perceptron_sim.data.input_encoding import Encoding
from perceptron_sim.model.layers import (
    AddLayer,
    AffineLayer,
    ArgmaxLayer,
    ClipLayer,
    DenseLayer,
    GatherLayer,
    MeanLayer,
    MultiplyLayer,
    PerceptronLayer,
    RequantizeLayer,
    TableLayer,
)
from perceptron_sim.model.model import Model
from perceptron_sim.model_file import Classifier

RELU = ClipLayer("relu")


def build_classifier(inputs, layers, classes):
    model = Model.from_inputs(inputs).append_layers(*layers)
    encoding = replace(Encoding.create_unscaled(model.inputs, inputs.format), classes=classes)
    return Classifier(model, encoding)


def build_relu_network(activation=RELU):
    """Return a 2-3-3 network whose hidden neurons have different widths and units."""
    layers = (
        DenseLayer("hidden", ((1, -1), (-1, 1), (1, 1)), (2, 0, 1), (Fraction(1, 2),)),
        activation,
        RequantizeLayer("narrow", shifts=(0, 0, 1), lows=(-64,), highs=(255, 63, 63)),
        DenseLayer("u", ((1, 0, 0), (0, 1, 0), (0, 0, 2)), (0, 0, 4)),
        ArgmaxLayer("y"),
    )
    return build_classifier(Inputs(2, Format.parse("SQ6.2")), layers, ("a", "b", "c"))


def build_gated_network():
    """Return a network with the operations of MLP-Mixer and gMLP, on two tokens of two channels."""
    absolute_values = tuple(abs(code) for code in range(-4, 4))
    layers = (
        GatherLayer("tokens", shape=(2, 2), indices=(0, 2, 1, 3)),
        DenseLayer("mixed", ((1, -1), (1, 1)), (0, 0)),
        TableLayer("gate", -4, absolute_values, Fraction(1, 2)),
        MultiplyLayer("gated", sources=("gate", "tokens")),
        AffineLayer("normalized", gains=(3,), offsets=(-1,), sources=("tokens",)),
        AddLayer("residual", sources=("gated", "normalized")),
        MeanLayer("mean"),
        GatherLayer("pooled"),
        PerceptronLayer("y", ((1, -1),), (0,)),
    )
    return build_classifier(Inputs(4, Format.parse("s2")), layers, ("0", "1"))
