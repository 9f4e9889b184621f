"""Who is in the class, and which of them an upload's author is."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from autograder.errors import GraderFault
from autograder.gradebook.downloads import is_archive, stem_of
from autograder.gradebook.tables import Table, number_in, read_table
from autograder.gradebook.uploads import Author

NAME = ("student", "full name", "name", "student name", "identifier")
FIRST, LAST = ("first name", "given name"), ("last name", "surname", "family name")
EMAIL = ("email", "email address", "student email")
ID = ("SIS user id", "sid", "student id", "id number", "student number", "id")
LOGIN = ("github username", "SIS login id", "username", "login", "netid")
GROUP, ALIAS = ("group name", "group", "team"), ("upload",)
PARTICIPANT = re.compile(r"\D*[^!-~]\d+")  # a word in any language, and not the S of S1001


@dataclass(frozen=True)
class Student:
    who: Author
    row: int
    section: str = ""
    group: str = ""
    aliases: tuple[str, ...] = ()
    is_late: bool = False


class Roster:
    """A Canvas gradebook, a Moodle worksheet, or any table of names, emails, ids or logins."""

    def __init__(self, path: Path, additions: dict[str, list[str]] | None = None) -> None:
        """`additions` are each student's group and upload, which a fresh export would lack."""
        self.additions = {} if additions is None else additions
        wanted = "the students: give it a column `name`, `email`, `id` or `username`"
        self.said: list[str] = []
        self.table = table = read_table(path, _merit, wanted, self.said)
        has = table.column
        is_least = has("student", "last name") == 0 and has(*EMAIL) is None
        self.is_canvas = None not in (has("id"), has("section")) and (
            is_least or has("SIS login id") is not None
        )
        self.moodle_grade = _moodle_grade(table)
        students = [student for number in table.rows if (student := self._student(number))]
        # One in two sections has two rows. Two rows with only a name are two students.
        once = {s.who if s.who != Author(s.who.name) else s: s for s in reversed(students)}
        self.students = [*once.values()][::-1]
        if not self.students:
            raise GraderFault(f"{path} lists no student.")
        self._index: dict[tuple[str, str], set[Student]] = defaultdict(set)
        for student in self.students:
            for key in _keys(student):
                self._index[key].add(student)
        self._kinds = {kind for kind, _ in self._index}

    def _student(self, number: int) -> Student | None:
        table, cells = self.table, self.table.rows[number]
        name, email, own_id, login = (table.cell(number, *c) for c in (NAME, EMAIL, ID, LOGIN))
        parted = f"{table.cell(number, *FIRST)} {table.cell(number, *LAST)}".strip()
        identifier = table.cell(number, "identifier")
        name, ids = parted or name or identifier, {}
        if re.fullmatch(r"\d[.,]\d+E\+\d+", own_id):
            raise table.fault(
                number, f"a spreadsheet has rounded the id to {own_id}. Export it again."
            )
        if self.is_canvas:
            ids["canvas_id"], own_id = table.cell(number, "id"), table.cell(number, *ID[:-1])
            if not ids["canvas_id"] or name in ("Student, Test", "Test Student"):
                return None  # or a row of settings, such as the points possible
        if self.moodle_grade is not None:
            ids["moodle_id"] = re.sub(r"\D", "", cells[0])
            name = name if table.column("identifier") == 0 else cells[1].strip()
            email = email or next((cell.strip() for cell in cells[1:5] if "@" in cell), "")
        email = email or next((each for each in (login, identifier) if "@" in each), "")
        if table.cell(number, "role").lower() not in ("", "student"):
            return None
        own_id = own_id.removesuffix(".0")  # as pandas writes a column with gaps
        ids = {kind: value.removesuffix(".0") for kind, value in ids.items()}
        who = Author(name or email or login or own_id, email, own_id, login=login, **ids)
        if not who.name:
            return None
        key = f"{who.name} <{who.canvas_id or who.email or who.id or who.login}>"
        group, upload = self.additions[key] = [
            kept if table.column(*names) is None else table.cell(number, *names)
            for names, kept in zip((GROUP, ALIAS), self.additions.get(key, ["", ""]), strict=True)
        ]
        aliases = (*filter(None, [stem_of(upload) if is_archive(upload) else upload, identifier]),)
        is_late = re.search(r"\blate\b", table.cell(number, "status")) is not None  # Moodle's
        return Student(who, number, table.cell(number, "section"), group, aliases, is_late)

    def candidates(self, author: Author, label: str) -> list[set[Student]]:
        """For each of the students that `author` stands for, who it could be.

        An id or an address goes before a name. If it is nobody's, a name alone is not trusted.
        """
        if chosen := self._find(("alias", label), ("alias", author.name)):
            return _each(chosen)
        exact = [(kind, value) for kind, value in _ids(author) if value and kind in self._kinds]
        found = [each for key in exact if (each := self._find(key))]
        if author.moodle_id:  # the number may be a group's
            own = _letters(author.name)
            found = [{s for s in each if _is_called(s, own)} for each in found]
            found = [*filter(None, found)]
        if found:  # Canvas gives a group's upload its name, and one member's id
            named, team = set.intersection(*found), self._find(("group", author.name))
            return _each(team) if named and named <= team else [named or set.union(*found)]
        words = [
            author.name,
            author.login,
            author.email.partition("@")[0],
            *label.split("/")[-2:-1],
        ]
        if team := self._find(*(("group", word) for word in words[:2])):
            return _each(team)
        if exact and not (author.login and len(exact) == 1):
            return []
        guesses = self._find(
            *((kind, w) for w in words for kind in ("email", "id", "login", "word"))
        )
        guesses |= self._find(*(("name", word) for word in words))
        return [guesses] if guesses else []

    def _find(self, *keys: tuple[str, str]) -> set[Student]:
        found = (self._index.get((kind, _normal(kind, value)), set()) for kind, value in keys)
        return set().union(*found)


