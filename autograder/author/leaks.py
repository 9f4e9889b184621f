"""Find a solution that lies outside its markers, before students get it."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from autograder.author.belongings import Belongings, parsed, text_of
from autograder.author.markers import MARKER, SOLUTION, lines_of, place_in
from autograder.course import matching, task_patterns
from autograder.errors import GraderFault
from autograder.settings import at

TELLING = 24  # characters; shorter code may recur by chance
STATEMENT = re.compile(r'""".*?"""', re.DOTALL)


def refuse_leaks(own: Belongings) -> None:
    root, files = own.assignment.reference, sorted({*own.task_files.values()})
    problems = [
        each for path in own.named if path.endswith(".py") for each in _in_file(root / path)
    ]
    problems += [*_misplaced(own), *_copies(own, files)]
    if problems:
        raise GraderFault("\n".join(problems))


def _in_file(path: Path) -> Iterator[str]:
    text = text_of(path)
    spans = {block: lines_of(block) for block in SOLUTION.finditer(text)}
    for block in spans:
        if not re.sub(r"#.*|\bpass\b|\.\.\.", "", block["body"]).strip():
            yield f"{place_in(path, block)}: the markers of task {block['task']} hold no solution."
    for function in ast.walk(parsed(path)):
        if not isinstance(function, ast.FunctionDef):
            continue
        own = range(function.lineno, (function.end_lineno or 0) + 2)
        marked = {line for span in spans.values() if span[0] in own for line in span}
        if not marked and (task := re.match(r"Task (\S+):", ast.get_docstring(function) or "")):
            yield (
                f"{at(path, function.lineno)}: `{function.name}` is task {task[1]}, but has no "
                "solution markers, so students would get its solution."
            )
        names = [node for node in ast.walk(function) if isinstance(node, ast.Name)]
        stored = [node for node in names if isinstance(node.ctx, ast.Store)]
        hidden = {node.id for node in stored if node.lineno in marked}
        hidden -= {node.id for node in stored if node.lineno not in marked}
        hidden -= {node.arg for node in ast.walk(function) if isinstance(node, ast.arg)}
        returned = (node.value for node in ast.walk(function) if isinstance(node, ast.Return))
        bare = [each for value in returned for each in getattr(value, "elts", [value])]
        outside = [node for node in names if node.lineno not in marked and node not in bare]
        for node in [node for node in outside if node.id in hidden][:1]:
            yield (
                f"{at(path, node.lineno)}: this line is outside the markers, but uses `{node.id}` "
                f"of the solution. Move it inside them, or set `{node.id} = None` above them."
            )


def _shipped_as_they_are(own: Belongings) -> dict[Path, str]:
    assignment = own.assignment
    paths = [*matching(assignment.checks, "*.py"), *assignment.probes, *own.scripts.values()]
    paths += [assignment.reference / path for path in own.paths if path not in own.solved]
    return {path: path.read_text("utf-8-sig", errors="replace") for path in paths}


def _misplaced(own: Belongings) -> Iterator[str]:
    assignment = own.assignment
    for path, text in _shipped_as_they_are(own).items():
        if marker := MARKER.search(text) or re.match("(?i)# STAFF ONLY", text):
            yield f"{place_in(path, marker)}: students get this file as it is, despite this line."
    tasks = matching(assignment.reference, *task_patterns(assignment.course))
    for name, text in own.solved.items():
        path = assignment.reference / name
        for block in SOLUTION.finditer(text) if path.suffix == ".py" else ():
            home, where = own.task_files.get(block["task"]), place_in(path, block)
            if not {*tasks} & {path, *path.parents}:
                yield f"{where}: task {block['task']} has no check: `task_files` lacks this file."
            elif name in own.named and home != name:
                yield f"{where}: task {block['task']} is in {home} too. A task lies in one file."


def _copies(own: Belongings, files: list[str]) -> Iterator[str]:
    def blank(found: re.Match[str]) -> str:
        return "\n" * found[0].count("\n")  # so that the line numbers stay true

    root = own.assignment.reference
    shipped = {root / path: text for path, text in own.solved.items()}
    shipped |= {path: text_of(path) for path in matching(own.assignment.checks, "README.md")}
    shipped = {p: SOLUTION.sub(blank, t) for p, t in shipped.items()} | _shipped_as_they_are(own)
    for block in (block for path in files for block in SOLUTION.finditer(own.solved[path])):
        code = re.sub(r"(^|\s)#.*", "", block["body"]).strip()
        if len("".join(code.split())) >= TELLING:
            copy = re.compile(r"\s+".join(map(re.escape, code.split())))
            for path, text in shipped.items():
                # A task may well state a formula of one line.
                if found := copy.search(text if "\n" in code else STATEMENT.sub(blank, text)):
                    yield (
                        f"{place_in(path, found)}: students get this file, and here it has a copy "
                        f"of the solution of task {block['task']}, outside its markers."
                    )
