"""Keep `fixtures/` in step with the reference."""

import secrets
import tempfile
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from autograder import wire
from autograder.author.belongings import Belongings
from autograder.author.markers import place_of_task
from autograder.author.record import Recording
from autograder.author.reuse import Entries
from autograder.course import Assignment, digest
from autograder.errors import GraderFault
from autograder.goldens import Goldens, check_of, packed_goldens, staleness_note
from autograder.judge.compare import same
from autograder.judge.grade import grade_upload
from autograder.judge.results import CheckResult, Grade
from autograder.report.messages import message_of
from autograder.report.policy import load_policy
from autograder.writing import write_changed, write_tree, write_whole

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


def remake_goldens(
    assignment: Assignment, seed: int | None = None, afresh: bool = False
) -> tuple[list[str], Grade]:
    """Returns what there is to say, and the checks with their points. `afresh` reuses nothing."""
    own, is_new = Belongings(assignment), not assignment.public_goldens.exists()
    with tempfile.TemporaryDirectory() as folder:
        draft = replace(assignment, draft=Path(folder))
        recording, changed = _write_draft(own, draft, seed, afresh)
        checks = [check for task in recording.survey.tasks.values() for check in task.checks]
        grade = load_policy(draft).rescaled(Grade(checks, assignment.best_of))
        _refuse_free_points(own, draft, recording)
        files = {
            assignment.layout_file: own.layout_json,
            **recording.catalogue.bases(),
            assignment.public_goldens: draft.public_goldens.read_bytes(),
            seed_file(assignment): b"%d\n" % recording.seed,
            assignment.staff_goldens: draft.staff_goldens.read_bytes(),  # it vouches for the rest
        }
    write_changed(files)
    state = "the goldens are up to date" if changed else "no golden has changed"
    summary = f"{assignment.name}: {state}, and the assignment is worth {grade.points:g} points."
    moved = [check for check in checks if check.key in changed and not is_new]
    return [*_remarks(recording, moved), summary], grade


def _remarks(recording: Recording, moved: list[CheckResult]) -> list[str]:
    behind = Counter(entry.task for entry in recording.catalogue.entries if entry.base)
    others = Counter(entry.task for entry in recording.catalogue.readings if entry.differs)
    return [
        *(f"Left out: {why}" for _, why in recording.catalogue.misfits),
        *(
            f"Task {task} has been rewritten, so {count} of the catalogue's entries edit its "
            f"earlier solution. `captionlab audit --task {task}` shows whether they still hold."
            for task, count in behind.items()
            if any(task in each.checks[0].tasks for each in recording.survey.surveyed.values())
        ),
        *(f"Check {check.number} has new cases or results: {check.title}" for check in moved),
        *(
            f"Task {task} also accepts other readings ({count}). See that they follow the change."
            for task, count in others.items()
            if any(task in check.tasks for check in moved)
        ),
    ]


def on_trial(assignment: Assignment, folder: Path, *selection: str) -> Assignment:
    """With goldens in `folder` for the checks that pytest's `selection` picks, as they now are."""
    draft = replace(assignment, draft=folder)
    _write_draft(Belongings(assignment), draft, None, False, selection)
    return draft


def _write_draft(
    own: Belongings, draft: Assignment, seed: int | None, afresh: bool, selection: Any = ()
) -> tuple[Recording, set[str]]:
    """Also returns the keys of the checks whose goldens are not the course's."""
    assignment = own.assignment
    seed = next(s for s in (seed, _kept_seed(assignment), secrets.randbits(48)) if s is not None)
    before = _stored(assignment.public_goldens), _stored(assignment.staff_goldens)
    about = before[1].get("about", {})
    is_sound = all(before) and about.get("public") == _digest_of(assignment.public_goldens)
    reused = before if is_sound and about.get("seed") == seed and not afresh else ({}, {})
    recording = Recording(assignment, own.layout, seed, reused, selection)
    public, changed = _renewed(assignment.public_goldens, before[0], 0, recording.public)
    recording.staff["about"] |= {"public": digest(public), "seed": seed}
    staff, more = _renewed(assignment.staff_goldens, before[1], seed, recording.staff)
    files = {draft.layout_file: own.layout_json, draft.public_goldens: public}
    write_whole(files | {draft.staff_goldens: staff})
    return recording, changed | more


def _digest_of(path: Path) -> str:
    return digest(path.read_bytes())


def _stored(path: Path) -> Entries:
    with suppress(GraderFault):  # it is missing or damaged
        return Goldens(path).entries()
    return {}


def _renewed(path: Path, before: Entries, seed: int, entries: Entries) -> tuple[bytes, set[str]]:
    """The file's new content, and the checks that changed. Float noise alone changes nothing."""
    changed = {
        name
        for name in {*before, *entries}
        if before.get(name) is not entries.get(name)
        if not same(before.get(name), wire.loads(wire.dumps(entries.get(name))))
    }
    entries = {name: (entries if name in changed else before)[name] for name in sorted(entries)}
    content = packed_goldens(seed, entries) if changed else path.read_bytes()
    return content, {*map(check_of, changed)} - {""}


def _refuse_free_points(own: Belongings, draft: Assignment, recording: Recording) -> None:
    if not (surveyed := recording.survey.surveyed):
        return
    with tempfile.TemporaryDirectory() as folder:
        stencil = write_tree(Path(folder), own.stencil)
        grade = grade_upload(draft, stencil, True, only=lambda check: check.label in surveyed)
    for check in (check for check in grade.checks if check.score):
        markers = place_of_task(draft.reference / check.file, check.tasks[-1])
        raise GraderFault(
            f"{recording.survey.place(check)} gives the stencil points. Either it asks nothing of "
            f"the student's work, or some of the solution lies outside its markers, at {markers}."
        )


def goldens_problem(assignment: Assignment) -> str | None:
    """Whether the goldens are missing, damaged or older than their sources."""
    try:
        public, staff = Goldens(assignment.public_goldens), Goldens(assignment.staff_goldens)
        public.entries(), staff.entries()  # reading them verifies them
    except GraderFault as fault:
        return str(fault)
    own = _digest_of(public.path)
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