def _each(team: set[Student]) -> list[set[Student]]:
    return [{member} for member in sorted(team, key=lambda student: student.row)]


def _is_called(student: Student, letters: str) -> bool:
    """Marked blind, a participant has no name in the download or in the worksheet."""
    own = _letters(student.who.name)
    return letters.endswith(own) or re.sub(r"\d", "", own) == letters or letters == "participant"


def _ids(who: Author) -> list[tuple[str, str]]:
    kinds = ("canvas_id", "moodle_id", "email", "id", "login")
    return [(kind, getattr(who, kind)) for kind in kinds]


def _keys(student: Student) -> set[tuple[str, str]]:
    who = student.who
    last, comma, first = who.name.partition(",")
    if not comma:
        first, _, last = who.name.rpartition(" ")
    keys = [
        *_ids(who),
        *(("name", name) for name in (first + last, last + first)),
        *(("word", word) for word in (who.email.partition("@")[0], *student.aliases)),
        *(("alias", alias) for alias in student.aliases),
        ("group", student.group),
    ]
    return {(kind, normal) for kind, value in keys if (normal := _normal(kind, value))}


def _normal(kind: str, value: str) -> str:
    """A spreadsheet drops an id's leading zeros, and a file's name a name's accents and spaces."""
    if kind in ("name", "group"):
        return _letters(value)
    return unicodedata.normalize("NFC", value).casefold().lstrip("0")


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", name).casefold())


def _moodle_grade(table: Table) -> int | None:
    """The column of a Moodle worksheet's grades. Its headings may be in any language."""
    rows = table.rows.values()
    if len(table.header) < 3 or not rows or PARTICIPANT.fullmatch(table.header[0]):
        return None
    if not all(PARTICIPANT.fullmatch(row[0].strip()) for row in rows):
        return None
    if table.column("identifier") == 0:
        return table.column("grade")
    for column in range(3, len(table.header) - 3):  # the maximum follows the grade
        values = {row[column].strip() for row in rows}
        if len(values) == 1 and number_in(values.pop()):
            later = {row[column + 1].strip() for row in rows}
            return column if len(later) == 1 and number_in(later.pop()) else column - 1
    return None


def _merit(table: Table) -> int:
    known = sum(table.column(*names) is not None for names in (NAME, LAST, EMAIL, ID, LOGIN))
    return known + 2 * (_moodle_grade(table) is not None)
