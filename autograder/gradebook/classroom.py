"""Grade a whole class. Each grade is stored with what it came from, so no work is redone."""

import itertools
import json
import tempfile
from collections import defaultdict
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from autograder.course import PACKAGE, Assignment, digest, matching
from autograder.errors import GraderFault, Refusal, cause_of
from autograder.goldens import open_layout, staleness_note
from autograder.gradebook.book import Book
from autograder.gradebook.class_report import Row, as_csv, as_html, row_of
from autograder.gradebook.roster import Upload, find_uploads
from autograder.judge.grade import blank_grade, grade_upload
from autograder.judge.plugin import terms_for
from autograder.report.gradescope import as_results, fault_results, standing_results
from autograder.report.policy import Policy, load_policy
from autograder.sandbox.hiding import hidden_from_workers
from autograder.sandbox.pool import on_all_cores
from autograder.text import printable
from autograder.upload.read import read_upload
from autograder.writing import write_json, write_whole

FORMAT = 1
OVER_LIMIT = "It came past the daily limit, so the score of the submission before it stands."


def grade_class(
    assignment: Assignment, paths: list[Path], out: Path, unconfined: bool
) -> tuple[list[str], list[str]]:
    """Returns what there is to say, and the faults that left submissions without a score."""
    policy = load_policy(assignment)
    if note := staleness_note(assignment):
        raise GraderFault(note)
    book = Book.open(out, assignment.name)
    gone = book.add_round([path.resolve() for path in paths])
    with tempfile.TemporaryDirectory() as scratch:
        rounds = [[*map(Path, listed)] for listed in book.rounds]
        uploads = find_uploads(rounds, Path(scratch))
        secrets = (out, Path(scratch), *itertools.chain(*rounds))
        book.save(out)
        grade_one = partial(
            _grade, assignment, policy, _checks_digest(assignment), out, unconfined, secrets
        )
        with hidden_from_workers(terms_for(assignment, out, unconfined, *secrets).secrets):
            done = {
                upload.name: found for upload, found in on_all_cores(grade_one, uploads, "Grading")
            }

    rows = [done[upload.name][0] for upload in uploads]
    page = as_html(assignment.title, rows)
    write_whole({out / "report.html": page, out / "grades.csv": as_csv(rows)})
    faults = defaultdict(list)
    for row in filter(lambda row: row.total is None, rows):
        faults[row.report].append(row.name)
    kept = sum(was_stored for _, was_stored in done.values())
    graded = sum(row.total is not None for row in rows) - kept
    lines = [
        *(f"Left out {path}, which is no longer there." for path in gone),
        *book.enter(rows),
        *(f"{row.title} got 0: {row.refusal}" for row in rows if row.refusal),
        f"Graded {graded}, and kept {kept} that had not changed.",
        f"Wrote {out / 'grades.csv'} and {out / 'report.html'}.",
    ]
    book.save(out)
    said = [f"No score for {', '.join(names)}. {fault}" for fault, names in faults.items()]
    return [*map(printable, lines)], [*map(printable, said)]


def _checks_digest(assignment: Assignment) -> str:
    """Covers all that a grade depends on, besides the upload."""
    paths = [
        *(assignment.public_goldens, assignment.staff_goldens),
        *matching(assignment.checks, "*.py", "*.json"),
        *matching(assignment.course, "policy.toml"),
        *matching(PACKAGE, "*.py", "*/*.py"),
    ]
    return digest("".join(digest(path.read_bytes()) for path in paths).encode())


def _upload_digest(assignment: Assignment, upload: Upload) -> str | None:
    with suppress(Refusal):
        submission = read_upload(upload.path, open_layout(assignment))
        return digest(ascii((upload.late_percent, submission)).encode())
    return None  # it is refused, which takes no time


def _grade(
    assignment: Assignment,
    policy: Policy,
    checks: str,
    out: Path,
    unconfined: bool,
    secrets: tuple[Path, ...],
    upload: Upload,
) -> tuple[Row, bool]:
    """The upload's row, and whether an earlier run had stored it."""
    results, record = out / upload.name / "results.json", out / upload.name / "row.json"
    try:
        if upload.kept_score is not None:
            blank = policy.rescaled(blank_grade(assignment))
            write_json(results, standing_results({"score": upload.kept_score}, OVER_LIMIT, blank))
            return Row(upload.name, upload.authors, OVER_LIMIT, upload.kept_score), True
        source = {"format": FORMAT, "checks": checks, "upload": _upload_digest(assignment, upload)}
        with suppress(OSError, ValueError, KeyError, TypeError):
            stored = json.loads(record.read_bytes())
            if source["upload"] and stored["source"] == source and results.exists():
                return replace(Row(**stored["row"]), authors=upload.authors), True
        _forget(record, results)
        grade = policy.rescaled(grade_upload(assignment, upload.path, unconfined, secrets))
        write_json(results, written := as_results(grade, upload.late_percent))
        row = row_of(upload, grade, written["score"])
        write_json(record, {"source": source, "row": asdict(row)})
        return row, False
    except (GraderFault, OSError, MemoryError) as fault:
        with suppress(GraderFault, OSError):
            _forget(record, results)
            write_json(results, fault_results(cause_of(fault)))
        return Row(upload.name, upload.authors, report=cause_of(fault)), False


def _forget(*paths: Path) -> None:
    for path in paths:
        path.unlink(missing_ok=True)
