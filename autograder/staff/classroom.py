"""Grade a whole class. Each grade is stored with what it came from, so no work is redone."""

import hashlib
import itertools
import json
import tempfile
from collections import defaultdict
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from autograder import limits
from autograder.course import PACKAGE, Assignment, digest
from autograder.errors import GraderFault, Refusal
from autograder.goldens import open_goldens, staleness_note
from autograder.judge.grade import grade_upload
from autograder.judge.plugin import terms_for
from autograder.report.gradescope import as_results, fault_results
from autograder.report.policy import Policy, load_policy
from autograder.staff.book import Book
from autograder.staff.class_report import Row, row_of, write_csv, write_html
from autograder.staff.pool import on_all_cores
from autograder.staff.roster import Upload, find_uploads
from autograder.text import printable
from autograder.upload.files import open_upload
from autograder.worker.users import hidden_from_workers
from autograder.writing import write_json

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
    write_csv(out / "grades.csv", rows)
    mistakes = open_goldens(assignment.staff_goldens).about["mistakes"]
    write_html(out / "report.html", assignment.title, rows, mistakes)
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
        *assignment.course.glob("policy.toml"),
        *sorted([*PACKAGE.glob("*.py"), *PACKAGE.glob("*/*.py")]),
    ]
    return digest("".join(digest(path.read_bytes()) for path in paths).encode())


def _upload_digest(upload: Upload) -> str | None:
    with suppress(Refusal), open_upload(upload.path, (".py", ".ipynb")) as files:
        if sum(file.size for file in files) <= limits.NOTEBOOK_BYTES:
            found = hashlib.sha256(str(upload.late_percent).encode())
            for file in files:
                found.update(f"{file.path!a} {digest(file.read(file.size))}".encode())
            return found.hexdigest()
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
    if upload.kept_score is not None:
        write_json(results, {"score": upload.kept_score, "output": OVER_LIMIT})
        return Row(upload.name, upload.authors, OVER_LIMIT, upload.kept_score), True
    source = {"format": FORMAT, "checks": checks, "upload": _upload_digest(upload)}
    with suppress(OSError, ValueError, KeyError, TypeError):
        stored = json.loads(record.read_bytes())
        if source["upload"] and stored["source"] == source and results.exists():
            return replace(Row(**stored["row"]), authors=upload.authors), True
    record.unlink(missing_ok=True)
    try:
        grade = grade_upload(assignment, upload.path, unconfined, secrets)
    except GraderFault as fault:
        write_json(results, fault_results(str(fault)))
        return Row(upload.name, upload.authors, report=str(fault)), False
    grade = policy.rescaled(grade)
    write_json(results, written := as_results(grade, upload.late_percent))
    row = row_of(upload, grade, written["score"])
    write_json(record, {"source": source, "row": asdict(row)})
    return row, False
