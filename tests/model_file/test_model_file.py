import json

import pytest

from perceptron_sim import gate, load, predict, train
from perceptron_sim.model.evaluation import compute_outputs, evaluate_circuit
from perceptron_sim.views.json_output import format_json
from sample_models import build_gated_network
from tools import ROOT

CASES = ROOT / "tests/cases"
VERSION_1 = CASES / "model_version_1.json"


@pytest.mark.parametrize(
    "run_command",
    [
        lambda **o: gate("xor", bipolar=True, **o),
        lambda **o: gate(weights=[2**100, "1/3"], input_format="s32", **o),
        lambda **o: train("examples/iris.csv", positive="versicolor", features="pairs", **o),
    ],
)
def test_saved_model_round_trips(work_directory, run_command):
    assert run_command(output="model.json").classifier == load("model.json")


def test_version_1_file_opens():
    assert predict(VERSION_1, ROOT / "examples/iris.csv").outputs == [1] * 50 + [0] * 100


@pytest.mark.parametrize("version", [2, 3])
def test_file_with_classes_and_hidden_neurons_opens(version):
    outputs = predict(
        VERSION_1.with_name(f"model_version_{version}.json"), ROOT / "examples/iris.csv"
    ).outputs
    assert [outputs.count(y) for y in range(3)] == [48, 47, 55]


@pytest.mark.parametrize("name", ["network", "pairs"])
def test_version_1_file_keeps_weights_and_sums(work_directory, name):
    """The release that wrote each file also recorded what `gate` made of it."""
    path = VERSION_1.with_name(f"model_version_1_{name}.json")
    recorded = json.loads(path.with_suffix(".expected").read_text())
    result = gate(path, output="model.json")
    assert json.loads(format_json(result))["layers"] == recorded["layers"]
    sums = evaluate_circuit(result.classifier.model.circuit, recorded["rows"]).sums
    assert sums["y"].tolist() == recorded["sums"]
    assert load("model.json") == load(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_file_with_byte_order_mark_and_crlf_opens(work_directory, encoding):
    (work_directory / "model.json").write_text(VERSION_1.read_text(), encoding, newline="\r\n")
    assert load("model.json") == load(VERSION_1)


def generate_damaged_copies(value):
    """Yield copies of a JSON value, each with one part missing or of the wrong type."""
    yield [] if isinstance(value, dict) else {}
    if isinstance(value, dict):
        for key, part in value.items():
            if key != "y":  # a node need not have a unit
                yield {other: kept for other, kept in value.items() if other != key}
            yield from (
                value | {key: damaged_part} for damaged_part in generate_damaged_copies(part)
            )
    elif isinstance(value, list) and value:
        yield value[1:]
        yield from (
            [damaged_part, *value[1:]] for damaged_part in generate_damaged_copies(value[0])
        )


@pytest.mark.parametrize("version", [1, 3, 4])
def test_damaged_file_gives_one_line_error(work_directory, version):
    paths = {1: VERSION_1, 3: CASES / "model_version_3_gate.json"}
    text = paths[version].read_text() if version in paths else load(VERSION_1).to_text()
    copies = [json.dumps(copy) for copy in generate_damaged_copies(json.loads(text))]
    copies += ["", text[:200], "[" * 100_000, text.replace('"1/', '"-1/')]
    for copy in copies:
        (work_directory / "model.json").write_text(copy)
        with pytest.raises(ValueError, match=r"^model.json is damaged.*; save it again.*$"):
            load("model.json")


def test_newer_version_asks_for_upgrade(work_directory):
    (work_directory / "model.json").write_text('{"format": "perceptron-sim model", "version": 5}')
    with pytest.raises(ValueError, match=r"version 5.*upgrade perceptron-sim"):
        load("model.json")


@pytest.mark.parametrize(
    ("name", "layer_kinds"),
    [
        ("gate", "perceptron"),
        ("pairs", "bipolar pairs perceptron"),
        ("raw_hidden", "netlist perceptron bipolar dense argmax"),
        ("raw_pairs", "netlist pairs perceptron"),
        ("counter", "netlist"),
    ],
)
def test_version_3_file_migrates_to_layers(work_directory, name, layer_kinds):
    """The release that wrote each file also recorded its outputs and its real weights."""
    recorded = json.loads((CASES / "model_version_3.expected").read_text())[name]
    classifier = load(CASES / f"model_version_3_{name}.json")
    model = classifier.model
    assert compute_outputs(model.circuit, recorded["codes"]).tolist() == recorded["outputs"]
    assert [[*map(str, model.row(node))] for node in model.weighted_nodes] == recorded["weights"]
    classifier.save("model.json")
    saved_layers = json.loads((work_directory / "model.json").read_text())["model"]["layers"]
    assert [layer["kind"] for layer in saved_layers] == layer_kinds.split()
    assert load("model.json") == classifier


def test_version_3_netlist_that_matches_no_layers_keeps_its_nodes(work_directory):
    document = json.loads((CASES / "model_version_3.json").read_text())
    nodes = document["model"]["circuit"]["nodes"]
    nodes[0]["tie"] = 1  # a layer has one tie for all its neurons
    (work_directory / "model.json").write_text(json.dumps(document))
    model = load("model.json").model
    assert [neuron.tie for neuron in model.circuit.neurons] == [1, 0, 0, 0]
    assert [node.name for node in model.output_nodes] == ["u0", "u1", "u2"]


def test_version_4_file_is_written_again_unchanged():
    path = CASES / "model_version_4.json"
    assert load(path) == build_gated_network()
    assert load(path).to_text() == path.read_text()


@pytest.mark.parametrize(
    ("section", "key", "value", "message"),
    [
        ("encoding", "window", 8, "sets the key 'window'.*upgrade"),
        ("model", "threshold", "-1/2", "sets the key 'threshold'.*upgrade"),
        ("model", "colour", 1, "unknown field 'colour'"),
    ],
)
def test_key_that_is_not_implemented_is_rejected(work_directory, section, key, value, message):
    document = json.loads(load(VERSION_1).to_text())
    document[section][key] = value
    (work_directory / "model.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match=message):
        load("model.json")
