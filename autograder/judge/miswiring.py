"""Compare a layer's wiring with a reading's. Each difference is one cause.

Parts are paired so as to leave the fewest differences. A part without a partner is then bypassed,
so that the parts after it are judged on what they were given.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from autograder.judge.verdict import Cause, Kind, Place
from autograder.judge.wiring import OUTPUT, Feed, Part, Source

Pairing = dict[int, int]  # the index of a student's part -> that of the reading's
MOST_PERMUTED = 4
WHATEVER_THE_ORDER = (Kind.MISSING, Kind.EXTRA, Kind.REPLACED, Kind.SETTING, Kind.SHARED)
ONE_OF = -2  # in place of a part's number, where several are fed alike and any may be at fault


@dataclass
class Miswiring:
    causes: list[Cause]
    distance: float
    present: float  # the share of the reading's parts that the layer has


def compare_wiring(own: list[Part], task: list[Part], optional: set[str]) -> Miswiring:
    """Parts of the `optional` kinds may be anywhere, or nowhere.

    Parts are paired in the order of their calls, or by their places among the others, and then
    anew, a kind at a time, while that helps.
    """
    kinds = sorted({part.kind for part in own + task} - optional)
    choices = [_pairings(own, task, kind) for kind in kinds]

    @cache
    def result(chosen: tuple[int, ...]) -> Miswiring:
        pairs = (pair for each, n in zip(choices, chosen, strict=True) for pair in each[n].items())
        return _Comparison(own, task, dict(pairs), optional).result()

    def improved(best: tuple[int, ...]) -> tuple[int, ...]:
        before = None
        while best != before and result(best).distance:
            before = best
            for k, each in enumerate(choices):
                others = ((*best[:k], n, *best[k + 1 :]) for n in range(len(each)))
                best = min(best, *others, key=lambda chosen: result(chosen).distance)
        return best

    depths = [[len(_ancestors(side, index)) for index in range(len(side))] for side in (own, task)]
    heights = [_heights(side) for side in (own, task)]

    def shift(pairing: Pairing) -> tuple[int, int]:
        gaps = (abs(m[0][o] - m[1][t]) for o, t in pairing.items() for m in (depths, heights))
        return -len(pairing), sum(gaps)

    by_place = tuple(min(range(len(each)), key=lambda n: shift(each[n])) for each in choices)
    starts = dict.fromkeys([(0,) * len(kinds), by_place])
    return min((result(improved(start)) for start in starts), key=lambda found: found.distance)


def _heights(parts: list[Part]) -> list[int]:
    """How many parts each one leads to."""
    above = [_ancestors(parts, index) for index in range(len(parts))]
    return [sum(index in each for each in above) for index in range(len(parts))]


def _is_wrapper(part: Part) -> bool:
    """Whether it is one like a norm, which a slip can put in another place."""
    return [*part.feeds] == ["input"] and not part.has_kernel


def _pairings(own: list[Part], task: list[Part], kind: str) -> list[Pairing]:
    ours, theirs = ([i for i, part in enumerate(each) if part.kind == kind] for each in (own, task))
    if len(used := [index for index in ours if own[index].used]) >= len(theirs):
        ours = used
    most, longer = sorted(map(len, (ours, theirs)))
    if longer > MOST_PERMUTED:
        return [dict(zip(ours, theirs, strict=False))]
    movable = theirs and _is_wrapper(task[theirs[0]])
    found = [
        dict(zip(some, others, strict=True))
        for size in (range(most, -1, -1) if movable else [most])
        for some in itertools.combinations(ours, size)
        for others in itertools.permutations(theirs, size)
    ]
    return [pairing for pairing in found if not any(_reversals(own, task, pairing))]


def _reversals(own: list[Part], task: list[Part], pairing: Pairing) -> Iterator[tuple[int, int]]:
    """Two of the reading's parts, of which the student's layer feeds the first into the second."""
    for (early, first), (late, second) in itertools.permutations(pairing.items(), 2):
        if early in _ancestors(own, late) and second in _ancestors(task, first):
            yield first, second


def _bypassed(parts: list[Part], names: Pairing) -> list[list[Feed | None]]:
    """Each part's feeds, in terms of the reading's parts. Those not in `names` pass theirs on."""
    found: list[list[Feed | None]] = []

    def through(feed: Feed) -> Feed | None:
        terms, axis = dict[Source, float](), feed.axis
        for (index, number), factor in feed.terms.items():
            if isinstance(index, str) or index in names:
                terms[names.get(index, index), number] = factor  # type: ignore[arg-type]
            elif feed.axis is None or _is_wrapper(parts[index]):
                inner, *others = found[index]
                if inner is None or others:
                    return None
                terms |= {source: factor * each for source, each in inner.terms.items()}
                axis = inner.axis if axis is None else axis
        return Feed(terms, axis if len(terms) > 1 else None)

    for part in parts:
        found.append([feed and through(feed) for feed in part.feeds.values()])
    return found


class _Comparison:
    def __init__(self, own: list[Part], task: list[Part], pairing: Pairing, optional: set[str]):
        self.own, self.task, self.pairing, self.optional = own, task, pairing, optional
        self.paired = {index: index for index in pairing.values()}
        self.lacking = [i for i, p in enumerate(task) if i not in self.paired and self._counts(p)]
        self.got, self.wanted = _bypassed(own, pairing), _bypassed(task, self.paired)
        self.miscounted = [
            kind for kind in sorted({part.kind for part in own}) if _is_miscounted(own, task, kind)
        ]

    def _counts(self, part: Part) -> bool:
        return part.used and part.kind not in (*self.optional, OUTPUT)

    def result(self) -> Miswiring:
        unpaired = [*self._unpaired()]
        unused = (self._unused(i) for i in self.pairing if not (self.own[i].used or unpaired))
        feeds = [*self._feeds()] or [*unused]
        causes = merged([*unpaired, *self._settings(), *feeds])
        absent = sum(cause.kind is Kind.MISSING for cause in unpaired)
        present = 1 - absent / max(sum(map(self._counts, self.task)), 1)
        distance = sum(map(_extent, causes))
        if order := [*self._order()]:
            causes = order + [cause for cause in causes if cause.kind in WHATEVER_THE_ORDER]
        return Miswiring(causes, distance, present)

    def _place(self, index: int | str, slot: str = "") -> Place:
        if isinstance(index, str):
            return Place("input", slot=index)
        ours = {theirs: ours for ours, theirs in self.pairing.items()}
        parts, index = (self.own, ours[index]) if index in ours else (self.task, index)
        alike = [i for i, part in enumerate(parts) if part.kind == parts[index].kind]
        if parts[index].kind == "activation":  # one is found only when a later part takes it
            alike.sort(key=lambda i: max(_ancestors(parts, i), default=-1))
        return Place(parts[index].kind, (alike.index(index) + 1) * (len(alike) > 1), slot)

    def _places(self, sources: Any) -> list[Place]:
        def slot(index: int | str, number: int) -> str:
            states = [] if isinstance(index, str) else [*self.task[index].feeds]
            if "hidden state" in states:
                return states[1 + number]
            return "second result" if number else ""

        ordered = sorted(sources, key=lambda source: (isinstance(source[0], int), source))
        return [self._place(index, slot(index, number)) for index, number in ordered]

    def _sources(self, feed: Feed | None) -> list[Place] | None:
        if feed is None:
            return None
        terms, kind = self._places(feed.terms), "sum" if feed.axis is None else "join"
        return [Place(kind, terms=tuple(terms))] if len(terms) > 1 else terms

    def _unpaired(self) -> Iterator[Cause]:
        extra = [i for i, p in enumerate(self.own) if i not in self.pairing and self._counts(p)]
        done = [self.own[index] for index in self.pairing]
        extra = [i for i in extra if self.own[i].owner is None or not _repeats(self.own[i], done)]
        unused = [
            index for index, part in enumerate(self.own) if not (part.used or index in self.pairing)
        ]
        sides = self.own, self.task
        for kind in self.miscounted:
            ours, theirs = (sum(p.kind == kind and p.used for p in each) for each in sides)
            yield Cause(Kind.COUNT, {"part": Place(kind), "got": ours, "wanted": theirs})
        extra = [index for index in extra if self.own[index].kind not in self.miscounted]
        for index in (i for i in self.lacking if self.task[i].kind not in self.miscounted):
            part, wanted = self.task[index], self._sources(self.wanted[index][0])
            facts = {"part": _any_such(part)}
            twins = [i for i in extra if _any_such(self.own[i]) == facts["part"]]
            if twins:
                extra.remove(twins[0])
                got = self._sources(self.got[twins[0]][0])
                yield Cause(Kind.MOVED, facts | {"got": got, "wanted": wanted})
                continue
            alike = [i for i in extra if self.own[i].has_kernel == part.has_kernel]
            if others := [i for i in alike if wanted and self._sources(self.got[i][0]) == wanted]:
                extra.remove(others[0])
                yield Cause(Kind.REPLACED, facts | {"other": _any_such(self.own[others[0]])})
                continue
            if idle := [i for i in unused if _any_such(self.own[i]) == facts["part"]]:
                unused.remove(idle[0])
                yield self._unused(idle[0])
                continue
            fed_by = {
                source for feed in filter(None, part.feeds.values()) for source, _ in feed.terms
            }
            if part.owner is None and any(
                not self.own[o].used for o, t in self.pairing.items() if t in fed_by
            ):
                continue  # arithmetic shows only in what it feeds
            earlier = {i for i in _ancestors(self.task, index) if not _is_wrapper(self.task[i])}
            latest = earlier.difference(*(_ancestors(self.task, i) for i in earlier))
            after = [] if part.kind == "activation" else [*map(self._place, sorted(latest))]
            yield Cause(Kind.MISSING, facts | {"after": after or wanted})
        for index in extra:
            on = self._sources(self.got[index][0])
            yield Cause(Kind.EXTRA, {"part": _any_such(self.own[index]), "on": on})

    def _unused(self, index: int) -> Cause:
        got = self._sources(self.got[index][0])
        return Cause(Kind.UNUSED, {"part": _any_such(self.own[index]), "got": got})

    def _settings(self) -> Iterator[Cause]:
        owners = defaultdict(set)
        for ours, theirs in self.pairing.items():
            own, task = self.own[ours], self.task[theirs]
            if own.owner is not None:
                owners[own.kind, own.owner].add(task.owner)
            shared = own.settings.keys() & task.settings.keys()
            names = [k for k in task.settings if k in shared and _differ(own, task, k)]
            if names and own.kind not in self.miscounted:
                got, wanted = (
                    {name: part.settings[name] for name in names} for part in (own, task)
                )
                yield Cause(
                    Kind.SETTING, {"at": [self._place(theirs)], "got": got, "wanted": wanted}
                )
        for kind in {kind: 0 for (kind, _), roles in owners.items() if len(roles) > 1}:
            yield Cause(Kind.SHARED, {"part": Place(kind)})

    def _order(self) -> Iterator[Cause]:
        """Two main parts in each other's places change every feed around them."""
        main = {o: t for o, t in self.pairing.items() if not _is_wrapper(self.task[t])}
        for first, second in itertools.islice(_reversals(self.own, self.task, main), 1):
            yield Cause(Kind.ORDER, {"first": self._place(first), "second": self._place(second)})

    def _feeds(self) -> Iterator[Cause]:
        """A term that has gone wrong once is carried forward through later sums."""
        seen: dict[Any, Cause] = {}
        carried: set[Source] = set()
        for ours, theirs in sorted(self.pairing.items(), key=lambda pair: pair[1]):
            got, wanted, slots = self.got[ours], self.wanted[theirs], [*self.task[theirs].feeds]
            pairs = [(s, g, w) for s, g, w in zip(slots, got, wanted, strict=False) if w and g != w]
            if len(pairs) == 2 and (pairs[0][1], pairs[1][1]) == (pairs[1][2], pairs[0][2]):
                facts = {"at": [self._place(theirs)], "names": [pairs[0][0], pairs[1][0]]}
                seen[theirs] = Cause(Kind.SWAPPED, facts)
                continue
            half = None  # of a state, both of whose halves go wrong together
            for slot, own, task in pairs:
                named = len(slots) > 1 or self.task[theirs].kind == OUTPUT
                at = self._place(theirs, slot * named)
                if self._has_right_twin(ours):
                    at = replace(at, number=ONE_OF)
                odd = own.terms.keys() ^ task.terms.keys() if own else set()
                fresh = odd - carried if len(task.terms) > 1 else odd
                if odd and not fresh:
                    continue
                cause = self._difference(at, own, task, fresh)
                carried |= odd
                if half and half.kind is cause.kind and "state" in slot:
                    for name, places in cause.facts.items():
                        half.facts[name] += places
                    continue
                lost = fresh & task.terms.keys()
                key = (
                    (frozenset(fresh), frozenset(lost))
                    if fresh
                    else (cause.kind, repr(cause.facts))
                )
                if seen.setdefault(key, cause) is not cause and "at" in seen[key].facts:
                    seen[key].facts["at"].append(at)
                if cause.kind in (Kind.WRONG_INPUT, Kind.UNREADABLE) and "state" in slot:
                    half = seen[key]
        return iter(seen.values())

    def _has_right_twin(self, index: int) -> bool:
        return any(
            self.own[ours].kind == self.own[index].kind
            and self.got[index] == self.got[ours] == self.wanted[theirs]
            for ours, theirs in self.pairing.items()
        )

    def _difference(self, at: Place, own: Feed | None, task: Feed, odd: set[Source]) -> Cause:
        if own is None:
            return Cause(Kind.UNREADABLE, {"at": [at], "wanted": self._sources(task)})
        lost, added = odd & task.terms.keys(), odd & own.terms.keys()
        facts = {"at": [at], "got": self._places(added), "wanted": self._places(lost)}
        kept = task.terms.keys() & own.terms.keys()
        if not odd:
            facts["wanted"] = self._places(kept)
            if own.axis != task.axis:
                return Cause(Kind.JOINED, facts | {"axis": own.axis, "right axis": task.axis})
            source = next(source for source in kept if own.terms[source] != task.terms[source])
            scaled = {"got": self._places([source]), "number": own.terms[source]}
            return Cause(Kind.FACTOR, facts | scaled)
        latest = max((index for index, _ in task.terms if isinstance(index, int)), default=None)
        if lost and task.axis is None and latest is not None and (latest, 0) in kept:
            before = {index for index, _ in task.terms if index != latest}
            before |= {i for index in before for i in _ancestors(self.task, index)}
            between = sorted({latest, *_ancestors(self.task, latest)} - before)
            if main := [index for index in between if not _is_wrapper(self.task[index])]:
                around = Place(self.task[main[0]].kind, slot="layers" * (len(main) > 1))
                other = self._sources(Feed(dict.fromkeys(own.terms.keys() - {(latest, 0)}, 1.0)))
                kind = Kind.WRONG_RESIDUAL if other else Kind.NO_RESIDUAL
                return Cause(kind, {"around": [around], "got": other})
        if kept and not (lost and added):
            return Cause(Kind.LEFT_OUT if lost else Kind.ADDED, facts)
        return Cause(Kind.WRONG_INPUT, facts)


