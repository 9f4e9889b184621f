"""Find an argument that a function ignores or misreads, by calling it with other ones."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from autograder import wire
from autograder.checks.relations import Row, bare
from autograder.judge.compare import same
from autograder.judge.experiment import Run
from autograder.judge.verdict import Case

FEW = 6  # wrong cases, on which a guess is tried before all the others
# How the code treats a number, and the number that would then undo that.
MISREADINGS: dict[str, Callable[[Any], Any]] = {
    "1 larger": lambda x: x - 1,
    "1 smaller": lambda x: x + 1,
    "negated": lambda x: -x,
    "1 divided by itself": lambda x: 1 / x,
    "1 minus itself": lambda x: 1 - x,
    "squared": lambda x: abs(x) ** 0.5,
    "its square root": lambda x: x**2,
    "doubled": lambda x: x / 2,
    "halved": lambda x: x * 2,
}
Guess = tuple[str, Callable[[Case], Case], Callable[[Any], Any]]


def ignored(rows: list[Row], run: Run) -> list[str]:
    """The arguments that move the task's result, and never the student's."""
    found = []
    for name in rows[-1].case:
        firsts: dict[bytes, Row] = {}
        twins = [(firsts.setdefault(wire.dumps(r.case | {name: None}), r), r) for r in rows]
        if all(same(first.wanted, row.wanted) for first, row in twins):
            continue
        if all(same(first.got, row.got) for first, row in twins):
            tried = [(r, o) for step in (1, 2, 3) for r, o in _alike(rows, name, step)]
            outcomes = run.outcomes([row.case | {name: other.case[name]} for row, other in tried])
            if all(same(row.got, got) for (row, _), got in zip(tried, outcomes, strict=True)):
                found.append(name)
    return found


def _alike(rows: list[Row], name: str, step: int) -> Iterator[tuple[Row, Row]]:
    """Each row with another, whose argument has the same shape."""
    groups: dict[Any, list[Row]] = {}
    for row in (row for row in rows if name in row.case):
        groups.setdefault(getattr(row.case[name], "shape", ()), []).append(row)
    for group in groups.values():
        yield from zip(group, group[step:] + group[:step], strict=True)


def misread(rows: list[Row], run: Run) -> str | None:
    """What it does to its arguments, if undoing that gives all of the task's results."""
    wrong = [row for row in rows if not same(row.wanted, row.got)]

    def holds(some: list[Row], change: Callable[[Case], Case], back: Callable[[Any], Any]) -> bool:
        with suppress(ArithmeticError, LookupError, TypeError, ValueError):
            outcomes = zip(some, run.outcomes([change(row.case) for row in some]), strict=True)
            return all(same(bare(row.wanted), bare(back(got))) for row, got in outcomes)
        return False

    guesses = _guesses(rows[-1].case) if len(wrong) >= FEW else ()
    return next(
        (said for said, *how in guesses if holds(wrong[:FEW], *how) and holds(rows, *how)), None
    )


def _guesses(case: Case) -> Iterator[Guess]:
    def swapped(a: str, b: str, case: Case) -> Case:
        return case | {a: case[b], b: case[a]}

    def changed(name: str, change: Callable[[Any], Any], case: Case) -> Case:
        return {key: change(value) if key == name else value for key, value in case.items()}

    def turned(axes: tuple[int, int], x: Any) -> Any:
        if isinstance(x, dict):
            return {name: turned(axes, each) for name, each in x.items()}
        return np.ascontiguousarray(x.swapaxes(*axes)) if getattr(x, "ndim", 0) > axes[1] else x

    for a, b in itertools.combinations(case, 2):
        if type(case[a]) is type(case[b]):
            yield f"It has `{a}` and `{b}` in each other's places.", partial(swapped, a, b), bare
    for name, value in case.items():
        if getattr(value, "dtype", type(value)) in (bool, np.dtype(bool)):
            yield (
                f"It has `{name}` the wrong way round.",
                partial(changed, name, np.logical_not),
                bare,
            )
        for words, undo in MISREADINGS.items() if type(value) in (int, float) else ():
            yield f"It acts as if `{name}` were {words}.", partial(changed, name, undo), bare
    rank = max(getattr(value, "ndim", 0) for value in case.values())
    for axes in itertools.combinations(range(rank), 2):
        turn = partial(turned, axes)
        yield (
            "It does along axis {} what the task does along axis {}, or the reverse.".format(*axes),
            turn,
            turn,
        )
