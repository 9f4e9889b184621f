"""A class's grades as grades.csv and report.html."""

import csv
import io
import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import jinja2

from autograder.gradebook.roster import Author, Upload
from autograder.judge.causes import mistakes_in
from autograder.judge.results import Grade, in_order
from autograder.report.causes import sentence
from autograder.report.table import full_report
from autograder.text import printable

BINS = 10
FORMULA_STARTS = ("=", "+", "-", "@")


@dataclass(frozen=True)
class Row:
    """What the class's files show of one submission."""

    name: str
    authors: list[Author]
    report: str
    total: float | None = None  # None if the grader was at fault
    out_of: float = 0.0
    late_percent: float = 0.0
    tasks: dict[str, tuple[str, float, float]] = field(default_factory=dict)  # title, score, points
    mistakes: list[str] = field(default_factory=list)
    refusal: str | None = None

    @property
    def title(self) -> str:
        names = ", ".join(author.name for author in self.authors)
        return names if names == self.name else f"{names} ({self.name})"


def row_of(upload: Upload, grade: Grade, total: float) -> Row:
    tasks = {task.label: (task.title, task.score, task.points) for task in grade.counted}
    mistakes = [f"{m.task} {sentence(m.cause).splitlines()[0]}" for m in mistakes_in(grade)]
    report = full_report(grade)
    return Row(
        upload.name,
        upload.authors,
        report,
        total,
        grade.points,
        upload.late_percent,
        tasks,
        mistakes,
        grade.refusal,
    )


def _labels(rows: list[Row]) -> list[str]:
    return sorted(
        {label for row in rows for label in row.tasks},
        key=lambda label: in_order(label.split("+")[0]),
    )


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    cell = " ".join(printable(cell).split())
    return f"'{cell}" if cell.startswith(FORMULA_STARTS) else cell


def as_csv(rows: list[Row]) -> bytes:
    labels = _labels(rows)
    with io.StringIO(newline="") as file:
        table = csv.writer(file)
        headings = [f"task {label}" for label in labels]
        table.writerow(["name", "email", "id", *headings, "late percent", "total", "submission"])
        for row in rows:
            points = [row.tasks[label][1] if label in row.tasks else None for label in labels]
            numbers = [
                "" if n is None else f"{n:g}" for n in [*points, row.late_percent, row.total]
            ]
            for author in row.authors:
                who = map(_as_text, [author.name, author.email, author.id])
                table.writerow([*who, *numbers, _as_text(row.name)])
        return file.getvalue().encode("utf-8-sig")  # with the mark, Excel reads accents as they are


def as_html(title: str, rows: list[Row]) -> bytes:
    totals = [row.total for row in rows if row.total is not None]
    out_of = max((row.out_of for row in rows), default=0) or 100
    bins = Counter(min(int(BINS * total / out_of), BINS - 1) for total in totals)
    by_task = defaultdict(list)
    for row in rows:
        for label, result in row.tasks.items():
            by_task[label].append(result)
    tasks = [
        {
            "label": label,
            "title": results[0][0],
            "points": results[0][2],
            "mean": statistics.mean(score for _, score, _ in results),
            "passed": statistics.mean(score >= points for _, score, points in results),
        }
        for label in _labels(rows)
        for results in [by_task[label]]
    ]
    made = {row.name: row.mistakes for row in rows}
    template = jinja2.Template(
        Path(__file__).with_name("report.html.jinja").read_text("utf-8"),
        autoescape=True,
        finalize=lambda value: (
            f"{round(value, 2):g}" if isinstance(value, float) else printable(str(value))
        ),
    )
    return template.render(
        title=title,
        rows=sorted(rows, key=lambda row: row.title.casefold()),
        graded=len(totals),
        out_of=out_of,
        mean=statistics.mean(totals or [0.0]),
        median=statistics.median(totals or [0.0]),
        bins=[(index * 100 // BINS, bins[index]) for index in range(BINS)],
        tasks=tasks,
        made=made,
        mistakes=Counter(name for names in made.values() for name in names).most_common(),
    ).encode()
