"""The interfaces that are derived from the option declarations."""

from dataclasses import replace
from fractions import Fraction
from inspect import signature

import pytest

import perceptron_sim
from perceptron_sim import CircuitClassifier, export, train
from perceptron_sim.cli import cli
from perceptron_sim.options.command_options import PredictOptions, SweepOptions
from perceptron_sim.options.option_groups import TrainingOptions


@pytest.mark.parametrize("name", cli.commands)
def test_each_flag_is_a_parameter_of_the_function(name):
    flags = {parameter.name for parameter in cli.commands[name].params} - {"as_json"}
    assert flags <= signature(getattr(perceptron_sim, name)).parameters.keys()


@pytest.mark.parametrize("name", [*cli.commands, "CircuitClassifier"])
def test_each_parameter_is_documented(name):
    function = getattr(perceptron_sim, name)
    for parameter in signature(function).parameters:
        assert f"\n{parameter} : " in function.__doc__


@pytest.mark.parametrize("function", [train, CircuitClassifier])
def test_unknown_keyword_is_rejected_with_a_suggestion(function):
    with pytest.raises(TypeError, match=rf"{function.__name__}\(\).*'epoch'.*mean 'epochs'"):
        function(epoch=3)


def test_missing_required_keyword_is_rejected():
    with pytest.raises(TypeError, match=r"missing .* 'output'"):
        export("and")


def test_command_option_overrides_nested_option():
    sweep = SweepOptions.from_keywords(input_bits=4, epochs=7)
    assert (sweep.input_bits, sweep.training.input_bits, sweep.training.epochs) == ((4,), None, 7)
    predict = PredictOptions.from_keywords(encoding="cp1252")
    assert (predict.encoding, predict.circuit.encoding) == ("cp1252", None)


def test_parsed_options_survive_replace():
    options = TrainingOptions(rate="1/3", weights="0.1,2", input_format="s8", tie=True)
    assert (options.rate, options.weights) == (Fraction(1, 3), (Fraction(1, 10), 2))
    assert replace(options) == options
