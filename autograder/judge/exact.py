"""Decide which accepted readings a list of results fits and, if none, how it departs from them."""

from dataclasses import replace
from typing import Any

import numpy as np

from autograder import wire
from autograder.goldens import Expected, KnownMistake
from autograder.judge.asking import Comparison
from autograder.judge.compare import nearest_options, same
from autograder.judge.verdict import Case, Cause, Fault, Kind, Verdict, as_cause, crash
from autograder.wire import Raised

ENOUGH_NUMBERS = 3  # different ones, before a relation between them is taken for more than chance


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
            found = comparison.rule(case, outcome, accepted)
            return Fault(case, outcome, accepted[0], as_cause(found, True)) if found else None
        seen = view(case, outcome)
        return None if same(golden, seen) else Fault(case, seen, golden)
    except MemoryError:
        raise
    except Exception:  # views and rules are written for results of the golden's form
        return Fault(case, outcome, accepted[0])


def verdict_on(comparison: Comparison, faults: list[Fault], cases: int) -> Verdict:
    sample = min(faults, key=lambda fault: len(wire.dumps(fault.case)))
    if isinstance(sample.outcome, Raised):
        if len(faults) == cases and all(same(sample.outcome, f.outcome) for f in faults):
            return Verdict((crash(sample.outcome),))  # the same error whatever the input
        cause: Cause | None = crash(sample.outcome)
    else:
        cause = sample.complaint or _relation(sample, faults)
        if comparison.cause and not (cause and cause.kind in (Kind.ROUNDED, Kind.NOT_FINITE)):
            cause = replace(as_cause(comparison.cause), tentative=True)
    return Verdict((cause,) if cause else (), sample, comparison.probe.legend)


def hint_for(outcomes: list[Any], mistakes: list[KnownMistake]) -> str:
    """That of the catalogued mistake which gives exactly these results, if just one does."""
    if any(isinstance(outcome, Raised) for outcome in outcomes):
        return ""  # too many mistakes end in the same kind of exception
    hints = {mistake.hint for mistake in mistakes if same(mistake.outputs, outcomes)}
    return hints.pop() if len(hints) == 1 else ""


def _relation(sample: Fault, faults: list[Fault]) -> Cause | None:
    """What holds between the results and the goldens, whatever the task."""
    wanted, got = nearest_options(sample.expected, sample.outcome)
    if type_of(wanted) != type_of(got):
        return Cause(Kind.WRONG_TYPE, {"got": type_of(got), "wanted": type_of(wanted)}, True)
    pairs = [[_numbers(side) for side in nearest_options(f.expected, f.outcome)] for f in faults]
    if any(len(wanted) != len(got) for wanted, got in pairs):
        return None
    wanted, got = (np.concatenate(side) for side in zip(*pairs, strict=True))
    if not np.isfinite(got).all():
        return Cause(Kind.NOT_FINITE, tentative=True)
    if len(np.unique(got)) < ENOUGH_NUMBERS or not wanted.any():
        return None
    factor, shift = got @ wanted / (wanted @ wanted), np.mean(got - wanted)
    relations = [
        *((Kind.ROUNDED, places, wanted.round(places)) for places in range(5)),
        (Kind.SCALED, factor, factor * wanted),
        (Kind.SHIFTED, shift, wanted + shift),
    ]
    for kind, number, values in relations:
        if np.allclose(values, got, 1e-5, 1e-6) and not np.allclose(values, wanted, 1e-6, 1e-7):
            return Cause(kind, {"number": float(number)}, tentative=True)
    return None


def type_of(value: Any) -> str:
    names = {np.ndarray: "list", int: "number", float: "number", str: "string"}
    return getattr(value, "type_name", None) or names.get(type(value), type(value).__name__)


def _numbers(value: Any) -> np.ndarray:
    if isinstance(value, dict | list):
        parts = value.values() if isinstance(value, dict) else value
        return np.concatenate([[], *map(_numbers, parts)])
    is_numeric = isinstance(value, np.ndarray | int | float)
    return np.ravel(value).astype(float) if is_numeric else np.zeros(0)
