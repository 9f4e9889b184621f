"""Settle each comparison that a check makes, for one submission."""

import math
import time
from collections import Counter
from pathlib import Path
from typing import Any

from autograder import limits
from autograder.checks import Case, Comparison, Probe
from autograder.course import Assignment
from autograder.goldens import Goldens, open_goldens
from autograder.judge.diagnose import (
    describe_error,
    describe_faults,
    describe_passing_over,
    recognise,
)
from autograder.judge.results import CheckResult
from autograder.judge.verdict import faults_by_reading
from autograder.judge.workers import Workers
from autograder.sandbox.remote import Stopped, Terms
from autograder.text import shorten
from autograder.upload.read import read_upload
from autograder.wire import Raised

ONLY_PUBLIC = (
    "This holds for the inputs in the handout, but not for others of the same kind. "
    "Does your code rely on particular values or sizes?"
)
MIXED_READINGS = (
    "This is right under one accepted reading of the task, but an earlier check saw another. "
    "Keep to one reading throughout."
)


class Failed(Exception):
    def __init__(self, message: str, mistake: str | None = None) -> None:
        super().__init__(message)
        self.mistake = mistake


class ToDo(Failed):
    """The task has not been started."""


class Judge:
    """Raises Refusal if the upload cannot be graded. Call `begin` before each check."""

    def __init__(
        self, assignment: Assignment, upload: Path, terms: Terms, staff_inputs: bool
    ) -> None:
        self.started = time.monotonic()
        self.public = open_goldens(assignment.public_goldens)
        self.staff = open_goldens(assignment.staff_goldens) if staff_inputs else None
        layout = self.public.layout
        self._provided = layout.provided.keys() - layout.editable
        self.submission = read_upload(upload, layout)
        self.workers = Workers(assignment, layout, self.submission, terms)
        self._readings: dict[tuple[str, ...], set[int]] = {}
        self._timeouts: Counter[tuple[str, ...]] = Counter()

    def begin(self, check: CheckResult, everything: list[CheckResult]) -> None:
        self._check, self._everything, self._comparisons = check, everything, 0
        self.workers.printed = ""
        # Time is kept back for each later task, so that no hang can cost them their points.
        later = {other.tasks for other in everything if other.status == "not run"} - {check.tasks}
        allowed = limits.GRADE_SECONDS - len(later) * limits.TASK_RESERVE_SECONDS
        self.workers.clock.deadline = math.inf if self.workers.terms.interactive else allowed

    @property
    def notes(self) -> list[str]:
        """None is about provided code, which may import packages that only training needs."""
        return self.submission.notes + [
            describe_passing_over(line, raised)
            for line, raised in self.workers.passed_over.items()
            if line.partition(", line")[0] not in self._provided
        ]

    def observe(self, probe: Probe, case: Case) -> Any:
        [outcome] = self._run(probe, [case], not self._passed(probe.uses))
        if isinstance(outcome, Raised):
            raise Failed(describe_error(outcome))
        return outcome

    def settle(self, comparison: Comparison) -> None:
        key = f"{self._check.key}#{self._comparisons}"
        self._comparisons += 1
        if self._passed(comparison.probe.uses):
            self._settle(comparison, key, stand_in=False)
            return
        try:
            self._settle(comparison, key, stand_in=True)
        except ToDo:
            raise
        except Failed as failure:
            # Code that leans on a quirk of the student's other task is right as long as it works.
            if self._timeouts[self._check.tasks] or self._timed_out(comparison.probe.uses):
                raise
            try:
                self._settle(comparison, key, stand_in=False)
            except Failed:
                self._timeouts[self._check.tasks] = 0
                raise failure from None

    def _passed(self, tasks: tuple[str, ...]) -> bool:
        for task in tasks:
            statuses = {check.status for check in self._everything if task in check.tasks}
            if statuses != {"passed"}:
                return False
        return True

    def _timed_out(self, tasks: tuple[str, ...]) -> bool:
        return any(count and {*tasks} & {*group} for group, count in self._timeouts.items())

    def _settle(self, comparison: Comparison, key: str, stand_in: bool) -> None:
        tasks = self._check.tasks
        held = self._compare(self.public, comparison, key, stand_in, self._readings.get(tasks))
        if self.staff and comparison.drawn is not None:
            try:
                held = self._compare(self.staff, comparison, key, stand_in, held)
            except Failed:
                raise Failed(ONLY_PUBLIC) from None
        self._readings[tasks] = held

    def _compare(
        self,
        goldens: Goldens,
        comparison: Comparison,
        key: str,
        stand_in: bool,
        held: set[int] | None,
    ) -> set[int]:
        """Of the readings that the student has `held` to so far, those that these results fit."""
        expected = goldens.expected(key)
        outcomes = self._run(comparison.probe, expected.cases, stand_in, goldens is self.staff)
        faults = faults_by_reading(comparison, expected, outcomes)
        held = held or set(range(len(faults)))
        if fitting := {reading for reading in held if not faults[reading]}:
            return fitting
        if goldens is not self.public:
            raise Failed(ONLY_PUBLIC)
        nearest = min((faults[reading] for reading in sorted(held)), key=len)
        lines = [describe_faults(nearest, len(outcomes), comparison.probe.legend)]
        if mistake := recognise(outcomes, goldens.mistakes(key)):
            lines.append(mistake.hint)
        elif not all(faults):
            lines.append(MIXED_READINGS)
        raise Failed("\n".join(lines), mistake.id if mistake else None)

    def _run(
        self, probe: Probe, cases: list[Case], stand_in: bool, secret: bool = False
    ) -> list[Any]:
        check = self._check
        if problem := self.submission.problems.get(check.file):
            raise Failed(problem)
        if self._timeouts[check.tasks] >= limits.STOPS_PER_TASK:
            raise Failed("Not run, because this task has timed out.")
        try:
            outcomes = self.workers.run(probe, check.file, cases, stand_in, secret)
        except Stopped as stopped:
            self._timeouts[check.tasks] += stopped.slow
            raise Failed(describe_error(stopped.raised)) from None
        if all(isinstance(outcome, Raised) and outcome.unwritten for outcome in outcomes):
            raise ToDo("" if outcomes[0].kind else shorten(outcomes[0].text, 200))
        return outcomes
