"""The properties, faults and cover points of a learner proof, as ``verify`` prints them."""

from perceptron_hdl import BackpropParameters, Learner

from ...support.text_formatting import format_count
from ..verilog.header_comment import describe_timing

FAULTS = {
    "reset_handshake": "a ready or a valid is high during reset",
    "result_order": "a result comes for no sample, or with the wrong tlast or mistake bit",
    "result_stability": "a result changes before it is taken",
    "decision": "y does not follow from the sums under the weights that the learning rule gives",
    "range_flag": "out_of_range does not match the bounds of the sample's inputs",
    "arbitration": "the weight port and a sample are served out of turn",
    "weight_readback": "a weight is read back that the learning rule does not give",
    "status_flags": "converged, saturated or misaligned is wrong",
    "mistake_count": "mistakes is not the number of mistakes since reset",
    "latency": "m_axis_tvalid does not follow a sample with the stated latency",
    "throughput": "the core does not accept samples at the stated throughput",
    "idle_output": "m_axis_tdata or m_axis_tlast does not hold the last result (0 after reset)",
    "timeout": "a pending sample or weight request has timed out",
    "queue_overflow": "it holds more samples than a core of this kind does; name it with --core",
}
"""The message for each fault. Of several faults in one cycle, the first one is reported."""

COVERS = {
    "update": "a weight is read back after an update",
    "saturation": "a weight saturates",
    "stall": "a result is held back while a sample waits",
    "convergence": "an epoch converges",
    "weight_write": "a weight is written",
    "burst": "samples follow one another at the full throughput",
}
"""Events that some run must reach, so that the proof is not vacuous."""

COMBINATIONAL_PATHS = {
    "s_axis_tready": ("rst", "m_axis_tready", "weight_valid"),
    "m_axis_tvalid": ("rst",),
    "weight_ready": ("rst",),
    "weight_rdata": ("weight_index",),
}
"""The only inputs that may reach each output in the same cycle."""


def list_properties(core: Learner) -> tuple[str, ...]:
    """Describe what the absence of ``FAULTS`` and of other combinational paths guarantees."""
    if core.kind == "parallel":
        timing = [
            "the latency is 1 cycle, and it accepts a sample in every cycle unless a result is "
            "stalled or the weight port is in use",
            "the weight port is ready in every cycle outside reset",
            "converged, saturated, misaligned and the count of mistakes are right in every cycle",
        ]
    else:
        if isinstance(core.parameters, BackpropParameters):
            throughput = describe_timing(core)[1]
        elif core.kind == "pipelined":
            throughput = f"a result in every cycle, and {core.depth} cycles more after an update"
        else:
            throughput = f"a result every {core.period} cycles"
        timing = [
            f"from idle and without stalls, the latency is "
            f"{format_count(get_latency(core), 'cycle')}, and a burst gives {throughput}",
            "the weight port is served between samples, and the core never hangs",
            "converged and the count of mistakes are right in every cycle; saturated and "
            "misaligned never rise falsely, and are right whenever the core is idle",
        ]
    range_flag = []
    if core.parameters.input_bounds:
        range_flag = ["out_of_range marks exactly the samples with an input outside its bounds"]
    rule_options = []
    if core.parameters.class_weights:
        rule_options.append("each update is multiplied by the class weight of its target")
    if core.parameters.learning_bounds:
        rule_options.append("a sample with a clipped input changes no weight, counter or flag")
    return (
        "reset restores the starting weights, and clears the flags and the count of mistakes",
        "each step leaves the weights that the learning rule gives, saturated at their ends",
        "y follows from the exact sums for all weights and inputs: no accumulator overflows",
        "each sample gives one result, in order, with its tlast and its mistake bit",
        "a result stays as it is until it is taken, and nothing is taken or offered during reset",
        *rule_options,
        *range_flag,
        *timing,
        "only the documented inputs reach an output in the same cycle",
    )


def get_latency(core: Learner) -> int:
    """Return the cycles from a sample's first beat to its result, as the header states them."""
    return describe_timing(core)[0]
