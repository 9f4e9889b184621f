"""Settle each comparison that a check makes, for one submission."""

import math
import time
from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from autograder import limits, wire
from autograder.course import Assignment
from autograder.goldens import Goldens, open_goldens, open_layout
from autograder.judge.asking import Comparison, Probe
from autograder.judge.exact import faults_by_reading, hint_for, verdict_on
from autograder.judge.experiment import Run, conduct
from autograder.judge.grounds import Measurement
from autograder.judge.results import CheckResult, Footing
from autograder.judge.verdict import Case, Failed, Kind, Remark, ToDo, Verdict, crash
from autograder.judge.workers import OutOfTime, Workers
from autograder.sandbox.memory import cap_lifted, memory_capped
from autograder.sandbox.remote import Stopped, Terms
from autograder.text import shorten
from autograder.upload.modules import Sources
from autograder.wire import Raised


class Call(NamedTuple):
    probe: Probe
    cases: list[Case]
    stand_in: bool


class Judge:
    """Call `begin` before each check.

    A `thorough` judge runs the experiments on right work too, which tests the experiments.
    """

    def __init__(
        self,
        assignment: Assignment,
        submission: Sources,
        terms: Terms,
        staff_inputs: bool,
        thorough: bool,
    ) -> None:
        self.started, self.thorough = time.monotonic(), thorough
        self.public = open_goldens(assignment.public_goldens)
        self.staff = open_goldens(assignment.staff_goldens) if staff_inputs else None
        self.layout = layout = open_layout(assignment)
        self._provided = layout.provided.keys() - layout.editable
        self.submission = submission
        self.workers = Workers(assignment, layout, self.submission, terms)
        self._readings: dict[tuple[str, ...], set[int]] = {}
        self._timeouts: Counter[tuple[str, ...]] = Counter()
        self._findings: dict[Any, dict[str, Any]] = defaultdict(dict)
        self._measured: dict[bytes, list[Any]] = {}
        self.calls: dict[str, list[Call]] = defaultdict(list)  # by check, on public inputs
        self.faulted: dict[str, Measurement] = {}  # by check

    def begin(self, check: CheckResult, everything: list[CheckResult], is_first: bool) -> None:
        """What a file prints as it loads is shown with the check that `is_first` in it."""
        self._check, self.checks, self._comparisons = check, everything, 0
        self._uses, self._before = set[str](), self._outlook(check, everything)
        self.workers.printed, self.workers.loads_quietly = "", not is_first
        # Time is kept back for each later task, so that no hang can cost them their points.
        later = {other.tasks for other in everything if other.status == "not run"} - {check.tasks}
        allowed = limits.GRADE_SECONDS - len(later) * limits.TASK_RESERVE_SECONDS
        self.workers.clock.deadline = math.inf if self.workers.terms.interactive else allowed

    def _outlook(self, check: CheckResult, everything: list[CheckResult]) -> list[Any]:
        group = [other for other in everything if other.group == check.group]
        readings = sorted(self._readings.get(check.tasks, ()))
        return [
            group[0].status,
            _shows_no_work(check, group),
            readings,
            self._timeouts[check.tasks],
        ]

    def footing(self) -> Footing:
        """That of the check which has just ended."""
        uses, tasks = (*sorted(self._uses),), self._check.tasks
        before = repr([*self._before, *(_has_passed(task, self.checks) for task in uses)])
        return Footing(
            uses, before, (*sorted(self._readings.get(tasks, ())),), self._timeouts[tasks]
        )

    def takes_over(self, check: CheckResult, everything: list[CheckResult], old: Footing) -> bool:
        """If an earlier verdict rests on what is still so, go on as if it had just been given."""
        passed = (_has_passed(task, everything) for task in old.uses)
        if old.before != repr([*self._outlook(check, everything), *passed]):
            return False
        self._readings[check.tasks], self._timeouts[check.tasks] = {*old.readings}, old.timeouts
        return True

    @property
    def passed_over(self) -> dict[str, Raised]:
        """None is in provided code, which may import packages that only training needs."""
        return {
            line: raised
            for line, raised in self.workers.passed_over.items()
            if line.partition(", line")[0] not in self._provided
        }

    def observe(self, probe: Probe, case: Case) -> Any:
        [outcome] = self._run(probe, [case], not self._passed(probe.uses))
        if isinstance(outcome, Raised):
            raise Failed(Verdict((crash(outcome),)))
        return outcome

    def settle(self, comparison: Comparison) -> None:
        key = f"{self._check.key}#{self._comparisons}"
        self._comparisons += 1
        exact, *ideas = (check for check in self.checks if check.group == self._check.group)
        if comparison.experiment:
            if exact.status == "to do":
                raise ToDo(exact.verdict)
            if exact.status == "passed" and not (self.thorough or comparison.always):
                return
        with memory_capped(limits.JUDGING_BYTES, Failed(Verdict(remark=Remark.TOO_LARGE))):
            self._settle_alone(comparison, key)
        if comparison.needs_work and _shows_no_work(self._check, [exact, *ideas]):
            raise Failed(Verdict(remark=Remark.UNMEASURED))

    def _settle_alone(self, comparison: Comparison, key: str) -> None:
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
            except Failed as second:
                self._timeouts[self._check.tasks] = 0
                runs_with_its_own = _raises(failure) and not _raises(second)
                raise (
                    second if runs_with_its_own and type(second) is Failed else failure
                ) from None

    def _passed(self, tasks: tuple[str, ...]) -> bool:
        self._uses.update(tasks)
        return all(_has_passed(task, self.checks) for task in tasks)

    def _timed_out(self, tasks: tuple[str, ...]) -> bool:
        return any(count and {*tasks} & {*group} for group, count in self._timeouts.items())

    def _settle(self, comparison: Comparison, key: str, stand_in: bool) -> None:
        if comparison.experiment:
            self._measure(comparison, key, stand_in)
            return
        tasks = self._check.tasks
        held = self._compare(self.public, comparison, key, stand_in, self._readings.get(tasks))
        if self.staff and comparison.drawn is not None:
            try:
                held = self._compare(self.staff, comparison, key, stand_in, held)
            except Failed:
                raise Failed(Verdict(remark=Remark.ONLY_PUBLIC)) from None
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
        nearest = min((faults[reading] for reading in sorted(held)), key=len)
        verdict = verdict_on(comparison, nearest, len(outcomes))
        remark = "" if all(faults) else Remark.MIXED_READINGS
        hint = hint_for(outcomes, goldens.mistakes(key))
        raise Failed(replace(verdict, remark=remark, hint=hint))

    def _measure(self, comparison: Comparison, key: str, stand_in: bool) -> None:
        """Whatever an idea earns on public inputs, it must earn on the staff's too."""

        def on(goldens: Goldens) -> Verdict | None:
            ask = partial(self._recall, stand_in=stand_in, secret=goldens is self.staff)
            source = self.public if comparison.drawn is None else goldens
            recorded = source.expected(key) if comparison.has_cases else None
            shared = self._findings[self._check.key.rpartition(".")[0], goldens.path, stand_in]
            found = conduct(comparison, Run(ask, comparison, goldens.seed, recorded, shared))
            if found and goldens is self.public:
                measurement = Measurement(comparison, ask, recorded, goldens.seed, stand_in)
                self.faulted.setdefault(self._check.key, measurement)
            return found

        verdict = on(self.public)
        if self.staff and not comparison.always and (credit := verdict.credit if verdict else 1.0):
            try:
                unseen = on(self.staff)
            except Failed:
                unseen = Verdict()
            if unseen and unseen.credit < credit:
                only_public = {"remark": Remark.ONLY_PUBLIC, "credit": unseen.credit}
                verdict = replace(verdict or Verdict(), **only_public)  # type: ignore[arg-type]
        if verdict:
            raise Failed(verdict)

    def _recall(self, probe: Probe, cases: list[Case], stand_in: bool, secret: bool) -> list[Any]:
        """Experiments share their calls."""
        key = wire.dumps([probe.function, probe.settings, wire.plain(cases), stand_in, secret])
        if key not in self._measured:
            self._measured[key] = self._run(probe, wire.plain(cases), stand_in, secret)
        elif not secret:
            self.calls[self._check.key].append(Call(probe, wire.plain(cases), stand_in))
        return self._measured[key]

    def _run(
        self, probe: Probe, cases: list[Case], stand_in: bool, secret: bool = False
    ) -> list[Any]:
        check = self._check
        if problem := self.submission.problems.get(check.file):
            raise Failed(Verdict(remark=problem))
        if not secret:
            self.calls[check.key].append(Call(probe, cases, stand_in))
        try:
            if self._timeouts[check.tasks] >= limits.STOPS_PER_TASK:
                raise OutOfTime
            with cap_lifted():
                outcomes = self.workers.run(probe, check.file, cases, stand_in, secret)
        except OutOfTime:
            self._timeouts[check.tasks] += 1
            raise Failed(Verdict(remark=Remark.TIMED_OUT)) from None
        except Stopped as stopped:
            self._timeouts[check.tasks] += stopped.slow
            raise Failed(Verdict((crash(stopped.raised),))) from None
        if all(isinstance(outcome, Raised) and outcome.unwritten for outcome in outcomes):
            raise ToDo(Verdict(remark="" if outcomes[0].kind else shorten(outcomes[0].text, 200)))
        return outcomes


def _has_passed(task: str, checks: list[CheckResult]) -> bool:
    return {check.status for check in checks if task in check.tasks} == {"passed"}


def _shows_no_work(check: CheckResult, group: list[CheckResult]) -> bool:
    """Whether all the other checks of its class have failed outright."""
    others = [other for other in group if other is not check]
    return bool(others) and all(
        other.status == "failed" and not (other.score or other.verdict.credit) for other in others
    )


def _raises(failure: Failed) -> bool:
    return any(cause.kind is Kind.CRASH for cause in failure.verdict.causes)
