"""Read what an author sets in TOML, and name the file and line of what is wrong with it."""

import re
from dataclasses import MISSING, fields
from fractions import Fraction
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

import tomli

from autograder.errors import GraderFault


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomli.loads(path.read_text("utf-8-sig"), parse_float=_finite)
    except (OSError, ValueError) as error:
        raise GraderFault(f"{at(path, getattr(error, 'lineno', 1))}: {error}") from error


def _finite(text: str) -> float:
    return float(Fraction(text.replace("_", "")))  # unlike float, it refuses nan


def at(path: Path, line: int) -> str:
    """As editors and terminals link it."""
    return f"{path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path}:{line}"


def line_of(path: Path, *words: str) -> str:
    """Where the last of `words` stands, after the others and outside comments."""
    text, start = path.read_text("utf-8-sig"), 0
    for word in words:
        for found in re.compile(rf"{re.escape(word)}(?!\w)").finditer(text, start):
            line = text.rfind("\n", 0, found.start()) + 1
            if not re.search(r"#|\w$", text[line : found.start()]):
                start = line
                break
    return at(path, text.count("\n", 0, start) + 1)


def check_table(
    path: Path, table: dict[str, Any], form: Any, but: tuple[str, ...], after: str = ""
) -> None:
    """Raises unless `table` can fill the dataclass `form`. It stands `after` some text."""
    known = {each.name: each for each in fields(form) if each.name not in but}
    types = get_type_hints(form)
    for key in [*table, *known]:
        if key not in known:
            problem = f"unknown key `{key}`. The keys are: {', '.join(known)}"
        elif key in table and not _is_a(table[key], types[key]):
            wanted = types[key] if get_args(types[key]) else types[key].__name__
            problem = f"`{key}` should be a {wanted}. Quote any key that holds a dot"
        elif key not in table and known[key].default is known[key].default_factory is MISSING:
            problem = f"the key `{key}` is missing"
        else:
            continue
        raise GraderFault(f"{line_of(path, *filter(None, [after]), key)}: {problem}.")


def _is_a(value: Any, kind: Any) -> bool:
    if (outer := get_origin(kind)) not in (list, dict):
        return isinstance(value, kind)
    inner = value.values() if isinstance(value, dict) else value
    return isinstance(value, outer) and all(_is_a(each, get_args(kind)[-1]) for each in inner)
