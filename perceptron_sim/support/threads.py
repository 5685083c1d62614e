"""Overlaps Python code with calls into Arrow, NumPy and LLVM, which release the GIL."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor


def run_in_background[T](function: Callable[[], T]) -> Future[T]:
    """Call ``function`` on a new thread, and return the future of its result."""
    executor = ThreadPoolExecutor(1)
    future = executor.submit(function)
    executor.shutdown(wait=False)
    return future
