"""Grade every catalogued reading and mistake, and hold the checks to what they promise."""

import tempfile
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from autograder.author.catalogue import Entry, edited_reference, load_catalogue, misfits
from autograder.author.mutate import mutants_of
from autograder.course import Assignment, Layout
from autograder.errors import GraderFault
from autograder.goldens import open_goldens
from autograder.judge.grade import grade_upload
from autograder.judge.results import CheckResult, Grade, in_order
from autograder.report.table import fraction
from autograder.sandbox.pool import on_all_cores
from autograder.writing import write_tree

HINTED_SHARE = 0.9
HEADING = f"kind     task {'name':<60} keeps    hint  checks that fail"


@dataclass
class Audit:
    lines: list[str] = field(default_factory=lambda: [HEADING])
    problems: list[str] = field(default_factory=list)


def _grade(
    assignment: Assignment,
    grader: Assignment,
    layout: Layout,
    thorough: set[str],
    entries: tuple[Entry, ...],
) -> Grade:
    """The grade of the reference with these edits, as an upload to `grader`.

    A worker loads only the file that it is checking, so most entries skip the other files'
    checks. The `thorough` ones get them all, which shows that this still holds. A mistake must
    be caught at home, so it gets no staff-only inputs.
    """
    edited = {layout.task_files[entry.task] for entry in entries}
    everything = not entries or any(entry.id in thorough for entry in entries)
    with tempfile.TemporaryDirectory() as folder:
        tree = write_tree(Path(folder), edited_reference(assignment, layout, *entries))
        return grade_upload(
            grader,
            tree,
            unconfined=True,
            only_files=None if everything else edited,
            staff_inputs=not any(entry.is_mistake for entry in entries),
        )


def _bundles(layout: Layout, readings: list[Entry]) -> list[tuple[Entry, ...]]:
    """Readings of different files, graded together: they must hold in combination too."""
    bundles: list[dict[str, Entry]] = []
    for reading in readings:
        file = layout.task_files[reading.task]
        if all(file in bundle for bundle in bundles):
            bundles.append({})
        next(bundle for bundle in bundles if file not in bundle)[file] = reading
    return [tuple(bundle.values()) for bundle in bundles]


def failing_readings(
    assignment: Assignment, grader: Assignment, readings: list[Entry]
) -> list[str]:
    layout, audit = open_goldens(grader.public_goldens).layout, Audit()
    grade_one = partial(_grade, assignment, grader, layout, set())
    for bundle, grade in on_all_cores(grade_one, _bundles(layout, readings), "Grading readings"):
        for reading in bundle:
            _judge_reading(audit, reading, grade)
    return audit.problems


def run_audit(assignment: Assignment, only_task: str | None = None) -> Audit:
    layout = open_goldens(assignment.public_goldens).layout
    catalogue = load_catalogue(assignment)
    stale = misfits(assignment, layout, catalogue)
    audit = Audit(problems=[*stale.values()])
    entries = [e for e in catalogue if e.id not in stale and e.task.startswith(only_task or "")]
    if not entries and not audit.problems:
        raise GraderFault(f"{assignment.catalogue} has no entry for task {only_task or 'any'}.")
    mistakes = [entry for entry in entries if entry.is_mistake]
    readings = [entry for entry in entries if not entry.is_mistake]
    jobs = [(), *_bundles(layout, readings), *((mistake,) for mistake in mistakes)]
    thorough = {*{layout.task_files[entry.task]: entry.id for entry in reversed(mistakes)}.values()}
    thorough |= {entry.id for entry in readings if not entry.differs}
    grade_one = partial(_grade, assignment, assignment, layout, thorough)
    graded = list(on_all_cores(grade_one, jobs, "Auditing"))
    grades = {entry.id: grade for job, grade in graded for entry in job}
    [reference] = [grade for job, grade in graded if not job]

    audit.problems += [f"The reference fails {check.number}." for check in _lost(reference)]
    for entry in sorted(readings, key=lambda entry: in_order(entry.task)):
        _judge_reading(audit, entry, grades[entry.id])
    hints = {mistake.id: mistake.hint for mistake in catalogue}
    hinted = sum(
        _judge_mistake(audit, entry, grades[entry.id], hints)
        for entry in sorted(mistakes, key=lambda entry: in_order(entry.task))
    )
    caught = Counter(check.key for entry in mistakes for check in _lost(grades[entry.id]))
    if only_task is None:
        idle = [check for check in reference.checks if not caught[check.key]]
        audit.problems += [f"Check {c.number} ({c.title}) catches no mistake." for c in idle]
        if hinted < HINTED_SHARE * len(mistakes):
            audit.problems.append(f"Fewer than {HINTED_SHARE:.0%} of mistakes get their hint.")
    audit.lines.append(
        f"\n{len(readings)} readings, {len(mistakes)} mistakes ({hinted} with a hint of their "
        f"own), {len(reference.checks)} checks, {len(audit.problems)} problems."
    )
    return audit


def surviving_mutants(assignment: Assignment, only_task: str | None = None) -> list[str]:
    """Each should be a change that alters no result, or an accepted reading."""
    layout = open_goldens(assignment.public_goldens).layout
    files = edited_reference(assignment, layout)
    mutants = [m for path in layout.files for m in mutants_of(files[path])]
    jobs = [(mutant,) for mutant in mutants if mutant.task.startswith(only_task or "")]
    grade_one = partial(_grade, assignment, assignment, layout, set())
    graded = on_all_cores(grade_one, jobs, "Mutating")
    survivors = sorted(f"{job[0].task}  {job[0].name}" for job, grade in graded if not _lost(grade))
    return [*survivors, f"{len(survivors)} of {len(jobs)} mutants lose no point."]


def _lost(grade: Grade) -> list[CheckResult]:
    return [check for check in grade.checks if check.status != "passed"]


def _judge_reading(audit: Audit, entry: Entry, grade: Grade) -> None:
    audit.lines.append(
        f"reading  {entry.task:<4} {entry.name:<60} {'less' if _lost(grade) else 'all'}"
    )
    if lost := _lost(grade):
        own = [check for check in lost if entry.task in check.tasks]
        where = "" if own else ", or another graded with it,"
        check = (own or lost)[0]
        audit.problems.append(f"{entry.title}{where} fails {check.number}:\n{check.message}")


def _judge_mistake(audit: Audit, entry: Entry, grade: Grade, hints: dict[str, str | None]) -> bool:
    """Returns whether the mistake got its own hint."""
    lost = _lost(grade)
    given = {hints.get(check.mistake) for check in lost if check.mistake}
    task = next((task for task in grade.tasks if entry.task in task.checks[0].tasks), None)
    kept = fraction(task.score, task.points) if task else ""
    audit.lines.append(
        f"mistake  {entry.task:<4} {entry.name:<60} {kept:<8} "
        f"{'hint' if entry.hint in given else '    '}  {' '.join(check.number for check in lost)}"
    )
    if not lost:
        audit.problems.append(
            f"{entry.title} loses no point. Add a case that shows it, or drop it."
        )
    if spilt := [check.number for check in lost if entry.task not in check.tasks]:
        audit.problems.append(f"{entry.title} spills into {', '.join(spilt)}.")
    for wrong in given - {entry.hint}:
        audit.problems.append(f"{entry.title} gets another's hint: {wrong}")
    return entry.hint in given
