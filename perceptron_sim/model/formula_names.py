"""The names by which formulas and drawings refer to a circuit's signals."""

from collections.abc import Container, Sequence

from perceptron_hdl.circuit import Circuit, Product, Requantize, Sum

from .model import Model


def find_conversions(circuit: Circuit, weighted_nodes: Container[str] = ()) -> set[str]:
    """Return the nodes that only rescale one signal, such as a bipolar level or a requantization.

    Formulas and drawings show the source of such a node in its place.
    """
    return {
        node.name
        for node in circuit.nodes
        if isinstance(node, Requantize)
        or (type(node) is Sum and len(node.inputs) == 1 and node.name not in weighted_nodes)
    }


def get_formula_names(
    design: Model | Circuit, input_names: Sequence[str], times: str = "*"
) -> dict[str, str]:
    """Return the name of each signal in formulas.

    Parameters
    ----------
    design
        A model, or the circuit of a feature map.
    input_names
        The user's name for each input.
    times
        The operator between the factors of a product, which is written inline.
    """
    circuit = design.circuit if isinstance(design, Model) else design
    weighted = {node.name for node in design.weighted_nodes} if isinstance(design, Model) else ()
    names = {name: name for name in circuit.ranges}
    names |= zip(circuit.inputs, input_names, strict=True)
    used_names = {*input_names, *circuit.nodes_by_name}
    for name in (name for name in input_names if name in circuit.nodes_by_name):
        while names[name] in used_names:  # an input can have the name of a node, such as y or h1
            names[name] += "_"
        used_names.add(names[name])
    conversions = find_conversions(circuit, weighted)
    for node in circuit.nodes:
        if isinstance(node, Product) or node.name in conversions:
            names[node.name] = times.join(names[name] for name in node.inputs)
    return names


def get_feature_factors(features: Circuit) -> list[tuple[int, ...]]:
    """Return, for each feature, the indices of the inputs whose product it is."""
    names = get_formula_names(features, [str(index) for index in range(len(features.inputs))])
    return [tuple(map(int, names[name].split("*"))) for name in features.drivers]
