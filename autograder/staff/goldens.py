"""Keep `fixtures/` in step with the reference."""

import secrets
from pathlib import Path
from typing import Any

from autograder import wire
from autograder.course import Assignment
from autograder.errors import GraderFault
from autograder.goldens import Goldens, staleness_note, write_goldens
from autograder.judge.compare import same
from autograder.judge.grade import grade_upload
from autograder.staff.record import record
from autograder.writing import write_whole


def _seed_file(assignment: Assignment) -> Path:
    """The term's seed has a file of its own, so that deleted goldens come back the same."""
    return assignment.catalogue / "seed.txt"


def remake_goldens(assignment: Assignment, seed: int | None = None) -> list[str]:
    """Returns what there is to say: warnings, changes and the total of points."""
    path = _seed_file(assignment)
    if seed is None:
        seed = int(path.read_text()) if path.exists() else secrets.randbits(48)
    recording = record(assignment, seed)
    changed = _write(assignment.public_goldens, 0, recording.public)
    changed |= _write(assignment.staff_goldens, seed, recording.staff)
    write_whole(path, b"%d\n" % seed)
    moved = [check for check in recording.checks.checks if f"expected/{check.key}" in changed]
    return [
        *recording.warnings,
        *(f"Check {check.number} has new cases or results: {check.title}" for check in moved),
        f"{assignment.name}: the goldens are up to date, and "
        f"the checks hold {recording.checks.points:g} points.",
    ]


def goldens_problem(assignment: Assignment) -> str | None:
    """Whether the goldens are missing, damaged or older than their sources."""
    try:
        for path in (assignment.public_goldens, assignment.staff_goldens):
            Goldens(path).entries()  # reading them verifies them
    except GraderFault as fault:
        return str(fault)
    return staleness_note(assignment)


def check_goldens(assignment: Assignment) -> list[str]:
    """Why the goldens cannot be trusted: they are stale, or the reference now fails them."""
    if problem := goldens_problem(assignment):
        return [f"{assignment.name}: {problem}"]
    grade = grade_upload(assignment, assignment.reference)
    return [
        f"{assignment.name}: the reference fails {check.number}. {check.message}"
        for check in grade.checks
        if check.status != "passed"
    ]


def _write(path: Path, seed: int, entries: dict[str, Any]) -> set[str]:
    """Returns the names of the entries that changed. Float noise alone rewrites no file."""
    try:
        before = Goldens(path).entries()
    except GraderFault:
        before = {}
    after = wire.loads(wire.dumps(entries))
    changed = {name for name in {*before, *after} if not same(before.get(name), after.get(name))}
    if changed or Goldens(path).seed != seed:
        write_goldens(path, seed, entries)
    return {name.partition("#")[0] for name in changed}
