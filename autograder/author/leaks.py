"""Find a solution that lies outside its markers, before students get it."""

import ast
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

from autograder.author.belongings import Belongings, parsed, text_of
from autograder.author.markers import SOLUTION, place_in
from autograder.course import matching
from autograder.errors import GraderFault
from autograder.settings import at

TELLING = 24  # characters; shorter code may recur by chance


def refuse_leaks(own: Belongings) -> None:
    root, files = own.assignment.reference, sorted({*own.task_files.values()})
    named = {*matching(root, *own.assignment.task_files)} & {root / path for path in own.solved}
    problems = [each for path in sorted(named) if path.suffix == ".py" for each in _in_file(path)]
    problems += _copies(own, files)
    if problems:
        raise GraderFault("\n".join(problems))


def _in_file(path: Path) -> Iterator[str]:
    text = text_of(path)
    spans = {
        block: range(text.count("\n", 0, block.start()) + 1, text.count("\n", 0, block.end()) + 1)
        for block in SOLUTION.finditer(text)
    }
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


def _copies(own: Belongings, files: list[str]) -> Iterator[str]:
    assignment = own.assignment
    shipped = {assignment.reference / path: text for path, text in own.solved.items()}
    others = [*matching(assignment.checks, "*.py", "*.md"), *assignment.probes]
    shipped |= {path: text_of(path) for path in [*others, *own.scripts.values()]}
    # Blank lines in place of the solutions keep the line numbers true.
    outside = {p: SOLUTION.sub(lambda b: "\n" * b[0].count("\n"), t) for p, t in shipped.items()}
    for block in (block for path in files for block in SOLUTION.finditer(own.solved[path])):
        words = re.sub(r"(^|\s)#.*", "", textwrap.dedent(block["body"])).split()
        if len("".join(words)) >= TELLING:
            copy = re.compile(r"\s+".join(map(re.escape, words)))
            for path, text in outside.items():
                if found := copy.search(text):
                    yield (
                        f"{place_in(path, found)}: students get this file, and here it has a copy "
                        f"of the solution of task {block['task']}, outside its markers."
                    )
