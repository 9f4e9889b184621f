"""Make the goldens: what the reference, its readings and any mistakes with a hint give.

A task is surveyed only if its checks have changed, or code that they ran. Its readings are run
only if what is asked, or what the reference answers, has then changed.
"""

import re
import textwrap
from functools import cache, partial
from pathlib import Path
from typing import Any

from autograder import wire
from autograder.author.answers import Job, Question, Results, Task, answer
from autograder.author.belongings import text_of
from autograder.author.catalogue import Catalogue, Entry
from autograder.author.markers import SOLUTION, place_of_task
from autograder.author.survey import Survey, departures, told
from autograder.course import PACKAGE, Assignment, Layout, digest, matching
from autograder.errors import GraderFault
from autograder.fingerprint import authored_sources, changed_code, meaning, meaning_of
from autograder.goldens import Expected, KnownMistake
from autograder.judge.compare import same
from autograder.judge.exact import faults_by_reading, verdict_on
from autograder.sandbox.pool import on_all_cores

Entries = dict[str, Any]  # of one file of goldens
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
        self.catalogue, self._sources = Catalogue(assignment, layout), authored_sources(assignment)
        self._known: dict[str, Any] = dict(self.staff.get("about", {}).get("tasks", {}))
        if lost := [why for entry, why in self.catalogue.misfits if entry.differs]:
            raise _would_lose_points(lost)
        self.survey = survey = Survey(assignment, layout, seed, self._is_touched, selection)
        renewed = {n: t for n, t in survey.surveyed.items() if not self._holds(n, t)}
        jobs = [Job(n, e, t.questions) for n, t in renewed.items() for e in self._entries(t)]
        again = [Job(n, None, self._repeated(task)) for n, task in survey.surveyed.items()]
        work = partial(answer, assignment, layout)
        done = {id(job): found for job, found in on_all_cores(work, again + jobs, "Recording")}
        for job in again:
            self._refuse_unrepeatable(job, done[id(job)])
        for label, task in renewed.items():
            given = [(j.entry, done[id(j)]) for j in jobs if j.label == label and j.entry]
            self._enter(task, self._accepted(task, given))
        self._sum_up()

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

    def _authored(self, task: Task) -> dict[str, str]:
        """Its checks' files, and the probes and helpers that those name, and that these name."""
        modules = {p: Path(p).stem for p in self._sources if re.match(r"tests/.*\.py$", p)}
        found, words = dict[str, str](), {check.key.partition(".")[0] for check in task.checks}
        while new := [p for p, name in modules.items() if name in words and p not in found]:
            found |= {path: self._sources[path] for path in new}
            for path in new:
                words.update(re.findall(r"\w+", (self.assignment.course / path).read_text("utf-8")))
        return found

    def _digest(self, task: Task, *more: Any) -> str:
        """Of `more`, and of what both kinds of digest cover."""
        entries = [
            [entry.id, entry.hint, *([each.edit, each.body, each.within] for each in entry.lineage)]
            for entry in self.catalogue.entries
            if entry.task in task.checks[0].tasks and (entry.differs or entry.hint)
        ]
        accept = [self.assignment.accept.get(each) for each in task.checks[0].tasks]
        return digest(
            wire.dumps([_harness("probes"), self.assignment.packages, accept, entries, *more])
        )

    def _checks_digest(self, task: Task) -> str:
        text = text_of(self.assignment.reference / task.checks[0].file)
        marked = [b["body"] for b in SOLUTION.finditer(text) if b["task"] in task.checks[0].tasks]
        keys = [check.key for check in task.checks]
        keys += [meaning_of(textwrap.dedent(code).encode()) for code in marked]  # markers may move
        return self._digest(task, _harness("checks"), keys, sorted(self._authored(task).items()))

    def _questions_digest(self, task: Task) -> str:
        probes = sorted(each for each in self._authored(task).items() if "/probes/" in each[0])
        asked = [[q.key, q.probe.function, wire.plain(q.probe.settings)] for q in task.questions]
        return self._digest(task, probes, asked)

    def _is_touched(self, label: str, task: Task) -> bool:
        known = self._known.get(label, {})
        is_edited = known.get("checks") != self._checks_digest(task)
        return is_edited or bool(changed_code(self.assignment, known))

    def _holds(self, label: str, task: Task) -> bool:
        """Whether what is stored has these very questions, and the reference's answers."""
        if self._known.get(label, {}).get("questions") != self._questions_digest(task):
            return False
        for question in task.questions:
            files = (file.get(f"expected/{question.key}") for file in (self.public, self.staff))
            stored = [Expected(**each) for each in files if each]
            cases = [case for each in stored for case in each.cases]
            results = [result for each in stored for result in each.outputs[0]]
            now = [question.cases, task.results[question.key]]
            if not same([cases, results], now):
                return False
        return True

    def _refuse_unrepeatable(self, job: Job, again: Results) -> None:
        for question in job.questions:
            comparison, check = self.survey.comparisons[question.key], question.check
            first = self.survey.tasks[job.label].results[question.key][: len(question.public)]
            if faults := departures(comparison, question.public, first, again[question.key]):
                where = place_of_task(self.assignment.reference / check.file, check.tasks[-1])
                raise GraderFault(
                    f"{where}: task {job.label} is not repeatable: its results depend on chance, "
                    f"the clock, earlier calls or a set's order."
                    f" Run twice, it fails {self.survey.place(check)}.\n"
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
            key, split, comparison = (
                question.key,
                len(question.public),
                self.survey.comparisons[question.key],
            )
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

    def _sum_up(self) -> None:
        numbers = {c.key: c.number for task in self.survey.tasks.values() for c in task.checks}
        self._drop({*map(check_of, [*self.public, *self.staff])} - {"", *numbers})
        for label, task in self.survey.surveyed.items():
            functions = sorted(task.functions)
            self._known[label] = {
                "checks": self._checks_digest(task),
                "questions": self._questions_digest(task),
                "functions": functions,
                "code": {
                    f"reference/{path}": meaning(self.assignment.reference / path, functions)
                    for path in sorted(task.files)
                },
            }
        tasks = {label: self._known[label] for label in self.survey.tasks if label in self._known}
        self.public["about"] = {"numbers": numbers}
        self.staff["about"] = {"sources": self._sources, "tasks": tasks}


def check_of(name: str) -> str:
    """The key of the check that an entry of the goldens belongs to, if any."""
    return name.partition("/")[2].rpartition("#")[0]


@cache
def _harness(room: str) -> str:
    return digest("".join(map(meaning, matching(PACKAGE, f"{room}/*.py"))).encode())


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
