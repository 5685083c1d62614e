"""The folded core for networks whose hidden layers learn by backpropagation."""

from .backprop_core import BackpropLearner

__all__ = ["BackpropLearner"]
