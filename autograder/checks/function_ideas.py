"""The experiments that fit any function. `checks` is its `FunctionChecks`."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from autograder import wire
from autograder.checks.arguments import ignored, misread
from autograder.checks.relations import (
    Row,
    bare,
    exact_relation,
    flat,
    growth,
    observation,
    variety,
)
from autograder.checks.traits import groups_in, shared_trait
from autograder.judge.compare import same
from autograder.judge.exact import type_of
from autograder.judge.experiment import Run, maybe
from autograder.judge.verdict import Case, Cause, Kind, as_cause

CREDIT = 0.65  # of the idea's points, for work that is right but for one thing
# The share of its results that must be right, or be explained. By chance, others may show less.
WORKED, WORKED_ON_OTHERS = 0.2, 0.05
REDUCTIONS = {"mean": np.mean, "sum": np.sum, "largest": np.max, "smallest": np.min}


@dataclass
class Diagnosis:
    causes: list[Cause]
    sound: float  # the share of the results that are right, or have an exact relation


def _rows(run: Run) -> list[Row]:
    """With the results of the accepted reading that is nearest."""
    got = run.outcomes(run.cases)
    nearest = max(run.accepted, key=lambda wanted: sum(map(same, wanted, got)))
    return [*map(Row, run.cases, got, nearest)]


def form(run: Run) -> Iterator[Cause]:
    rows = [row for row in _rows(run) if not isinstance(row.got, wire.Raised)]
    assert rows
    for row in rows:
        got, wanted = type_of(row.got), type_of(row.wanted)
        shapes = [getattr(each, "shape", ()) for each in (row.got, row.wanted)]
        if (
            shapes[0] != shapes[1]
            and {got, wanted} <= {"list", "number"}
            and list not in map(type, row)
        ):
            facts = {"name": "result", "got": shapes[0], "wanted": shapes[1]}
            yield Cause(Kind.WRONG_SHAPE, facts, tentative=True)
            return
        if type(row.wanted) is int and type(row.got) is float:
            got, wanted = "float", "whole number"
        if got != wanted and (row.wanted is not None or got == "NoneType"):
            yield Cause(Kind.WRONG_TYPE, {"got": got, "wanted": wanted}, tentative=True)
            return


def trains(case: Case, gradients: Any, accepted: list[Any]) -> Cause | None:
    wanted = [name for name, gradient in accepted[0].items() if gradient is not None]
    if lost := [name.split("`")[1] for name in wanted if gradients[name] is None]:
        return Cause(Kind.NO_GRADIENT, {"names": lost}, tentative=True)
    return None


def each_kind(checks: Any, run: Run) -> Iterator[Cause]:
    found = run.once(_diagnosis, checks)
    if found.sound < 1 or found.causes:
        several = len(found.causes) > 1 and run.is_public
        run.credit = CREDIT * _has_worked(found, run) / (1 + several / 2)
    yield from found.causes
    assert found.sound == 1


def _has_worked(found: Diagnosis, run: Run) -> bool:
    return found.sound >= (WORKED if run.is_public else WORKED_ON_OTHERS)


def _diagnosis(checks: Any, run: Run) -> Diagnosis:
    """Single entries go first, where they say anything: how several combine is then left out."""
    rows = [*{wire.dumps(row.case): row for row in _rows(run)}.values()]
    ran = [row for row in rows if not isinstance(row.got, wire.Raised)]
    if len(ran) > 1 and not all(same(row.wanted, row.got) for row in ran):
        if variety([row.got for row in ran]) == 1:
            return Diagnosis([as_cause("It gives the same result whatever its arguments are.")], 0)
        for name in ran[-1].case:
            if all(same(row.case.get(name), row.got) for row in ran):
                return Diagnosis([as_cause(f"It returns `{name}` as it is.")], 0)
    if not checks.axes():
        return _explained(rows, run)
    cut = [row for each in _dissections(checks, rows) for row in each]
    batches = [row for row in rows if max(checks.lengths(row.case)) > 1]
    singles = [
        Row(row.case, bare(row.got), bare(row.wanted))
        for row in rows
        if max(checks.lengths(row.case)) == 1 and not any(row is entry for entry in cut)
    ]
    if _reductions(checks, rows, "wanted"):
        return _explained(singles, run)
    telling = variety([row.wanted for row in singles]) > len(singles) / 3
    if telling and (alone := _explained(singles, run)).causes:
        said = [cause.facts["text"] for cause in alone.causes if cause.kind is Kind.SAID]
        scoped = [as_cause(f"For a single entry, {each[0].lower()}{each[1:]}") for each in said]
        return Diagnosis(scoped or alone.causes, alone.sound)
    found = _explained(batches, run)
    if found.sound < 1 and telling and all(same(row.wanted, row.got) for row in singles):
        seen = maybe("It is right for a single entry, so the fault is in how it combines several.")
        return Diagnosis([cause for cause in found.causes if not cause.tentative] or [seen], 0.5)
    return found


def _explained(rows: list[Row], run: Run) -> Diagnosis:
    ran = [row for row in rows if not isinstance(row.got, wire.Raised)]
    running = len(ran) / len(rows)
    if all(same(row.wanted, row.got) for row in ran):
        return Diagnosis([], running)  # the exact values report any exception
    if words := exact_relation(ran):
        return Diagnosis([as_cause(f"Its result {words}.")], running)
    if words := misread(ran, run):
        return Diagnosis([as_cause(words)], running)
    found = _by_kind_of_input(ran)
    if names := ignored(ran, run):
        return Diagnosis([Cause(Kind.IGNORES, {"names": names})], found.sound * running)
    return Diagnosis(found.causes, found.sound * running)


def _by_kind_of_input(rows: list[Row]) -> Diagnosis:
    wrong = {index for index, row in enumerate(rows) if not same(row.wanted, row.got)}
    groups, right = groups_in([row.case for row in rows]), 1 - len(wrong) / len(rows)
    faulty = [rows[index] for index in sorted(wrong)]
    exact = exact_relation(faulty)
    if trait := shared_trait(groups, wrong, len(rows)):
        where = "Where" if len(wrong) > 0.9 * len(groups[trait]) else "On some inputs where"
        said = f"{where} {trait}, its result {exact or observation(faulty) or 'is wrong'}."
        # However few the others are, they show work, unless they are trivial.
        others = [row.got for index, row in enumerate(rows) if index not in wrong]
        sound = 1 if exact else max(right, 2 * WORKED) * (variety(others) > 1)
        return Diagnosis([as_cause(f"{said} Elsewhere it is right.")], sound)
    if causes := next(_both_sides(rows, groups), None):
        return Diagnosis(causes, 1)
    if exact:
        return Diagnosis([as_cause(f"Where it is wrong, its result {exact}.")], 1)
    words = observation(faulty)
    return Diagnosis([maybe(f"Where it is wrong, its result {words}.")] if words else [], right)


def _both_sides(rows: list[Row], groups: dict[str, frozenset[int]]) -> Iterator[list[Cause]]:
    """A kind of input and its opposite, each wrong in a way of its own."""
    names = {group: name for name, group in reversed(groups.items())}
    for trait, group in groups.items():
        if names[group] == trait and (rest := frozenset(range(len(rows))) - group) in names:
            sides = {names[side]: [rows[index] for index in side] for side in (group, rest)}
            said = {name: exact_relation(side) or growth(side) for name, side in sides.items()}
            if len({*said.values()} - {None}) == 2:
                yield [as_cause(f"Where {name}, its result {said[name]}.") for name in said]


def combining(checks: Any, run: Run) -> Iterator[str]:
    """Judged on the student's own results for single entries."""
    rows = _rows(run)
    wanted, got = (_reductions(checks, rows, side) for side in ("wanted", "got"))
    if wanted and got and not {*wanted} & {*got}:
        yield f"It {got[0]}, where the task {wanted[0]}."
    elif wanted and not got and not isinstance(rows[0].got, wire.Raised):
        yield maybe(f"For a whole batch, it does not do as the task, which {wanted[0]}.")  # type: ignore[misc]
    assert (got or not wanted) and _has_worked(run.once(_diagnosis, checks), run)


