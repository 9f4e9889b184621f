"""One submission's workers: started when first needed, and replaced when they die."""

import time
from functools import cache
from typing import Any

from autograder import limits
from autograder.course import Assignment, Layout
from autograder.errors import GraderFault
from autograder.judge.asking import Probe
from autograder.judge.verdict import Case
from autograder.sandbox.accidents import Doubt, doubt_about, try_the_machine
from autograder.sandbox.remote import Stopped, Terms, WantsTensorFlow, Worker
from autograder.sandbox.watchdog import Clock
from autograder.upload.modules import Sources
from autograder.wire import Raised

MOST_NOTES = 12


class OutOfTime(Exception):
    """The task has had its share of the time."""


def tree_settings(assignment: Assignment, layout: Layout, submission: Sources) -> dict[str, Any]:
    """What a worker is told of the submission."""
    probes = {path.name: _sound(path.read_bytes(), path) for path in assignment.probes}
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
        self, assignment: Assignment, layout: Layout, submission: Sources, terms: Terms
    ) -> None:
        self.terms = terms
        self.clock = Clock()
        self.printed, self.loads_quietly = "", False
        self.passed_over: dict[str, Raised] = {}
        self.measures: list[str] = []
        self._needs_tensorflow = set(layout.needs_tensorflow)
        self._running: dict[bool, Worker] = {}  # by whether it gets staff-only inputs
        self._fatal: dict[bool, dict[str, Raised]] = {False: {}, True: {}}
        self._own_doing: set[tuple[str, Doubt]] = set()  # a file, and how it is known to fail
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
            "loads_quietly": self.loads_quietly,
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
                self._fatal[secret][stopped.place] = stopped.raised
                continue
            outcomes += found
            if self.terms.interactive and getattr(outcomes[-1], "kind", "") == "BdbQuit":
                raise KeyboardInterrupt("You quit the debugger.")
            if ended and isinstance(outcomes[-1], Raised):
                outcomes += outcomes[-1:] * (len(cases) - len(outcomes))  # once is enough
        return outcomes

    def needs_tensorflow(self, file: str) -> bool:
        return file in self._needs_tensorflow

    def close(self) -> None:
        while self._running:
            self._running.popitem()[1].close()

    def _ask(self, request: dict[str, Any], secret: bool) -> tuple[list[Any], bool]:
        """The outcomes, and whether the worker has ended.

        What may be an accident is the submission's doing only if it keeps happening on a machine
        that is proved sound each time.
        """
        tensorflow = self.needs_tensorflow(request["file"])
        for attempt in range(1, limits.ATTEMPTS + 1):
            if self.clock.run_out:
                raise OutOfTime
            started, worker = time.monotonic(), self._worker(tensorflow, secret)
            found, stopped = [], None
            try:
                found = worker.ask(request)
            except Stopped as error:
                stopped = error
            ended = worker.ended.is_set()
            failures = [stopped.raised] if stopped else [*found, *worker.passed_over.values()]
            doubt = doubt_about(
                failures, stopped.status if stopped else None, self._tree["packages"]
            )
            if doubt is None or (request["file"], doubt) in self._own_doing:
                break
            lasted = time.monotonic() - started
            self.close()  # so that nothing which the submission holds can make the trial fail
            self.clock.in_workers += try_the_machine(doubt, lasted, tensorflow, self.terms)
            if attempt == limits.ATTEMPTS:
                self._own_doing.add((request["file"], doubt))
        if not secret:
            self.printed, worker.printed = (self.printed + worker.printed)[:10_000], ""
            self.passed_over = dict([*(self.passed_over | worker.passed_over).items()][:MOST_NOTES])
        if stopped:
            raise stopped
        return found, ended

    def _worker(self, tensorflow: bool, secret: bool) -> Worker:
        """There are two at most, which keeps memory low."""
        worker = self._running.get(secret)
        if worker is None or worker.tensorflow != tensorflow or worker.ended.is_set():
            if worker:
                worker.close()
            terms = self.terms.unattended if secret else self.terms
            tree = self._tree | {"fatal": self._fatal[False] | self._fatal[secret]}
            try:
                worker = Worker(tensorflow, terms, tree, self.clock)
            except (GraderFault, OSError):
                if not self._running.keys() - {secret}:
                    raise
                self.close()  # the other one may hold what this one needs, such as the disk
                worker = Worker(tensorflow, terms, tree, self.clock)
            self._running[secret] = worker
            self.measures = worker.measures
        return worker


def _as_text(files: dict[str, bytes]) -> dict[str, str]:
    """Latin-1 carries any bytes unchanged. Decoding them is left to Python's own importer."""
    return {path: content.decode("latin-1") for path, content in files.items()}
