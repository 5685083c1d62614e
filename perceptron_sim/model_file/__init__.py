"""The model file: its schema, its serialization and the migration of older versions."""

from .classifier import Classifier, load

__all__ = ["Classifier", "load"]
