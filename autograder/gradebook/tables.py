"""Read a table as spreadsheets save it, and write one that they will not run."""

import csv
import io
import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import ftfy

from autograder import limits
from autograder.errors import GraderFault
from autograder.text import printable

FORMULA_STARTS = ("=", "+", "-", "@")
SAVE = 'Save it as "CSV UTF-8".'
TITLE_ROWS = 20  # that may stand above a header


@dataclass
class Table:
    path: Path
    header: list[str]
    rows: dict[int, list[str]]  # by their numbers in a spreadsheet; as long as the header, at least

    def column(self, *names: str) -> int | None:
        """The first of these that it has, whatever its capitals and spacing."""
        own = [plain_heading(heading) for heading in self.header]
        return next((own.index(n) for n in map(plain_heading, names) if n in own), None)

    def cell(self, number: int, *names: str) -> str:
        column = self.column(*names)
        return "" if column is None else " ".join(self.rows[number][column].split())

    def fault(self, number: int, problem: str) -> GraderFault:
        return GraderFault(printable(f"{self.path}, row {number}: {problem}"))


def plain_heading(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())


def read_table(path: Path, merit: Callable[[Table], int], wanted: str, said: list[str]) -> Table:
    """With the separator and the header row that have most `merit`, which must be some."""
    if path.stat().st_size > limits.TABLE_BYTES:
        raise GraderFault(f"{path} is larger than {limits.TABLE_BYTES // limits.MB} MB.")
    try:
        text, encoding = ftfy.guess_bytes(path.read_bytes())
    except UnicodeDecodeError as error:
        raise GraderFault(f"{path} is cut short. {SAVE}") from error
    if not encoding.startswith("utf"):
        said.append(f"{path} was read as Western European text. Do its accents look wrong? {SAVE}")
    lines = io.StringIO(text.removeprefix("\ufeff"), newline="").readlines()
    csv.field_size_limit(limits.TABLE_BYTES)
    tables = []
    for separator in ",;\t":
        try:
            rows = [*csv.reader(lines, delimiter=separator, skipinitialspace=True)]
        except csv.Error as error:
            raise GraderFault(f"{path} is not a table: {error}. {SAVE}") from error
        filled = {n: row for n, row in enumerate(rows, 1) if "".join(row).strip()}
        for top in [*filled][:TITLE_ROWS]:
            header = [heading.strip() for heading in filled[top]]
            below = {n: r + [""] * (len(header) - len(r)) for n, r in filled.items() if n > top}
            tables.append(Table(path, header, {n: r for n, r in below.items() if r != filled[top]}))
    if not tables or not merit(best := max(tables, key=merit)):
        raise GraderFault(f"{path} has no header that names {wanted}. {SAVE}")
    return best


def number_in(text: str) -> float | None:
    """With a point or a comma. None if it is no number, or if the comma may part thousands."""
    if not re.fullmatch(r"[-+]?(\d+[.,]?\d*|[.,]\d+)", text) or re.search(r"[1-9]\d*,\d{3}$", text):
        return None
    number = float(text.replace(",", "."))
    return number if math.isfinite(number) else None


class StaffText(str):
    """It goes back to a platform just as it was written."""


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    if isinstance(cell, StaffText):
        return cell
    cell = " ".join(printable(cell).split())
    return f"'{cell}" if cell.startswith(FORMULA_STARTS) and cell != "-" else cell


def as_csv(rows: Iterable[Iterable[str | float | None]], encoding: str = "utf-8-sig") -> bytes:
    """With the mark of `utf-8-sig`, Excel reads accents as they are."""
    with io.StringIO(newline="") as file:
        for row in rows:
            cells = [
                as_text(c) if isinstance(c, str) else c if c is None else f"{c:g}" for c in row
            ]
            csv.writer(file).writerow(cells)
        return file.getvalue().encode(encoding)
