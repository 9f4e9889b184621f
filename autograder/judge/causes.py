"""Choose, of all that a grade's checks found, one cause for each distinct mistake."""

from dataclasses import dataclass
from typing import Any

from autograder.judge.results import CheckResult, Grade
from autograder.judge.verdict import Cause, Kind, as_cause

MOST_IN_A_TASK = 3


@dataclass(frozen=True)
class Mistake:
    task: str
    cause: Cause
    check: CheckResult  # the one that reports it


def mistakes_in(grade: Grade, hints: bool = True) -> list[Mistake]:
    chosen: dict[Any, Mistake] = {}
    for task in grade.tasks:
        before = len(chosen)
        for group in dict.fromkeys(check.group for check in task.checks):
            checks = [check for check in task.checks if check.group == group]
            for cause, check in _surest(checks, hints):
                if len(chosen) - before < MOST_IN_A_TASK:
                    found = Mistake(_task_of(cause, check, grade), cause, check)
                    chosen.setdefault(identity(cause, check), found)
    return [*chosen.values()]


def identity(cause: Cause, check: CheckResult) -> Any:
    """A broken line is one mistake, whichever inputs and tasks reach it."""
    if raised := cause.facts.get("raised"):
        return raised.frames[-1] if raised.frames else (check.file, raised.kind, raised.text)
    return check.group, cause.kind, repr(cause.facts)


def _surest(checks: list[CheckResult], hints: bool) -> list[tuple[Cause, CheckResult]]:
    """Ideas come before the exact values, since they say more."""
    found = [(c, check) for check in [*checks[1:], checks[0]] for c in check.verdict.causes]
    if hints:
        found += [(as_cause(check.verdict.hint), check) for check in checks if check.verdict.hint]
    refusals_first = sorted(found, key=lambda pair: pair[0].kind is not Kind.CRASH)
    sure = [pair for pair in found if not pair[0].tentative]
    if sure and all(_keeps_shapes(cause) for cause, _ in sure):
        sure += [pair for pair in found if pair[0].kind is Kind.WRONG_SHAPE]
    return sure or refusals_first[:1]


def _keeps_shapes(cause: Cause) -> bool:
    elementwise = getattr(cause.facts.get("part"), "kind", "") in ("activation", "Dropout")
    zeros = cause.kind is Kind.WRONG_INPUT and not cause.facts["got"]
    return elementwise or zeros or cause.kind in (Kind.FROZEN, Kind.CUT_OFF, Kind.NO_RESIDUAL)


def _task_of(cause: Cause, check: CheckResult, grade: Grade) -> str:
    """An error belongs to the task whose line it is, if that task fails."""
    named = getattr(cause.facts.get("raised"), "task", "")
    failing = {task for other in grade.checks if other.status == "failed" for task in other.tasks}
    return named if named in failing else check.tasks[-1]
