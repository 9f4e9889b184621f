"""Hold the checks to what they promise, with the catalogue as their test set."""

import itertools
from dataclasses import dataclass, field, replace

from autograder.author.catalogue import Catalogue, Entry, edited_reference
from autograder.author.trials import Trial, bundled, combined, graded, mutated, sampled
from autograder.course import Assignment
from autograder.errors import GraderFault
from autograder.goldens import open_layout
from autograder.judge.causes import mistakes_in
from autograder.judge.results import CheckResult, Grade, in_order
from autograder.judge.verdict import Kind
from autograder.report.causes import sentence
from autograder.report.messages import message_of
from autograder.report.table import fraction

MOST_FOR_NO_WORK = 0.2  # of the points
COLUMNS = ["tried", "passed", "explained", "false cause", "over half", "of those that run", "spilt"]


@dataclass
class Audit:
    lines: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


class Outcome:
    """How a faulty trial fared. Hints are left out, so every cause here is derived."""

    def __init__(self, trial: Trial, grade: Grade) -> None:
        self.trial, self.lost, task = trial, _lost(grade), trial.entries[0].task
        self.task = next((each for each in grade.tasks if task in each.checks[0].tasks), None)
        self.spilt = [check.number for check in self.lost if task not in check.tasks]
        found = [mistake.cause for mistake in mistakes_in(grade, hints=False)]
        self.causes = [*map(sentence, found)]
        self.raises = any(cause.kind is Kind.CRASH and not cause.tentative for cause in found)
        true = [words for fault in trial.faults for words in fault.says]
        self.explained = bool(found) and all(any(w in c for c in self.causes) for w in true)
        # An exception is true whatever led to it. Without labels, nothing is known to be false.
        self.false = [
            said
            for cause, said in zip(found, self.causes, strict=True)
            if cause.kind is not Kind.CRASH and not any(words in said for words in true)
            if all(fault.says for fault in trial.faults)
        ]
        self.over_half = bool(self.task and self.task.score < self.task.points / 2)

    def lines(self) -> list[str]:
        kept = fraction(self.task.score, self.task.points) if self.task else ""
        said = [f"{'  ?' * (c in self.false):<10}{c.splitlines()[0]}" for c in self.causes]
        said = said or [f"{'':<10}(no cause)"] * bool(self.lost)
        return [f"{self.trial.entries[0].task:<5}{self.trial.name:<64} keeps {kept}", *said]


def run_audit(assignment: Assignment, tasks: str = "", sample: int | None = None) -> Audit:
    """`sample` limits each task's pairs, mistakes on readings, and mutants.

    With none of those, the audit is a quick one, and tries one mistake of each task for spills.
    """
    layout = open_layout(assignment)
    catalogue = Catalogue(assignment, layout)
    audit = Audit(problems=[why for _, why in catalogue.misfits])
    if not any(task.startswith(tasks) for task in layout.task_files):
        raise GraderFault(f"The {assignment.name} assignment has no task {tasks}.")
    entries = [
        replace(entry, says=[]) if catalogue.is_refused(entry) else entry  # it has more causes now
        for entry in catalogue.entries
        if entry.task.startswith(tasks) and (entry.kind != "reading" or entry in catalogue.readings)
    ]
    entries.sort(key=lambda entry: in_order(entry.task))
    readings, mistakes, blanks = ([e for e in entries if e.kind == k] for k in Entry.KINDS)
    files = edited_reference(assignment, layout)
    texts = {task: files[path] for task, path in layout.task_files.items()}
    first = {layout.task_files[entry.task]: entry for entry in reversed(mistakes)}.values()
    widely = (
        {entry.task: entry for entry in reversed(mistakes)}.values() if sample == 0 else mistakes
    )
    batches = {
        "one mistake": [Trial((e,), e in first, e not in widely) for e in mistakes],
        "two mistakes": sampled(combined(texts, itertools.combinations(mistakes, 2)), sample),
        "on a reading": sampled(combined(texts, itertools.product(readings, mistakes)), sample),
        "mutants": sampled(mutated(texts, tasks), sample),
    }
    others = [Trial((), True), Trial(tuple(blanks), True), *bundled(layout, readings)]
    everything = [*others, *itertools.chain(*batches.values())]
    results = iter(graded(assignment, assignment, layout, everything))
    (_, reference), (_, blank), *accepted = itertools.islice(results, len(others))
    outcomes = {name: [Outcome(*next(results)) for _ in each] for name, each in batches.items()}

    audit.problems += [f"The reference fails {_told(check)}" for check in _lost(reference)]
    audit.problems += (refused := _reading_problems(accepted))
    for outcome in outcomes["one mistake"]:
        audit.problems += _mistake_problems(outcome)
    if not tasks:
        caught = {c.key for each in outcomes["one mistake"] for c in each.lost + _lost(blank)}
        caught |= {check.key for each in outcomes["mutants"] for check in each.lost}
        idle = [c for c in reference.checks if c.key not in caught and not c.ready_made]
        audit.problems += [f"Check {c.number} ({c.title}) catches no mistake." for c in idle]
    for name, batch in filter(lambda named: named[1], outcomes.items()):
        audit.lines += [f"\n{name.capitalize()}:", *(line for o in batch for line in o.lines())]
    audit.lines += ["", " " * 14 + "  ".join(COLUMNS), *itertools.starmap(_row, outcomes.items())]
    audit.lines.append(f"{len(readings)} readings, of which {len(refused)} lose points.")
    if blanks and not tasks:
        audit.lines.append(f"Right forms and no work earn {fraction(blank.score, blank.points)}.")
        if blank.score > MOST_FOR_NO_WORK * blank.points:
            audit.problems.append(f"No work earns over {MOST_FOR_NO_WORK:.0%} of the points.")
    return audit


