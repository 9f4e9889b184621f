"""Draw a comparison's cases. The same seed gives the same cases, wherever it runs."""

from typing import Any

import numpy as np

from autograder import wire
from autograder.checks.cases import examples_of
from autograder.judge.verdict import Case

PUBLIC_SEED = 0
PUBLIC_CASES = 14
STAFF_CASES = 24


def draw_cases(drawn: Any, seed: int) -> tuple[list[Case], list[Case]]:
    """The students' cases, which no seed changes, and the staff's, which are others."""
    if drawn is None:
        return [], []
    public = _draw(drawn, [0, PUBLIC_SEED], PUBLIC_CASES, known=[])
    # A strategy may have no values but the public ones.
    return public, _draw(drawn, [1, seed], STAFF_CASES, known=public) or public


def _draw(drawn: Any, seed: list[int], count: int, known: list[Case]) -> list[Case]:
    generator = np.random.default_rng(seed)
    if callable(drawn):
        return list(wire.plain(drawn(generator)))
    return examples_of(drawn, generator, count, known)
