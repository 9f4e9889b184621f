"""Measure a worker from outside: time, memory and disk, which it could misreport itself."""

import math
import os
import stat
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from autograder import limits
from autograder.worker.users import strays

# What the loop in `slowness` takes on the machine that the limits were chosen for.
YARDSTICK_SECONDS = 0.02


@cache
def slowness() -> float:
    """How many times slower this processor is than the one that the limits were chosen for."""
    started = time.thread_time()
    sum(number * number for number in range(400_000))
    return min(max((time.thread_time() - started) / YARDSTICK_SECONDS, 1.0), limits.MOST_SLOWNESS)


class Watchdog:
    def __init__(self, pid: int, scratch: Path) -> None:
        self.process = psutil.Process(pid)
        self.scratch = scratch
        self.memory_at_start = self._memory()
        self.rest()

    def rest(self) -> None:
        """No call is running, so no clock is."""
        self.started = self.cpu_at_start = self.deadline = math.inf

    def time_a_call(self, deadline: float) -> None:
        with suppress(psutil.Error):
            self.cpu_at_start = self._cpu()
        self.started, self.deadline = time.monotonic(), deadline

    def complaint(self) -> str | None:
        """Why the worker must be stopped now, if it must."""
        with suppress(psutil.Error):
            if self._memory() - self.memory_at_start > limits.MEMORY_BYTES:
                return f"It used more than {limits.MEMORY_BYTES // limits.MB} MB of memory."
            # Processor time, unlike the clock, does not run faster on a busy or throttled machine.
            cpu, waited = self._cpu() - self.cpu_at_start, time.monotonic() - self.started
            busy = cpu > limits.CALL_CPU_SECONDS and cpu > limits.CALL_CPU_SECONDS * slowness()
            if busy or waited > limits.CALL_WALL_SECONDS:
                return f"It timed out after {waited:.0f} seconds. Is there an endless loop?"
        if time.monotonic() > self.deadline:
            return "It timed out: this task has used all the time that the run can spare."
        return self.disk_complaint()

    def disk_complaint(self) -> str | None:
        waiting = [str(path) for path in {self.scratch, *strays(self.process.pid)}]
        size = entries = 0
        while waiting and size <= limits.SCRATCH_BYTES:
            path, entries = waiting.pop(), entries + 1
            if entries + len(waiting) > limits.SCRATCH_ENTRIES:
                return f"It made more than {limits.SCRATCH_ENTRIES} files and folders."
            try:
                status = os.lstat(path)
                size += status.st_size
                if stat.S_ISDIR(status.st_mode):
                    waiting += [entry.path for entry in os.scandir(path)]
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError:
                return "It made a folder that the grader cannot measure."
        if size > limits.SCRATCH_BYTES:
            return f"It wrote more than {limits.SCRATCH_BYTES // limits.MB} MB to disk."
        return None

    def _cpu(self) -> float:
        return float(sum(self.process.cpu_times()[:2]))

    def _memory(self) -> int:
        return int(self.process.memory_info().rss)
