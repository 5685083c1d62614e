"""ONNX graphs against ONNX's reference implementation, and the graphs that are refused."""

import shutil

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator

from onnx_graphs import NETWORKS, GraphWriter, build_network, build_relu_network, draw_rows
from perceptron_sim.data.array_input import load_unlabelled_array
from perceptron_sim.frontends.networks.float_graph import DenseStage
from perceptron_sim.frontends.networks.graph_lowering import build_classifier
from perceptron_sim.frontends.networks.graph_quantization import GraphQuantizer
from perceptron_sim.frontends.networks.onnx_file import load_onnx_model
from perceptron_sim.frontends.networks.onnx_import import import_onnx_model
from perceptron_sim.frontends.networks.onnx_operators import LAYOUT_OPERATORS, OPERATORS
from perceptron_sim.model.evaluation import evaluate_circuit

GAINS = np.linspace(0.5, 2, 8)


def add_erf_gelu(g, h):
    return g.Mul(g.Mul(h, g.Add(g.Erf(g.Div(h, 2**0.5)), 1.0)), 0.5)


def add_tanh_gelu(g, h):
    inner = g.Mul(0.7978846, g.Add(h, g.Mul(0.044715, g.Pow(h, 3.0))))
    return g.Mul(g.Mul(0.5, h), g.Add(1.0, g.Tanh(inner)))


def add_expanded_layer_normalization(g, h):
    centred = g.Sub(h, g.ReduceMean(h, [-1]))
    return g.Div(centred, g.Sqrt(g.Add(g.ReduceMean(g.Pow(centred, 2.0), [-1]), 1e-5)))


def add_keras_layer_normalization(g, h):
    mean = g.Reshape(g.GlobalAveragePool(g.Unsqueeze(h, [1])), [-1, 1])
    difference = g.Sub(h, mean)
    variance = g.ReduceMean(g.Mul(difference, difference), [1])
    gain = g.Mul(g.Reciprocal(g.Sqrt(g.Add(variance, 1e-3))), GAINS)
    return g.Add(g.Mul(h, gain), g.Mul(g.Neg(mean), gain))


def add_fused_layer_normalization(g, h):
    """Keras's fused form: batch normalization with a channel for each sample."""
    channels = g.Reshape(h, [1, -1, 8, 1])
    mean = g.ReduceMean(channels, [0, 2, 3])
    variance = g.Div(g.ReduceSumSquare(g.Sub(channels, mean), [0, 2, 3], keepdims=0), 8.0)
    count = g.Slice(g.Shape(h), [0], [1])
    scale, bias = g.Expand([1.0], count), g.Expand([0.0], count)
    normalized = g.BatchNormalization(channels, scale, bias, g.Squeeze(mean, [0, 2, 3]), variance)
    return g.Reshape(normalized, g.Shape(h))


def add_gate(g, h):
    left, right = g.Split(h, axis=1, num_outputs=2, output_count=2)
    return g.Concat(g.Mul(left, g.Sigmoid(right)), g.Gather("x", [7, 0, 0, 2], axis=1), axis=-1)


def add_token_mixing(g, h):
    tokens = g.Reshape(h, [0, 2, 4])
    mixed = g.Transpose(g.MatMul(g.draw_weights(2, 2), tokens), perm=[0, 2, 1])
    return g.Flatten(g.Relu(g.Sub(mixed, g.ReduceSum(mixed, [1]))))


BLOCKS = {
    "relu": lambda g, h: g.Relu(g.Dropout(g.Identity(g.Cast(h, to=TensorProto.FLOAT)))),
    "leaky_relu": lambda g, h: g.LeakyRelu(h, alpha=0.2),
    "prelu": lambda g, h: g.PRelu(h, GAINS / 4),
    "clip": lambda g, h: g.Clip(h, -0.3, 0.7),
    "upper_clip": lambda g, h: g.Clip(h, "", 0.5),
    "max_min": lambda g, h: g.Min(g.Max(g.CastLike(0.0, h), g.CastLike(h, 0.0)), 1.5),
    "hard_sigmoid": lambda g, h: g.HardSigmoid(h, alpha=0.5),
    "hard_swish": lambda g, h: g.HardSwish(h),
    "gelu": lambda g, h: g.Gelu(h),
    "approximate_gelu": lambda g, h: g.Gelu(h, approximate="tanh"),
    "erf_gelu": add_erf_gelu,
    "tanh_gelu": add_tanh_gelu,
    "silu": lambda g, h: g.Mul(h, g.Sigmoid(h)),
    "elu": lambda g, h: g.Sum(g.Elu(h, alpha=0.5), g.Selu(h), g.Softplus(h), g.Abs(h)),
    "gemm": lambda g, h: g.Tanh(
        g.Gemm(h, g.draw_weights(8, 8), GAINS, alpha=2.0, beta=-0.5, transB=1)
    ),
    "batch_normalization": lambda g, h: g.BatchNormalization(
        g.Relu(h), GAINS, -GAINS, GAINS, GAINS
    ),
    "layer_normalization": lambda g, h: g.LayerNormalization(h, GAINS, -GAINS),
    "expanded_layer_normalization": add_expanded_layer_normalization,
    "keras_layer_normalization": add_keras_layer_normalization,
    "fused_layer_normalization": add_fused_layer_normalization,
    "residual": lambda g, h: g.Add("x", g.add_dense(g.Relu(h), 8, 8)),
    "input_product": lambda g, h: g.Mul("x", g.Sub(1.0, h)),
    "gate": add_gate,
    "token_mixing": add_token_mixing,
}


