"""`captionlab grade`: add uploads to a grade book, regrade what has changed, and write it out."""

import itertools
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import filelock

from autograder.course import Assignment, digest, matching
from autograder.errors import GraderFault
from autograder.goldens import open_layout, staleness_note
from autograder.gradebook import adjustments, exports, pages
from autograder.gradebook.book import FILE, Book, stored_book
from autograder.gradebook.copies import FACTS, SOURCE
from autograder.gradebook.downloads import Unpacker
from autograder.gradebook.finding import Finder
from autograder.gradebook.first_format import ROW, migrated
from autograder.gradebook.intake import take_in
from autograder.gradebook.keys import check_keys
from autograder.gradebook.lines import Line
from autograder.gradebook.marking import Job, Marker, Row
from autograder.gradebook.people import Person, people_in
from autograder.gradebook.remarks import remarks_on
from autograder.gradebook.roster import Roster
from autograder.gradebook.tables import as_csv
from autograder.judge.grade import blank_grade
from autograder.judge.plugin import terms_for
from autograder.judge.results import Grade
from autograder.report.policy import load_policy
from autograder.sandbox import launch
from autograder.sandbox.hiding import hidden_from_workers
from autograder.sandbox.pool import on_all_cores
from autograder.text import printable
from autograder.writing import write_whole

ROSTER = ".roster.csv"
FEW = 5  # students, whose totals are printed


@dataclass
class Request:
    out: Path
    paths: list[Path] = field(default_factory=list)
    roster: Path | None = None
    whole: bool = False
    canvas_column: str = ""
    unconfined: bool = False
    removed: dict[str, bool] = field(default_factory=dict)  # by upload; False to restore it


def grade_class(assignment: Assignment, request: Request) -> tuple[list[str], list[str]]:
    """Returns what there is to say, and the faults that left students without a score."""
    if note := staleness_note(assignment):
        raise GraderFault(note)
    if not request.paths and not (request.out / FILE).exists():
        raise GraderFault(f"{request.out} holds no grade book. Name the uploads to grade.")
    if [*map(Path.resolve, request.paths)] == [request.out.resolve()]:
        raise GraderFault("The grade book needs a folder of its own. Choose another --out.")
    with _locked(request.out), tempfile.TemporaryDirectory() as scratch:
        run = _Run(assignment, request, Path(scratch))
        lines = run.marked()
        run.write(lines)
    faults = defaultdict(list)
    for line in (line for line in lines if line.status == "no score"):
        faults[line.note].append(line.person.title)
    said = [f"No score for {'; '.join(names)}. {fault}" for fault, names in faults.items()]
    return [*map(printable, run.said)], [*map(printable, said)]


