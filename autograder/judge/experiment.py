"""Run an experiment: it measures one idea of a task, and yields a sentence for what is wrong."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from autograder.errors import GraderFault
from autograder.goldens import Expected
from autograder.judge.asking import Comparison, Experiment, Probe
from autograder.judge.compare import same
from autograder.judge.verdict import (
    Case,
    Cause,
    Failed,
    Fault,
    Kind,
    Remark,
    Verdict,
    as_cause,
    crash,
)
from autograder.wire import Raised

Ask = Callable[[Probe, list[Case]], list[Any]]


def maybe(sentence: str) -> Cause:
    """An observation that another mistake might explain, so it is shown only if none is found."""
    return as_cause(sentence, tentative=True)


class Run:
    """`run(**case)` gives the probe's result on the student's code; `run(other, **case)` another's.

    `seed` is the public one, or the term's. If the check gave cases, they are `cases`, and
    `accepted` has each accepted reading's results. A failure keeps the share `credit`.
    """

    def __init__(
        self,
        ask: Ask,
        comparison: Comparison,
        seed: int,
        recorded: Expected | None,
        shared: dict[str, Any],
    ) -> None:
        self._ask, self._probe, self.seed = ask, comparison.probe, seed
        # What one call leaves for the next would pass for any other mistake.
        self._times = 1 if recorded or comparison.always else 2
        self.cases = recorded.cases if recorded else []
        self.accepted = recorded.outputs if recorded else []
        self._shared = shared
        self.credit, self.finite = 0.0, list[bool]()

    @property
    def rng(self) -> np.random.Generator:
        """A new one each time, so that experiments which share a measurement share its calls."""
        return np.random.default_rng([self.seed, 2])

    @property
    def is_public(self) -> bool:
        return not self.seed

    def once(self, finding: Callable[[Any, "Run"], Any], subject: Any) -> Any:
        """For the experiments of one class that have the same cases, and need the same finding."""
        if finding.__name__ not in self._shared:
            self._shared[finding.__name__] = finding(subject, self)
        return self._shared[finding.__name__]

    def outcomes(self, cases: list[Case]) -> list[Any]:
        """Of many cases at once. An exception is a `Raised` among them, and ends nothing."""
        return self._ask(self._probe, cases)

    def __call__(self, probe: Probe | None = None, /, **case: Any) -> Any:
        probe = probe or self._probe
        first, *again = self._ask(probe, [case] * self._times)
        if isinstance(first, Raised):
            raise Failed(Verdict((crash(first),), Fault(case, first), probe.legend))
        self.finite.append(not isinstance(first, float) or math.isfinite(first))
        if again and not same(first, again[0]):
            raise Failed(Verdict((Cause(Kind.UNSTEADY),)))
        return first


def conduct(comparison: Comparison, run: Run) -> Verdict | None:
    """An experiment asserts what it needs in order to measure. Without that, the idea is lost."""
    assert comparison.experiment
    verdict = _verdict(comparison.experiment, run)
    if run.finite and not any(run.finite):  # NaN would pass for many things
        return Verdict((Cause(Kind.NOT_FINITE, tentative=True),))
    return verdict


def _verdict(experiment: Experiment, run: Run) -> Verdict | None:
    causes: list[Cause] = []
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # wrong results make for odd arithmetic
            causes.extend(map(as_cause, experiment(run)))
    except Failed as failure:
        if not causes:
            raise
        return Verdict((*causes, *failure.verdict.causes))
    except (GraderFault, OSError, MemoryError):
        raise
    except Exception:  # it is written for results of the task's form
        return Verdict(tuple(causes), remark="" if causes else Remark.UNMEASURED, credit=run.credit)
    return Verdict(tuple(causes), credit=run.credit) if causes else None
