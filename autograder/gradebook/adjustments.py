"""A TA's corrections, from adjustments.csv, and what they make of a grade."""

import copy
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from autograder.gradebook.people import Person
from autograder.gradebook.tables import Table, number_in, read_table
from autograder.judge.results import Grade

FILE = "adjustments.csv"
COLUMNS = ("student", "item", "value", "comment")
LATE = "late"
# grades.csv has these columns already.
TAKEN = (
    "name",
    "email",
    "id",
    "late percent",
    "total",
    "submission",
    "status",
    "adjustments",
    "feedback",
)


@dataclass(frozen=True)
class Adjustment:
    item: str  # a task's label, LATE, or the name of a column
    value: float
    comment: str
    is_task: bool = False

    def __str__(self) -> str:
        if self.is_task:
            what = f"Task {self.item} is set to {self.value:g}"
        elif self.item == LATE:
            what = f"The late penalty is set to {self.value:g}%"
        else:
            what = f"{self.value:+g} for {self.item}"
        return f"{what}: {self.comment}" if self.comment else f"{what}."


@dataclass
class Marks:
    """One student's. `total` is None where it is not known."""

    tasks: dict[str, float] = field(default_factory=dict)
    late_percent: float = 0.0
    total: float | None = None
    adjustments: list[Adjustment] = field(default_factory=list)
    lowered: list[str] = field(default_factory=list)  # tasks that are set below what they earn

    @property
    def extras(self) -> dict[str, float]:
        return {a.item: a.value for a in self.adjustments if not a.is_task and a.item != LATE}


def marks_of(
    grade: Grade | None, late_percent: float, standing: float | None, adjustments: list[Adjustment]
) -> Marks:
    """Without a `grade`, a `standing` score may be known, with its penalty taken off."""
    values = {each.item: each.value for each in adjustments}
    marks = Marks({}, values.get(LATE, late_percent), standing, adjustments)
    if grade:
        grade = copy.copy(grade)
        grade.checks = [*map(copy.copy, grade.checks)]
        for task in (task for task in grade.tasks if task.label in values):
            marks.lowered += [task.label] * (values[task.label] < task.score)
            for check in task.checks:
                check.score = values[task.label] / len(task.checks)
        marks.tasks = {task.label: task.score for task in grade.counted}
        marks.total = grade.score * (1 - marks.late_percent / 100)
    if marks.total is not None:
        marks.total = round(marks.total + sum(marks.extras.values()), 4)
    return marks


def read_adjustments(
    path: Path, people: list[Person], rubric: Grade, said: list[str]
) -> dict[Person, list[Adjustment]]:
    if not path.exists() or not path.read_bytes().strip(b"\xef\xbb\xbf\r\n "):
        return {}
    table = read_table(path, _merit, "`student`, `item` and `value`", said)
    known, found = _by_name(people), defaultdict[Person, list[Adjustment]](list)
    rows: dict[tuple[Person, str], int] = {}
    spellings: dict[str, str] = {}
    for number in table.rows:
        adjustment = _adjustment(table, number, rubric, spellings, said)
        for person in _named(table, number, known):
            if (first := rows.setdefault((person, adjustment.item), number)) != number:
                raise table.fault(
                    number, f"row {first} sets {adjustment.item} for {person.title} too."
                )
            stands = person.entry and person.entry.kept_score is not None
            if stands and (adjustment.is_task or adjustment.item == LATE):
                problem = "came past the daily limit, so only a total is known. Add points instead."
                raise table.fault(number, f"{person.title} {problem}")
            found[person].append(adjustment)
    return found


def _merit(table: Table) -> int:
    return all(table.column(name) is not None for name in COLUMNS[:3])


def _normal(name: str) -> str:
    """As grades.csv has it, or as a spreadsheet leaves it."""
    name = " ".join(unicodedata.normalize("NFC", name).casefold().split()).removeprefix("'")
    return name.lstrip("0") if name.isdigit() else name


def _by_name(people: list[Person]) -> list[dict[str, list[Person]]]:
    """The students that each name fits: by what they are called, and then by their upload."""
    own, shared = defaultdict(list), defaultdict(list)
    for person in people:
        last, _, first = person.who.name.partition(",")
        for name in {*map(_normal, [*vars(person.who).values(), f"{first} {last}"])} - {""}:
            own[name].append(person)
        if entry := person.entry:
            alone = [author.name for author in entry.authors if len(entry.authors) == 1]
            for name in {*map(_normal, [entry.name, entry.folder, *alone])}:
                shared[name].append(person)
    return [own, shared]


def _named(table: Table, number: int, known: list[dict[str, list[Person]]]) -> list[Person]:
    name = table.cell(number, "student")
    own, shared = (each.get(_normal(name), []) for each in known)
    found = own or shared
    if not found:
        raise table.fault(number, f'no student or upload is called "{name}".')
    if len(own) > 1 or len({person.entry and person.entry.folder for person in found}) > 1:
        titles = " or ".join(person.title for person in found[:5])
        raise table.fault(number, f'"{name}" could be {titles}. Use an email, an id or the upload.')
    return found


def _adjustment(
    table: Table, number: int, rubric: Grade, spellings: dict[str, str], said: list[str]
) -> Adjustment:
    item, text = " ".join(table.cell(number, "item").split()), table.cell(number, "value")
    is_late, label = item.lower() == LATE, re.sub(r"(?i)^task[ -]*", "", item).replace(",", ".")
    task = next((t for t in rubric.tasks if label in (t.label, *t.checks[0].tasks)), None)
    if not task and (not item or label[:1].isdigit()):
        labels = ", ".join(each.label for each in rubric.tasks)
        raise table.fault(number, f'there is no task "{item}". The tasks are {labels}.')
    if not task and item.lower() in TAKEN:
        raise table.fault(number, f'"{item}" is a column of its own. Set a task, or add points.')
    if (value := number_in(text.removesuffix("%").strip() if is_late else text)) is None:
        raise table.fault(number, f'the value "{text}" is not a plain number, such as 7.5.')
    if task and text.startswith("+"):
        raise table.fault(number, f"a task's value replaces its points. Write those, not {text}.")
    if not (task or is_late) and value > 0 and re.search(r"(?i)\blate|penalt", item):
        raise table.fault(number, f'"{item}" would add points. A percent off is the item `late`.')
    if (is_late and not 0 <= value <= 100) or (task and value < 0):
        raise table.fault(number, f"{value:g} is out of range for {item}.")
    if task and value > task.points:
        said.append(
            str(table.fault(number, f"{value:g} is above the task's {task.points:g} points."))
        )
    name = task.label if task else LATE if is_late else spellings.setdefault(item.lower(), item)
    # A comma that was typed outside quotes has parted the comment.
    rest = table.rows[number][len(table.header) :]
    comment = ", ".join(filter(None, map(str.strip, [table.cell(number, "comment"), *rest])))
    return Adjustment(name, value, comment, task is not None)
