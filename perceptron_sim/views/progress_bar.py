"""A progress bar that appears after ``DISPLAY_DELAY_SECONDS``."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from time import monotonic
from typing import Any

DISPLAY_DELAY_SECONDS = 0.5


@contextmanager
def show_progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a callback ``(completed, total)`` that draws a bar named ``label`` on stderr."""
    start_time = monotonic()
    bar: Any = None
    is_terminal = sys.stderr is not None and sys.stderr.isatty()

    def update_progress(completed: int, total: int) -> None:
        nonlocal bar
        if bar is None and is_terminal and monotonic() - start_time > DISPLAY_DELAY_SECONDS:
            from rich.console import Console
            from rich.progress import Progress

            console = Console(stderr=True)
            bar = Progress(console=console, transient=True, disable=not console.is_terminal)
            stack.enter_context(bar).add_task(label)
        if bar is not None:
            bar.update(0, completed=completed, total=total)

    with ExitStack() as stack:
        yield update_progress
