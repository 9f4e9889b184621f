"""The experiments that fit any layer. `layer` is its `LayerChecks`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from autograder.judge.compare import same
from autograder.judge.experiment import Run
from autograder.judge.gating import compare_gates, read_gates
from autograder.judge.miswiring import Miswiring, compare_wiring
from autograder.judge.verdict import Case, Cause, Kind, Place
from autograder.judge.wiring import OUTPUT, Part, read_wiring
from autograder.tensors import leaves, many_rows

DIFFERENCE_SHARE = 0.25  # of the wiring's points
ARITHMETIC = {"activation", "pooling", "product", "slice", "rearrangement"}
SIZING = (Kind.SETTING, Kind.COUNT, Kind.WEIGHT_COUNT)
OBSTACLES = {
    "untracked": Kind.UNTRACKED,
    "frozen": Kind.FROZEN,
    "cut off": Kind.CUT_OFF,
    "stuck": Kind.STUCK,
    "inputs cut off": Kind.INPUT_CUT_OFF,
    "lost to decorator": Kind.DECORATOR,
    "idle": Kind.IDLE_WEIGHTS,
}


def _about(layer: Any, cause: Cause) -> Cause:
    return replace(cause, facts=cause.facts | {"layer": layer.layer})


def shapes(layer: Any, run: Run) -> Iterator[Cause]:
    for case, wanted in zip(run.cases, run.accepted[0], strict=True):
        got = run(**case)
        for name, shape in wanted["shapes"].items():
            if got["shapes"][name] != shape:
                facts = {"name": name, "got": tuple(got["shapes"][name]), "wanted": tuple(shape)}
                yield _about(layer, Cause(Kind.WRONG_SHAPE, facts, tentative=True))
                return
        if got["mixes examples"] > wanted["mixes examples"]:
            yield _about(layer, Cause(Kind.MIXES_EXAMPLES, tentative=True))
            return


def trains(layer: Any, case: Case, found: Any, accepted: list[Any]) -> Cause | None:
    if accepted[0]["weights"] and not (found["weights"] or found["frozen"] or found["untracked"]):
        return _about(layer, Cause(Kind.NO_WEIGHTS, tentative=True))
    for name, kind in OBSTACLES.items():
        if (names := found[name]) and not accepted[0][name]:
            # The wiring explains a part that is idle, but not the layer's own weights.
            tentative = name == "stuck" or (name == "idle" and names != [layer.layer])
            return _about(layer, Cause(kind, {"names": names}, tentative))
    for start in accepted[0]["starts"]:
        if not any(same(start, own) for own in found["starts"]):
            return _about(layer, Cause(Kind.START, {"number": start}))
    return None


def parts(layer: Any, run: Run) -> Iterator[Cause]:
    found = run.once(_differences, layer)
    yield from (cause for cause in found.causes if _is_about_parts(cause))
    assert found.present > 0.5


def wiring(layer: Any, run: Run) -> Iterator[Cause]:
    """Each difference costs a share. The parts that are there earn the rest."""
    found = run.once(_differences, layer)
    causes = [cause for cause in found.causes if not _is_about_parts(cause)]
    run.credit = max(0, 1 - DIFFERENCE_SHARE * len(causes)) * min(1, 2 * found.present)
    yield from causes
    assert run.credit == 1


def _is_about_parts(cause: Cause) -> bool:
    place = cause.facts.get("part") or next(iter(cause.facts.get("at", [])), Place(""))
    counted = (Kind.MISSING, Kind.EXTRA, Kind.REPLACED, Kind.SETTING)
    if cause.kind in counted and "training" not in (cause.facts.get("got") or ()):
        return place.kind not in {"Dropout", *ARITHMETIC}
    return cause.kind in (Kind.COUNT, Kind.SHARED, Kind.MADE_ANEW, Kind.WEIGHT_COUNT)


def _differences(layer: Any, run: Run) -> Miswiring:
    """From the nearest reading. The later cases show sizes that are fixed in the code."""
    first, *others = run.cases
    found = _nearest(layer, first, run(**first), [each[0] for each in run.accepted])
    is_sized = found.present == 1 and not any(cause.kind in SIZING for cause in found.causes)
    for index, case in enumerate(others if is_sized else [], 1):
        causes = _nearest(layer, case, run(**case), [each[index] for each in run.accepted]).causes
        sizes = {name: size for name, size in case["sizes"].items() if size != first["sizes"][name]}
        if fixed := [cause for cause in causes if cause.kind in SIZING]:
            found.causes += [replace(c, facts=c.facts | {"sizes": sizes}) for c in fixed]
            break
    return replace(found, causes=[_about(layer, cause) for cause in found.causes])


def _nearest(layer: Any, case: Case, trace: Any, goldens: list[Any]) -> Miswiring:
    own = read_wiring(leaves(case["inputs"]), trace)
    readings = (_compared(layer, case, own, trace, golden) for golden in goldens)
    return min(readings, key=lambda reading: (bool(reading.causes), reading.distance))


def _compared(layer: Any, case: Case, own: list[Part], trace: Any, golden: Any) -> Miswiring:
    task = read_wiring(leaves(case["inputs"]), golden)
    found = compare_wiring(own, task, layer.optional | (set() if layer.wired else ARITHMETIC))
    seen = _Sight(own, task, trace, golden)
    causes = [c for c in found.causes if seen.supports(c) and (layer.wired or _is_about_parts(c))]
    if any(cause.kind is Kind.SHARED for cause in causes):  # its results cannot be told apart
        causes = [cause for cause in causes if cause.kind is not Kind.LEFT_OUT]
    if any(c.kind is Kind.SETTING and {"strides", "padding"} & {*c.facts["got"]} for c in causes):
        causes = [cause for cause in causes if cause.kind is not Kind.UNREADABLE]  # it broadcasts
    if trace.get("idle dropouts"):
        causes = [
            replace(c, kind=Kind.IDLE)
            if c.kind is Kind.MISSING and c.facts["part"].kind == "Dropout"
            else c
            for c in causes
        ]
    if not causes and seen.by_hand and all(part.used for part in task):
        idle = [part for part in own if not part.used and part.owner is not None]
        causes = [Cause(Kind.UNUSED, {"part": Place(part.kind), "got": None}) for part in idle[:1]]
    counts = {"got": trace["weights"], "wanted": golden["weights"]}
    if seen.by_hand and seen.finished and counts["got"] != counts["wanted"]:
        causes.append(Cause(Kind.WEIGHT_COUNT, counts))
    present = found.present if layer.wired else float(any(part.has_kernel for part in own))
    present = float(not trace.get("ignores")) if seen.by_hand else present
    if not seen.finished and present < 1:  # what it did not reach earns nothing
        present /= 2
    distance = found.distance
    if (gating := _gating(case, trace, golden)) is not None:
        # Gates show all the arithmetic. If they are right, the parts may still show a setting.
        causes = gating.causes or [*filter(_is_beside_gates, causes)]
        distance, present = gating.distance, gating.present
    causes += _habits(own, trace, {part.kind for part in task} | layer.optional)
    if not causes and (ignored := {*trace.get("ignores", ())} - {*golden.get("ignores", ())}):
        causes = [Cause(Kind.IGNORES, {"names": sorted(ignored)}, tentative=True)]
    return Miswiring(causes, distance, present)


class _Sight:
    """How much of two layers' wiring could be seen. What was not is never called missing."""

    def __init__(self, own: list[Part], task: list[Part], trace: Any, golden: Any) -> None:
        ours, theirs = (Counter(p.kind for p in parts if p.has_kernel) for parts in (own, task))
        in_other_layers = bool({*ours} - {*theirs}) and trace["weights"] == golden["weights"]
        self.by_hand = trace["held otherwise"] or golden["held otherwise"] or in_other_layers
        self.finished = bool(own) and own[-1].kind == OUTPUT
        self._unread = any(feed is None for part in own for feed in part.feeds.values())
        self._recounted = {*(ours - theirs), *(theirs - ours)}
        self._reshaped = {*ours, *theirs} | ARITHMETIC - {"activation"}

    def supports(self, cause: Cause) -> bool:
        kinds, hidden = _kinds_in(cause), self._unread or self.by_hand
        absent = cause.kind in (Kind.MISSING, Kind.UNUSED, Kind.MOVED)
        if absent and (not self.finished or (kinds & ARITHMETIC and hidden)):
            return False
        tensors = [each for each in cause.facts.values() if isinstance(each, list)]
        named = {getattr(place, "kind", "") for each in tensors for place in each}
        numbered = any(getattr(place, "number", 0) for each in tensors for place in each)
        of_feeds = cause.kind in (Kind.LEFT_OUT, Kind.ADDED, Kind.WRONG_INPUT)
        if self.by_hand and self._unread and numbered and of_feeds:
            return False  # with nothing known between them, like parts may be paired wrongly
        of_weights = kinds & self._reshaped or named & self._recounted
        return not (self.by_hand and (of_weights or cause.kind is Kind.UNREADABLE))


