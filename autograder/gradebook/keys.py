"""For each check, a digest of all that its verdict depends on, besides the submission.

Points, titles and policies are no part of it, so changing them runs no student's code.
"""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from autograder.course import PACKAGE, Assignment, Layout, digest, matching
from autograder.fingerprint import files_named_by, form_of, meaning, meaning_of
from autograder.goldens import open_goldens
from autograder.judge.results import Grade

JUDGING = "*.py checks/*.py judge/*.py probes/*.py sandbox/*.py worker/*.py"
PRESENTATION = ("weight", "visibility", "number")


@dataclass(frozen=True)
class Definition:
    form: str
    names: frozenset[str]  # empty for a statement that may do more than give names
    words: frozenset[str]  # that it uses
    owner: str = ""  # the class of a check


def check_keys(assignment: Assignment, layout: Layout, rubric: Grade) -> dict[str, str]:
    provided = {path: meaning_of(text.encode()) for path, text in layout.provided.items()}
    grader = [digest(path.read_bytes()) for path in matching(PACKAGE, *JUDGING.split())]
    shared = ascii([grader, provided, layout.editable, layout.definitions, assignment.packages])
    goldens = [*map(open_goldens, (assignment.public_goldens, assignment.staff_goldens))]
    stems = {check.key.partition(".")[0] for check in rubric.checks}
    code = {stem: [*_definitions(assignment, stem)] for stem in stems}
    firsts = {check.file: check.key for check in reversed(rubric.checks)}
    keys = {}
    for check in rubric.checks:
        stem, *names = check.key.partition("[")[0].split(".")
        own = [check.tasks, check.file, firsts[check.file] == check.key]
        recorded = [each.digest_of(check.key) for each in goldens]
        keys[check.key] = digest(
            ascii([shared, own, recorded, _reached(code[stem], names)]).encode()
        )
    return keys


def _reached(left: list[Definition], names: list[str]) -> list[str]:
    """The definitions of these names, and of those that they use, and so on."""
    found, words = [], {"", *names}
    while new := [d for d in left if d.owner in words and (not d.names or d.names & words)]:
        left = [each for each in left if each not in new]
        found += [each.form for each in new]
        words.update(*(each.words for each in new))
    return sorted(found)


def _definitions(assignment: Assignment, stem: str) -> Iterator[Definition]:
    """Those that a file of checks can reach. Probes count whole: texts name what they run."""
    probes = assignment.probes
    for path in files_named_by(assignment, {stem}):
        if path in probes:
            yield Definition(meaning(path), frozenset(), frozenset())
        else:
            yield from _parsed(path, path.read_bytes())


@cache
def _parsed(path: Path, source: bytes) -> list[Definition]:
    found = []
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.ClassDef):
            checks = [n for n in statement.body if getattr(n, "name", "").startswith("test")]
            statement.body = [_without_points(n) for n in statement.body if n not in checks]
            found += [_definition(check, statement.name) for check in checks]
        found.append(_definition(statement))
    return found


def _definition(node: ast.stmt, owner: str = "") -> Definition:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        called = [getattr(getattr(each, "func", None), "id", "") for each in node.decorator_list]
        pairs = zip(node.decorator_list, called, strict=True)
        node.decorator_list = [each for each, name in pairs if name not in PRESENTATION]
        names = {node.name}
    else:
        targets = [x for target in getattr(node, "targets", []) for x in _parts(target)]
        names = {getattr(target, "id", "") for target in targets}
    words = re.findall(r"\w+", form := form_of([node]))
    if isinstance(node, ast.Import | ast.ImportFrom):  # it names what other checks need too
        words = [alias.name for alias in node.names if alias.asname]
    return Definition(form, frozenset(() if "" in names else names), frozenset(words), owner)


def _without_points(line: ast.stmt) -> ast.stmt:
    if isinstance(line, ast.Assign):
        for name, value in zip(_parts(line.targets[0]), _parts(line.value), strict=False):
            if getattr(name, "id", "") == "points" and isinstance(value, ast.Constant):
                value.value = 0
    return line


def _parts(node: ast.expr) -> list[ast.expr]:
    return node.elts if isinstance(node, ast.Tuple) else [node]
