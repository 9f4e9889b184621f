"""Decide which accepted readings a list of results fits, and if none, why not."""

from dataclasses import dataclass
from typing import Any

from autograder.checks import Case, Comparison
from autograder.goldens import Expected
from autograder.judge.compare import difference, same, show
from autograder.wire import Raised


@dataclass(frozen=True)
class Fault:
    case: Case
    outcome: Any
    expected: Any = None
    text: str | None = None  # set where there is no one expected value to compare with

    def explain(self) -> str:
        return self.text or difference(self.expected, self.outcome)


def faults_by_reading(
    comparison: Comparison, expected: Expected, outcomes: list[Any]
) -> list[list[Fault]]:
    """For each accepted reading, the cases in which `outcomes` departs from it."""
    if comparison.rule:
        columns = zip(*expected.outputs, strict=True)
        rows = zip(expected.cases, outcomes, columns, strict=True)
        found = [
            _fault(comparison, case, outcome, list(accepted)) for case, outcome, accepted in rows
        ]
        return [[fault for fault in found if fault]] * len(expected.readings)
    by_output = [
        [
            fault
            for case, outcome, golden in zip(expected.cases, outcomes, goldens, strict=True)
            if (fault := _fault(comparison, case, outcome, [golden]))
        ]
        for goldens in expected.outputs
    ]
    return [by_output[index] for index in expected.readings]


def _fault(comparison: Comparison, case: Case, outcome: Any, accepted: list[Any]) -> Fault | None:
    if isinstance(outcome, Raised):
        return Fault(case, outcome)
    view = comparison.view or (lambda _, result: result)
    golden = view(case, accepted[0])
    try:
        if comparison.rule:
            text = comparison.rule(case, outcome, accepted)
            return Fault(case, outcome, text=f"{text}\nGot: {show(outcome)}") if text else None
        seen = view(case, outcome)
        return None if same(golden, seen) else Fault(case, seen, golden)
    except MemoryError:
        raise
    except Exception:  # views and rules are written for results of the golden's form
        both = f"Expected: {show(accepted[0])}\nBut got:  {show(outcome)}"
        return Fault(case, outcome, text=f"The result has the wrong form.\n{both}")
