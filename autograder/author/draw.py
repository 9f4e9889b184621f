"""Draw a comparison's cases. The same seed gives the same cases, wherever it runs."""

from typing import Any
from unittest import mock

import hypothesis
import numpy as np
from hypothesis.internal.conjecture import providers

from autograder import wire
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
    found: dict[bytes, Case] = {}

    @hypothesis.seed(int(generator.integers(2**62)))
    @hypothesis.settings(
        max_examples=2 * count,
        phases=[hypothesis.Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(drawn)
    def collect(case: Case) -> None:
        found[wire.dumps(wire.plain(case))] = wire.plain(case)

    # Hypothesis also draws constants from whichever modules are loaded, which no seed fixes.
    with mock.patch.object(providers, "_get_local_constants", providers.Constants):
        collect()
    for case in known:
        found.pop(wire.dumps(case), None)
    # Its first cases are the simplest and its neighbours are alike, so take a spread.
    cases = list(found.values())
    return [cases[index] for index in sorted(generator.permutation(len(cases))[:count])]
