"""Which failures of a worker the machine may have caused, and a trial that shows whether it can."""

import re
import shutil
import signal
import tempfile
from dataclasses import dataclass
from typing import Any

from autograder import limits
from autograder.errors import GraderFault
from autograder.sandbox.remote import Stopped, Terms, Worker
from autograder.sandbox.watchdog import Clock
from autograder.wire import Raised
from autograder.worker.state import OUT_OF_MEMORY

CRASHES = (signal.SIGSEGV, signal.SIGABRT)
FAILED_IMPORTS = ("ImportError", "ModuleNotFoundError", "PermissionError", "OSError")
LOADED = ("tensorflow", "keras")  # before any worker starts
LONGEST_TRIAL_SECONDS = 4.0
# A submission of our own, which takes what honest work needs and is busy for a while.
WORK = f"""
import importlib.util, os, pathlib, time
def fail(error):
    raise error
def work(seconds, packages):
    for package in packages:
        if not (spec := importlib.util.find_spec(package)):
            raise ImportError(package + " is not installed.")
        for top in spec.submodule_search_locations or []:
            for folder, _, names in os.walk(top, onerror=fail):
                for name in [name for name in names if name.endswith((".py", ".so"))]:
                    pathlib.Path(folder, name).read_bytes()
    pathlib.Path("file").write_bytes(b"1" * {limits.NEEDED_DISK_BYTES})
    held = b"1" * {limits.NEEDED_MEMORY_BYTES}
    end = time.monotonic() + seconds
    while time.monotonic() < end: pass
"""
TREE: dict[str, Any] = {
    "sources": {"own/__init__.py": "", "own/work.py": WORK},
    "probes": {"trial.py": "def run(tree, **case): tree.get('work')(**case)"},
    "known": ["own/work.py"],
    "notebook": "",
    "cells": None,
    "fatal": {},
}
REQUEST = {"probe": "trial.run", "settings": {}, "file": "own/work.py", "stand_in": False}


@dataclass(frozen=True)
class Doubt:
    """What may have gone wrong with the machine. It holds none of the submission's words."""

    status: int | None = None  # of a worker that died
    memory: bool = False
    disk: bool = False
    packages: tuple[str, ...] = ()  # allowed ones, which may be missing or unreadable


def doubt_about(outcomes: list[Any], status: int | None, allowed: list[str]) -> Doubt | None:
    errors = [each for each in outcomes if isinstance(each, Raised) and not each.unwritten]
    if not errors:
        return None
    kinds = {error.kind for error in errors}
    # Libraries turn a full disk into errors of any kind.
    full = shutil.disk_usage(tempfile.gettempdir()).free < limits.NEEDED_DISK_BYTES
    named = {
        word for e in errors if e.kind in FAILED_IMPORTS for word in re.findall(r"\w+", e.text)
    }
    packages = tuple(name for name in allowed if name in named and name not in LOADED)
    doubt = Doubt(status, not kinds.isdisjoint(OUT_OF_MEMORY), full or "OSError" in kinds, packages)
    return None if doubt == Doubt() else doubt


def try_the_machine(doubt: Doubt, lasted: float, tensorflow: bool, terms: Terms) -> float:
    """Raises GraderFault unless the trial passes. Returns the time that it took.

    Anyone can send most signals. So after a call that `lasted` until one came, the trial lives
    long enough to get one too.
    """
    killed = doubt.status is not None and doubt.status < 0 and -doubt.status not in CRASHES
    seconds = min(2 * lasted + 0.5, LONGEST_TRIAL_SECONDS) if killed else 0.0
    case = {"seconds": seconds, "packages": doubt.packages}
    clock = Clock()
    trial = Worker(tensorflow, terms.unattended, TREE | {"packages": doubt.packages}, clock)
    try:
        [outcome] = trial.ask(REQUEST | {"cases": [case]})
        why = f"{outcome.kind}: {outcome.text}" if isinstance(outcome, Raised) else None
    except Stopped:
        why = trial.last_words()
    finally:
        trial.close()
    if why:
        raise GraderFault(f"This machine cannot run a worker. {why}")
    return clock.in_workers
