"""The command line. Nothing heavy is imported until a command runs."""

from .command_definitions import cli
from .entry_point import main, run

__all__ = ["cli", "main", "run"]
