"""What the reference, or an edit of it, answers to the checks' questions."""

from dataclasses import dataclass, field, replace
from typing import Any

from autograder import wire
from autograder.author.catalogue import Entry, edited_reference
from autograder.course import Assignment, Layout
from autograder.judge.asking import Probe
from autograder.judge.results import CheckResult
from autograder.judge.verdict import Case
from autograder.judge.workers import Workers
from autograder.sandbox.remote import Stopped, Terms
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

    @property
    def cases(self) -> list[Case]:
        return self.public + self.staff

    @property
    def runs_no_other_code(self) -> bool:
        """Than the exact values do, where those are ready-made."""
        return self.check.ready_made and not self.check.key.endswith("test_values")


@dataclass(eq=False)
class Task:
    """The checks of one task, or of a pair, with what they ask and what the reference answers."""

    checks: list[CheckResult] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)
    results: Results = field(default_factory=dict)
    files: set[str] = field(default_factory=set)  # of the reference, that the checks ran
    functions: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Job:
    label: str
    entry: Entry | None  # None for the reference, run again by other chance and in another order
    questions: list[Question] = field(compare=False)


class Solution:
    """The reference with the entries' edits, in a worker. Checks that ask alike share an answer."""

    def __init__(
        self, assignment: Assignment, layout: Layout, *entries: Entry, hash_seed: int = 0
    ) -> None:
        files = edited_reference(assignment, layout, *entries)
        found = Sources({path: text.encode() for path, text in files.items()})
        self._workers = Workers(assignment, layout, found, Terms([], True, hash_seed=hash_seed))
        self._answers: dict[bytes, list[Any]] = {}
        self.close = self._workers.close

    def outcomes(self, probe: Probe, file: str, cases: list[Case]) -> list[Any]:
        if (key := wire.dumps([probe.function, probe.settings, file, cases])) not in self._answers:
            try:
                self._answers[key] = self._workers.run(probe, file, cases)
            except Stopped as stopped:
                self._answers[key] = [stopped.raised] * len(cases)
        return self._answers[key]

    def wrapped(self, wrapper: str, probe: Probe, file: str, cases: list[Case]) -> list[Any]:
        name = f"autograder.probes.recording.{wrapper}"
        outer = Probe(name, probe=probe.function, settings=probe.settings)
        return self.outcomes(outer, file, [{"case": case} for case in cases])

    def followed(self, task: Task, probe: Probe, file: str, cases: list[Case]) -> list[Any]:
        """Notes in `task` what ran. What this worker had loaded for another would go unseen."""
        outcomes = self.wrapped("followed", probe, file, cases)
        for outcome in (each for each in outcomes if isinstance(each, dict)):
            task.files.update([file, *outcome["files"]])
            task.functions.update(outcome["functions"])
        return [each["result"] if isinstance(each, dict) else each for each in outcomes]


def answered(assignment: Assignment, layout: Layout, task: Task) -> Task:
    """With its cases completed, and the reference's results."""
    solution, questions = Solution(assignment, layout), []
    for question in task.questions:
        file, cases, split = question.check.file, question.cases, len(question.public)
        outcomes: list[Any] = []
        if name := question.probe.completed_by:
            added = [solution.followed(task, Probe(name), file, [case])[0] for case in cases]
            if any(isinstance(each, wire.Raised) for each in added):
                outcomes = added
            else:
                cases = [case | more for case, more in zip(cases, added, strict=True)]
        if question.runs_no_other_code:
            outcomes = outcomes or solution.outcomes(question.probe, file, cases)
        outcomes = outcomes or solution.followed(task, question.probe, file, cases)
        task.results[question.key] = [*map(_first_option, outcomes)]
        questions.append(replace(question, public=cases[:split], staff=cases[split:]))
    solution.close()
    return replace(task, questions=questions)


def answer(assignment: Assignment, layout: Layout, job: Job) -> Results:
    # Sets get another order too, unless that would cost a second import of TensorFlow.
    reorders = not job.entry and all(
        q.check.file not in layout.needs_tensorflow for q in job.questions
    )
    solution = Solution(assignment, layout, *filter(None, [job.entry]), hash_seed=int(reorders))
    results = {}
    for question in job.questions:
        probe, file = question.probe, question.check.file
        if job.entry:
            cases = question.public if job.entry.hint else question.cases
            results[question.key] = [*map(_first_option, solution.outcomes(probe, file, cases))]
        else:
            backwards = solution.wrapped("by_other_chance", probe, file, question.public[::-1])
            results[question.key] = backwards[::-1]
    solution.close()
    return results


def _first_option(outcome: Any) -> Any:
    return wire.OneOf(outcome.options[:1]) if isinstance(outcome, wire.OneOf) else outcome
