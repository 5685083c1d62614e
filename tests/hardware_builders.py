"""Builds learners and Verilog modules from the keywords of ``export``."""

from perceptron_sim.backends.learner_design import resolve_learner
from perceptron_sim.backends.module_builder import build_verilog_module
from perceptron_sim.options.option_groups import HardwareOptions


def build_learner(design=None, **keywords):
    return resolve_learner(design, HardwareOptions.from_keywords(**keywords))


def build_module(design=None, **keywords):
    return build_verilog_module(design, HardwareOptions.from_keywords(**keywords))
