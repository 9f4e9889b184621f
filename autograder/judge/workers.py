"""One submission's workers: started when first needed, and replaced when they die."""

import re
import shutil
import signal
import tempfile
import time
from functools import cache
from typing import Any

from autograder import limits
from autograder.checks import Case, Probe
from autograder.course import Assignment, Layout, matching
from autograder.errors import GraderFault
from autograder.judge.diagnose import describe_error
from autograder.judge.remote import Stopped, Terms, WantsTensorFlow, Worker
from autograder.judge.watchdog import Clock
from autograder.upload.modules import Submission
from autograder.wire import Raised
from autograder.worker.state import OUT_OF_MEMORY

MOST_NOTES = 12
CRASHES = (signal.SIGSEGV, signal.SIGABRT)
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
TRIAL: dict[str, Any] = {
    "sources": {"own/__init__.py": "", "own/work.py": WORK},
    "probes": {"trial.py": "def run(tree, **case): tree.get('work')(**case)"},
    "known": ["own/work.py"],
    "notebook": "",
    "cells": None,
    "fatal": {},
}


def tree_settings(assignment: Assignment, layout: Layout, submission: Submission) -> dict[str, Any]:
    """What a worker is told of the submission."""
    probes = {
        path.name: _sound(path.read_bytes(), path) for path in matching(assignment.probes, "*.py")
    }
    return {
        "sources": _as_text(submission.sources),
        "notebook": layout.notebook,
        "cells": submission.cells,
        "probes": _as_text(probes),
        "known": sorted({*layout.files, *layout.provided}),
        "packages": assignment.packages,
    }


@cache
def _sound(probe: bytes, path: object) -> bytes:
    """In the worker, a damaged probe's error would pass for the student's."""
    try:
        compile(probe, str(path), "exec")
    except (SyntaxError, ValueError) as error:
        raise GraderFault(f"{path} is damaged: {error}") from error
    return probe


