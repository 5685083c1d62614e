"""The streams and the weight port of the learning cores."""

from amaranth.hdl import Cat, Shape, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ..learner_parameters import LearnerParameters


def get_tag_fields(parameters: LearnerParameters) -> dict[str, int]:
    """Return the widths of a sample's tag: its fields other than the inputs."""
    return {"target": parameters.class_bits, "learn": 1, "last": 1}


def pack_tag(beat: data.View) -> Value:
    """Concatenate the tag fields of ``beat``."""
    return Cat(beat.target, beat.learn, beat.last)


def validate_lane_count(parameters: LearnerParameters, lanes: int) -> None:
    """Raise ``ValueError`` unless a beat can have ``lanes`` inputs."""
    count = parameters.input_count
    if not 1 <= lanes <= count:
        raise ValueError(f"lanes must be 1 to {count:,}, the input count, not {lanes:,}")


def create_sample_signature(
    parameters: LearnerParameters, shape: Shape, lanes: int
) -> stream.Signature:
    """Return the signature of a sample stream with ``lanes`` codes of ``shape`` per beat."""
    x = data.ArrayLayout(shape, lanes)
    return stream.Signature(data.StructLayout({"x": x, **get_tag_fields(parameters)}))


class WeightPort(wiring.Signature):
    """Reads or writes one weight, from the initiator's side. Hold a request until ``ready``.

    ``index`` is ``parameters.get_weight_index(neuron, slot)``. If it is out of range, reads give 0
    and writes change nothing. ``rdata`` is the weight before any write, in the handshake's cycle.
    """

    def __init__(self, parameters: LearnerParameters) -> None:
        index = parameters.slot_bits + parameters.neuron_bits
        shape = parameters.weight_shape
        request = {"index": Out(index), "write": Out(1), "wdata": Out(shape)}
        super().__init__({"valid": Out(1), "ready": In(1), **request, "rdata": In(shape)})
