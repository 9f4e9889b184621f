"""Splits a notebook's code cells into top-level statements, without running any of them."""

import ast
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field

PYTHON_CELL_MAGICS = ("time", "timeit", "capture", "prun")
LONGEST_SPLIT = 4  # cells into which one statement may have been cut

_LINE_MAGIC = re.compile(r"(\s*)(?:[%!?]|[\w, ]+=\s*[%!]|[\w.]+\?+\s*$|(?:pip|cd|ls)\s)")
_CELL_MAGIC = re.compile(r"(?:\s*#.*\n)*\s*(%%(\w+).*)")
_DEFINITION = re.compile(r"^[ \t]*(?:def|class)\s+(\w+)", re.MULTILINE)
_STANDS_ALONE = re.compile(r"\s*(?:def \w+\(\s*(?!\s*self\b)|class |import |from )")
_STARTS_STATEMENT = re.compile(r"(?!else\b|elif\b|except\b|finally\b)[\w@%!]")


@dataclass
class Code:
    """What could be parsed, and for each definition that could not, why."""

    statements: list[tuple[str, ast.stmt]] = field(default_factory=list)  # (cell's label, tree)
    broken: dict[str, SyntaxError] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)  # by label, for tracebacks


def parse_cells(cells: list[tuple[int, str]], path: str) -> Code:
    """Parse (cell number, source) pairs. A syntax error costs only the statement that it is in."""
    code = Code()
    for number, source in _rejoined([(number, _python_of(text)) for number, text in cells]):
        label = f"{path}, cell {number}"
        code.sources[label] = source = textwrap.dedent(source)
        for piece in [source] if _parses(source) else _pieces(source):
            try:
                code.statements += [(label, statement) for statement in _parse(piece).body]
            except SyntaxError as error:
                error.filename = label
                code.broken.update(dict.fromkeys(_DEFINITION.findall(piece), error))
    return code


def _python_of(source: str) -> str:
    source = source.replace("\r\n", "\n").replace("\ufeff", "").rstrip()
    if magic := _CELL_MAGIC.match(source):
        return source.replace(magic[1], "", 1) if magic[2] in PYTHON_CELL_MAGICS else ""
    return source


def _rejoined(cells: list[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """Put together again the cells that were split in the middle of a definition."""
    cells = [cell for cell in cells if cell[1]]
    start = 0
    while start < len(cells):
        number, source = cells[start]
        end = tried = start + 1
        while tried < min(len(cells), end + LONGEST_SPLIT) and _DEFINITION.search(source):
            if tried == end and _parses(source) and not _continues(cells[end][1]):
                break
            tried += 1
            joined = "\n".join(text for _, text in cells[start:tried])
            if _parses(joined) and not any(_defines(text) for _, text in cells[end:tried]):
                source, end = joined, tried
        yield number, source
        start = end


def _continues(source: str) -> bool:
    lines = [line for line in source.split("\n") if line.strip()[:1] not in ("", "#")]
    return not lines or (lines[0][0].isspace() and not _STANDS_ALONE.match("\n".join(lines)))


def _defines(source: str) -> bool:
    """Whether a cell is whole, and not to be swallowed by an open quote or bracket before it."""
    return bool(re.match(r"(?:\s*#.*\n)*\n*(?:def|class) ", source)) and _parses(source)


def _pieces(source: str) -> list[str]:
    """Cut a cell at each unindented statement. Blank lines in front keep the line numbers."""
    pieces = [""]
    for number, line in enumerate(source.split("\n")):
        decorated = pieces[-1].lstrip().startswith("@") and not _DEFINITION.search(pieces[-1])
        if _STARTS_STATEMENT.match(line) and not decorated:
            pieces.append("\n" * number)
        pieces[-1] += line + "\n"
    return pieces


def _parses(source: str) -> bool:
    try:
        _parse(textwrap.dedent(source))
    except SyntaxError:
        return False
    return True


def _parse(source: str) -> ast.Module:
    """Parse, dropping magics. Only a line that Python rejects counts as one: `% 2` may be code."""
    lines = source.split("\n")
    while True:
        try:
            return ast.parse("\n".join(lines))
        except SyntaxError as error:
            row = min(error.lineno or 1, len(lines)) - 1
            magic = _LINE_MAGIC.match(lines[row])
            if not magic:
                raise
            lines[row] = f"{magic[1]}pass"
        except (ValueError, RecursionError, MemoryError) as error:
            raise SyntaxError(f"Python cannot read this cell: {error}") from error