@contextmanager
def _locked(out: Path) -> Iterator[None]:
    out.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(out / ".lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        print(f"Another run is writing {out}. Waiting for it.", flush=True)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


class _Run:
    """Making one takes in the uploads, so that the book has its copies before anything is run."""

    def __init__(self, assignment: Assignment, request: Request, scratch: Path) -> None:
        self.assignment, self.request, self.scratch = assignment, request, scratch
        self.out = out = request.out.resolve()
        self.policy, self.layout = load_policy(assignment), open_layout(assignment)
        self.book = book = self._open_book()
        book.canvas_column = request.canvas_column or book.canvas_column
        roster = request.roster or out / ROSTER
        self.roster = Roster(roster, book.additions) if roster.exists() else None
        if request.roster:
            write_whole({out / ROSTER: request.roster.read_bytes()})
        named = [path for path in map(Path.resolve, request.paths) if path != out]
        book.runs += 1
        book.add_round(named, request.whole)
        ids = {student.who.canvas_id for student in self.roster.students} if self.roster else ()
        (downloads := scratch / "downloads").mkdir()
        self.said = take_in(book, Finder(self.layout, Unpacker(downloads), out, ids), named)
        for name, is_removed in request.removed.items():
            book.entry_called(name).is_removed = is_removed
        if removed := [entry.name for entry in book.entries if entry.is_removed]:
            self.said.append(f"Removed: {'; '.join(removed)}. --restore NAME brings one back.")
        self.said += self.roster.said if self.roster and request.roster else []
        self.rubric = blank_grade(assignment)
        self.worth = self.policy.rescaled(self.rubric)

    def _open_book(self) -> Book:
        if not (stored := stored_book(self.out)):
            return Book(self.assignment.name)
        if (theirs := stored["assignment"]) != self.assignment.name:
            raise GraderFault(
                f"{self.request.out} holds the grades of {theirs}. Pass --assignment {theirs}, or "
                "choose another --out."
            )
        try:
            return migrated(self.out, stored) if stored["format"] == 1 else Book.of(stored)
        except (ValueError, TypeError, LookupError) as error:
            raise GraderFault(f"The grade book in {self.out} is damaged: {error!r}") from error

    def marked(self) -> list[Line]:
        people = people_in(self.book.entries, self.roster)
        with suppress(FileExistsError), (self.out / adjustments.FILE).open("xb") as template:
            template.write(as_csv([adjustments.COLUMNS], "utf-8"))
        path = self.request.out / adjustments.FILE
        adjusted = adjustments.read_adjustments(path, people, self.worth, self.said)
        members = defaultdict(list)
        for person in people:
            members[person.entry and person.entry.folder].append(person)
        jobs = []
        for number, entry in enumerate(self.book.entries):
            own = [(p.who.name, adjusted.get(p, [])) for p in members.get(entry.folder, ())]
            jobs += [Job(entry, own, self.scratch / f"{number}.html")] * bool(own)
        self._withdraw({job.entry.folder for job in jobs})
        lines: dict[Person, Line] = {}
        self.rows: list[Row] = []
        for job, row in self._rows(jobs):
            self.rows.append(row)
            lines |= _lines(members[job.entry.folder], job, row)
        has_strays = any(person.entry and not person.enrolled for person in people)
        for person in members[None]:
            lines[person] = _absent(person, adjusted.get(person, []), self.worth, has_strays)
        for person, line in lines.items():  # format 1 kept scores by folder
            folder = person.entry.folder if person.entry else ""
            line.before = self.book.scores.get(person.key, self.book.scores.get(folder))
        return [lines[person] for person in people]

    def _withdraw(self, current: set[str]) -> None:
        """An upload that has been replaced keeps its copy, and no grade that could be sent."""
        for mark in matching(self.out, f"*/{SOURCE}/{FACTS}", f"*/{ROW}"):
            if (folder := mark.relative_to(self.out).parts[0]) not in current:
                for path in matching(self.out / folder, "results.json", "feedback*.html"):
                    path.unlink()

    def _rows(self, jobs: list[Job]) -> Iterator[tuple[Job, Row]]:
        assignment, layout = self.assignment, self.layout
        remembered = (Path(path) for each in self.book.rounds for path in each.paths)
        secrets = (self.out, self.scratch, *remembered)
        keys = check_keys(assignment, layout, self.rubric)
        marker = Marker(
            *(assignment, layout, self.policy, self.rubric, self.worth, keys),
            *(self.out, self.request.unconfined, secrets),
        )
        slow = {check.key for check in self.rubric.checks if check.file in layout.needs_tensorflow}
        if any(slow & marker.stale_checks(job.entry) for job in jobs):
            launch.warm_up(tensorflow=True)
        with hidden_from_workers(terms_for(assignment, self.out, False, *secrets).secrets):
            yield from on_all_cores(marker, jobs, "Grading")

    def write(self, lines: list[Line]) -> None:
        out, book, roster, said = self.out, self.book, self.roster, self.said
        said += remarks_on(lines, roster is not None)
        files = {"grades.csv": exports.grades_table(lines)}
        if any(line.person.who.canvas_id for line in lines):
            column = book.canvas_column
            files["canvas.csv"] = exports.canvas_table(lines, self.assignment, roster, column, said)
        if roster and roster.moodle_grade is not None:
            files["moodle.csv"] = exports.moodle_table(lines, self.worth, roster, said)
        elif any(line.person.who.moodle_id for line in lines):
            said.append("For grades to upload to Moodle, pass its grading worksheet to --roster.")
        self._keep_edits(files["grades.csv"])
        page = pages.report(self.assignment.title, self.worth, lines, [*said])
        write_whole({out / "report.html": page} | {out / name: files[name] for name in files})
        for name in {"canvas.csv", "moodle.csv"} - files.keys():
            (out / name).unlink(missing_ok=True)
        book.scores |= {e.person.key: e.marks.total for e in lines if e.marks.total is not None}
        book.save(out)
        graded = sum(row.was_run for row in self.rows)
        kept = sum(row.status != "no score" for row in self.rows) - graded
        said.append(f"Graded {graded}, and kept {kept} that had not changed.")
        said += _totals(lines, self.worth) if len(lines) <= FEW else []
        said.append(
            f"Wrote {', '.join([*files, 'report.html'])} and the feedback in {self.request.out}."
        )

    def _keep_edits(self, table: bytes) -> None:
        """The book notes the new table first, so that a run that is cut short is no edit."""
        path, book = self.out / "grades.csv", self.book
        before = path.read_bytes() if path.exists() else b""
        if before and digest(before) not in book.tables:
            copies = (self.out / f"grades.edited-{number}.csv" for number in itertools.count(1))
            write_whole({(kept := next(each for each in copies if not each.exists())): before})
            self.said.append(
                f"Someone has edited grades.csv, which each run writes anew. Their version is now "
                f"{kept.name}. Corrections that are to last go in {adjustments.FILE}."
            )
        book.tables = [digest(before), digest(table)]
        book.save(self.out)


def _lines(members: list[Person], job: Job, row: Row) -> dict[Person, Line]:
    detail = job.detail if row.pages and job.detail.exists() else None
    paths = [f"{job.entry.folder}/{page}" for page in row.pages] or [""] * len(members)
    return {
        person: Line(
            person, marks, row.status, row.note, row.causes, path, detail, row.lacks_a_file
        )
        for person, marks, path in zip(members, row.marks, paths, strict=True)
    }


def _absent(
    person: Person, made: list[adjustments.Adjustment], worth: Grade, has_strays: bool
) -> Line:
    """Only points that were given by hand make a total."""
    has_points = any(each.item != adjustments.LATE for each in made)
    if has_points and has_strays:
        person.doubt = f"One of the unmatched uploads may be that of {person.title}."
    marks = adjustments.marks_of(worth if has_points else None, 0, None, made)
    return Line(person, marks, "missing")


def _totals(lines: list[Line], worth: Grade) -> list[str]:
    known = [line for line in lines if line.marks.total is not None]
    return [f"  {line.person.title}: {line.marks.total:g}/{worth.points:g}" for line in known]
