"""Keep `fixtures/` in step with the reference."""

import secrets
from pathlib import Path
from typing import Any

from autograder import wire
from autograder.author.record import Recording, record
from autograder.course import Assignment, digest
from autograder.errors import GraderFault
from autograder.goldens import Goldens, packed_goldens, staleness_note
from autograder.judge.compare import same
from autograder.judge.grade import grade_upload
from autograder.report.messages import message_of
from autograder.writing import write_whole

# Those of captionlab's own repository, which anyone can read.
PUBLIC_SEEDS = {33095751027261, 34856596275751}


def seed_file(assignment: Assignment) -> Path:
    """The term's seed has a file of its own, so that deleted goldens come back the same."""
    return assignment.catalogue / "seed.txt"


def _kept_seed(assignment: Assignment) -> int | None:
    path = seed_file(assignment)
    try:
        return int(path.read_text("utf-8-sig")) if path.exists() else None
    except ValueError as error:
        raise GraderFault(f"{path} should hold one whole number.") from error


def remake_goldens(assignment: Assignment, seed: int | None = None) -> list[str]:
    """Returns what there is to say: warnings, changes and the total of points."""
    if seed is None:
        seed = _kept_seed(assignment)
    if seed is None:
        seed = secrets.randbits(48)
    recording = record(assignment, seed)
    public, changed = _renewed(assignment.public_goldens, 0, recording.public)
    changed |= _write(assignment, recording, public)
    moved = [check for check in recording.checks.checks if f"expected/{check.key}" in changed]
    return [
        *recording.warnings,
        *(f"Check {check.number} has new cases or results: {check.title}" for check in moved),
        f"{assignment.name}: the goldens are up to date, and "
        f"the checks hold {recording.checks.points:g} points.",
    ]


def redraw_staff_inputs(assignment: Assignment) -> None:
    """Quicker than `remake_goldens`, where the public goldens are up to date."""
    recording = record(assignment, secrets.randbits(48), hints=False)
    _write(assignment, recording, assignment.public_goldens.read_bytes())


def _write(assignment: Assignment, recording: Recording, public: bytes) -> set[str]:
    """Returns the staff's entries that changed. Their file goes last: it vouches for the others."""
    recording.staff["about"]["public"] = digest(public)
    staff, changed = _renewed(assignment.staff_goldens, recording.seed, recording.staff)
    files = {assignment.public_goldens: public, seed_file(assignment): b"%d\n" % recording.seed}
    write_whole(files | {assignment.staff_goldens: staff})
    return changed


def goldens_problem(assignment: Assignment) -> str | None:
    """Whether the goldens are missing, damaged or older than their sources."""
    try:
        public, staff = Goldens(assignment.public_goldens), Goldens(assignment.staff_goldens)
        public.entries(), staff.entries()  # reading them verifies them
    except GraderFault as fault:
        return str(fault)
    own = digest(public.path.read_bytes())
    if staff.about.get("public", own) != own or _kept_seed(assignment) not in (None, staff.seed):
        return "The goldens and their seed are not from one run. Run `captionlab update`."
    return staleness_note(assignment)


def check_goldens(assignment: Assignment) -> list[str]:
    """Why the goldens cannot be trusted: they are stale, or the reference now fails them."""
    if problem := goldens_problem(assignment):
        return [f"{assignment.name}: {problem}"]
    grade = grade_upload(assignment, assignment.reference)
    return [
        f"{assignment.name}: the reference fails {check.number}. {message_of(check)}"
        for check in grade.checks
        if check.status != "passed"
    ]


def _renewed(path: Path, seed: int, entries: dict[str, Any]) -> tuple[bytes, set[str]]:
    """The file's new content, and the entries that changed. Float noise alone changes nothing."""
    try:
        before, same_seed = (stored := Goldens(path)).entries(), stored.seed == seed
    except GraderFault:
        before, same_seed = {}, False
    after = wire.loads(wire.dumps(entries))
    changed = {name for name in {*before, *after} if not same(before.get(name), after.get(name))}
    content = path.read_bytes() if same_seed and not changed else packed_goldens(seed, entries)
    return content, {name.partition("#")[0] for name in changed}
