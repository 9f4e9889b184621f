"""One submission's workers: started when first needed, and replaced when they die."""

import math
from typing import Any

from autograder.checks import Case, Probe
from autograder.course import Assignment, Layout
from autograder.errors import GraderFault
from autograder.judge.diagnose import describe_error
from autograder.judge.remote import Stopped, Terms, WantsTensorFlow, Worker
from autograder.upload.modules import Submission
from autograder.wire import Raised


def tree_settings(assignment: Assignment, layout: Layout, submission: Submission) -> dict[str, Any]:
    """What a worker is told of the submission."""
    return {
        "sources": _as_text(submission.sources),
        "notebook": layout.notebook,
        "cells": submission.cells,
        "probes": _as_text({p.name: p.read_bytes() for p in assignment.probes.glob("*.py")}),
        "known": sorted({*layout.files, *layout.provided}),
        "packages": assignment.packages,
    }


class Workers:
    def __init__(
        self, assignment: Assignment, layout: Layout, submission: Submission, terms: Terms
    ) -> None:
        self.terms = terms
        self.printed = ""
        self.measures: list[str] = []
        self._needs_tensorflow = set(layout.needs_tensorflow)
        self._running: dict[bool, Worker] = {}
        self._task_files = set(layout.files)
        self._fatal: dict[str, str] = {}
        self._tree = tree_settings(assignment, layout, submission) | {"fatal": self._fatal}

    def run(
        self,
        probe: Probe,
        file: str,
        cases: list[Case],
        stand_in: bool = False,
        deadline: float = math.inf,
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
            tensorflow = file in self._needs_tensorflow
            worker = self._worker(tensorflow)
            try:
                outcomes += worker.ask(request | {"cases": cases[len(outcomes) :]}, deadline)
            except WantsTensorFlow:
                self._needs_tensorflow.add(file)
                if tensorflow:
                    return [Raised("", "It removed TensorFlow from the grader.")] * len(cases)
                worker.close()
                continue
            except Stopped as stopped:
                # A file that hangs or crashes on import must not cost the files that import it.
                if stopped.importing not in self._task_files - self._fatal.keys():
                    raise
                cause = describe_error(stopped.raised)
                self._fatal[stopped.importing] = f"{stopped.importing} cannot be imported. {cause}"
                continue
            finally:
                self.printed, worker.printed = (self.printed + worker.printed)[:10_000], ""
            if self.terms.interactive and getattr(outcomes[-1], "kind", "") == "BdbQuit":
                raise KeyboardInterrupt("You quit the debugger.")
            if worker.ended.is_set() and isinstance(outcomes[-1], Raised):
                outcomes += outcomes[-1:] * (len(cases) - len(outcomes))  # once is enough
        return outcomes

    def close(self) -> None:
        for worker in self._running.values():
            worker.close()

    def _worker(self, tensorflow: bool) -> Worker:
        worker = self._running.get(tensorflow)
        if worker is None or worker.ended.is_set():
            if worker:
                worker.close()
            try:
                worker = self._running[tensorflow] = Worker(tensorflow, self.terms, self._tree)
            except OSError as error:
                raise GraderFault(f"A worker could not start: {error}") from error
            self.measures = worker.measures
        return worker


def _as_text(files: dict[str, bytes]) -> dict[str, str]:
    """Latin-1 carries any bytes unchanged. Decoding them is left to Python's own importer."""
    return {path: content.decode("latin-1") for path, content in files.items()}
