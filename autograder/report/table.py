"""A grade as text, for a terminal and for the top of Gradescope's page."""

import textwrap
from collections.abc import Iterator

from autograder.judge.causes import mistakes_in
from autograder.judge.results import CheckResult, Grade, TaskResult, in_order
from autograder.judge.verdict import Remark
from autograder.report.errors import describe_passing_over
from autograder.report.messages import message_of, messages
from autograder.text import printable

WIDTH = 78
ALSO_LOST = "These checks fail too. Mend what is above first:"
COLOURS = {"passed": "green", "failed": "red", "to do": "yellow"}
STATUS_WORDS = {
    "passed": "done",
    "failed": "needs work",
    "to do": "to do",
    "not run": "not all run",
}


def fraction(score: float, points: float) -> str:
    return f"{round(score, 2):g}/{round(points, 2):g}"


def full_report(grade: Grade) -> str:
    return "\n\n".join(filter(None, [details(grade), summary(grade)]))


def details(grade: Grade) -> str:
    """Each failure, and a task's prints once. Checks with nothing new to say share one line."""
    blocks = []
    said = {} if grade.refusal else messages(grade)
    for task in [] if grade.refusal else grade.tasks:
        failed = [check for check in task.checks if check.status == "failed"]
        checks = [*task.checks[1:], task.checks[0]]  # ideas say more than the exact values
        printing = sorted((c for c in checks if c.printed), key=lambda c: not said[c.key])[:1]
        for check in checks:
            lines = [said[check.key]] if check in failed and said[check.key] else []
            if check in printing:
                lines += ["Your code printed:", textwrap.indent(check.printed, "  | ")]
            if lines:
                heading = f"{check.number:<7}{check.title}  "
                heading += fraction(check.score, check.points).rjust(WIDTH - len(heading))
                blocks.append(f"{heading}\n" + textwrap.indent("\n".join(lines), " " * 7))
    silent = [c.number for c in grade.checks if c.status == "failed" and said.get(c.key) == ""]
    also = f"{ALSO_LOST} {', '.join(sorted(silent, key=in_order))}." * bool(silent)
    return "\n\n".join(filter(None, [*blocks, textwrap.fill(also, WIDTH)]))


def summary(grade: Grade) -> str:
    """Notes on the upload, the table of points by task, and the next thing to do."""
    total = fraction(grade.score, grade.points)
    if grade.refusal:
        return f"The upload cannot be graded. {printable(grade.refusal)}\n\nTotal: {total}"
    notes = grade.notes + [describe_passing_over(*pair) for pair in grade.passed_over.items()]
    lines = [f"Note: {printable(note)}" for note in notes]
    lines += [f"Warning: {printable(warning)}" for warning in grade.warnings]
    lines += [""] * bool(lines)
    lines += [task_line(grade, task) for task in grade.tasks]
    return "\n".join(
        [*lines, "Total" + total.rjust(_title_width(grade) + 15), "", next_step(grade)]
    )


def coloured(grade: Grade) -> Iterator[tuple[str, dict[str, bool]]]:
    """Each line of the summary, with its markup for pytest's terminal."""
    colours = {task_line(grade, task): COLOURS.get(task.status) for task in grade.tasks}
    for line in summary(grade).splitlines():
        yield line, dict.fromkeys(filter(None, [colours.get(line)]), True)


def task_line(grade: Grade, task: TaskResult) -> str:
    status = STATUS_WORDS[task.status] + " (not counted)" * (task not in grade.counted)
    points = fraction(task.score, task.points)
    return f"{task.label:<9}{task.title:<{_title_width(grade)}}{points:>11}  {status}"


def _title_width(grade: Grade) -> int:
    return max(len(check.task_title) for check in grade.checks)


def _how_to_reproduce(grade: Grade, check: CheckResult) -> str:
    """A failure with only a remark, as on staff-only inputs or for a missing file, has no case."""
    verdict = check.verdict
    has_case = verdict.causes or verdict.sample or verdict.remark in ("", Remark.UNMEASURED)
    line = f"\nTo run a check's case in plain Python: {grade.reproducer} {check.number}"
    return line if grade.reproducer and has_case else ""


def next_step(grade: Grade) -> str:
    """Tasks come in the order in which they are checked, which goes from easy to hard."""
    tasks = sorted(grade.counted, key=lambda task: grade.checks.index(task.checks[0]))
    checks = [(task.label, check) for task in tasks for check in task.checks]
    mistakes = mistakes_in(grade)
    for label, check in checks:
        if check.status == "failed":
            # A broken line fails every task of its file, but lies in one.
            found = [each for each in mistakes if each.check.tasks == check.tasks]
            first = found[0].check if found else check
            label = next(
                (t.label for t in tasks if found and found[0].task in t.checks[0].tasks), label
            )
            where = grade.notebook or check.file
            step = f"Next: fix task {label} in {where}. Start with check {first.number}."
            return step + _how_to_reproduce(grade, first)
    if grade.warnings:
        return "Next: see to the warning above, or Gradescope may give you less than this."
    for label, check in checks:
        if check.status == "to do":
            where = grade.notebook or check.file
            return f"Next: write task {label} in {where}. {message_of(check)}".rstrip()
    if any(check.status == "not run" for check in grade.checks):
        return "Next: run the remaining checks."
    if any(check.status == "failed" for check in grade.checks):
        return "The part that counts is finished. The failures in the other cost nothing."
    return "All these checks pass."
