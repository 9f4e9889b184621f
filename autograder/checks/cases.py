"""What checks draw their cases with. `cases` is a function from a NumPy generator to a list."""

from collections.abc import Callable
from typing import Any

import numpy as np

from autograder import wire
from autograder.judge.verdict import Case, Cause, Kind

Generator = np.random.Generator


def normal(rng: Generator, *shape: int, scale: float = 1.0) -> np.ndarray:
    return (scale * rng.standard_normal(shape)).astype(np.float32)


def pick(rng: Generator, *choices: Any) -> Any:
    return choices[rng.integers(len(choices))]


def example(cases: Callable[[Generator], list[Case]]) -> Case:
    """One fixed case, for a slow check whose answer is the same for any input.

    No table of answers could pass such a check, so staff-only inputs would add nothing.
    """
    return cases(np.random.default_rng(0))[0]


def unrounded(case: Case, score: float, accepted: list[float]) -> Cause | None:
    """For a small score, which the usual tolerance would let be rounded to four decimals."""
    if abs(score - accepted[0]) <= 1e-4 * accepted[0]:
        return None
    places = next((n for n in range(9) if abs(score - round(accepted[0], n)) < 1e-9), None)
    facts = {"number": score / accepted[0] if places is None else places}
    return Cause(Kind.SCALED if places is None else Kind.ROUNDED, facts, tentative=True)


def close(first: Any, second: Any, within: float = 1e-3) -> bool:
    """Whether two measurements agree. A number stands for an array of any shape."""
    alike = not (np.ndim(first) and np.ndim(second)) or np.shape(first) == np.shape(second)
    return alike and bool(np.allclose(first, second, rtol=within, atol=within / 100))


def named(measured: Any, names: dict[str, Any], within: float = 1e-3) -> str | None:
    """The first name whose value is the one that was measured."""
    return next((name for name, value in names.items() if close(measured, value, within)), None)


def examples_of(strategy: Any, generator: Generator, count: int, known: Any = ()) -> list[Any]:
    """Up to `count` different values of a Hypothesis strategy. They depend on `generator` alone."""
    from unittest import mock  # only the making of goldens needs these

    import hypothesis
    from hypothesis.internal.conjecture import providers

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
    @hypothesis.given(strategy)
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