def _row(name: str, outcomes: list[Outcome]) -> str:
    def share(among: list[Outcome], holds: str) -> str:
        count = sum(bool(getattr(outcome, holds)) for outcome in among)
        return f"{count / len(among):.1%}" if among else "-"

    failed = [outcome for outcome in outcomes if outcome.lost]
    labelled = [each for each in failed if all(fault.says for fault in each.trial.faults)]
    cells = [
        *(len(outcomes), len(outcomes) - len(failed), share(failed, "explained")),
        *(share(labelled, "false"), share(failed, "over_half")),
        share([outcome for outcome in failed if not outcome.raises], "over_half"),
        sum(bool(outcome.spilt) for outcome in outcomes),
    ]
    padded = (str(cell).rjust(len(title)) for cell, title in zip(cells, COLUMNS, strict=True))
    return f"{name:<14}" + "  ".join(padded)


def failing_readings(
    assignment: Assignment, grader: Assignment, readings: list[Entry]
) -> list[str]:
    layout = open_layout(grader)
    return _reading_problems(graded(assignment, grader, layout, bundled(layout, readings)))


def surviving_mutants(assignment: Assignment, tasks: str = "") -> list[str]:
    """Each should be a change that alters no result, or an accepted reading."""
    layout = open_layout(assignment)
    files = edited_reference(assignment, layout)
    trials = mutated({task: files[path] for task, path in layout.task_files.items()}, tasks)
    results = graded(assignment, assignment, layout, trials)
    survivors = sorted(f"{t.entries[0].task}  {t.name}" for t, grade in results if not _lost(grade))
    return [*survivors, f"{len(survivors)} of {len(trials)} mutants lose no point."]


def _lost(grade: Grade) -> list[CheckResult]:
    return [check for check in grade.checks if check.status != "passed"]


def _told(check: CheckResult) -> str:
    return f"{check.number}:\n{message_of(check) or 'Its experiment could not measure it.'}"


def _reading_problems(results: list[tuple[Trial, Grade]]) -> list[str]:
    problems = []
    for trial, grade in results:
        for lost in (
            [c for c in _lost(grade) if c.tasks == t.checks[0].tasks] for t in grade.tasks
        ):
            if lost:
                own = [entry for entry in trial.entries if entry.task in lost[0].tasks]
                who = own[0].title if own else f'One of the readings "{trial.name}"'
                problems.append(f"{who} fails {_told(lost[0])}")
    return problems


def _mistake_problems(outcome: Outcome) -> list[str]:
    [entry] = outcome.trial.entries
    hints = {check.verdict.hint for check in outcome.lost} - {""}
    complaints = [
        not outcome.lost and "loses no point. Add a case that shows it, or drop it.",
        outcome.spilt and f"spills into {', '.join(outcome.spilt)}.",
        entry.says and not outcome.explained and f"gets no cause that says {entry.says}.",
        *(f"gets a cause that `says` does not list: {said}" for said in outcome.false),
        *(f"gets another's hint: {hint}" for hint in hints - {entry.hint}),
    ]
    return [f"{entry.title} {complaint}" for complaint in complaints if complaint]
