"""Run an assignment's checks on the reference, to learn what they ask and what it answers."""

import traceback
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from autograder import wire
from autograder.author.answers import Question, Results, Solution, Task, answered
from autograder.author.draw import draw_cases
from autograder.author.markers import place_of_task
from autograder.course import Assignment, Layout
from autograder.errors import GraderFault
from autograder.goldens import Expected
from autograder.judge.asking import Comparison, Probe, Student
from autograder.judge.compare import TOLERANCE, same, show
from autograder.judge.exact import faults_by_reading, verdict_on
from autograder.judge.grade import run_checks
from autograder.judge.plugin import CheckFixtures
from autograder.judge.results import CheckResult
from autograder.judge.rubric import place_of, read_rubric
from autograder.judge.verdict import Case, Fault, Verdict, crash
from autograder.report.messages import message_of
from autograder.sandbox import launch
from autograder.sandbox.pool import on_all_cores
from autograder.settings import at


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
        run_checks(assignment, self, *selection)
        if not self.faults and self._unasked:
            self.faults.append(f"These checks did not run: {sorted(self._unasked)}.")
        if self.faults or not self.tasks:
            raise GraderFault("\n".join(self.faults[:5]) or f"{assignment.checks} holds no checks.")
        work = partial(answered, assignment, layout)
        for _, task in on_all_cores(work, [*self.surveyed.values()], "Running the reference"):
            task.questions = [self._vetted(question, task.results) for question in task.questions]
            self.tasks[task.checks[0].label] = self.surveyed[task.checks[0].label] = task

    def place(self, check: CheckResult) -> str:
        return place_of(self.items[check.key])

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
        items[:] = [self.items[c.key] for task in self.surveyed.values() for c in task.checks]
        if any(self._rubric[item].file in self.layout.needs_tensorflow for item in items):
            launch.warm_up(tensorflow=True)
        self._unasked = {item.nodeid for item in items}

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Function, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, Any]:
        if call.when == "call":
            self._unasked.discard(item.nodeid)
        if failure := call.excinfo:
            self.faults.append(_failing(item, self._located(failure.value)))
            item.session.shouldstop = "one at a time"
        return (yield)

    def settle(self, comparison: Comparison) -> None:
        check = self._check
        key, self._asked = f"{check.key}#{self._asked}", self._asked + 1
        if comparison.experiment and not comparison.has_cases:
            return
        public, staff = draw_cases(comparison.drawn, self.seed)
        public = [*wire.plain(comparison.examples), *public]
        if not public:
            raise GraderFault("A comparison needs examples, or cases to draw.")
        self.comparisons[key] = comparison
        question = Question(key, check, comparison.probe, public, staff)
        self.tasks[check.label].questions.append(question)

    def observe(self, probe: Probe, case: Case) -> Any:
        check = self._check
        with closing(Solution(self.assignment, self.layout)) as solution:
            [outcome] = solution.followed(self.tasks[check.label], probe, check.file, [case])
        if isinstance(outcome, wire.Raised):
            raise GraderFault(told(check, Verdict((crash(outcome),))))
        return outcome

    def _vetted(self, question: Question, results: Results) -> Question:
        """Without the cases for which a ready-made check's task has no answer."""
        check, comparison = question.check, self.comparisons[question.key]
        rows = [*zip(question.cases, results[question.key], strict=True)]
        kept = [n for n, row in enumerate(rows) if not (check.ready_made and _is_undefined(*row))]
        if (split := sum(n < len(question.public) for n in kept)) < len(question.public) / 10:
            kept, split = [*range(len(rows))], 0
        cases, own = ([rows[n][side] for n in kept] for side in (0, 1))
        raised = [Fault(*rows[n]) for n in kept if isinstance(rows[n][1], wire.Raised)]
        why = "" if split else "It gives NaN for most cases."
        if faults := raised or departures(comparison, cases, own, own):
            why = told(check, verdict_on(comparison, faults, len(cases)))
        elif (
            question.key.endswith("values#0")
            and check.ready_made
            and all(same(own[0], o) for o in own)
        ):
            why = f"Every case gives {show(own[0])}, within {TOLERANCE}, so a constant would pass."
        if why:
            raise GraderFault(_failing(self.items[check.key], why))
        results[question.key] = own
        return replace(question, public=cases[:split], staff=cases[split:])


def _failing(item: pytest.Function, why: str) -> str:
    advice = getattr(item.cls, "ADVICE", "")
    return f"{place_of(item)} fails on the reference.\n{why}\n{advice}".strip()


def _is_undefined(case: Case, result: Any) -> bool:
    """As 0 / 0 is, or what needs two entries when it gets one."""
    is_short = any(1 in getattr(argument, "shape", ()) for argument in case.values())
    return _has_nan(result) or (is_short and isinstance(result, wire.Raised))


def _has_nan(value: Any) -> bool:
    if isinstance(value, dict | list | wire.OneOf):
        parts: Any = getattr(value, "options", value)
        return any(map(_has_nan, parts.values() if isinstance(parts, dict) else parts))
    return isinstance(value, float | np.ndarray) and bool(np.isnan(value).any())


def refuse_unchecked(assignment: Assignment, layout: Layout, checks: list[CheckResult]) -> None:
    checked = {task for check in checks for task in check.tasks}
    if problems := [
        f"{place_of_task(assignment.reference / path, task)}: task {task} has no check. Write one "
        f'in tests/{assignment.name}/, with @tags("task-{task}").'
        for task, path in layout.task_files.items()
        if task not in checked
    ]:
        raise GraderFault("\n".join(problems))
