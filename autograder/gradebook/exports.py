"""The class's grades as tables: for the TA, for Canvas and for Moodle."""

import re
from collections import Counter
from collections.abc import Iterable

from autograder.course import Assignment
from autograder.gradebook.lines import Line
from autograder.gradebook.roster import Roster
from autograder.gradebook.tables import StaffText, as_csv, number_in, plain_heading
from autograder.judge.results import Grade, in_order

ADJUSTED = "Adjusted by the course staff:"
Cell = str | float | None


def grades_table(lines: list[Line]) -> bytes:
    labels = {label for line in lines for label in line.marks.tasks}
    tasks = sorted(labels, key=lambda label: in_order(label.split("+")[0]))
    extras = [*dict.fromkeys(item for line in lines for item in line.marks.extras)]
    header = ["name", "email", "id", *(f"task {label}" for label in tasks), "late percent"]
    rows: list[list[Cell]] = [
        [*header, *extras, "total", "submission", "status", "adjustments", "feedback"]
    ]
    for line in lines:
        who, entry, marks = line.person.who, line.person.entry, line.marks
        rows.append(
            [
                *(who.name, who.email, who.id or who.canvas_id),
                *map(marks.tasks.get, tasks),
                marks.late_percent,
                *map(marks.extras.get, extras),
                marks.total,
                entry.folder if entry else "",
                ", ".join(line.statuses),
                " | ".join(map(str, marks.adjustments)),
                line.feedback,
            ]
        )
    return as_csv(rows)


def _overwritten(held: dict[int, str], lines: Iterable[Line], file: str) -> list[str]:
    """`held` has the roster's grades, by row. One that came from this book is no news."""
    names = [
        f"{line.person.who.name} ({text})"
        for line in lines
        if line.person.enrolled and (text := held.get(line.person.enrolled.row, "").strip())
        if (old := number_in(text)) is not None
        if not any(
            abs(old - own) < 0.01 for own in (line.marks.total, line.before) if own is not None
        )
    ]
    return [f"{file} replaces grades that the roster has: {'; '.join(names)}."] * bool(names)


def _known(lines: list[Line], kind: str, file: str, said: list[str]) -> dict[str, Line]:
    """By their ids of this `kind`, the students whose grade is certain."""
    ids = [getattr(line.person.who, kind) for line in lines]
    counts, known = Counter(ids), {}
    for own, line in zip(ids, lines, strict=True):
        if own and counts[own] == 1 and not line.person.doubt and line.marks.total is not None:
            known[own] = line
    if left := [
        line.person.title for own, line in zip(ids, lines, strict=True) if own not in known
    ]:
        said.append(f"Left out of {file}, as their grade or id is unknown: {'; '.join(left)}.")
    return known


def canvas_table(
    lines: list[Line], assignment: Assignment, roster: Roster | None, column: str, said: list[str]
) -> bytes:
    """A blank would erase a grade in Canvas, so there is none."""
    wanted = {*map(plain_heading, [column] if column else [assignment.title, assignment.name])}
    headings = roster.table.header if roster and roster.is_canvas else []
    found = [each for each in headings if plain_heading(re.sub(r"\(\d+\)$", "", each)) in wanted]
    found = [each for each in headings if plain_heading(each) in wanted] or found  # with its id
    heading = found[0] if len(found) == 1 else column or assignment.title
    if len(found) != 1 and (headings or not column):
        said.append(
            f'Canvas will look for an assignment called "{heading}". For another, pass its heading '
            "in the gradebook to --canvas-column."
        )
    rows: list[list[Cell]] = [["Student", "ID", "Section", heading]]
    known, held = _known(lines, "canvas_id", "canvas.csv", said), {}
    if roster and len(found) == 1:
        held = {number: row[headings.index(heading)] for number, row in roster.table.rows.items()}
    said += _overwritten(held, known.values(), "canvas.csv")
    for own, line in known.items():
        name, student = line.person.who.name, line.person.enrolled
        if student and held.get(student.row, "").strip().upper() == "EX":
            said.append(f"Left out of canvas.csv, as they are excused there: {name}.")
        else:
            rows.append([name, own, student.section if student else "", line.marks.total])
    return as_csv(rows, "utf-8")


def moodle_table(lines: list[Line], rubric: Grade, roster: Roster, said: list[str]) -> bytes:
    """The worksheet, filled in. Moodle passes over a row whose grade is blank."""
    assert roster.moodle_grade is not None
    table, column = roster.table, roster.moodle_grade
    rows: dict[int, list[Cell]] = {number: [*row] for number, row in table.rows.items()}
    comments = table.column("feedback comments")
    known = _known(lines, "moodle_id", "moodle.csv", said)
    maxima = {number: [*row, ""][column + 1].strip() for number, row in table.rows.items()}
    held = {number: row[column] for number, row in table.rows.items()}
    said += _overwritten(held, known.values(), "moodle.csv")
    for number, row in rows.items():
        row[column] = ""  # an old one would undo what was graded in Moodle since
        if comments is not None:
            row[comments] = StaffText(table.rows[number][comments])
    for line in known.values():
        if not (student := line.person.enrolled) or (total := line.marks.total) is None:
            continue
        maximum = maxima[student.row]
        if not 0 <= total <= (number_in(maximum) or total):
            said.append(
                f"Moodle will pass over {student.who.name}: {total:g} is not within {maximum}."
            )
        rows[student.row][column] = f"{total:g}".replace(".", ",") if "," in maximum else total
        if comments is not None:
            own = table.rows[student.row][comments].partition(ADJUSTED)[0].rstrip()
            notes = [ADJUSTED, *map(str, line.marks.adjustments)] * bool(line.marks.adjustments)
            rows[student.row][comments] = StaffText(" ".join([own, *notes]).strip())
    others = {*map(number_in, maxima.values())} - {None, rubric.points}
    if not any(line.marks.extras for line in lines) and others:
        said.append(
            f"The worksheet's maximum is not {rubric.points:g}. Its grades are not rescaled."
        )
    return as_csv([table.header, *rows.values()], "utf-8")