def _repeats(part: Part, others: list[Part]) -> bool:
    return any((part.owner, part.feeds) == (other.owner, other.feeds) for other in others)


def _any_such(part: Part) -> Place:
    return Place(part.kind, slot=part.settings.get("function", ""))


def _is_miscounted(own: list[Part], task: list[Part], kind: str) -> bool:
    """Of parts that are alike and stand side by side, as heads do, only the number can be wrong."""
    ours, theirs = ([p for p in side if p.kind == kind and p.used] for side in (own, task))
    alike = all((p.feeds, p.settings) == (theirs[0].feeds, theirs[0].settings) for p in theirs)
    dead = any(part.kind == kind and not part.used for part in own)
    return alike and len(theirs) > 1 and 0 < len(ours) != len(theirs) and not dead


def _extent(cause: Cause) -> float:
    """Of two accounts with as many differences, the one that involves fewer tensors is nearer."""
    got, wanted = (cause.facts.get(name) for name in ("got", "wanted"))
    is_unmoved = got == wanted and cause.facts.get("other") in (None, cause.facts.get("part"))
    tensors = sum(len(each) for each in cause.facts.values() if isinstance(each, list))
    if cause.kind in (Kind.MOVED, Kind.REPLACED):  # something too many, and something lacking
        return 1.3 * (1 + is_unmoved) + 0.1 * cause.facts["times"]
    return 1 + 0.1 * cause.facts["times"] + 0.01 * tensors


