"""Bring one entry of the book up to date: its verdicts, its results.json and its feedback."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from autograder.course import Assignment, Layout, matching
from autograder.errors import GraderFault, cause_of
from autograder.gradebook import stored
from autograder.gradebook.adjustments import Adjustment, Marks, marks_of
from autograder.gradebook.book import Entry
from autograder.gradebook.copies import Copy, facts_of, open_copy
from autograder.gradebook.first_format import ROW, as_grade, stored_row
from autograder.gradebook.pages import Work, causes_in, detail, feedback
from autograder.judge.grade import grade_upload
from autograder.judge.results import Grade
from autograder.report.gradescope import as_results, fault_results, standing_results
from autograder.report.policy import Policy
from autograder.writing import write_changed

OVER_LIMIT = "It came past the daily limit, so the score of the submission before it stands."
NOT_REGRADED = "Its upload has gone, and the book has no copy, so its earlier grade stands."
NO_COPY = "Its upload went before the book had a copy. Name it again."
ADJUSTED = "\n\nThe course staff have adjusted this grade, to "


@dataclass(frozen=True)
class Job:
    entry: Entry
    members: list[tuple[str, list[Adjustment]]]  # each one's name, and what the TA has adjusted
    detail: Path  # where its part of report.html goes


@dataclass
class Row:
    """What the class's tables and the top of its page need of one entry."""

    status: str
    note: str = ""
    marks: list[Marks] = field(default_factory=list)  # for each member
    pages: list[str] = field(default_factory=list)  # and the name of their feedback
    causes: list[tuple[str, str]] = field(default_factory=list)  # a task, and a sentence
    was_run: bool = False
    lacks_a_file: bool = False


