"""Size limits that reject a design before synthesis, and suggestions for reducing it."""

from perceptron_hdl import BackpropLearner, Learner
from perceptron_hdl.circuit import Sum

from ..verilog.fixed_module import FixedModule

# Each limit is over twice the capacity of the ecp5-25k, and takes Yosys many minutes.
MAX_LEARNER_BITS = 1 << 14
MAX_FIXED_BITS = 1 << 17
MAX_STORED_BITS = 1 << 21
LARGEST_TARGET = "ecp5-85k"
LARGEST_TARGET_FACTOR = 4  # the limits are multiplied by this for LARGEST_TARGET


def check_size(component: FixedModule | Learner, target: str) -> None:
    """Raise ``ValueError`` if the partial-product or weight bits are far beyond ``target``."""
    if isinstance(component, FixedModule):
        circuit = component.circuit
        sums = (node for node in circuit.nodes if isinstance(node, Sum) and len(node.inputs) > 1)
        terms = (term for node in sums for term in zip(node.inputs, node.weights, strict=True))
        widths = {
            name: (value_range.high - value_range.low).bit_length()
            for name, value_range in circuit.ranges.items()
        }
        partial_product_bits, stored_bits = (
            sum(widths[x] * weight.bit_count() for x, weight in terms),
            0,
        )
        max_partial_product_bits = MAX_FIXED_BITS
    elif isinstance(component.core, BackpropLearner):
        network, max_partial_product_bits = component.core.parameters, MAX_LEARNER_BITS
        product_bits = (
            network.operand_range.shape.width * network.truncated_weight_range.signed_bits
        )
        partial_product_bits = component.multipliers * product_bits
        stored_bits = network.weight_count * network.weight_bits
    else:
        parameters, max_partial_product_bits = component.parameters, MAX_LEARNER_BITS
        bits_per_feature = parameters.neuron_count * parameters.weight_bits
        multiplier_count = (
            component.width if component.kind == "folded" else parameters.feature_count
        )
        partial_product_bits = (
            multiplier_count * parameters.feature_range.shape.width * bits_per_feature
        )
        stored_bits = parameters.feature_count * bits_per_feature
    for bits, limit, resource, description in (
        (
            partial_product_bits,
            max_partial_product_bits,
            "logic cells",
            "adds up {:,} bits of partial products",
        ),
        (stored_bits, MAX_STORED_BITS, "RAM", "stores {:,} bits of weights"),
    ):
        if bits <= (allowed := limit * (LARGEST_TARGET_FACTOR if target == LARGEST_TARGET else 1)):
            continue
        exceeds_all_targets = bits > limit * LARGEST_TARGET_FACTOR
        failing_targets = "every target" if exceeds_all_targets else target
        larger_target = None if exceeds_all_targets else LARGEST_TARGET
        raise ValueError(
            f"this design would run out of {resource} on {failing_targets}: it "
            f"{description.format(bits)}, and synth takes at most {allowed:,}; "
            f"try {suggest_size_reductions(component, larger_target)}"
        )


def suggest_size_reductions(component: FixedModule | Learner, larger_target: str | None) -> str:
    """Return the options that would shrink ``component``, followed by any ``larger_target``."""
    narrower = "a narrower --input-format or fewer --weight-bits"
    if isinstance(component, FixedModule):
        is_layer = len(component.circuit.outputs) == 1 and not component.circuit.registers
        suggestions = (
            ["narrower inputs or weights", "--learner --core folded"]
            if is_layer
            else ["less logic"]
        )
    elif isinstance(component.core, BackpropLearner):
        suggestions = ["smaller --layers, fewer --multipliers", narrower]
    elif component.kind != "folded":
        suggestions = ["--core folded", narrower]
    else:
        suggestions = ["fewer --lanes", narrower] if component.lanes > 1 else [narrower]
    if larger_target:
        suggestions.append(f"--target {larger_target}")
    return ", or ".join(suggestions)
