"""What a student may name after `-k`: a part, a task, a check, a class, a function or a file."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from autograder.course import Layout
from autograder.judge.results import CheckResult, Grade

WORD = re.compile(r"[^\s()]+")


def names_of(check: CheckResult, layout: Layout) -> set[str]:
    """Either number of a pair names the pair, and so its checks."""
    owner, _, place = check.number.rpartition(".")
    names = {check.number, check.label, PurePosixPath(check.file).name}
    for task in check.tasks:
        names |= {task, task.partition(".")[0]}
        names |= {f"{task}.{place}"} if owner in check.tasks else set()
        for outer, inner in layout.owners.get(task, ()):
            names |= {outer, inner, f"{outer}.{inner}"}
    return {name.lower() for name in names if name}


def keyword_for(name: str) -> str:
    """pytest matches any piece of a keyword, so 2.4 would choose check 3.2.4. This has its ends."""
    return f"[:{name}:]"


def exactly(expression: str, known: Iterable[str]) -> str:
    """A number, or a name that is `known`, matches only as a whole. Other words are pytest's."""
    names = {*known} - {"and", "or", "not"}

    def whole(word: re.Match[str]) -> str:
        name = word[0].lower().replace(",", ".")
        return keyword_for(name) if name in names or re.fullmatch(r"[\d.]+", name) else word[0]

    return WORD.sub(whole, re.sub(r"(?i)\b(task|check|part)[ _-]?(?=\d)", "", expression))


def choices(grade: Grade, layout: Layout) -> str:
    lines = ["-k takes a part, a task, one of its checks, or what you write in it:"]
    for task in grade.tasks:
        owners = [pair for n in task.checks[0].tasks for pair in layout.owners.get(n, ())]
        names = dict.fromkeys(outer if len(owners) > 1 else inner for outer, inner in owners)
        numbers = " to ".join(dict.fromkeys([task.checks[0].number, task.checks[-1].number]))
        lines.append(f"  {task.label.replace('+', ', '):<10}{numbers:<18}{', '.join(names)}")
    return "\n".join(lines)
