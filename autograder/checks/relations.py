"""How a function's results stand to the task's, in words that follow "its result"."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from autograder.checks.traits import entries_in, numbers_in
from autograder.judge.compare import same
from autograder.judge.verdict import Case

ENOUGH = 3  # different results, before a relation between them is taken for more than chance
ASKED = "what the task asks for"
OF_NUMBERS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    f"has the opposite sign to {ASKED}": np.negative,
    f"is the square of {ASKED}": np.square,
    f"is the square root of {ASKED}": np.sqrt,
    f"is {ASKED}, without its sign": np.abs,
    f"is 1 divided by {ASKED}": lambda y: 1 / y,
    f"is 1 minus {ASKED}": lambda y: 1 - y,
    f"is the logarithm of {ASKED}": np.log,
    f"is e to the power of {ASKED}": np.exp,
    "is rounded down": np.floor,
    **{f"is rounded to {n} decimals": lambda y, n=n: y.round(n) for n in range(5)},
}
OF_ITEMS: dict[str, Callable[[Any, Any], Any]] = {
    "is in reverse order": lambda got, wanted: same(wanted[::-1], got),
    "lacks its last item": lambda got, wanted: same(wanted[:-1], got),
    "lacks its first item": lambda got, wanted: same(wanted[1:], got),
    "has one item too many at its end": lambda got, wanted: same(wanted, got[:-1]),
    "has one item too many at its start": lambda got, wanted: same(wanted, got[1:]),
    "differs only in its capital letters": lambda got, wanted: (
        repr(got).lower() == repr(wanted).lower()
    ),
    "differs only in its spaces": lambda got, wanted: got.split() == wanted.split(),
    "has the right items in another order": lambda got, wanted: _sorted(got) == _sorted(wanted),
    "has the right keys, with other values": lambda got, wanted: got.keys() == wanted.keys(),
    "has the right items, but not as often as it should": (
        lambda got, wanted: isinstance(got, list) and {*_sorted(got)} == {*_sorted(wanted)}
    ),
}
GROWTH = ["does not change with {}", "is a straight line in {}", "grows with the square of {}"]


class Row(NamedTuple):
    case: Case
    got: Any
    wanted: Any


def _sorted(items: Any) -> list[str]:
    return sorted(map(repr, items.items() if isinstance(items, dict) else items))


def bare(result: Any) -> Any:
    """The one number of a result that has one, whatever its shape."""
    return result.item() if isinstance(result, np.ndarray) and result.size == 1 else result


def variety(results: list[Any]) -> int:
    """How many different values they hold. An array's are its entries, whatever its shape."""
    values = (np.unique(r).tolist() if isinstance(r, np.ndarray) else [repr(r)] for r in results)
    return len({value for each in values for value in each})


def flat(value: Any) -> np.ndarray:
    """Raises unless it is all numbers."""
    if (found := np.asarray(value)).dtype.kind not in "iuf":
        raise TypeError
    return found.astype(float).ravel()


def exact_relation(rows: list[Row]) -> str | None:
    """One that gives each of the results from the task's, so that all else about them is right."""
    if len({repr(row.wanted) for row in rows}) < ENOUGH:
        return None
    with suppress(TypeError, ValueError):
        if words := next(_between_numbers(rows), None):
            return words
    for words, holds in OF_ITEMS.items():
        with suppress(TypeError, AttributeError, LookupError):
            if all(holds(row.got, row.wanted) for row in rows):
                return words
    return None


