"""Digests of what the goldens are made from. Comments, docstrings and layout change none."""

import ast
import re
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import Any

from autograder.course import Assignment, digest, matching
from autograder.settings import read_toml


def meaning(path: Path, functions: Collection[str] | None = None) -> str:
    """Of a module, or of TOML. If `functions` are given, no other function's body counts."""
    if not path.is_file():
        return ""
    if path.suffix == ".toml":
        return digest(ascii(read_toml(path)).encode())
    return meaning_of(path.read_bytes(), functions)


def meaning_of(source: bytes, functions: Collection[str] | None = None) -> str:
    statements = [
        each
        for name, forms in _statements(source)
        for each in forms[: None if functions is None or name in {"", *functions} else -1]
    ]
    return digest(" ".join(statements).encode())


@cache
def _statements(source: bytes) -> list[tuple[str, list[str]]]:
    """Each with the name of the function that it defines. Its last form counts only if that ran."""

    def within(body: list[ast.stmt], owner: str) -> Any:
        for node in body:
            if isinstance(node, ast.ClassDef):
                yield "", [form_of([node.name, node.bases, node.keywords, node.decorator_list])]
                yield from within(node.body, node.name)
            elif isinstance(node, ast.FunctionDef):
                # A method may override another, and a stand-in copies its parameters.
                head = [form_of([owner, node.name, node.args, node.decorator_list])] * bool(owner)
                yield node.name, [*head, form_of(node)]
            elif form := form_of([node]).strip("[]"):
                yield "", [owner + form]

    try:
        return [*within(ast.parse(source).body, "")]
    except (SyntaxError, ValueError):
        return [("", [digest(source)])]


def form_of(node: Any) -> str:
    """Unlike `ast.dump`, it is the same in every version of Python."""
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.AST):
        parts = (f"{k}={form_of(v)}" for k, v in sorted(ast.iter_fields(node)) if v and k != "ctx")
        return f"{type(node).__name__}({','.join(parts)})"
    if isinstance(node, list):
        code = (n for n in node if not (isinstance(n, ast.Expr) and type(n.value) is ast.Constant))
        return f"[{','.join(map(form_of, code))}]"
    return ascii(node)


def authored_sources(assignment: Assignment) -> dict[str, str]:
    """The checks, probes, catalogue and settings, by their paths in the course."""
    paths = [
        *matching(assignment.checks, "*.py", "*.toml"),
        *matching(assignment.catalogue, "*.toml"),
        *assignment.probes,
    ]
    return {path.relative_to(assignment.course).as_posix(): meaning(path) for path in sorted(paths)}


def files_named_by(assignment: Assignment, stems: set[str]) -> list[Path]:
    """These files of checks, and the probes and helpers that those name, and that these name."""
    left, words = [*matching(assignment.checks, "*.py"), *assignment.probes], {*stems}
    found: list[Path] = []
    while new := [path for path in left if path.stem in words]:
        found, left = found + new, [path for path in left if path not in new]
        words.update(*(re.findall(r"\w+", path.read_text("utf-8-sig")) for path in new))
    return found


def changed_code(assignment: Assignment, used: dict[str, Any]) -> set[str]:
    """Of the reference's files that one task's checks ran, those in which what they ran is new."""
    return {
        path
        for path, known in used["code"].items()
        if meaning(assignment.course / path, used["functions"]) != known
    }


def changed_sources(assignment: Assignment, about: dict[str, Any]) -> list[str]:
    """`about` is that of the staff's goldens."""
    authored = dict(about["sources"].items() ^ authored_sources(assignment).items())
    return sorted(
        {*authored}.union(*(changed_code(assignment, t) for t in about["tasks"].values()))
    )