@dataclass(frozen=True)
class Marker:
    assignment: Assignment
    layout: Layout
    policy: Policy
    rubric: Grade  # every check, with its points before the policy
    worth: Grade  # and after it
    keys: dict[str, str]
    out: Path
    unconfined: bool
    secrets: tuple[Path, ...]

    def stale_checks(self, entry: Entry) -> set[str]:
        """Those that will be run, unless something goes wrong first."""
        with suppress(OSError, GraderFault):
            copy = self._copy(entry)
            if copy and not copy.refusal and entry.kept_score is None:
                held = stored.unchanged(self.out / entry.folder, copy.digest, self.keys)
                return self.keys.keys() - held
        return set()

    def __call__(self, job: Job) -> Row:
        folder = self.out / job.entry.folder
        try:
            row, work, results = self._graded(job.entry, folder)
            self._write(job, row, work, results)
        except (GraderFault, OSError, MemoryError) as fault:
            why = cause_of(fault)
            row = Row("no score", why)
            row.marks = [Marks(adjustments=adjustments) for _, adjustments in job.members]
            with suppress(GraderFault, OSError):
                if not (folder / ROW).exists():  # or it is the only record of that grade
                    (folder / "results.json").unlink(missing_ok=True)
                    self._write(job, row, Work(None, note=why), fault_results(why))
        return row

    def _copy(self, entry: Entry) -> Copy | None:
        """None for a row of format 1 whose upload has gone."""
        folder = self.out / entry.folder
        if entry.fault:
            raise GraderFault(entry.fault)
        facts = facts_of(folder)
        if facts.get("trail") != entry.trail and (facts or not (folder / ROW).exists()):
            raise GraderFault(NO_COPY)
        return open_copy(folder, self.layout)

    def _graded(self, entry: Entry, folder: Path) -> tuple[Row, Work, dict[str, Any]]:
        if not (copy := self._copy(entry)):
            old = stored_row(folder)
            if old["total"] is None:
                raise GraderFault(NO_COPY)
            paths = matching(folder, "results.json")
            results = json.loads(paths[0].read_bytes()) if paths else {"output": ""}
            work = Work(as_grade(old) if old["tasks"] else None, note=NOT_REGRADED)
            hidden = {c.label for c in self.worth.checks if c.visibility == "hidden"}
            for check in work.grade.checks if work.grade else ():
                check.visibility = "hidden" if check.label in hidden else "visible"
            work.standing, work.report = old["total"], old.get("report", "")
            causes = [("", mistake) for mistake in old.get("mistakes", [])]
            return Row("not regraded", NOT_REGRADED, causes=causes), work, results
        if entry.kept_score is not None:
            results = standing_results({"score": entry.kept_score}, OVER_LIMIT, self.worth)
            work = Work(None, copy, self.layout.owners, OVER_LIMIT, entry.kept_score)
            return Row("over the limit", OVER_LIMIT), work, results
        grade, was_run = self._verdicts(entry, copy)
        grade = self.policy.rescaled(grade)
        status = "refused" if grade.refusal else "graded"
        row = Row(status, grade.refusal or "", causes=causes_in(grade), was_run=was_run)
        row.lacks_a_file = bool(copy.sources.problems) and not grade.refusal
        return row, Work(grade, copy, self.layout.owners), {}

    def _verdicts(self, entry: Entry, copy: Copy) -> tuple[Grade, bool]:
        """And whether they are new. A student's code is run only for checks that have changed."""
        folder = self.out / entry.folder
        earlier = stored.load(folder, copy.digest, self.keys)
        checks = [*map(replace, self.rubric.checks)]
        if earlier and [*earlier.checks] == [*self.keys] and earlier.unchanged == {*self.keys}:
            for check in checks:
                earlier.restore(check)
            now = {"checks": checks, "notes": copy.sources.notes, "best_of": self.rubric.best_of}
            return replace(earlier.grade, **now), False  # type: ignore[arg-type]
        if copy.refusal:
            grade = replace(self.rubric, checks=checks, refusal=copy.refusal)
        else:
            grade = grade_upload(
                self.assignment,
                entry.origin,
                self.unconfined,
                self.secrets,
                sources=copy.sources,
                earlier=earlier,
            )
        return stored.save(folder, copy.digest, self.keys, grade), True

    def _write(self, job: Job, row: Row, work: Work, results: dict[str, Any]) -> None:
        """What is adjusted for one member of a group alone is on a page for them alone."""

        def marks(adjustments: list[Adjustment]) -> Marks:
            return marks_of(work.grade, job.entry.late_percent, work.standing, adjustments)

        folder, title = self.out / job.entry.folder, self.assignment.title
        names, lists = zip(*job.members, strict=True)
        shared = marks([each for each in lists[0] if all(each in own for own in lists)])
        if work.grade and not results:
            results = as_results(work.grade, shared.late_percent)
        files = {
            "results.json": json.dumps(_adjusted(results, shared), allow_nan=False),
            "feedback.html": feedback(title, ", ".join(names), work, shared),
        }
        row.marks, row.pages = [*map(marks, lists)], []
        for number, (name, own) in enumerate(zip(names, row.marks, strict=True), 1):
            is_shared = len(own.adjustments) == len(shared.adjustments)
            row.pages.append("feedback.html" if is_shared else f"feedback-{number}.html")
            files[row.pages[-1]] = files.get(row.pages[-1]) or feedback(title, name, work, own)
        write_changed({folder / name: text.encode() for name, text in files.items()})
        outdated = matching(folder, "feedback-*.html", *[ROW] * bool(work.copy))
        for path in (path for path in outdated if path.name not in files):
            path.unlink()
        job.detail.write_text(detail(work, [*zip(names, row.marks, strict=True)]), "utf-8")


def _adjusted(results: dict[str, Any], marks: Marks) -> dict[str, Any]:
    """They may be those of an earlier run, with its adjustments."""
    if marks.total is None:
        return results
    output, extra = results["output"].partition(ADJUSTED)[0], dict(results.get("extra_data", {}))
    extra.pop("adjustments", None)
    if marks.adjustments:
        output += "\n".join([f"{ADJUSTED}{marks.total:g}.", *map(str, marks.adjustments)])
        extra["adjustments"] = [*map(asdict, marks.adjustments)]
    return results | {"score": marks.total, "output": output, "extra_data": extra}