def _dissections(checks: Any, rows: list[Row]) -> list[list[Row]]:
    """Some batches, each followed by its entries. The task may have no result for an entry."""
    by_case, found = {wire.dumps(row.case): row for row in rows}, []
    for batch in (row for row in rows if checks.is_dissected(row.case)):
        entries = (by_case.get(wire.dumps(case)) for case in checks.entries(batch.case))
        found.append([batch, *filter(None, entries)])
    return [each for each in found if len(each) > 1][: checks.DISSECTED]


def _reductions(checks: Any, rows: list[Row], side: str) -> list[str]:
    """The ways in which every batch's result comes from those of its entries alone."""

    def of(cut: list[Row]) -> Iterator[str]:
        whole, *entries = (flat(getattr(row, side)) for row in cut)
        table = np.reshape([entry.item() for entry in entries], checks.lengths(cut[0].case))
        for words, values in _ways(table, checks.axes()):
            if values.size == whole.size and np.allclose(values.ravel(), whole, 1e-4, 1e-6):
                yield words

    with suppress(TypeError, ValueError):
        first, *others = ([*of(cut)] for cut in _dissections(checks, rows))
        return [words for words in first if all(words in each for each in others)]
    return []


def _ways(table: np.ndarray, axes: list[str]) -> Iterator[tuple[str, np.ndarray]]:
    yield "gives a result for each entry", table
    for name, reduce in REDUCTIONS.items():
        yield f"takes the {name} of all entries' results", np.asarray(reduce(table))  # type: ignore[operator]
    yield "takes the root of the mean square of all entries' results", np.sqrt(np.mean(table**2))
    for (index, axis), (name, reduce) in itertools.product(enumerate(axes), REDUCTIONS.items()):
        if len(axes) > 1:
            first = reduce(table, axis=index)  # type: ignore[operator]
            yield f"takes the {name} over the `{axis}` axis only", first
            for other in {"mean", "sum"} - {name}:
                then = np.asarray(REDUCTIONS[other](first))  # type: ignore[operator]
                yield f"takes the {name} over the `{axis}` axis, and the {other} of those", then
