"""Keep the points in an assignment's README as its checks and its policy have them."""

import re
from pathlib import Path

from autograder.author.belongings import own_files, text_of
from autograder.author.stencil import Stencil
from autograder.course import Assignment
from autograder.errors import GraderFault
from autograder.judge.grade import blank_grade
from autograder.judge.results import Grade
from autograder.report.policy import load_policy
from autograder.settings import at
from autograder.writing import write_whole

TABLE = re.compile(r"^\| *Task *\|(.*\|)? *Points *\|.*\n(\|.*(\n|\Z))+", re.MULTILINE)
IN_ALL = re.compile(r"\d[\d.]*(?= points in all)")
BARE = "# {}\n\n| Task | Title | Points |\n|---|---|--:|\n| Total | | |\n"


def worth(assignment: Assignment) -> Grade:
    return load_policy(assignment).rescaled(blank_grade(assignment))


def readme_of(assignment: Assignment) -> Path:
    """The one beside its checks or, failing that, one that it includes."""
    own = assignment.checks / "README.md"
    is_included = not own.exists() and "README.md" in own_files(assignment)
    return assignment.reference / "README.md" if is_included else own


def write_points(assignment: Assignment, grade: Grade) -> list[str]:
    """Returns what there is to say."""
    path, text = readme_of(assignment), with_points(assignment, grade)
    if not path.exists() or text == text_of(path):
        return []
    write_whole({path: text.encode()})
    Stencil([assignment]).write()
    return [f"updated the points in {path.relative_to(assignment.course).as_posix()}"]


def with_points(assignment: Assignment, grade: Grade) -> str:
    """The README. Tasks that its tables lack get a row."""
    path, waiting = readme_of(assignment), grade.tasks
    by_hand: list[float] = []  # the points of other rows, such as a report's
    text = text_of(path) if path.exists() else BARE.format(assignment.title)

    def filled(table: re.Match[str]) -> str:
        head, rule, *rows = table[0].splitlines()
        names = _cells(head)
        cells, column = [*map(_cells, rows)], names.index("Points")
        for number, row in enumerate(cells, table.string.count("\n", 0, table.start()) + 3):
            row += [""] * (len(names) - len(row))
            named = {*re.findall(r"\w+(?:[.-]\w+)*", row[0])}
            if any(named & {*check.tasks} for check in grade.checks):
                tasks = [task for task in waiting if named & {*task.checks[0].tasks}]
                waiting[:] = [task for task in waiting if task not in tasks]
                if "Title" in names and tasks:
                    row[names.index("Title")] = "; ".join(task.title for task in tasks)
                row[column] = f"{sum(task.points for task in tasks):g}" if tasks else ""
            elif re.fullmatch(r"\d+(\.\d+)?", row[column]) and row[0].strip("*") != "Total":
                if re.fullmatch(r"[\d., +]+", row[0]):
                    raise GraderFault(f"{at(path, number)}: there is no task {row[0]}.")
                by_hand.append(float(row[column]))
        totals = [row for row in cells if row[0].strip("*") == "Total"]
        for row in totals:
            row[column] = f"{grade.points + sum(by_hand):g}"
        for task in [] if TABLE.search(table.string, table.end()) else waiting:
            row = [", ".join(task.checks[0].tasks), task.title, *[""] * len(names)][: len(names)]
            row[column] = f"{task.points:g}"
            cells.append(row)
        ordered = [row for row in cells if row not in totals] + totals
        lines = ("|" + "".join(f" {cell} |" if cell else " |" for cell in row) for row in ordered)
        return "\n".join([head, rule, *lines, ""])

    text = TABLE.sub(filled, text)
    return IN_ALL.sub(f"{grade.points + sum(by_hand):g}", text, count=1)


def _cells(row: str) -> list[str]:
    return [cell.strip() for cell in re.split(r"(?<!\\)\|", row.strip().removesuffix("|"))[1:]]