def _kinds_in(cause: Cause) -> set[str]:
    places = [cause.facts.get("part"), cause.facts.get("other"), *cause.facts.get("at", [])]
    return {place.kind for place in places if place}


def _gating(case: Case, trace: Any, golden: Any) -> Miswiring | None:
    """None unless the task has gates that can be read, and the student's layer ran."""
    if "gates" not in trace or "gates" not in golden:
        return None
    rows = leaves(many_rows(case["inputs"], case["fixture"]["seed"]))
    own, task = (read_gates(rows, side["gates"]) for side in (trace, golden))
    if not task or any(node.terms is None for node in task):
        return None
    if not own:
        return Miswiring([], 0, float(not trace["ignores"]))
    causes = compare_gates(own, task)
    absent = sum(cause.facts["times"] for cause in causes if cause.kind is Kind.MISSING)
    return Miswiring(causes, len(causes), 1 - absent / sum(n.function != OUTPUT for n in task))


def _is_beside_gates(cause: Cause) -> bool:
    is_of_a_part = not _kinds_in(cause) & (ARITHMETIC - {"pooling"} | {"Dense", OUTPUT})
    counted = cause.kind in (Kind.MISSING, Kind.IDLE, Kind.EXTRA, Kind.REPLACED)
    return cause.kind in (Kind.WEIGHT_COUNT, Kind.SHARED, Kind.SETTING) or (
        counted and is_of_a_part
    )


def _habits(own: list[Part], trace: Any, kinds: set[str]) -> Iterator[Cause]:
    for kind in {part.kind: 0 for part in own if part.made_anew}:
        yield Cause(Kind.MADE_ANEW, {"part": Place(kind)})
    always = trace.get("training when told not to", [])
    for kind in kinds & {*always, *trace.get("training by default", [])}:
        habit = Kind.ALWAYS_TRAINING if kind in always else Kind.TRAINS_BY_DEFAULT
        yield Cause(habit, {"part": Place(kind)})
