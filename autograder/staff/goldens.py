"""Keep `fixtures/` in step with the reference."""

from __future__ import annotations

import secrets
from pathlib import Path
from typing import Any

from autograder import wire
from autograder.course import Assignment
from autograder.errors import GraderFault
from autograder.goldens import Goldens, staleness_note, write_goldens
from autograder.judge.compare import same
from autograder.judge.grade import grade_upload
from autograder.staff.record import Recording, record


def _seed_file(assignment: Assignment) -> Path:
    """The term's seed has a file of its own, so that deleted goldens come back the same."""
    return assignment.catalogue / "seed.txt"


def remake_goldens(assignment: Assignment, seed: int | None = None) -> list[str]:
    """Returns what there is to say: warnings, changes and the total of points."""
    path = _seed_file(assignment)
    if seed is None:
        seed = int(path.read_text()) if path.exists() else secrets.randbits(48)
    recording = record(assignment, seed)
    changes = _write_changes(assignment, recording)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{seed}\n")
    outcome = f"{len(changes)} changes" if changes else "nothing changed"
    total = f"{assignment.name}: {outcome}; the checks hold {recording.points:g} points."
    return [*recording.warnings, *changes, total]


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


def _write_changes(assignment: Assignment, recording: Recording) -> list[str]:
    """Write each file whose values have changed, and return a line for each change."""
    changes = []
    for path, seed, entries in (
        (assignment.public_goldens, 0, recording.public),
        (assignment.staff_goldens, recording.seed, recording.staff),
    ):
        name = path.relative_to(assignment.course).as_posix()
        try:
            before = Goldens(path)
            found = _differences(before.entries(), wire.loads(wire.dumps(entries)))
            found += [f"seed changed to {seed}"] * (before.seed != seed)
        except GraderFault:
            found = [f"written anew, with {len(entries)} entries"]
        if found:
            write_goldens(path, seed, entries)
        changes += [f"{name}: {line}" for line in found]
    return changes


def _differences(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    words = {"about": "the record of sources", "layout": "the provided code"}
    lines = [f"removed {name}" for name in before if name not in after]
    for name, value in after.items():
        if name not in before:
            lines.append(f"added {name}")
        elif not same(before[name], value):
            lines.append(f"changed {words.get(name, name)}")
    return lines
