"""Measure a worker from outside: time, memory and disk, which it could misreport itself."""

import math
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psutil

from autograder import limits
from autograder.sandbox.users import has_company, strays
from autograder.worker.scratch import excess

# What the loop in `slowness` takes on the machine that the limits were chosen for.
YARDSTICK_SECONDS = 0.02
START_SECONDS = 0.5  # the most that a new worker costs; a spawned one first imports TensorFlow
LONGEST_LOOK_AWAY = 0.3  # after a longer one, the judge itself was suspended or starved


@cache
def slowness() -> float:
    """How many times slower this processor is than the one that the limits were chosen for."""
    started = time.thread_time()
    sum(number * number for number in range(400_000))
    return min(max((time.thread_time() - started) / YARDSTICK_SECONDS, 1.0), limits.MOST_SLOWNESS)


class Clock:
    """The time that a submission has had. It stands still while the machine does other things."""

    def __init__(self) -> None:
        self.deadline = math.inf
        self.in_workers = 0.0
        self._judge_at_start = time.process_time()

    @property
    def run_out(self) -> bool:
        return self.in_workers + time.process_time() - self._judge_at_start > self.deadline


@dataclass(frozen=True)
class Complaint:
    """Why a worker must be stopped."""

    text: str
    slow: bool = False
    kind: str = ""  # of the exception behind it, if any
    place: str = ""  # the top-level statement to blame, if any


@dataclass
class _Call:
    place: str
    cpu: float = 0.0
    blocked: float = 0.0


class Watchdog:
    def __init__(self, pid: int, scratch: Path, clock: Clock, may_fork: bool) -> None:
        self.process = psutil.Process(pid)
        self.scratch, self.clock, self.may_fork = scratch, clock, may_fork
        self.memory_at_start = self._memory()
        self._cpu, self._looked = self._cpu_so_far(), time.monotonic()
        clock.in_workers += min(self._cpu, START_SECONDS)
        self._call: _Call | None = None
        self._calls: dict[str, _Call] = {}

    def time_a_call(self, place: str) -> None:
        """Each top-level statement is a call of its own, while the call that led to it waits."""
        self._call = self._calls.setdefault(place, _Call(place))

    def rest(self) -> None:
        self._call, self._calls = None, {}

    def complaint(self) -> Complaint | None:
        """Charges the worker for the time since the last look, and holds it to the limits."""
        call, grown = self._call, 0
        with suppress(psutil.NoSuchProcess, FileNotFoundError, ProcessLookupError):
            grown = self._memory() - self.memory_at_start
            passed = min(time.monotonic() - self._looked, LONGEST_LOOK_AWAY)
            self._looked, cpu = time.monotonic(), self.charge()
            if call:
                blocked = max(passed - cpu, 0.0) if self._is_blocked() else 0.0
                self.clock.in_workers += blocked
                # After a long look away, the time may have been another call's.
                call.cpu += min(cpu, LONGEST_LOOK_AWAY)
                call.blocked += blocked
        place = call.place if call else ""
        if grown > limits.MEMORY_BYTES:
            return Complaint(
                f"It used more than {limits.MEMORY_BYTES // limits.MB} MB of memory.", place=place
            )
        if call:
            allowed, spent = limits.CALL_CPU_SECONDS, call.cpu + call.blocked
            busy = call.cpu > allowed and call.cpu > allowed * slowness()
            if busy or spent > limits.CALL_SECONDS:
                text = f"It timed out after {spent:.0f} seconds. Is there an endless loop?"
                return Complaint(text, slow=True, place=place)
            if self.clock.run_out:
                text = "It timed out: this task has used all the time that the run can spare."
                return Complaint(text, slow=True)
        return Complaint(said, place=place) if (said := self.disk_complaint()) else None

    def charge(self) -> float:
        """Puts the processor time since the last charge on the clock, and returns it."""
        before, self._cpu = self._cpu, self._cpu_so_far()
        self.clock.in_workers += self._cpu - before
        return self._cpu - before

    def _is_blocked(self) -> bool:
        """Whether the worker is waiting by its own doing, and not for its turn on a processor."""
        if sys.platform != "linux":  # the others do not say what a thread is waiting for
            return True
        states = set()
        for thread in Path(f"/proc/{self.process.pid}/task").iterdir():
            with suppress(FileNotFoundError, ProcessLookupError):
                states.add((thread / "stat").read_bytes().rpartition(b")")[2][1:2])
        if b"T" in states:  # whoever stopped it, it goes on: so stopping itself gains it nothing
            self.process.resume()
        return b"R" not in states or (self.may_fork and has_company(self.process.pid))

    def disk_complaint(self) -> str | None:
        return excess({self.scratch, *strays(self.process.pid)})

    def _cpu_so_far(self) -> float:
        return float(sum(self.process.cpu_times()[:2]))

    def _memory(self) -> int:
        return int(self.process.memory_info().rss)
