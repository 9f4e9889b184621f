"""Keep a submission's verdicts, with a key for what each check's came from.

They are only a saving of time: what cannot be read, or has another key, is graded again.
"""

import gzip
import json
import zlib
from contextlib import suppress
from dataclasses import fields, is_dataclass
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np

from autograder import wire
from autograder.judge import verdict
from autograder.judge.earlier import Earlier
from autograder.judge.results import CheckResult, Footing, Grade
from autograder.writing import write_whole

FILE = ".verdicts.gz"
UNREADABLE = (OSError, EOFError, zlib.error, ValueError, LookupError, TypeError, wire.WireError)
KINDS: dict[str, Any] = {
    kind.__name__: kind
    for kind in [Grade, CheckResult, Footing, *vars(verdict).values(), *vars(wire).values()]
    if isinstance(kind, type) and (is_dataclass(kind) or issubclass(kind, Enum))
}


def unchanged(folder: Path, copy: str, keys: dict[str, str]) -> set[str]:
    """The checks whose stored verdicts are on this `copy`, by its digest, and have these keys."""
    with suppress(*UNREADABLE), gzip.open(folder / FILE) as file:
        then = json.loads(file.readline())
        return {
            check
            for check in keys
            if then["keys"].get(check) == keys[check] and then["copy"] == copy
        }
    return set()


def load(folder: Path, copy: str, keys: dict[str, str]) -> Earlier | None:
    if checks := unchanged(folder, copy, keys):
        with suppress(*UNREADABLE):
            grade = gzip.decompress((folder / FILE).read_bytes()).splitlines()[1]
            return Earlier(_thawed(json.loads(grade)), checks)
    return None


def save(folder: Path, copy: str, keys: dict[str, str], grade: Grade) -> Grade:
    """Returns it as a later run will find it, so that both write the same."""
    lines = [json.dumps({"copy": copy, "keys": keys}), json.dumps(_frozen(grade))]
    write_whole({folder / FILE: gzip.compress("\n".join(lines).encode(), 1, mtime=0)})
    return _thawed(json.loads(lines[1]))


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
