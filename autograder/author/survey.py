"""Run an assignment's checks on the reference, to learn what they ask and what it answers."""

import traceback
from collections.abc import Callable, Generator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from autograder import wire
from autograder.author.catalogue import Entry, edited_reference
from autograder.author.draw import draw_cases
from autograder.author.markers import place_of_task
from autograder.course import Assignment, Layout
from autograder.errors import GraderFault
from autograder.goldens import Expected
from autograder.judge.asking import Comparison, Probe, Student
from autograder.judge.exact import faults_by_reading, verdict_on
from autograder.judge.grade import run_checks
from autograder.judge.plugin import CheckFixtures
from autograder.judge.results import CheckResult
from autograder.judge.rubric import place_of, read_rubric
from autograder.judge.verdict import Case, Fault, Verdict, crash
from autograder.judge.workers import Workers
from autograder.report.messages import message_of
from autograder.sandbox.remote import Stopped, Terms
from autograder.settings import at
from autograder.upload.modules import Sources

Results = dict[str, list[Any]]  # a comparison's key -> the outcomes of its cases, public ones first


@dataclass(frozen=True)
class Question:
    """One comparison, as far as a worker needs it."""

    key: str
    check: CheckResult
    probe: Probe
    public: list[Case]
    staff: list[Case]


@dataclass
class Task:
    """The checks of one task, or of a pair. The rest is known once they have been surveyed."""

    checks: list[CheckResult] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)
    results: Results = field(default_factory=dict)
    files: set[str] = field(default_factory=set)  # of the reference, that the checks ran
    functions: set[str] = field(default_factory=set)


class Solution:
    """The reference with the entries' edits, in a worker. Checks that ask alike share an answer."""

    def __init__(self, assignment: Assignment, layout: Layout, *entries: Entry) -> None:
        files = edited_reference(assignment, layout, *entries)
        found = Sources({path: text.encode() for path, text in files.items()})
        self._workers = Workers(assignment, layout, found, Terms([], may_run_unconfined=True))
        self._answers: dict[bytes, list[Any]] = {}
        self.close = self._workers.close

    def outcomes(self, probe: Probe, file: str, cases: list[Case]) -> list[Any]:
        if (key := wire.dumps([probe.function, probe.settings, file, cases])) not in self._answers:
            try:
                self._answers[key] = self._workers.run(probe, file, cases)
            except Stopped as stopped:
                self._answers[key] = [stopped.raised] * len(cases)
        return self._answers[key]


def wrapped(wrapper: str, probe: Probe) -> Probe:
    name = f"autograder.probes.recording.{wrapper}"
    return Probe(name, probe=probe.function, settings=probe.settings)


def departures(
    comparison: Comparison, cases: list[Case], accepted: list[Any], outcomes: list[Any]
) -> list[Fault]:
    return faults_by_reading(comparison, Expected(cases, [accepted], [0]), outcomes)[0]


def told(check: CheckResult, verdict: Verdict) -> str:
    return message_of(replace(check, verdict=verdict))