class Workers:
    """Staff-only inputs go to workers of their own, from which only outcomes ever come back."""

    def __init__(
        self, assignment: Assignment, layout: Layout, submission: Submission, terms: Terms
    ) -> None:
        self.terms = terms
        self.clock = Clock()
        self.printed = ""
        self.passed_over: dict[str, Raised] = {}
        self.measures: list[str] = []
        self._needs_tensorflow = set(layout.needs_tensorflow)
        self._running: dict[bool, tuple[bool, Worker]] = {}  # by secrecy; has it TensorFlow?
        self._fatal: dict[bool, dict[str, str]] = {False: {}, True: {}}
        self._own_doing: set[tuple[str, int | str]] = set()  # a file, and how it is known to fail
        self._libraries = sorted(
            {*assignment.packages} - {"tensorflow", "keras"}
        )  # those are loaded
        self._tree = tree_settings(assignment, layout, submission)

    def run(
        self,
        probe: Probe,
        file: str,
        cases: list[Case],
        stand_in: bool = False,
        secret: bool = False,
    ) -> list[Any]:
        """One outcome for each case: a value, or `Raised`. Raises `Stopped` if the worker dies."""
        request = {
            "probe": probe.function,
            "settings": probe.settings,
            "file": file,
            "stand_in": stand_in,
        }
        outcomes: list[Any] = []
        while len(outcomes) < len(cases):
            try:
                found, ended = self._ask(request | {"cases": cases[len(outcomes) :]}, secret)
            except WantsTensorFlow:
                if file in self._needs_tensorflow:
                    return [Raised("", "It removed TensorFlow from the grader.")] * len(cases)
                self._needs_tensorflow.add(file)
                continue
            except Stopped as stopped:
                if not stopped.place or stopped.place in self._fatal[secret]:
                    raise
                self._fatal[secret][stopped.place] = describe_error(stopped.raised)
                continue
            outcomes += found
            if self.terms.interactive and getattr(outcomes[-1], "kind", "") == "BdbQuit":
                raise KeyboardInterrupt("You quit the debugger.")
            if ended and isinstance(outcomes[-1], Raised):
                outcomes += outcomes[-1:] * (len(cases) - len(outcomes))  # once is enough
        return outcomes

    def close(self) -> None:
        while self._running:
            self._running.popitem()[1][1].close()

    def _ask(self, request: dict[str, Any], secret: bool) -> tuple[list[Any], bool]:
        """The outcomes, and whether the worker has ended.

        What may be an accident is the submission's doing only if it keeps happening on a machine
        that is proved sound each time.
        """
        tensorflow = request["file"] in self._needs_tensorflow
        for attempt in range(1, limits.ATTEMPTS + 1):
            if self.clock.run_out:
                raise Stopped(Raised("", "Not run, because this task has timed out."), slow=True)
            started, worker = time.monotonic(), self._worker(tensorflow, secret)
            found, stopped = [], None
            try:
                found = worker.ask(request)
            except Stopped as error:
                stopped = error
            ended = worker.ended.is_set()
            failures = [stopped.raised] if stopped else [*found, *worker.passed_over.values()]
            doubt: int | str | None = next(filter(None, map(_doubt, failures)), None)
            packages = [name for name in self._libraries if any(_blames(f, name) for f in failures)]
            doubt = doubt or next(iter(packages), None)
            doubt = doubt if not stopped or stopped.status is None else stopped.status
            if doubt is None or (request["file"], doubt) in self._own_doing:
                break
            # Anyone can send most signals, so the trial lives long enough to get one too.
            killed = isinstance(doubt, int) and doubt < 0 and -doubt not in CRASHES
            self._try_the_machine(
                tensorflow, killed * (2 * (time.monotonic() - started) + 0.5), packages
            )
            if attempt == limits.ATTEMPTS:
                self._own_doing.add((request["file"], doubt))
        if not secret:
            self.printed, worker.printed = (self.printed + worker.printed)[:10_000], ""
            self.passed_over = dict([*(self.passed_over | worker.passed_over).items()][:MOST_NOTES])
        if stopped:
            raise stopped
        return found, ended

    def _try_the_machine(self, tensorflow: bool, seconds: float, packages: list[str]) -> None:
        """Run the trial in a worker. All that the submission held is freed first, so nothing
        that it does can make this fail."""
        self.close()
        trial = Worker(
            tensorflow, self.terms.unattended, TRIAL | {"packages": packages}, clock := Clock()
        )
        case = {"seconds": min(seconds, LONGEST_TRIAL_SECONDS), "packages": packages}
        try:
            request = {
                "probe": "trial.run",
                "settings": {},
                "file": "own/work.py",
                "stand_in": False,
            }
            if isinstance(outcome := trial.ask(request | {"cases": [case]})[0], Raised):
                raise GraderFault(
                    f"This machine cannot run a worker. {outcome.kind}: {outcome.text}"
                )
        except Stopped:
            raise GraderFault(f"This machine cannot run a worker. {trial.last_words()}") from None
        finally:
            trial.close()
        self.clock.in_workers += clock.in_workers

    def _worker(self, tensorflow: bool, secret: bool) -> Worker:
        """There are two at most, which keeps memory low."""
        kind, worker = self._running.get(secret, (None, None))
        if worker is None or kind != tensorflow or worker.ended.is_set():
            if worker:
                worker.close()
            terms = self.terms.unattended if secret else self.terms
            tree = self._tree | {"fatal": self._fatal[False] | self._fatal[secret]}
            worker = Worker(tensorflow, terms, tree, self.clock)
            self._running[secret], self.measures = (tensorflow, worker), worker.measures
        return worker


def _doubt(outcome: Any) -> str | None:
    """What the machine may have lacked. Libraries turn a full disk into errors of any kind."""
    if not isinstance(outcome, Raised) or outcome.unwritten:
        return None
    if outcome.kind in OUT_OF_MEMORY:
        return "memory"
    full = shutil.disk_usage(tempfile.gettempdir()).free < limits.NEEDED_DISK_BYTES
    return "disk" if full or outcome.kind == "OSError" else None


def _blames(outcome: Any, package: str) -> bool:
    """Whether this is how a package would fail that is not installed, or cannot be read."""
    kinds = ("ImportError", "ModuleNotFoundError", "PermissionError", "OSError")
    return getattr(outcome, "kind", "") in kinds and package in re.findall(r"\w+", outcome.text)


def _as_text(files: dict[str, bytes]) -> dict[str, str]:
    """Latin-1 carries any bytes unchanged. Decoding them is left to Python's own importer."""
    return {path: content.decode("latin-1") for path, content in files.items()}