def run_reference(model, rows):
    return ReferenceEvaluator(model).run(None, {"x": rows.astype(np.float32)})[0]


@pytest.mark.parametrize("block", BLOCKS)
def test_block_matches_reference_in_float_and_in_fixed_point(block):
    model, rows = build_network(BLOCKS[block]), draw_rows(100)
    graph, expected = import_onnx_model(model).graph, run_reference(model, rows)
    assert graph.compute_scores(rows) == pytest.approx(expected, abs=1e-4)

    quantizer = GraphQuantizer(graph, load_unlabelled_array(rows))
    widest = quantizer.quantize_graph(quantizer.max_widths)
    assert widest.compute_scores(rows) == pytest.approx(expected, abs=0.02)

    # The search's NumPy evaluation must equal the integer model, also where values saturate.
    narrow, rows = quantizer.quantize_graph(quantizer.limit_widths(5)), 3 * rows
    classifier = build_classifier(narrow)
    codes = classifier.encoding.encode(load_unlabelled_array(rows)).codes
    sums = evaluate_circuit(classifier.model.circuit, codes).stack_columns(["u0", "u1", "u2"])
    assert (sums * float(classifier.model.signal_units["u0"]) == narrow.compute_scores(rows)).all()


def test_every_operator_has_a_block():
    used = {node.op_type for block in BLOCKS.values() for node in build_network(block).graph.node}
    assert {*OPERATORS, *LAYOUT_OPERATORS} - used == {"Scaler", "ArrayFeatureExtractor"}  # skl2onnx


@pytest.mark.parametrize("block", ["erf_gelu", "tanh_gelu", "silu", "batch_normalization"])
def test_elementwise_nodes_merge_into_dense_stages(block):
    stages = import_onnx_model(build_network(BLOCKS[block])).graph.stages
    assert [type(stage) for stage in stages] == [DenseStage, DenseStage]


def test_batch_normalization_of_opset_13_uses_only_stored_statistics():
    old, new = (build_network(BLOCKS["batch_normalization"], opset=opset) for opset in (13, 20))
    rows = draw_rows(20)
    expected = run_reference(new, rows).argmax(axis=1)
    assert (import_onnx_model(old).predict_indices(rows) == expected).all()


def test_dense_stack_folds_affine_steps():
    model, rows = build_network(BLOCKS["batch_normalization"]), draw_rows(20)
    (w1, b1), (w2, b2) = import_onnx_model(model).graph.extract_dense_stack()
    scores = np.maximum(rows @ w1.T + b1, 0) @ w2.T + b2
    assert scores == pytest.approx(run_reference(model, rows), abs=1e-4)


def test_old_export_with_fixed_batch_and_weights_among_inputs():
    g = GraphWriter((100, 1, 2, 4), opset=9)
    hidden = g.Clip(g.add_dense(g.Reshape("x", [200, 4]), 4, 3), min=0.0, max=6.0)
    pooled = g.ReduceMean(g.Reshape(hidden, [100, 2, 3]), axes=[1], keepdims=0)
    model, rows = g.build_model(g.LogSoftmax(pooled, axis=1)), draw_rows(100)
    expected = run_reference(model, rows.reshape(100, 1, 2, 4)).argmax(axis=1)
    model.graph.input.extend(
        helper.make_tensor_value_info(x.name, x.data_type, x.dims) for x in g.initializers
    )
    assert (import_onnx_model(model).predict_indices(rows) == expected).all()


