"""Read a layer with gates from its activations alone, however it holds its weights.

What goes into an activation, or comes out of the layer, is a sum of terms. Each is an input or an
earlier activation, perhaps through a learned map, and perhaps multiplied by a gate before or after
that. On many rows, least squares shows which terms are needed.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from autograder.judge.miswiring import merged
from autograder.judge.verdict import Cause, Kind, Place, Route, Use
from autograder.judge.wiring import OUTPUT

MOST_ACTIVATIONS = 6
Source = int | str  # an activation's index, or an input's name
Term = tuple[Source, Any, int | None]  # its source, its route, and the activation that gates it


@dataclass
class Node:
    function: str  # or OUTPUT
    terms: dict[Term, float] | None  # None where it cannot be read
    name: str = ""
    is_repeated: bool = False  # a later activation gives the very same values


def read_gates(inputs: dict[str, np.ndarray], trace: dict[str, Any]) -> list[Node] | None:
    """The activations in the order of their calls, and then the results."""
    known: dict[Source, np.ndarray] = {name: _table(x) for name, x in inputs.items()}
    results = {name: _table(y) for name, y in trace["results"].items()}
    width, nodes = next(iter(results.values())).shape[1], list[Node]()
    for function, *sides in trace["activations"]:
        given, output = map(_table, sides)
        count = 1 if given.shape[1] % width else given.shape[1] // width  # gates may be joined
        if function == "exp" or len(nodes) + count > MOST_ACTIVATIONS:
            return None  # one that is written out by hand would be called missing
        for x, y in zip(np.split(given, count, 1), np.split(output, count, 1), strict=True):
            twins = [node for n, node in enumerate(nodes) if np.array_equal(y, known[n])]
            for twin in twins:
                twin.is_repeated = True
            if not twins:
                nodes.append(Node(function, _terms(x, known)))
                known[len(nodes) - 1] = y
    return nodes + [Node(OUTPUT, _terms(y, known), name) for name, y in results.items()]


def _table(x: np.ndarray) -> np.ndarray:
    return x.reshape(len(x), -1).astype(float)


def _terms(target: np.ndarray, known: dict[Source, np.ndarray]) -> dict[Term, float] | None:
    """Tries the simpler routes first. Two columns are enough, since all are wired alike."""
    columns, blocks = [target.shape[1] // 2, target.shape[1] - 1], dict[Term, list[np.ndarray]]()

    def fit(terms: list[Term]) -> list[np.ndarray] | None:
        solved = []
        for n, column in enumerate(columns):
            table = np.hstack([np.ones((len(target), 1)), *(blocks[term][n] for term in terms)])
            if table.shape[1] > 0.9 * len(target) or not np.isfinite(table).all():
                return None
            solved.append(np.linalg.lstsq(table, target[:, column], rcond=None)[0])
            if not abs(table @ solved[-1] - target[:, column]).max() < 1e-4:
                return None
        return solved

    for stage in _stages(known, target.shape[1], columns):
        blocks |= stage
        if fit(needed := [*blocks]):
            for term in reversed(blocks):
                fewer = [other for other in needed if other != term]
                needed = fewer if fit(fewer) else needed
            # Those taken as they are come first, with one factor each.
            first, last = (each[1:].round(2) for each in fit(needed) or [])
            direct = [term[1] is Route.DIRECT for term in needed]
            if (first != last)[: sum(direct)].any():
                return None
            return {t: float(first[n]) if direct[n] else 1.0 for n, t in enumerate(needed)}
    return None


def _stages(
    known: dict[Source, np.ndarray], width: int, columns: list[int]
) -> Iterator[dict[Term, list[np.ndarray]]]:
    """For each possible term, what it could add to each of the `columns`."""
    alike = {source: x for source, x in known.items() if x.shape[1] == width}
    inputs = {source: x for source, x in known.items() if isinstance(source, str)}
    gates = {source: x for source, x in known.items() if isinstance(source, int)}
    direct: dict[Term, np.ndarray] = {(s, Route.DIRECT, None): x for s, x in alike.items()}
    for (source, x), (gate, y) in itertools.combinations(alike.items(), 2):
        if isinstance(gate, int):
            direct[source, Route.DIRECT, gate] = x * y
    yield {term: [x[:, [column]] for column in columns] for term, x in direct.items()}
    yield {(source, Route.MAPPED, None): [x] * len(columns) for source, x in known.items()}
    pairs = [*itertools.product(inputs.items(), gates.items())]
    yield {
        (source, Route.GATED_THEN_MAPPED, gate): [x * y] * len(columns)
        for (source, x), (gate, y) in pairs
        if x.shape == y.shape
    }
    with_bias = {source: np.hstack([x, np.ones((len(x), 1))]) for source, x in inputs.items()}
    yield {
        (source, Route.MAPPED_THEN_GATED, gate): [with_bias[source] * y[:, [c]] for c in columns]
        for (source, _), (gate, y) in pairs
        if gate in alike
    }


def compare_gates(own: list[Node], task: list[Node]) -> list[Cause]:
    """Under the pairing of activations that leaves the fewest differences."""
    ours, theirs = ([i for i, n in enumerate(side) if n.function != OUTPUT] for side in (own, task))
    used = [index for index in ours if _is_used(own, index)]
    outputs = dict(zip(range(len(ours), len(own)), range(len(theirs), len(task)), strict=True))
    size = min(len(used), len(theirs))
    accounts = (
        [*_differences(own, task, dict(zip(some, others, strict=True)) | outputs)]
        for some in itertools.combinations(used, size)
        for others in itertools.permutations(theirs, size)
    )
    return merged(
        min(accounts, key=lambda found: sum(len(c.facts.get("uses", "a")) for c in found))
    )


def _is_used(nodes: list[Node], index: int) -> bool:
    later = [(n, node.terms) for n, node in enumerate(nodes) if n > index]
    takers = [n for n, terms in later if terms is None or any(index in t[::2] for t in terms)]
    return nodes[index].function == OUTPUT or any(_is_used(nodes, taker) for taker in takers)


def _differences(own: list[Node], task: list[Node], pairing: dict[int, int]) -> Iterator[Cause]:
    def place(source: Source) -> Place:
        if isinstance(source, str):
            return Place("input", slot=source)
        alike = [index for index, node in enumerate(own) if node.function == own[source].function]
        number = (alike.index(source) + 1) * (len(alike) > 1)
        return Place(own[source].function, number, own[source].name)

    def any_such(node: Node) -> Place:
        return Place("activation", slot=node.function)

    back = {theirs: ours for ours, theirs in pairing.items()}
    spare = [index for index in range(len(own)) if index not in pairing]
    idle = [own[index].function for index in spare if not _is_used(own, index)]
    for node in (node for index, node in enumerate(task) if index not in back):
        kind = Kind.GATE_UNUSED if node.function in idle else Kind.MISSING
        is_shared = any(each.is_repeated and each.function == node.function for each in own)
        yield Cause(Kind.SHARED if is_shared else kind, {"part": any_such(node)})
    for index in (index for index in spare if _is_used(own, index)):
        yield Cause(Kind.GATE_EXTRA, {"part": any_such(own[index])})
    for ours, theirs in pairing.items():
        node, wanted = own[ours], task[theirs]
        if node.function != wanted.function:
            yield Cause(Kind.REPLACED, {"part": any_such(wanted), "other": any_such(node)})
        got, right = _by_source(node, pairing, task), _by_source(wanted, {n: n for n in back}, task)
        if node.terms is None and len(own) == len(task):
            yield Cause(Kind.ODD_ARITHMETIC, {"at": [place(ours)]})
        if got is None or right is None:
            continue  # an activation that is missing or extra explains it
        uses = [
            Use(
                place(back.get(source, source)),  # type: ignore[arg-type]
                tuple(
                    (route, None if gate is None else place(back[gate]), factor)
                    for (route, gate), factor in got.get(source, {}).items()
                ),
            )
            for source in sorted({*got, *right}, key=str)
            if got.get(source) != right.get(source)
        ]
        if uses:
            yield Cause(Kind.GATING, {"at": [place(ours)], "uses": tuple(uses), "got": tuple(uses)})


def _by_source(
    node: Node, names: dict[int, int], task: list[Node]
) -> dict[Source, dict[Any, float]] | None:
    """Its terms, by the task's numbers. In a product of activations, a sigmoid is the gate."""
    if node.terms is None:
        return None
    found: dict[Source, dict[Any, float]] = {}
    for (source, route, gate), factor in node.terms.items():
        if any(isinstance(each, int) and each not in names for each in (source, gate)):
            return None
        source, gate = names.get(source, source), names.get(gate)  # type: ignore[arg-type]
        if isinstance(source, int) and gate is not None:
            gate, source = sorted([source, gate], key=lambda n: (task[n].function != "sigmoid", n))
        found.setdefault(source, {})[route, gate] = factor
    return found
