"""A student's feedback.html, and the class's report.html. Both are whole in one file."""

import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from autograder.gradebook.adjustments import Marks
from autograder.gradebook.copies import Copy
from autograder.gradebook.excerpts import Definitions, excerpts_of, listings_of
from autograder.gradebook.lines import Line
from autograder.judge.causes import mistakes_in
from autograder.judge.results import Grade
from autograder.report.causes import sentence
from autograder.report.errors import describe_passing_over
from autograder.report.messages import messages
from autograder.report.table import STATUS_WORDS
from autograder.text import printable

BINS = 10


def _shown(value: Any) -> Any:
    if isinstance(value, float):
        return f"{round(value, 2):g}"
    return value if isinstance(value, Markup) else printable(str(value))


TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    finalize=_shown,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass
class Work:
    """What there is to show of one upload."""

    grade: Grade | None
    copy: Copy | None = None
    definitions: Definitions = field(default_factory=dict)
    note: str = ""  # for staff
    standing: float | None = None  # a score that was given before, in place of a `grade`
    report: str = ""  # the text of that grading


def causes_in(grade: Grade) -> list[tuple[str, str]]:
    """In the parts that count. Their first lines are the same for all who make the mistake."""
    counted = {task.label for task in grade.counted}
    mistakes = (each for each in mistakes_in(grade) if each.check.label in counted)
    return [(each.task, sentence(each.cause).splitlines()[0]) for each in mistakes]


def feedback(title: str, name: str, work: Work, marks: Marks) -> str:
    """Of tasks that the policy hides, it has no word. Those that it only delays are due by now."""
    view = _view(work, hides=True) | {"members": [(name, marks)], "title": title, "name": name}
    return TEMPLATES.get_template("feedback.html.jinja").render(view)


def detail(work: Work, members: list[tuple[str, Marks]]) -> str:
    view = _view(work, hides=False) | {"members": members}
    return TEMPLATES.get_template("work.html.jinja").render(view)


def _view(work: Work, hides: bool) -> dict[str, Any]:
    whole, listings = work.grade or Grade(), listings_of(work.copy) if work.copy else []
    checks = [check for check in whole.checks if not hides or check.visibility != "hidden"]
    grade, counted = replace(whole, checks=checks), {task.label for task in whole.counted}
    mistakes, said = mistakes_in(grade), messages(grade)
    frames = [f for m in mistakes for f in getattr(m.cause.facts.get("raised"), "frames", ())]
    tasks = []
    for task in (task for task in grade.tasks if task.label in counted):
        first, lost = task.checks[0], [c for c in task.checks if c.status == "failed"]
        names = [name for number in first.tasks for name in work.definitions.get(number, ())]
        tasks.append(
            {
                "task": task,
                "status": STATUS_WORDS[task.status],
                "causes": [sentence(m.cause) for m in mistakes if m.check.label == task.label],
                "lost": [(check, said[check.key]) for check in lost if work.copy],
                "printed": next(filter(None, (check.printed for check in task.checks)), ""),
                "code": excerpts_of(listings, first.file, names) if lost else [],
            }
        )
    notes = grade.notes + [describe_passing_over(*pair) for pair in grade.passed_over.items()]
    return {
        "work": work,
        "for_staff": not hides,
        "points": whole.points,
        "has_hidden": len(checks) < len(whole.checks),
        "refusal": grade.refusal,
        "notes": notes,
        "tasks": [] if grade.refusal else tasks,
        "listings": listings,
        "marked": {m.groups() for frame in frames if (m := re.search(r"line (\d+): (.*)", frame))},
    }


def report(title: str, rubric: Grade, lines: list[Line], said: list[str]) -> Iterator[bytes]:
    """In pieces, so that no more than one student's code is in memory."""
    lines = sorted(lines, key=lambda line: line.person.title.casefold())
    totals = [line.marks.total for line in lines if line.marks.total is not None]
    out_of = max([rubric.points, *totals]) or 1
    bins = Counter(min(max(int(BINS * total / out_of), 0), BINS - 1) for total in totals)
    makers = defaultdict(list)
    for index, line in enumerate(lines):
        for cause in dict.fromkeys(line.causes):
            makers[cause].append(index)
    causes = sorted(makers.items(), key=lambda pair: (-len(pair[1]), pair[0]))
    numbers = {cause: number for number, (cause, _) in enumerate(causes)}
    tasks = [
        (task, statistics.mean(scores), statistics.mean(s >= task.points for s in scores))
        for task in rubric.tasks
        if (scores := [e.marks.tasks[task.label] for e in lines if task.label in e.marks.tasks])
    ]
    details = {line.detail: number for number, line in enumerate(lines) if line.detail}
    pieces = TEMPLATES.get_template("report.html.jinja").generate(
        title=title,
        lines=lines,
        totals=totals,
        out_of=out_of,
        points=rubric.points,
        mean=statistics.mean(totals or [0.0]),
        median=statistics.median(totals or [0.0]),
        bins=[(index * out_of / BINS, bins[index]) for index in range(BINS)],
        tasks=tasks,
        causes=causes,
        numbers=numbers,
        statuses=Counter(status for line in lines for status in line.statuses),
        said=said,
        details=details,
        read=lambda path: Markup(path.read_text("utf-8")),
    )
    return (piece.encode() for piece in pieces)
