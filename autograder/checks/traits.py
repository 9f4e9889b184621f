"""What can be true of a case, in words: to say which inputs a function gets wrong."""

import itertools
import math
import string
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from autograder.judge.verdict import Case

BY_CHANCE = 1e-4  # how often wrong cases that were picked at random may all share a trait
TELLING = 0.6  # a trait that more of the cases have says little, unless just those are wrong
OF_ITEMS: dict[str, Callable[[Any], Any]] = {
    "is empty": lambda items: not len(items),
    "is not empty": len,
    "has a length of 1": lambda items: len(items) == 1,
    "has a length above 1": lambda items: len(items) > 1,
    "has an even length": lambda items: len(items) % 2 == 0,
    "has an odd length": lambda items: len(items) % 2,
    "holds something twice": lambda items: len({*map(repr, items)}) < len(items),
    "holds an empty item": lambda items: not all(map(len, items)),
    "holds a negative number": lambda items: min(items) < 0,
    "holds only negative numbers": lambda items: max(items) < 0,
    "holds a zero": lambda items: 0 in items,
    "is not sorted": lambda items: isinstance(items, list) and items != sorted(items),
}
OF_TEXT: dict[str, Callable[[str], Any]] = {
    "holds no word": lambda text: not text.split(),
    "holds more than one word": lambda text: len(text.split()) > 1,
    "holds a word twice": lambda text: len({*text.split()}) < len(text.split()),
    "starts or ends with a space": lambda text: text != text.strip(),
    "holds two spaces in a row": lambda text: "  " in text,
    "holds a tab or a line break": lambda text: {*text} & {*"\t\n"},
    "is empty, or holds other spacing than one space between words": (
        lambda text: text.split(" ") != text.split()
    ),
    "holds a capital letter": lambda text: text != text.lower(),
    "holds punctuation": lambda text: {*text} & {*string.punctuation},
    "holds a digit": lambda text: {*text} & {*string.digits},
    "holds a character beyond ASCII": lambda text: not text.isascii(),
}


def numbers_in(case: Case) -> dict[str, float]:
    """Its plain numbers, such as a margin, and the lengths of its lists."""
    sized = {name: value for name, value in case.items() if isinstance(value, list | str | dict)}
    found = {f"`{name}`": value for name, value in case.items() if type(value) in (int, float)}
    return found | {f"the length of `{name}`": len(value) for name, value in sized.items()}


def entries_in(case: Case) -> dict[str, float]:
    """The entry of each tensor that has just one, and what is made of two of them."""
    arrays = {name: x for name, x in case.items() if isinstance(x, np.ndarray)}
    found = {name: float(x.item()) for name, x in arrays.items() if x.size == 1}
    found |= {f"{a} - {b}": found[a] - found[b] for a, b in itertools.combinations(found, 2)}
    sizes = {f"the size of `{name}`": abs(value) for name, value in found.items()}
    plain = {f"`{name}`": value for name, value in found.items()}
    # The size of what is never negative is the thing itself, so those of differences go first.
    return {name: size for name, size in sizes.items() if " - " in name} | plain | sizes


def traits_of(case: Case) -> dict[str, bool]:
    """Simpler ones come first."""
    found = {}
    for name, value in case.items():
        if value is None or isinstance(value, bool):
            found[f"`{name}` is {value}"] = True
        tests = OF_ITEMS | (OF_TEXT if isinstance(value, str) else {})
        for words, test in tests.items() if isinstance(value, list | str | dict) else ():
            with suppress(TypeError, ValueError):
                found[f"`{name}` {words}"] = bool(test(value))
        for axis, length in enumerate(getattr(value, "shape", ())):
            found[f"axis {axis} of `{name}` is longer than 1"] = length > 1
    numbers = numbers_in(case)
    for name, x in (numbers | entries_in(case)).items():
        bounds = {"0": 0.0} | {other: y for other, y in numbers.items() if other != name}
        if name not in numbers:
            bounds |= {f"minus {other}": -y for other, y in numbers.items()} | {"1": 1, "-1": -1}
        for other, y in bounds.items():
            signs = {"above": x > y, "below": x < y, "equal to": x == y}
            signs |= {"at most": x <= y, "at least": x >= y}
            found |= {f"{name} is {words} {other}": holds for words, holds in signs.items()}
        for other, y in numbers.items() if name not in numbers else ():
            found[f"{name} is between {other} and 1"] = (x - y) * (x - 1) < 0
    plain = {name: value for name, value in case.items() if isinstance(value, int | float | str)}
    return found | {f"`{name}` is {value!r}": True for name, value in plain.items()}


def groups_in(cases: list[Case]) -> dict[str, frozenset[int]]:
    """The cases that have each trait, for those that some have and some lack."""
    each = [*map(traits_of, cases)]
    names = dict.fromkeys(name for traits in each for name in traits)
    groups = {n: frozenset(i for i, traits in enumerate(each) if traits.get(n)) for n in names}
    return {name: group for name, group in groups.items() if 0 < len(group) < len(cases)}


def shared_trait(groups: dict[str, frozenset[int]], some: set[int], among: int) -> str | None:
    """The rarest that `some` cases all have, if chance would not give that."""
    if not (names := [name for name, group in groups.items() if some <= group]):
        return None
    rarest = min(names, key=lambda name: len(groups[name]))
    chance = math.comb(len(groups[rarest]), len(some)) / math.comb(among, len(some))
    if groups[rarest] == some:
        return rarest if len(some) > 1 else None
    return rarest if chance < BY_CHANCE and len(groups[rarest]) < TELLING * among else None
