"""Make the goldens: what the reference, its readings and any mistakes with a hint give."""

from collections.abc import Generator
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

import pytest

from autograder import wire
from autograder.author.catalogue import Entry, edited_reference, load_catalogue, misfits
from autograder.author.draw import draw_cases
from autograder.author.stencil import layout_of
from autograder.course import Assignment, Layout, assignment_names
from autograder.errors import GraderFault
from autograder.goldens import Expected, KnownMistake
from autograder.judge.asking import Comparison, Probe, Student
from autograder.judge.compare import same
from autograder.judge.exact import faults_by_reading, verdict_on
from autograder.judge.grade import run_checks
from autograder.judge.plugin import CheckFixtures
from autograder.judge.results import CheckResult, Grade
from autograder.judge.rubric import read_rubric
from autograder.judge.verdict import Case
from autograder.judge.workers import Workers
from autograder.report.errors import describe_error
from autograder.report.messages import message_of
from autograder.sandbox import launch
from autograder.sandbox.pool import on_all_cores
from autograder.sandbox.remote import Stopped, Terms
from autograder.upload.modules import Sources

Results = dict[str, list[Any]]  # a comparison's key -> the outcomes of its cases


@dataclass(frozen=True)
class Question:
    """One comparison, as far as a worker needs it."""

    key: str
    check: CheckResult
    probe: Probe
    public: list[Case]
    staff: list[Case]


@dataclass(frozen=True)
class Job:
    entry: Entry | None  # None for the reference itself
    questions: list[Question] = field(compare=False)


def workers_for(assignment: Assignment, layout: Layout, *entries: Entry) -> Workers:
    files = edited_reference(assignment, layout, *entries)
    found = Sources({path: text.encode() for path, text in files.items()})
    return Workers(assignment, layout, found, Terms([], may_run_unconfined=True))


class Survey(CheckFixtures):
    """Runs the checks only to learn what they ask."""

    def __init__(self, assignment: Assignment, layout: Layout, seed: int) -> None:
        self.layout, self.seed = layout, seed
        self.questions: list[Question] = []
        self.comparisons: dict[str, Comparison] = {}
        self.rubric: dict[pytest.Item, CheckResult] = {}
        self.faults: list[str] = []
        self._unasked: set[str] = set()
        self._reference = workers_for(assignment, layout)
        try:
            run_checks(assignment, self)
        finally:
            self._reference.close()
        if not self.faults and self._unasked:
            self.faults.append(f"These checks did not run: {sorted(self._unasked)}.")
        if self.faults or not self.rubric:
            raise GraderFault("\n".join(self.faults) or f"{assignment.checks} holds no checks.")

    @pytest.fixture
    def student(self, request: pytest.FixtureRequest) -> Student:
        self._check, self._asked = self.rubric[request.node], 0
        return Student(self)

    def pytest_collection_modifyitems(self, items: list[pytest.Function]) -> None:
        try:
            self.rubric = read_rubric(items, self.layout.task_files, numbers={})
            self._unasked = {item.nodeid for item in items}
        except GraderFault as fault:
            self.faults.append(str(fault))
            items.clear()

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.faults.append(report.longreprtext)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, Any]:
        if call.when == "call":
            self._unasked.discard(item.nodeid)
        if call.excinfo:
            self.faults.append(f"{item.nodeid} fails on the reference. {call.excinfo.value}")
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
        if name := comparison.probe.completed_by:
            public, staff = (
                [case | self.observe(Probe(name), case) for case in cases]
                for cases in (public, staff)
            )
        self.observe(comparison.probe, public[0])  # finds a mistyped check before the long work
        self.comparisons[key] = comparison
        self.questions.append(Question(key, check, comparison.probe, public, staff))

    def observe(self, probe: Probe, case: Case) -> Any:
        [outcome] = self._reference.run(probe, self._check.file, [case])
        if isinstance(outcome, wire.Raised):
            raise GraderFault(describe_error(outcome))
        return outcome


def answer(assignment: Assignment, layout: Layout, job: Job) -> Results:
    """The job's outcomes, public cases first."""
    workers = workers_for(assignment, layout, *filter(None, [job.entry]))
    results = {}
    for question in job.questions:
        cases = question.public + ([] if job.entry and job.entry.hint else question.staff)
        try:
            outcomes = workers.run(question.probe, question.check.file, cases)
        except Stopped as stopped:
            outcomes = [stopped.raised] * len(cases)
        results[question.key] = [_first_option(outcome) for outcome in outcomes]
    workers.close()
    return results


