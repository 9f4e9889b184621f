"""Find a task's code in what a student handed in. It is read as text, and need not compile."""

import re
from dataclasses import dataclass
from importlib.util import decode_source

from autograder.gradebook.copies import Copy

Definitions = dict[str, list[list[str]]]  # a layout's `owners`
MOST_LINES = 3000  # of one file
MOST_CHARACTERS = 400  # of one line
TEXT = re.compile(r"\s*[rRuU]?(\"\"\"|''')")


@dataclass
class Listing:
    title: str
    lines: list[tuple[int, str]]  # by their numbers; 0 stands for some that are left out


def listings_of(copy: Copy) -> list[Listing]:
    """Each file, or each cell of a notebook."""
    texts = {f"cell {number}": code for number, code in copy.sources.cells or ()}
    # A loose file is also where the stencil has it, which is the longer path.
    homes = {copy.files[path]: path for path in sorted(copy.files, key=len) if path.endswith(".py")}
    texts |= {path: _decoded(copy.files[path]) for path in sorted(homes.values())}
    listings = []
    for title, text in texts.items():
        lines = [_cut(line) for line in text.rstrip().split("\n")]
        rest = [(0, f"… and {len(lines) - MOST_LINES} more lines")] * (len(lines) > MOST_LINES)
        listings += [Listing(title, [*enumerate(lines[:MOST_LINES], 1), *rest])] * bool(
            text.strip()
        )
    return listings


def _decoded(source: bytes) -> str:
    try:
        return decode_source(source)
    except (SyntaxError, ValueError, LookupError):  # the report says so, with the line
        return source.decode(errors="replace")


def _cut(line: str) -> str:
    return line[:MOST_CHARACTERS] + " …" * (len(line) > MOST_CHARACTERS)


def excerpts_of(listings: list[Listing], file: str, names: list[list[str]]) -> list[Listing]:
    """The functions, without their docstrings. Of several definitions, the last counts."""
    found: dict[str, Listing] = {}
    places = [each for each in listings if each.title == file or each.title.startswith("cell ")]
    for outer, function in dict.fromkeys(map(tuple, names)):
        for listing in reversed(places):
            if whole := _definition(listing.lines, outer, "(?:class|def)"):
                own = _definition(whole[1:], function, r"\s+def") if function != outer else []
                shown = found.setdefault(listing.title, Listing(listing.title, [])).lines
                lines = [whole[0], *_without_docstring(own)] if own else _without_docstring(whole)
                shown += [line for line in lines if not line[0] or line not in shown]
                break
    return [*found.values()]


def _definition(lines: list[tuple[int, str]], name: str, keyword: str) -> list[tuple[int, str]]:
    heading = re.compile(rf"{keyword}\s+{re.escape(name)}\b")
    starts = [index for index, (_, line) in enumerate(lines) if heading.match(line)]
    if not starts:
        return []
    first, *rest = lines[starts[-1] :]
    margin = len(first[1]) - len(first[1].lstrip())
    ending = re.compile(rf"\s{{0,{margin}}}(@|(class|def|if|import|from|print)\b|\w+ =)")
    length = next((n for n, (_, line) in enumerate(rest) if ending.match(line)), len(rest))
    while length and not rest[length - 1][1].strip():
        length -= 1
    return [first, *rest[:length]]


def _without_docstring(lines: list[tuple[int, str]]) -> list[tuple[int, str]]:
    start = next((n + 1 for n, (_, line) in enumerate(lines) if line.rstrip().endswith(":")), 0)
    opened = TEXT.match(lines[start][1]) if start < len(lines) else None
    if not opened or lines[start][1].count(opened[1]) > 1:
        return lines
    ends = (n for n in range(start + 1, len(lines)) if opened[1] in lines[n][1])
    end = next(ends, start)
    return [
        *lines[: start + 1],
        (0, f"{opened[0][: -len(opened[1])]}…{opened[1]}"),
        *lines[end + 1 :],
    ]
