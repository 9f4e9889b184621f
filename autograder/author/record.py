"""Make the goldens: what the reference, its readings and any mistakes with a hint give."""

from functools import partial
from typing import Any

from autograder import wire
from autograder.author.answers import Job, Question, Results, Task, answer
from autograder.author.catalogue import Catalogue, Entry
from autograder.author.markers import place_of_task
from autograder.author.reuse import Entries, Reuse
from autograder.author.survey import Survey, departures, told
from autograder.course import Assignment, Layout
from autograder.errors import GraderFault
from autograder.goldens import Expected, KnownMistake, check_of
from autograder.judge.compare import same
from autograder.judge.exact import faults_by_reading, verdict_on
from autograder.sandbox.pool import on_all_cores

Given = list[tuple[Entry, Results]]


class Recording:
    """The entries of both files. It starts from those that are stored, which may be none."""

    def __init__(
        self,
        assignment: Assignment,
        layout: Layout,
        seed: int,
        stored: tuple[Entries, Entries],
        selection: tuple[str, ...] = (),
    ) -> None:
        self.assignment, self.seed, (self.public, self.staff) = assignment, seed, map(dict, stored)
        self.catalogue = Catalogue(assignment, layout)
        reuse = Reuse(self.catalogue, *stored)
        if lost := [why for entry, why in self.catalogue.misfits if entry.differs]:
            raise _would_lose_points(lost)
        self.survey = survey = Survey(assignment, layout, seed, reuse.is_touched, selection)
        renewed = {n: t for n, t in survey.surveyed.items() if not reuse.holds(n, t)}
        jobs = [Job(n, e, t.questions) for n, t in renewed.items() for e in self._entries(t)]
        again = [Job(n, None, self._repeated(task)) for n, task in survey.surveyed.items()]
        work = partial(answer, assignment, layout)
        done = {id(job): found for job, found in on_all_cores(work, again + jobs, "Recording")}
        for job in again:
            self._refuse_unrepeatable(job, done[id(job)])
        for label, task in renewed.items():
            given = [(j.entry, done[id(j)]) for j in jobs if j.label == label and j.entry]
            self._enter(task, self._accepted(task, given))
        numbers = {c.key: c.number for task in survey.tasks.values() for c in task.checks}
        self._drop({*map(check_of, [*self.public, *self.staff])} - {"", *numbers})
        self.public["about"] = {"numbers": numbers}
        self.staff["about"] = reuse.about([*survey.tasks], survey.surveyed)

    def _entries(self, task: Task) -> list[Entry]:
        """Those whose results are needed. A base is itself a reading, of the earlier reference."""
        own = [entry for entry in self.catalogue.entries if entry.task in task.checks[0].tasks]
        readings = [entry for entry in own if entry.differs and entry.kind == "reading"]
        if not any(entry.base and not self.catalogue.is_refused(entry) for entry in readings):
            readings = [entry for entry in readings if not self.catalogue.is_refused(entry)]
        bases = {
            e.task: Entry(
                "the earlier reference", e.task, kind="reading", source=e.source, base=e.base
            )
            for e in readings
            if e.base
        }
        return [*bases.values(), *readings, *(entry for entry in own if entry.hint)]

    def _exact(self, task: Task) -> list[Question]:
        return [q for q in task.questions if not self.survey.comparisons[q.key].experiment]

    def _repeated(self, task: Task) -> list[Question]:
        return [
            q for q in self._exact(task) if not q.check.ready_made or q.key.endswith("values#0")
        ]

    def _refuse_unrepeatable(self, job: Job, again: Results) -> None:
        for question in job.questions:
            comparison, check = self.survey.comparisons[question.key], question.check
            first = self.survey.tasks[job.label].results[question.key][: len(question.public)]
            if faults := departures(comparison, question.public, first, again[question.key]):
                where = place_of_task(self.assignment.reference / check.file, check.tasks[-1])
                raise GraderFault(
                    f"{where}: task {job.label} is not repeatable: its results depend on chance, "
                    f"the clock, earlier calls or a set's order. Run twice, it fails "
                    f"{self.survey.place(check)}.\n"
                    + told(check, verdict_on(comparison, faults, len(first)))
                )

    def _accepted(self, task: Task, given: Given) -> Given:
        """Readings of an earlier reference still hold if the present one is among them."""

        def is_the_reference(results: Results) -> bool:
            return not any(
                departures(comparisons[q.key], q.cases, task.results[q.key], results[q.key])
                for q in self._exact(task)
            )

        comparisons = self.survey.comparisons
        earlier = [(entry, results) for entry, results in given if entry.base and not entry.hint]
        if earlier and not any(is_the_reference(results) for _, results in earlier):
            why = "does not fit the reference, whose results are now those of no reading."
            raise _would_lose_points([f"{e.title} {why}" for e, _ in earlier if e.differs])
        return [(e, results) for e, results in given if e.hint or not self.catalogue.is_refused(e)]

    def _enter(self, task: Task, given: Given) -> None:
        self._drop({check.key for check in task.checks})
        for question in task.questions:
            key, split = question.key, len(question.public)
            comparison = self.survey.comparisons[key]
            readings = [(entry, results[key]) for entry, results in given if not entry.hint]
            everyone = [task.results[key], *(outcomes for _, outcomes in readings)]
            public = _expected(question.public, [outcomes[:split] for outcomes in everyone])
            staff = _expected(question.staff, [outcomes[split:] for outcomes in everyone])
            for entry, outcomes in readings:
                for expected, part in ((public, outcomes[:split]), (staff, outcomes[split:])):
                    if faults := min(faults_by_reading(comparison, expected, part), key=len):
                        why = told(question.check, verdict_on(comparison, faults, len(part)))
                        raise GraderFault(
                            f"{entry.title} fails {self.survey.place(question.check)}.\n{why}"
                        )
            self.public[f"expected/{key}"] = vars(public)
            if question.staff:
                self.staff[f"expected/{key}"] = vars(staff)
            hinted = [
                vars(KnownMistake(entry.id, entry.hint, results[key]))
                for entry, results in given
                if entry.hint and all(faults_by_reading(comparison, public, results[key]))
                # An exception's text and frames quote the reference.
                if not any(isinstance(outcome, wire.Raised) for outcome in results[key])
            ]
            if hinted and not comparison.experiment:
                self.public[f"mistakes/{key}"] = hinted

    def _drop(self, checks: set[str]) -> None:
        for file in (self.public, self.staff):
            for name in [name for name in file if check_of(name) in checks]:
                del file[name]


def _would_lose_points(problems: list[str]) -> GraderFault:
    advice = (
        "The goldens were left as they were, or correct work would lose points. Mend or delete:"
    )
    return GraderFault("\n".join([advice, *problems[:10]]))


def _expected(cases: list[Any], by_reading: list[list[Any]]) -> Expected:
    outputs: list[list[Any]] = []
    readings = []
    for outcomes in by_reading:
        if not any(same(known, outcomes) for known in outputs):
            outputs.append(outcomes)
        readings.append(next(i for i, known in enumerate(outputs) if same(known, outcomes)))
    return Expected(cases, outputs, readings)
