"""The markers round a solution, and what students get in its place."""

import re
from pathlib import Path

from autograder.errors import GraderFault
from autograder.settings import at

SOLUTION = re.compile(
    r"^(?P<indent>[ \t]*)# BEGIN SOLUTION (?P<task>\S+) *\n"
    r"(?P<body>.*?)^[ \t]*# END SOLUTION *(\n|\Z)",
    re.MULTILINE | re.DOTALL,
)
MARKER = re.compile(r"#\s*(BEGIN|END)[\s_-]*SOLUTION", re.IGNORECASE)


def strip_solutions(path: Path, text: str) -> str:
    sound = [block for block in SOLUTION.finditer(text) if not MARKER.search(block["body"])]
    for marker in MARKER.finditer(text):  # a mistyped one would hand out a solution
        if not any(block.start() <= marker.start() < block.end() for block in sound):
            raise GraderFault(
                f"{place_in(path, marker)}: this marker is without its partner. Write "
                "`# BEGIN SOLUTION <task>` and `# END SOLUTION`, each on a line of its own."
            )
    return SOLUTION.sub('\\g<indent>raise NotImplementedError("Task \\g<task>")\n', text)


def place_in(path: Path, found: re.Match[str]) -> str:
    return at(path, found.string.count("\n", 0, found.start()) + 1)


def lines_of(block: re.Match[str]) -> range:
    first = block.string.count("\n", 0, block.start()) + 1
    return range(first, first + block[0].count("\n"))


def place_of_task(path: Path, task: str) -> str:
    blocks = SOLUTION.finditer(path.read_text("utf-8-sig"))
    return place_in(path, next(block for block in blocks if block["task"] == task))


def owner_of(block: re.Match[str]) -> tuple[str, str]:
    """The top-level definition that holds a solution, and the function."""
    above = block.string[: block.start()]
    outer = re.findall(r"^(?:class|def) (\w+)", above, re.MULTILINE)
    return ["", *outer][-1], ["", *re.findall(r"^(?: {0,4}|\t)def (\w+)", above, re.MULTILINE)][-1]
