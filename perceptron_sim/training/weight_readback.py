"""Builds a model from the weight codes that were read from an exported learner."""

import operator
import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from perceptron_hdl import LearnerParameters

from ..backends.learner_design import plan_learner
from ..data.cell_parsing import quote_text
from ..data.table_reader import read_text
from ..frontends.design import DesignLike
from ..frontends.networks.convert_result import ConvertResult, summarize_layers
from ..model_file import Classifier
from ..options.convert_options import ConvertOptions
from ..support.output_files import OutputTransaction
from ..support.text_formatting import format_count

_INTEGER = re.compile(r"[+-]?[0-9]{1,1000}")


def convert_weight_codes(source: DesignLike | None, options: ConvertOptions) -> ConvertResult:
    """Return the model of the learner exported from ``source``, with ``options.weight_codes``."""
    plan = plan_learner(source, options.get_learner_options())
    parameters = plan.setup.parameters
    is_file = isinstance(options.weight_codes, str | os.PathLike)
    origin = str(options.weight_codes) if is_file else "`weight_codes`"
    if is_file:
        codes = _parse_codes(read_text(options.weight_codes, options.encoding), origin)
    else:
        codes = _convert_codes(options.weight_codes)
    _validate_codes(codes, parameters, origin)
    classifier = Classifier(plan.setup.build_model(parameters.split_weights(codes)), plan.encoding)
    with OutputTransaction([source, options.weight_codes if is_file else None]) as files:
        if options.output is not None:
            files.create_temporary_file(options.output).write_bytes(classifier.to_text().encode())
    return ConvertResult(
        name=Path(origin).name if is_file else plan.name,
        agreement=None,
        accuracy=None,
        source_accuracy=None,
        rows=0,
        held_out=0,
        input_format=str(plan.encoding.format),
        classes=plan.encoding.classes,
        layers=summarize_layers(classifier.model),
        skipped=(),
        files=files.targets,
        classifier=classifier,
    )


def _parse_codes(text: str, origin: str) -> list[int]:
    """Parse signed decimal integers that are separated by commas or white space."""
    codes = []
    for line_number, line in enumerate(text.replace("−", "-").splitlines(), 1):
        for token in line.replace(",", " ").split():
            if not _INTEGER.fullmatch(token):
                raise ValueError(
                    f"{origin}, line {line_number:,}: {quote_text(token)} is not a weight code; "
                    "give signed whole numbers, with commas or white space between them"
                )
            codes.append(int(token))
    return codes


def _convert_codes(values: Any) -> list[int]:
    try:
        return [operator.index(value) for value in np.asarray(values, object).ravel()]
    except TypeError:
        raise ValueError("`weight_codes` must be a path or a sequence of integers") from None


def _validate_codes(codes: list[int], parameters: LearnerParameters, origin: str) -> None:
    """Raise ``ValueError`` unless a core with ``parameters`` can hold exactly ``codes``."""
    if len(codes) != parameters.weight_count:
        layers = ", then ".join(
            f"{format_count(len(rows), 'neuron')} with a bias and {format_count(fan_in, 'weight')}"
            for rows, fan_in in zip(parameters.layer_weights, parameters.layer_fan_ins, strict=True)
        )
        raise ValueError(
            f"{origin} has {format_count(len(codes), 'code')}, and the learner has "
            f"{parameters.weight_count:,}: {layers}"
        )
    limits = parameters.weight_range
    for position, code in enumerate(codes, 1):
        if code not in limits:
            raise ValueError(
                f"{origin}: code {position:,} is {code}, outside the range {limits.low} to "
                f"{limits.high} of the learner's {parameters.weight_bits}-bit weights; give signed "
                "codes, and the options that the learner was exported with"
            )