def _differ(own: Part, task: Part, name: str) -> bool:
    return repr(own.settings[name]) != repr(task.settings[name])


def _ancestors(parts: list[Part], index: int | str) -> set[int]:
    found, waiting = set[int](), [index]
    while waiting:
        if isinstance(current := waiting.pop(), int):
            feeds = filter(None, parts[current].feeds.values())
            new = {i for feed in feeds for i, _ in feed.terms if isinstance(i, int)} - found
            found |= new
            waiting += new
    return found


def merged(causes: list[Cause]) -> list[Cause]:
    """The same slip in several places is one mistake."""
    groups: dict[Any, list[Cause]] = defaultdict(list)
    for cause in causes:
        alike = {"part": _blurred([cause.facts.get("part")]), "number": cause.facts.get("number")}
        if cause.kind is Kind.UNUSED:  # what feeds only an unused part is unused too
            alike["part"] = None
        if cause.kind not in (Kind.UNUSED, Kind.MOVED, Kind.WRONG_RESIDUAL):
            alike |= {name: _blurred(cause.facts.get(name)) for name in ("got", "wanted")}
        groups[cause.kind, repr(alike)].append(cause)
    found = []
    for first, *others in groups.values():
        facts = dict(first.facts, times=1 + len(others))
        for name in facts.keys() & {"at", "after", "around", "on"}:
            places = (p for each in (first, *others) for p in each.facts.get(name) or [])
            facts[name] = [*dict.fromkeys(places)]
        found.append(replace(first, facts=facts))
    return found


def _blurred(fact: Any) -> Any:
    if isinstance(fact, list):
        return [replace(each, number=0) if isinstance(each, Place) else each for each in fact]
    return fact
