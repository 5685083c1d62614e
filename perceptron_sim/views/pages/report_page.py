"""The training report: a page that replays a run cycle by cycle."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from ...logic.truth_tables import NAMED_FUNCTIONS
from ...model.class_weights import format_class_weights
from ...model.formula_names import get_formula_names
from ...simulation.command_results import ReportData, TrainResult
from ...simulation.epoch_statistics import Epoch
from ...simulation.waves.trace_variables import Variable, find_change_indices
from ...simulation.waves.waveform import Axis, Track, Waveform
from ...support.text_formatting import escape_unprintable, format_count, format_weight_label
from .decision_plane import build_plane_data
from .learning_network import build_network_data
from .page_template import MAX_DATA_SIZE, render_page
from .track_prediction import LearnerTrackPredictor
from .waveform_page import build_waveform_data

_PANEL_SCRIPTS = (
    "training_run",
    "player",
    "narration",
    "datapath",
    "network_panel",
    "decision_regions",
    "decision_plane",
    "charts",
)
_MAX_DATAPATH_FEATURES = 8
_MAX_EPOCH_DATA_FRACTION = 0.25  # of a run's size limit
_STATISTIC_NAMES = ("mistakes", "updates", "criterion")


def render_report_page(results: Sequence[TrainResult]) -> str:
    """Return one self-contained page with a tab for each of ``results`` that has a trace."""
    runs = [(result, result.story) for result in results if result.story]
    title = ", ".join(_format_title(report) for _, report in runs) + " · perceptron-sim"
    data = [_build_run_data(result, report, MAX_DATA_SIZE / len(runs)) for result, report in runs]
    return render_page("report", title=title, data=data, extra_scripts=_PANEL_SCRIPTS)


def _build_run_data(result: TrainResult, report: ReportData, max_size: float) -> dict[str, object]:
    setup, parameters, encoding = report.setup, report.setup.parameters, report.samples.encoding
    network = build_network_data(report)
    terms, feature_tracks = ([], []) if network else _describe_terms(report)
    limits = parameters.weight_range
    data = {
        "title": _format_title(report),
        "summary": _format_summary(report),
        "settings": _list_settings(report),
        "notes": _list_coverage_notes(result, report),
        "rule": {
            "rate": float(setup.rate),
            "classWeights": [*map(float, parameters.class_weights)],
            "margin": float(parameters.margin * setup.sum_unit),
            "tie": parameters.tie,
            "learnsBias": parameters.learns_bias,
            "limits": [float(limit * setup.unit) for limit in (limits.low, limits.high)],
            "isDeferred": report.core == "folded",
        },
        "bipolar": encoding.bipolar,
        "classes": [escape_unprintable(name) for name in encoding.classes],
        "isTracedToEnd": report.waveform.span.stop >= result.cycles,
        "network": network,
        "terms": terms,
        "termCount": 1 + parameters.feature_count,
        "plane": build_plane_data(report, result.classifier.model)
        if len(encoding.inputs) == 2
        else None,
        "divergence": report.divergence and asdict(report.divergence),
        "epochs": build_waveform_data(
            _build_epoch_waveform(report), max_size * _MAX_EPOCH_DATA_FRACTION, ""
        )[0],
    }
    tracks = (*_trim_decision_tracks(report.waveform), *feature_tracks)
    data["waveform"], _ = build_waveform_data(
        replace(report.waveform, tracks=tracks),
        max_size - len(json.dumps(data)),
        "--trace-cycles A:B selects another range.",
        focus_position=report.divergence.cycle if report.divergence else None,
        predictor=None if network else LearnerTrackPredictor(report),
    )
    return data


def _format_title(report: ReportData) -> str:
    return (
        report.title.upper()
        if report.title in NAMED_FUNCTIONS
        else escape_unprintable(report.title)
    )


def _format_summary(report: ReportData) -> str:
    def describe_last_epoch(epoch: Epoch) -> str:
        if epoch.mistakes:
            return f"still made {format_count(epoch.mistakes, 'mistake')} in epoch {epoch.epoch:,}"
        if epoch.updates:
            return f"made no mistake in epoch {epoch.epoch:,}, its last"
        return f"converged in epoch {epoch.epoch:,}"

    circuit = f"The circuit {describe_last_epoch(report.statistics.history[-1])}."
    if report.divergence is None:
        return f"{circuit} The float reference made the same decision at every step."
    return (
        f"{circuit} The float reference {describe_last_epoch(report.float_statistics.history[-1])}."
    )


def _list_settings(report: ReportData) -> list[str]:
    setup, parameters = report.setup, report.setup.parameters
    hidden_count, class_weights = len(parameters.features.neurons), parameters.class_weights
    layer_sizes = " and ".join(f"{len(rows):,}" for rows in parameters.layer_weights[:-1])
    settings = [
        f"backpropagation through {layer_sizes} ReLU neurons" if layer_sizes else "",
        f"{report.core} core",
        f"rate η = {float(setup.rate):.15g}",
        f"margin {float(setup.margin):.15g}"
        + ("" if setup.margin or layer_sizes else " (the textbook rule)"),
        f"{parameters.weight_bits}-bit weights",
        format_count(hidden_count, "hidden neuron") if hidden_count else "",
        f"class weights c = {format_class_weights(class_weights)}" if class_weights else "",
        "a tie fires" if parameters.tie else "",
        "" if parameters.learns_bias else "fixed threshold",
    ]
    return [setting for setting in settings if setting]


def _list_coverage_notes(result: TrainResult, report: ReportData) -> list[str]:
    """Return a note for each kind of cycle or row that the report does not cover."""
    notes = []
    span = report.waveform.span
    if span.start > 0 or span.stop < result.cycles:
        notes.append(
            f"--trace-cycles limits this page to cycles {span.start:,} to {span.stop - 1:,} of the "
            f"run's {result.cycles:,}. The summary and the epoch charts cover the whole run."
        )
    excluded_rows = {
        "skipped for a missing value": len(result.skipped),
        "held out": result.holdout.rows if result.holdout else 0,
        "dropped for a clipped value": result.rows - len(report.samples),
    }
    reasons = [
        f"{format_count(count, 'row')} {reason}" for reason, count in excluded_rows.items() if count
    ]
    if reasons:
        notes.append(
            f"The circuit learns from {format_count(len(report.samples), 'row')}. "
            f"Not shown: {', '.join(reasons)}."
        )
    return notes


def _get_track(waveform: Waveform, path: str) -> Track:
    return next(track for track in waveform.tracks if track.variable.path == f"learner.{path}")


def _describe_terms(report: ReportData) -> tuple[list[dict[str, object]], list[Track]]:
    """Describe the bias and each traced weight, and build tracks for the derived features shown."""
    features, encoding = report.setup.parameters.features, report.samples.encoding
    traced_names = {track.variable.name for track in report.waveform.tracks}
    formulas = get_formula_names(features, features.inputs)
    names = get_formula_names(features, encoding.names, "·")
    terms: list[dict[str, object]] = [{"weight": "b", "label": "b", "name": "bias input"}]
    feature_tracks = []
    for weight_index, driver in enumerate(features.drivers, 1):
        if f"w{weight_index}" not in traced_names:
            break
        operands = formulas[driver].split("*")
        factors = tuple(
            features.inputs.index(operand) for operand in operands if operand in features.inputs
        )
        if len(factors) != 1 and weight_index <= _MAX_DATAPATH_FEATURES:
            feature_tracks.append(_build_feature_track(report, weight_index))
        terms.append(
            {
                "weight": f"w{weight_index}",
                "label": format_weight_label(factors) if factors else f"w{weight_index}",
                "name": escape_unprintable(names[driver]),
                "source": f"real.{operands[0]}"
                if len(factors) == 1
                else f"features.f{weight_index}",
                "isScaled": any(encoding.inputs[index].scaled for index in factors),
            }
        )
    return terms, feature_tracks


def _build_feature_track(report: ReportData, weight_index: int) -> Track:
    """Return the track of one feature's value in the latest decision."""
    steps = _trim_before_first_decision(_get_track(report.waveform, "codes.step"), report.waveform)
    column = np.concatenate(
        [batch[:, weight_index - 1] for _, batch in report.samples.features.iter_batches()]
    )
    values = column[steps.values.astype(int) % len(column)] / report.setup.parameters.one
    change_indices = find_change_indices(values.astype(float))
    variable = Variable(("learner", "features"), f"f{weight_index}", 0)
    return Track(
        variable, steps.axis, steps.times[change_indices], values[change_indices].astype(float)
    )