def _first_option(outcome: Any) -> Any:
    return wire.OneOf(outcome.options[:1]) if isinstance(outcome, wire.OneOf) else outcome


def _expected(cases: list[Case], by_reading: list[list[Any]]) -> Expected:
    outputs: list[list[Any]] = []
    readings = []
    for outcomes in by_reading:
        if not any(same(known, outcomes) for known in outputs):
            outputs.append(outcomes)
        readings.append(next(i for i, known in enumerate(outputs) if same(known, outcomes)))
    return Expected(cases, outputs, readings)


@dataclass
class Recording:
    seed: int
    checks: Grade
    public: dict[str, Any]
    staff: dict[str, Any]
    warnings: list[str]


def record(assignment: Assignment, seed: int, hints: bool = True) -> Recording:
    """Only the public goldens need the mistakes that have `hints` to be run."""
    launch.warm_up(tensorflow=True)
    fingerprint, layout = assignment.fingerprint(), layout_of(assignment)
    catalogue = load_catalogue(assignment)
    stale = misfits(assignment, layout, catalogue)
    if lost := [stale[e.id] for e in catalogue if e.id in stale and e.differs]:
        advice = (
            "The goldens were left as they were, or correct work would lose points. Mend or delete:"
        )
        raise GraderFault("\n".join([advice, *lost[:10]]))
    survey = Survey(assignment, layout, seed)
    entries = [
        e
        for e in catalogue
        if e.id not in stale and (hints if e.hint else e.differs and e.kind == "reading")
    ]
    jobs = [Job(None, survey.questions)]
    jobs += [Job(e, [q for q in survey.questions if e.task in q.check.tasks]) for e in entries]
    finished = on_all_cores(partial(answer, assignment, layout), jobs, "Recording")
    answers = {job.entry.id if job.entry else None: results for job, results in finished}

    numbers = {check.key: check.number for check in survey.rubric.values()}
    recording = Recording(
        seed,
        checks=Grade([*survey.rubric.values()], assignment.best_of),
        public={
            "about": {"assignments": assignment_names(assignment.course), "numbers": numbers},
            "layout": asdict(layout),
        },
        staff={"about": {"fingerprint": fingerprint}},
        warnings=[f"Left out: {why}" for why in stale.values()],
    )
    for question in survey.questions:
        given = [
            (entry, results[question.key])
            for entry in [None, *entries]
            if question.key in (results := answers[entry.id if entry else None])
        ]
        _enter(recording, question, survey.comparisons[question.key], given)
    return recording


def _enter(
    recording: Recording,
    question: Question,
    comparison: Comparison,
    given: list[tuple[Entry | None, list[Any]]],
) -> None:
    key, split = question.key, len(question.public)
    right = [(entry, outcomes) for entry, outcomes in given if not (entry and entry.hint)]
    public = _expected(question.public, [outcomes[:split] for _, outcomes in right])
    staff = _expected(question.staff, [outcomes[split:] for _, outcomes in right])
    for entry, outcomes in right:
        for expected, part in ((public, outcomes[:split]), (staff, outcomes[split:])):
            if faults := min(faults_by_reading(comparison, expected, part), key=len):
                who = f'The reading "{entry.name}"' if entry else "The reference"
                verdict = verdict_on(comparison, faults, len(part))
                why = message_of(replace(question.check, verdict=verdict))
                raise GraderFault(f"{who} fails {key}.\n{why}")
    recording.public[f"expected/{key}"] = vars(public)
    if question.staff:
        recording.staff[f"expected/{key}"] = vars(staff)
    hinted = [
        vars(KnownMistake(entry.id, entry.hint, outcomes))
        for entry, outcomes in given
        if entry and entry.hint and all(faults_by_reading(comparison, public, outcomes))
        # An exception's text and frames quote the reference.
        if not (comparison.experiment or any(isinstance(o, wire.Raised) for o in outcomes))
    ]
    if hinted:
        recording.public[f"mistakes/{key}"] = hinted
