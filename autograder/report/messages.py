"""What is said of each check: its causes, a case that fails, and any remark."""

from typing import Any

import numpy as np

from autograder.judge.causes import identity, mistakes_in
from autograder.judge.compare import FEW_FLOATS, nearest_options, same, show
from autograder.judge.results import CheckResult, Grade
from autograder.judge.verdict import Fault, Kind, Remark
from autograder.report.causes import sentence
from autograder.wire import OneOf, Raised

REMARKS = {
    Remark.ONLY_PUBLIC: "This holds for the inputs in the handout, but not for others of the same "
    "kind. Does your code rely on particular values or sizes?",
    Remark.MIXED_READINGS: "This is right under one accepted reading of the task, but an earlier "
    "check saw another. Keep to one reading throughout.",
    Remark.TIMED_OUT: "Not run, because this task has timed out.",
    Remark.TOO_LARGE: "Its result is far larger than the task's, so it cannot be judged.",
    Remark.PARTLY_RIGHT: "Partly right.",
}
UNPARSED = ("SyntaxError", "IndentationError", "TabError")  # whatever the inputs are
PHRASES = ("the ", "its ", "whether ")  # how a probe's findings begin


def messages(grade: Grade) -> dict[str, str]:
    """By the checks' keys. Each thing is said once, so a check with nothing new to say has ""."""
    mistakes, found, said = mistakes_in(grade), {}, set[Any]()
    said |= {identity(mistake.cause, mistake.check) for mistake in mistakes}
    firsts = {check.group: check for check in reversed(grade.checks)}.values()
    for check in (check for task in grade.tasks for check in task.checks):
        verdict, sample = check.verdict, check.verdict.sample
        causes = [mistake.cause for mistake in mistakes if mistake.check is check]
        lines = [*map(sentence, causes)]
        if sample and isinstance(sample.outcome, Raised):
            is_said = any(cause.facts.get("raised") == sample.outcome for cause in causes)
            if is_said and sample.outcome.kind not in UNPARSED:
                lines += _inputs(sample, verdict.legend)
        elif sample:
            # Without its sentence, a rule's case is shown only as the task's one failing input.
            rule, is_first = sample.complaint, check in firsts
            if not rule or (rule.kind is Kind.SAID and (is_first or rule in causes)):
                lines += [*_inputs(sample, verdict.legend), *_outcome(sample, rule in causes)]
        remark = (
            REMARKS.get(verdict.remark) if isinstance(verdict.remark, Remark) else verdict.remark
        )
        if remark and (check.status == "to do" or (check.tasks, remark) not in said):
            said.add((check.tasks, remark))
            lines.append(remark)
        found[check.key] = "\n".join(lines)
    return found


def message_of(check: CheckResult) -> str:
    """All that there is to say of one check by itself."""
    return messages(Grade([check]))[check.key]


def _inputs(fault: Fault, legend: str) -> list[str]:
    shown = [f"  {name} = {show(value)}" for name, value in fault.case.items() if name != "fixture"]
    return ["With", *shown, *filter(None, [legend])] if shown else []


def _outcome(fault: Fault, is_explained: bool) -> list[str]:
    if not fault.complaint:
        return [difference(*nearest_options(fault.expected, fault.outcome))]
    if is_explained and isinstance(fault.outcome, dict | OneOf):  # a probe's findings, said above
        return []
    # A number says nothing by itself. A rule may accept others than the reference's.
    beside = f", where the staff's solution gets {show(fault.expected)}"
    return [f"Got: {show(fault.outcome)}" + beside * isinstance(fault.expected, int | float)]


def difference(expected: Any, actual: Any) -> str:
    """How `actual` differs from `expected`, given that it does."""
    if isinstance(expected, dict) and isinstance(actual, dict) and expected.keys() == actual.keys():
        for key in (key for key in expected if not same(expected[key], actual[key])):
            heading = key[0].upper() + key[1:] if str(key).startswith(PHRASES) else f"In {key}"
            return f"{heading}:\n{difference(expected[key], actual[key])}"
    arrays = isinstance(expected, np.ndarray) and isinstance(actual, np.ndarray)
    if arrays and expected.shape != actual.shape:
        return f"Expected shape {expected.shape}, but got {actual.shape}."
    if arrays and not np.isfinite(actual).all():
        return "The shape is right, but some values are NaN or infinite."
    if arrays and expected.dtype.kind == "f" and expected.size > FEW_FLOATS:
        gap = np.abs(actual.astype(float) - expected).max()
        return f"The shape is right, but the values differ by up to {gap:.2g}."
    if arrays and show(expected) == show(actual):  # they are too large to be shown
        if not len(places := np.argwhere(expected != actual)):
            return f"Expected numbers of type {expected.dtype}, but got {actual.dtype}."
        at = (*places[0].tolist(),)
        return (
            f"At {[*at]}, expected {show(expected[at].item())}, but got {show(actual[at].item())}."
        )
    return f"Expected: {show(expected)}\nBut got:  {show(actual)}"