class Survey(CheckFixtures):
    """Runs the tasks that are `wanted`, of those that pytest's `selection` has a check of."""

    def __init__(
        self,
        assignment: Assignment,
        layout: Layout,
        seed: int,
        wanted: Callable[[str, Task], bool],
        selection: tuple[str, ...] = (),
    ) -> None:
        self.assignment, self.layout, self.seed, self._wanted = assignment, layout, seed, wanted
        self.tasks: dict[str, Task] = {}  # by their labels
        self.surveyed: dict[str, Task] = {}
        self.comparisons: dict[str, Comparison] = {}
        self.items: dict[str, pytest.Function] = {}  # by the checks' keys
        self.faults: list[str] = []
        self._unasked: set[str] = set()
        self._solutions: dict[str, Solution] = {}
        try:
            run_checks(assignment, self, *selection)
        finally:
            self._close()
        if not self.faults and self._unasked:
            self.faults.append(f"These checks did not run: {sorted(self._unasked)}.")
        if self.faults or not self.tasks:
            raise GraderFault("\n".join(self.faults[:5]) or f"{assignment.checks} holds no checks.")

    def place(self, check: CheckResult) -> str:
        return place_of(self.items[check.key])

    def _close(self) -> None:
        while self._solutions:
            self._solutions.popitem()[1].close()

    @pytest.fixture
    def student(self, request: pytest.FixtureRequest) -> Student:
        self._check, self._asked = self._rubric[request.node], 0
        return Student(self)

    def pytest_exception_interact(self, call: pytest.CallInfo[None]) -> None:
        if call.when == "collect" and call.excinfo:
            self.faults.append(self._located(call.excinfo.value.__cause__ or call.excinfo.value))

    def _located(self, error: BaseException) -> str:
        """With the last line of the course's own that it passed through."""
        if isinstance(error, GraderFault):
            return str(error)
        frames = [(f.filename, f.lineno) for f in traceback.extract_tb(error.__traceback__)]
        frames += [(error.filename or "", error.lineno)] if isinstance(error, SyntaxError) else []
        own = [(Path(name), line or 1) for name, line in frames]
        places = [f"{at(*each)}: " for each in own if self.assignment.checks in each[0].parents]
        return f"{''.join(places[-1:])}{type(error).__name__}: {error}"

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, items: list[pytest.Function]
    ) -> Generator[None, Any, None]:
        everything = [*items]
        yield
        selected, items[:] = [*items], []
        if self.faults:
            return
        try:
            self._rubric = read_rubric(everything, self.layout.task_files, numbers={})
            refuse_unchecked(self.assignment, self.layout, [*self._rubric.values()])
        except GraderFault as fault:
            self.faults.append(str(fault))
            return
        for item in everything:
            self.items[(check := self._rubric[item]).key] = item
            self.tasks.setdefault(check.label, Task()).checks.append(check)
        labels = {self._rubric[item].label for item in selected}
        self.surveyed = {n: t for n, t in self.tasks.items() if n in labels and self._wanted(n, t)}
        # Those that need no TensorFlow go first, and run while it loads.
        slow = self.layout.needs_tensorflow
        tasks = sorted(self.surveyed.values(), key=lambda task: task.checks[0].file in slow)
        items[:] = [self.items[check.key] for task in tasks for check in task.checks]
        self._unasked = {item.nodeid for item in items}

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Function, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, Any]:
        if call.when == "call":
            self._unasked.discard(item.nodeid)
        if failure := call.excinfo:
            why = self._located(failure.value)
            advice = getattr(item.cls, "ADVICE", "")
            self.faults.append(f"{place_of(item)} fails on the reference.\n{why}\n{advice}".strip())
            item.session.shouldstop = "one at a time"
        return (yield)

    def settle(self, comparison: Comparison) -> None:
        check, task = self._check, self.tasks[self._check.label]
        key, self._asked = f"{check.key}#{self._asked}", self._asked + 1
        if comparison.experiment and not comparison.has_cases:
            return
        public, staff = draw_cases(comparison.drawn, self.seed)
        public = [*wire.plain(comparison.examples), *public]
        if not public:
            raise GraderFault("A comparison needs examples, or cases to draw.")
        cases = public + staff
        if name := comparison.probe.completed_by:
            cases = [case | self.observe(Probe(name), case) for case in cases]
        results = [*map(first_option, self._answers(comparison.probe, cases))]
        if faults := departures(comparison, cases, results, results):
            raise GraderFault(told(check, verdict_on(comparison, faults, len(cases))))
        split = len(public)
        if check.ready_made:  # where the task has no answer, as for 0 / 0, any will do
            kept = [index for index, result in enumerate(results) if not _has_nan(result)]
            if (split := sum(index < split for index in kept)) < len(public) / 2:
                raise GraderFault("It gives NaN for most of the cases.")
            cases, results = ([each[index] for index in kept] for each in (cases, results))
        self.comparisons[key], task.results[key] = comparison, results
        task.questions.append(Question(key, check, comparison.probe, cases[:split], cases[split:]))

    def observe(self, probe: Probe, case: Case) -> Any:
        [outcome] = self._answers(probe, [case])
        if isinstance(outcome, wire.Raised):
            raise GraderFault(told(self._check, Verdict((crash(outcome),))))
        return outcome

    def _answers(self, probe: Probe, cases: list[Case]) -> list[Any]:
        """Each task has a worker of its own, or what an earlier one had loaded would go unseen."""
        label, file = self._check.label, self._check.file
        if label not in self._solutions:
            self._close()
            self._solutions[label] = Solution(self.assignment, self.layout)
        followed, task = wrapped("followed", probe), self.tasks[label]
        outcomes = self._solutions[label].outcomes(followed, file, [{"case": c} for c in cases])
        for outcome in (each for each in outcomes if isinstance(each, dict)):
            task.files.update([file, *outcome["files"]])
            task.functions.update(outcome["functions"])
        return [each["result"] if isinstance(each, dict) else each for each in outcomes]


def _has_nan(value: Any) -> bool:
    if isinstance(value, dict | list | wire.OneOf):
        parts: Any = getattr(value, "options", value)
        return any(map(_has_nan, parts.values() if isinstance(parts, dict) else parts))
    return isinstance(value, float | np.ndarray) and bool(np.isnan(value).any())


def first_option(outcome: Any) -> Any:
    return wire.OneOf(outcome.options[:1]) if isinstance(outcome, wire.OneOf) else outcome


def refuse_unchecked(assignment: Assignment, layout: Layout, checks: list[CheckResult]) -> None:
    checked = {task for check in checks for task in check.tasks}
    if problems := [
        f"{place_of_task(assignment.reference / path, task)}: task {task} has no check. Write one "
        f'in tests/{assignment.name}/, with @tags("task-{task}").'
        for task, path in layout.task_files.items()
        if task not in checked
    ]:
        raise GraderFault("\n".join(problems))
