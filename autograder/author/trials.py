"""Grade edits of the reference, and choose the edits that the audit tries."""

import itertools
import random
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from autograder.author.catalogue import Entry, StaleEntry, applied, edited_reference
from autograder.author.mutate import mutants_of
from autograder.course import Assignment, Layout
from autograder.judge.grade import grade_upload
from autograder.judge.results import CheckResult, Grade
from autograder.sandbox.pool import on_all_cores
from autograder.writing import write_tree


@dataclass(frozen=True)
class Trial:
    """A worker loads only the file that it is checking, so most trials skip the other files'
    checks. One of each file gets `everything`, which shows that this still holds."""

    entries: tuple[Entry, ...]
    everything: bool = False
    own_task_only: bool = False  # where other trials show what spills

    @property
    def faults(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.kind != "reading"]

    @property
    def name(self) -> str:
        return " + ".join(entry.name for entry in self.entries)


def _grade(assignment: Assignment, grader: Assignment, layout: Layout, trial: Trial) -> Grade:
    """A mistake must be caught at home, so it gets no staff-only inputs."""
    files = {layout.task_files[entry.task] for entry in trial.entries}

    def is_edited(check: CheckResult) -> bool:
        return trial.entries[0].task in check.tasks if trial.own_task_only else check.file in files

    with tempfile.TemporaryDirectory() as folder:
        tree = write_tree(Path(folder), edited_reference(assignment, layout, *trial.entries))
        only, right = None if trial.everything else is_edited, not trial.faults
        return grade_upload(grader, tree, True, only=only, staff_inputs=right, thorough=right)


def graded(
    assignment: Assignment, grader: Assignment, layout: Layout, trials: list[Trial]
) -> list[tuple[Trial, Grade]]:
    """As uploads to `grader`, in the order given."""
    work = partial(_grade, assignment, grader, layout)
    grades = {id(trial): grade for trial, grade in on_all_cores(work, trials, "Grading edits")}
    return [(trial, grades[id(trial)]) for trial in trials]


def bundled(layout: Layout, readings: list[Entry]) -> list[Trial]:
    """Readings of different files, graded together: they must hold in combination too."""
    bundles: list[dict[str, Entry]] = []
    for reading in readings:
        file = layout.task_files[reading.task]
        if all(file in bundle for bundle in bundles):
            bundles.append({})
        next(bundle for bundle in bundles if file not in bundle)[file] = reading
    return [
        Trial(tuple(each.values()), not all(r.differs for r in each.values())) for each in bundles
    ]


def combined(texts: dict[str, str], couples: Iterable[tuple[Entry, Entry]]) -> Iterator[Trial]:
    """Those of one task whose edits both fit, and both remain. `texts` has each task's file."""
    for first, second in couples:
        if first.task == second.task and not (second.body or second.after):
            with suppress(StaleEntry):
                both = applied(text := texts[first.task], first, second)
                if first.kind == "reading" or both == applied(text, second, first):
                    yield Trial((first, second), own_task_only=True)


def mutated(texts: dict[str, str], tasks: str) -> list[Trial]:
    mutants = (mutant for text in dict.fromkeys(texts.values()) for mutant in mutants_of(text))
    return [Trial((mutant,)) for mutant in mutants if mutant.task.startswith(tasks)]


def sampled(trials: Iterable[Trial], each: int | None) -> list[Trial]:
    """So many of each task, and the same ones every time."""

    def task(trial: Trial) -> str:
        return trial.entries[0].task

    groups = ([*group] for _, group in itertools.groupby(sorted(trials, key=task), task))
    return [t for group in groups for t in random.Random(0).sample(group, len(group))[:each]]
