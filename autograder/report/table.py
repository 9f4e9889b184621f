"""A grade as text, for a terminal and for the top of Gradescope's page."""

import textwrap

from autograder.judge.results import Grade, TaskResult
from autograder.text import printable

WIDTH = 78
STATUS_WORDS = {
    "passed": "done",
    "failed": "needs work",
    "to do": "to do",
    "not run": "not all run",
}


def fraction(score: float, points: float) -> str:
    return f"{score:g}/{points:g}"


def full_report(grade: Grade) -> str:
    return "\n\n".join(filter(None, [details(grade), summary(grade)]))


def details(grade: Grade) -> str:
    return "" if grade.refusal else "\n\n".join(filter(None, map(_details, grade.tasks)))


def _details(task: TaskResult) -> str:
    """Each failure and each print, saying a repeated one only once."""
    blocks, said, printed = [], dict[str, str](), set[str]()
    for check in task.checks:
        lines = []
        if check.status == "failed":
            first = said.setdefault(check.message, check.number)
            lines.append(check.message if first == check.number else f"As in {first}.")
        if check.printed and check.printed not in printed:
            printed.add(check.printed)
            lines += ["Your code printed:", textwrap.indent(check.printed, "  | ")]
        if lines:
            heading = f"{check.number:<7}{check.title}  "
            heading += fraction(check.score, check.points).rjust(WIDTH - len(heading))
            blocks.append(f"{heading}\n" + textwrap.indent("\n".join(lines), " " * 7))
    return "\n\n".join(blocks)


def summary(grade: Grade) -> str:
    """Notes on the upload, the table of points by task, and the next thing to do."""
    total = fraction(grade.score, grade.points)
    if grade.refusal:
        return f"The upload cannot be graded. {printable(grade.refusal)}\n\nTotal: {total}"
    counted = {task.label for task in grade.counted}
    width = max(len(task.title) for task in grade.tasks) + 2
    lines = [f"Note: {printable(note)}" for note in grade.notes]
    lines += [f"Warning: {printable(warning)}" for warning in grade.warnings]
    lines += [""] * bool(lines)
    for task in grade.tasks:
        status = STATUS_WORDS[task.status] + ("" if task.label in counted else " (not counted)")
        points = fraction(task.score, task.points)
        lines.append(f"{task.label:<9}{task.title:<{width}}{points:>9}  {status}")
    lines += [f"{'Total':<{9 + width}}{total:>9}", "", next_step(grade)]
    return "\n".join(lines)


def next_step(grade: Grade) -> str:
    """Tasks come in the order in which they are checked, which goes from easy to hard."""
    tasks = sorted(grade.counted, key=lambda task: grade.checks.index(task.checks[0]))
    checks = [(task.label, check) for task in tasks for check in task.checks]
    for label, check in checks:
        if check.status == "failed":
            where = grade.notebook or check.file
            return f"Next: fix task {label} in {where}. Start with check {check.number}."
    if grade.warnings:
        return "Next: see to the warning above, or Gradescope may give you less than this."
    for label, check in checks:
        if check.status == "to do":
            where = grade.notebook or check.file
            return f"Next: write task {label} in {where}. {check.message}".rstrip()
    if any(check.status == "not run" for check in grade.checks):
        return "Next: run the remaining checks."
    if any(check.status == "failed" for check in grade.checks):
        return "The part that counts is finished. The failures in the other cost nothing."
    return "All these checks pass."
