"""The Rich console that prints command results."""

from importlib import import_module
from typing import Any

from rich.console import Console


class ResultConsole(Console):
    """A console with markup disabled, so that user-supplied text is printed literally."""

    def __init__(self, **options: Any) -> None:
        super().__init__(markup=False, highlight=False, emoji=False, **options)

    def show_result(self, command: str, result: object) -> None:
        """Print ``result`` with the view function of ``command``."""
        getattr(import_module(f".{command}_view", __package__), f"show_{command}")(self, result)

    def on_broken_pipe(self) -> None:
        """Raise ``BrokenPipeError``; Rich's default handler would exit the process."""
        raise BrokenPipeError
