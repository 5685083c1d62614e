"""Runs jobs on all CPUs, and terminates the worker processes on every exit path."""

import os
import signal
import sys
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from threading import Thread
from typing import Any

from ..support.threads import run_in_background

type JobQueue[T] = deque[tuple[Callable[[], T], Future[T]]]


def run_jobs[T](jobs: Sequence[Callable[[], T]], executor: Executor | None) -> Generator[T]:
    """Yield each job's result in order, from ``executor`` or else from all CPUs.

    Closing the generator cancels the remaining jobs.
    """
    futures: list[Future[T]] = []
    try:
        if executor:
            futures += map(executor.submit, jobs)
            yield from (future.result() for future in futures)
        else:
            yield from _run_on_all_cpus(jobs)
    except BrokenExecutor:
        raise ChildProcessError(
            "a worker was killed, most likely for lack of memory; use fewer rows or columns"
        ) from None
    finally:
        for future in futures:
            future.cancel()


def _run_on_all_cpus[T](jobs: Sequence[Callable[[], T]]) -> Iterator[T]:
    """Run jobs in workers and in this process, as starting a worker costs several short jobs."""
    futures: list[Future[T]] = [Future() for _ in jobs]
    queue = deque(zip(jobs, futures, strict=True))
    with _open_worker_pool(queue):
        for future in futures:
            while not future.done() and _run_next_job(queue, lambda job: job()):
                pass
            yield future.result()


def _run_next_job[T](queue: JobQueue[T], run: Callable[[Callable[[], T]], T]) -> bool:
    """Run the next job and set its future. Return False if the queue is empty."""
    try:
        job, future = queue.popleft()
    except IndexError:
        return False
    try:
        future.set_result(run(job))
    except Exception as error:
        future.set_exception(error)
        queue.clear()  # earlier jobs have started, and no later result will be requested
    return True


@contextmanager
def _open_worker_pool(queue: JobQueue[Any]) -> Iterator[None]:
    """Consume ``queue`` with one worker process for each other CPU, until the block exits."""
    # Unlike the standard library's pool, loky's needs no `if __name__` guard in a caller's script.
    from loky import ProcessPoolExecutor, cpu_count

    worker_count = min(cpu_count(), len(queue)) - 1
    if not worker_count:
        yield
        return
    pool = ProcessPoolExecutor(
        worker_count, initializer=_initialize_worker, initargs=(os.getpid(),)
    )

    def feed_worker(startup: Future[int]) -> None:
        startup.result()
        while _run_next_job(queue, lambda job: pool.submit(job).result()):
            pass

    try:
        for startup in run_in_background(partial(_launch_workers, pool, worker_count)).result():
            run_in_background(partial(feed_worker, startup))
        yield
    finally:
        queue.clear()
        pool.shutdown(kill_workers=True)


def _launch_workers(pool: Executor, worker_count: int) -> list[Future[int]]:
    """Start the workers with SIGINT blocked: they inherit this thread's signal mask."""
    if sys.platform != "win32":
        from multiprocessing.resource_tracker import ensure_running

        ensure_running()  # starting the tracker later would unblock SIGINT
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    return [pool.submit(os.getpid) for _ in range(worker_count)]


def _initialize_worker(parent_pid: int) -> None:
    """Ignore SIGINT, terminate when the parent exits, and preload the sweep's modules."""
    import psutil

    def watch_parent() -> None:
        with suppress(psutil.NoSuchProcess):
            while psutil.Process(parent_pid).status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        psutil.Process().terminate()

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=watch_parent, daemon=True).start()
    import_module(".width_sweep", __package__)