def _between_numbers(rows: list[Row]) -> Iterator[str]:
    sides = [(flat(row.got), flat(row.wanted)) for row in rows]
    got, wanted = map(np.concatenate, zip(*sides, strict=True))
    if any(len(g) != len(w) for g, w in sides) or len(np.unique(got)) < ENOUGH:
        return

    def fits(values: Any) -> bool:
        return bool(np.allclose(values, got, 2e-4, 2e-6))

    def spread(each: Any) -> np.ndarray:
        return np.repeat(each, [len(w) for _, w in sides])

    yield from (words for words, change in OF_NUMBERS.items() if fits(change(wanted)))
    if fits((factor := got @ wanted / (wanted @ wanted)) * wanted):
        yield f"is {factor:.3g} times {ASKED}"
    if fits(wanted + (shift := np.mean(got - wanted))):
        yield f"is too {'large' if shift > 0 else 'small'} by {abs(shift):.3g}"
    if (wanted > 0).all() and (got > 0).all():
        power = np.log(got) @ np.log(wanted) / (np.log(wanted) @ np.log(wanted))
        yield from [f"is {ASKED}, to the power of {power:.3g}"] * fits(wanted**power)
    named = [numbers_in(row.case) | entries_in(row.case) | _lengths(row.case) for row in rows]
    values = {
        n: spread([each[n] for each in named]) for n in named[0] if all(n in e for e in named)
    }
    for name, x in values.items():
        scalings = {name: x, f"the square root of {name}": x**0.5, f"the square of {name}": x**2}
        for words, by in scalings.items():
            yield from [f"is {ASKED}, multiplied by {words}"] * fits(wanted * by)
            yield from [f"is {ASKED}, divided by {words}"] * fits(wanted / by)
    for name in [name for name in numbers_in(rows[0].case) if name in values]:
        alike = values[name][:, None] == values[name]
        if len(np.unique(values[name])) * ENOUGH <= len(np.unique(wanted)):
            if fits(wanted + alike @ (got - wanted) / alike.sum(1)):
                yield f"is off by an amount that depends only on {name}"
            if fits(wanted * (alike @ (got * wanted)) / (alike @ wanted**2)):
                yield f"is off by a factor that depends only on {name}"


def _lengths(case: Case) -> dict[str, float]:
    arrays = {name: x for name, x in case.items() if isinstance(x, np.ndarray)}
    along = {
        f"the length of axis {axis} of `{name}`": length
        for name, x in arrays.items()
        for axis, length in enumerate(x.shape)
    }
    return along | {f"the number of entries of `{name}`": x.size for name, x in arrays.items()}


def observation(rows: list[Row]) -> str | None:
    """What holds of wrong results that have no exact relation to the task's."""
    with suppress(TypeError, ValueError):
        got, wanted = (np.array([flat(row[n]).item() for row in rows]) for n in (1, 2))
        if not np.isfinite(got).any():
            return "is NaN or infinite"
        if len(rows) >= ENOUGH and len({*got}) == 1:
            return f"is always {got[0] + 0:.3g}"
        if words := growth(rows):
            return words
        if (got < 0).all() and (wanted >= 0).all():
            return "is negative, and the task's is not"
        if len(rows) >= ENOUGH and len({*np.sign(got - wanted)}) == 1:
            return "is too large" if got[0] > wanted[0] else "is too small"
    with suppress(TypeError):
        if len(gaps := {np.sign(len(row.got) - len(row.wanted)) for row in rows}) == 1:
            return {1: "is too long", -1: "is too short"}.get(gaps.pop())
    return None


def growth(rows: list[Row]) -> str | None:
    """Where the results and the task's are polynomials of different degrees in one entry."""
    with suppress(TypeError, ValueError):
        got, wanted = (np.array([flat(row[n]).item() for row in rows]) for n in (1, 2))
        for name in entries_in(rows[0].case):
            ours, theirs = _degree(rows, name, got), _degree(rows, name, wanted)
            if ours is not None and theirs not in (None, ours):
                return f"{GROWTH[ours].format(name)}, unlike the task's"
    return None


def _degree(rows: list[Row], name: str, results: np.ndarray) -> int | None:
    """Of the results, as a polynomial in one entry, among cases that have the same numbers."""
    x = np.array([entries_in(row.case).get(name, np.nan) for row in rows])
    settings = np.array([repr(numbers_in(row.case)) for row in rows])
    groups = [g for each in {*settings} if len({*x[(g := settings == each)]}) > len(GROWTH) + 1]

    def fits(degree: int, group: np.ndarray) -> bool:
        fitted = np.polyval(np.polyfit(x[group], results[group], degree), x[group])
        return bool(np.allclose(fitted, results[group], 1e-4, 1e-5))

    return next((n for n in range(len(GROWTH)) if groups and all(fits(n, g) for g in groups)), None)
