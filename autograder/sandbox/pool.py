"""Run jobs on all cores. On Linux they share the TensorFlow import, if that has been begun."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from typing import TypeVar

from rich.console import Console
from rich.progress import track

from autograder.errors import GraderFault
from autograder.sandbox import launch

Job = TypeVar("Job")
Result = TypeVar("Result")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_all_cores(
    work: Callable[[Job], Result], jobs: Sequence[Job], title: str
) -> Iterator[tuple[Job, Result]]:
    """Each job with its result, as they finish, under a progress bar."""
    if not jobs:
        return
    launch.warm_up(tensorflow=False)
    context = multiprocessing.get_context("fork" if launch.FORKS else "spawn")
    pool = ProcessPoolExecutor(min(cores(), len(jobs)), context, initializer=_end_with_parent)
    others = multiprocessing.active_children()
    try:
        waiting = {pool.submit(work, job): job for job in jobs}
        console = Console(stderr=True)
        for done in track(as_completed(waiting), title, len(jobs), console=console, transient=True):
            yield waiting.pop(done), done.result()
    except BaseException as error:
        for process in {*multiprocessing.active_children()} - {*others}:
            process.terminate()
        if isinstance(error, BrokenProcessPool):
            raise GraderFault(f"{title} stopped: one of its processes was killed.") from error
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _end_with_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to act on

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=wait, daemon=True).start()
