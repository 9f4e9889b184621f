"""Keep a submission's verdicts, with a key for what each task's came from.

They are only a saving of time: what cannot be read, or has another key, is graded again.
"""

import ast
import gzip
import json
import re
import zlib
from contextlib import suppress
from dataclasses import fields, is_dataclass
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np

from autograder import wire
from autograder.course import PACKAGE, Assignment, Layout, digest, matching
from autograder.fingerprint import files_named_by, form_of, meaning, meaning_of
from autograder.goldens import open_goldens
from autograder.judge import verdict
from autograder.judge.earlier import Earlier
from autograder.judge.results import CheckResult, Grade
from autograder.writing import write_whole

FILE = ".verdicts.gz"
UNREADABLE = (OSError, EOFError, zlib.error, ValueError, LookupError, TypeError, wire.WireError)
JUDGING = "*.py checks/*.py judge/*.py probes/*.py sandbox/*.py worker/*.py"
# These say what a check is worth, or how it is shown, and not what it does.
PRESENTATION = ("weight", "visibility", "number", "points")
KINDS: dict[str, Any] = {
    kind.__name__: kind
    for kind in [Grade, CheckResult, *vars(verdict).values(), *vars(wire).values()]
    if isinstance(kind, type) and (is_dataclass(kind) or issubclass(kind, Enum))
}


def task_keys(assignment: Assignment, layout: Layout, rubric: Grade) -> dict[str, str]:
    """By label, a digest of all that a task's verdicts depend on, besides the submission."""
    provided = {path: meaning_of(text.encode()) for path, text in layout.provided.items()}
    grader = [digest(path.read_bytes()) for path in matching(PACKAGE, *JUDGING.split())]
    shared = [grader, provided, layout.editable, layout.definitions, assignment.packages]
    goldens = [*map(open_goldens, (assignment.public_goldens, assignment.staff_goldens))]
    keys = {}
    for task in rubric.tasks:
        checks = [check.key for check in task.checks]
        first = next(c.label for c in rubric.checks if c.file == task.checks[0].file)
        own = [checks, task.checks[0].file, first, [each.digest_of(checks) for each in goldens]]
        keys[task.label] = digest(ascii([shared, own, _code_of(assignment, checks)]).encode())
    return keys


def _code_of(assignment: Assignment, checks: list[str]) -> list[str]:
    """The checks' definitions, and those that they name, and so on. Probes count whole."""
    paths = files_named_by(assignment, {key.partition(".")[0] for key in checks})
    found = [meaning(path) for path in paths if path in assignment.probes]
    trees = [ast.parse(path.read_bytes()) for path in paths if path not in assignment.probes]
    left = [_bare(statement) for tree in trees for statement in tree.body]
    words = {re.split(r"[.\[]", key)[1] for key in checks}
    while new := [each for each in left if not (names := _defined(each)) or names & words]:
        left = [each for each in left if each not in new]
        found += (forms := [form_of([each]) for each in new])
        # An import names what other tasks need too.
        used = (form for form, each in zip(forms, new, strict=True) if not _is_import(each))
        words.update(re.findall(r"\w+", " ".join(used)))
        aliases = (alias for each in new if _is_import(each) for alias in vars(each)["names"])
        words.update(alias.name for alias in aliases if alias.asname)
    return sorted(found)


def _is_import(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Import | ast.ImportFrom)


def _defined(statement: ast.stmt) -> set[str]:
    """Empty for a statement that may do more than give names."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    targets = [each for t in getattr(statement, "targets", []) for each in getattr(t, "elts", [t])]
    names = {getattr(target, "id", "") for target in targets}
    return set() if "" in names else names


def _bare(statement: ast.stmt) -> ast.stmt:
    """Without what only presents a check."""
    for node in ast.walk(statement):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            node.decorator_list = [
                each
                for each in node.decorator_list
                if getattr(getattr(each, "func", None), "id", "") not in PRESENTATION
            ]
        for line in node.body if isinstance(node, ast.ClassDef) else ():
            if isinstance(line, ast.Assign):
                names, values = (getattr(x, "elts", [x]) for x in (line.targets[0], line.value))
                for name, value in zip(names, values, strict=False):
                    if getattr(name, "id", "") == "points" and isinstance(value, ast.Constant):
                        value.value = 0
    return statement


def unchanged(folder: Path, copy: str, keys: dict[str, str]) -> set[str]:
    """The tasks whose stored verdicts are on this `copy`, by its digest, and have these keys."""
    with suppress(*UNREADABLE), gzip.open(folder / FILE) as file:
        then = json.loads(file.readline())
        return {
            label
            for label in keys
            if then["keys"].get(label) == keys[label] and then["copy"] == copy
        }
    return set()


def load(folder: Path, copy: str, keys: dict[str, str]) -> Earlier | None:
    if labels := unchanged(folder, copy, keys):
        with suppress(*UNREADABLE):
            grade = gzip.decompress((folder / FILE).read_bytes()).splitlines()[1]
            return Earlier(_thawed(json.loads(grade)), labels)
    return None


def save(folder: Path, copy: str, keys: dict[str, str], grade: Grade) -> None:
    lines = "\n".join(map(json.dumps, [{"copy": copy, "keys": keys}, _frozen(grade)]))
    write_whole({folder / FILE: gzip.compress(lines.encode(), 1, mtime=0)})


def _frozen(value: Any) -> Any:
    """As JSON, in which each list starts with its kind."""
    if isinstance(value, Enum):
        return [type(value).__name__, value.name]
    if is_dataclass(value):
        return [type(value).__name__, *(_frozen(getattr(value, f.name)) for f in fields(value))]
    if isinstance(value, np.ndarray):
        plain = wire.plain(value)  # a check's view may have made one of words, or of one number
        return ["array", wire.dumps(plain).decode()] if plain is value else _frozen(plain)
    if isinstance(value, dict):
        return ["dict", *map(_frozen, value.items())]
    if isinstance(value, list | tuple | set):
        kind = next(each for each in (list, tuple, set) if isinstance(value, each))
        return [kind.__name__, *map(_frozen, value)]
    if isinstance(value, np.generic):
        return value.item()
    return (
        value if isinstance(value, str | int | float | None) else ["Opaque", type(value).__name__]
    )


def _thawed(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    name, *parts = value
    if name == "array":
        return wire.loads(parts[0].encode())
    if name in KINDS and issubclass(KINDS[name], Enum):
        return KINDS[name][parts[0]]
    if name in KINDS:
        return KINDS[name](*map(_thawed, parts))
    return {"dict": dict, "list": list, "tuple": tuple, "set": set}[name](map(_thawed, parts))