@pytest.mark.parametrize(("operator", "threshold"), [("Sigmoid", 0.5), ("Identity", 0)])
def test_single_output_is_two_classes(operator, threshold):
    g = GraphWriter()
    model, rows = g.build_model(getattr(g, operator)(g.add_dense("x", 8, 1))), draw_rows(50)
    expected = run_reference(model, rows)[:, 0] > threshold
    assert (import_onnx_model(model).predict_indices(rows) == expected).all()


@pytest.mark.parametrize(
    ("add_block", "message"),
    [
        (lambda g, h: g.Cos(h), "operator 'Cos' in node 'Cos_2' is not supported"),
        (lambda g, h: g.Conv(h, GAINS), "'Conv_2' is not supported: convolutions"),
        (lambda g, h: g.DequantizeLinear(h, 1.0), "already quantized"),
        (lambda g, h: g.Softmax(h), "only at the output"),
        (
            lambda g, h: g.MatMul(g.Transpose(h), h),
            "'MatMul_3': a matrix product needs one constant",
        ),
        (lambda g, h: g.Max(h, "x"), "a bound must be one constant"),
        (lambda g, h: g.Cast(h, to=TensorProto.INT8), "a cast to INT8"),
        (lambda g, h: g.Dropout(h, 0.5, True), "training mode"),
        (lambda g, h: g.Mul(h, GAINS * np.nan), "the weights 'c2' contain NaN"),
        (lambda g, h: g.Mul(h, GAINS * np.inf), "'Mul_2' has a NaN or infinite weight"),
        (lambda g, h: g.Add(h, "absent"), "its input 'absent' is not defined"),
        (lambda g, h: g.Reshape(h, [3, 3]), "cannot convert operator 'Reshape' in node"),
        (lambda g, h: g.Expand(h, [10**9, 8]), "the limit is 65,536"),
        (lambda g, h: g.Mul(h, 0.0), "does not depend on its inputs"),
        (lambda g, h: g.Sub(h, g.ReduceMean(h, [0], keepdims=1)), "does not depend on its inputs"),
        (lambda g, h: g.Add(h, g.ReduceMean(h, [0])), "differ from its scores in a batch"),
        (lambda g, h: g.add_dense(g.Relu(g.add_dense(h, 8, 30_000)), 30_000, 8), "262,144"),
    ],
)
def test_unsupported_graph_is_rejected(add_block, message):
    with pytest.raises(ValueError, match=message):
        import_onnx_model(build_network(add_block)).predict_indices(draw_rows(20))


def test_graph_with_two_heads_is_rejected():
    g = GraphWriter()
    with pytest.raises(ValueError, match="2 independent outputs"):
        import_onnx_model(g.build_model(g.add_dense("x", 8, 2), g.add_dense("x", 8, 3)))


@pytest.mark.parametrize("length", [0, 5, 300])
def test_truncated_file_is_rejected(tmp_path, length):
    (tmp_path / "net.onnx").write_bytes(build_relu_network().SerializeToString()[:length])
    with pytest.raises(ValueError, match="is damaged, or is not an ONNX model"):
        load_onnx_model(tmp_path / "net.onnx")


def test_missing_or_truncated_weights_file_is_rejected(tmp_path):
    path = shutil.copy(NETWORKS / "digits_mlp.onnx", tmp_path)
    with pytest.raises(ValueError, match=r"the weights file 'digits_mlp.onnx.data' .* is missing"):
        load_onnx_model(path)
    (tmp_path / "digits_mlp.onnx.data").write_bytes(bytes(100))
    with pytest.raises(ValueError, match="is truncated"):
        load_onnx_model(path)
    with pytest.raises(ValueError, match="give the model's path"):
        import_onnx_model(onnx.load(path, load_external_data=False))


@pytest.mark.parametrize("location", ["../weights.data", "{directory}/weights.data", "link.data"])
def test_weights_file_outside_model_directory_is_rejected(tmp_path, location):
    shutil.copy(NETWORKS / "digits_mlp.onnx.data", tmp_path / "weights.data")
    (tmp_path / "model").mkdir()
    (tmp_path / "model/link.data").symlink_to(tmp_path / "weights.data")
    model = onnx.load(NETWORKS / "digits_mlp.onnx", load_external_data=False)
    for tensor in model.graph.initializer:
        for entry in tensor.external_data:
            if entry.key == "location":
                entry.value = location.format(directory=tmp_path)
    (tmp_path / "model/net.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(ValueError, match="outside the model's directory"):
        load_onnx_model(tmp_path / "model/net.onnx")