def _trim_decision_tracks(waveform: Waveform) -> list[Track]:
    """Return the tracks, with those that latch a decision undefined before the first decision."""
    latched_names = ("step", "target", "u", "y", "rival")
    return [
        _trim_before_first_decision(track, waveform)
        if track.variable.name in latched_names or track.variable.name.startswith("x")
        else track
        for track in waveform.tracks
    ]


def _trim_before_first_decision(track: Track, waveform: Waveform) -> Track:
    decide, steps = (_get_track(waveform, f"codes.{name}") for name in ("decide", "step"))
    decision_times = decide.times[decide.values == 1]
    if len(decision_times) and not steps.slice_time(decision_times[0], np.inf).values[0]:
        return track.slice_time(decision_times[0], np.inf)
    if not len(decision_times) and not steps.values[0]:
        return replace(track, times=track.times[:0], values=track.values[:0])
    return track


def _build_epoch_waveform(report: ReportData) -> Waveform:
    """Return the statistics as tracks on an axis of epochs. They are NaN after a run ends."""
    statistics_by_scope = {"circuit": report.statistics, "float": report.float_statistics}
    curves = {
        scope: statistics.get_learning_curve() for scope, statistics in statistics_by_scope.items()
    }
    span = range(
        1, 1 + max(statistics.history[-1].epoch for statistics in statistics_by_scope.values())
    )
    bounds = np.array([span.start, span.stop], float)
    axis, tracks = Axis(bounds, bounds, "epoch"), []
    for scope, rows in curves.items():
        for name, row in zip(_STATISTIC_NAMES, rows, strict=True):
            values = np.append(row, np.nan)
            change_indices = find_change_indices(values)
            tracks.append(
                Track(
                    Variable((scope,), name, 0), axis, change_indices + 1.0, values[change_indices]
                )
            )
    recorded_count = max(rows.shape[1] for rows in curves.values())
    return Waveform(tuple(tracks), axis, span, (span[:recorded_count],))
