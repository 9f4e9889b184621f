"""Read a layer's wiring from what its parts got and gave.

What goes into a part is a sum of earlier tensors, perhaps through an activation, or is made of
their entries. Least squares finds the terms exactly, whatever the code's names, helpers or style.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

Source = tuple[int | str, int]  # a part's index or an input's name, and which of its tensors
OUTPUT = "output"
MOST_PARTS = 60
MOST_UNREAD = 5  # feeds; the search through each takes long


def _normalised(x: np.ndarray) -> np.ndarray:
    return x / x.sum(-1, keepdims=True)


STEPS: dict[tuple[str, str], Callable[[np.ndarray], np.ndarray]] = {
    ("activation", "relu"): lambda x: np.maximum(x, 0),
    ("activation", "tanh"): np.tanh,
    ("activation", "sigmoid"): lambda x: 1 / (1 + np.exp(-x)),
    ("activation", "gelu"): lambda x: x * (1 + np.vectorize(math.erf)(x / 2**0.5)) / 2,
    ("activation", "silu"): lambda x: x / (1 + np.exp(-x)),
    ("activation", "elu"): lambda x: np.where(x > 0, x, np.expm1(x)),
    ("activation", "leaky_relu"): lambda x: np.maximum(x, 0.2 * x),
    ("activation", "relu6"): lambda x: np.clip(x, 0, 6),
    ("activation", "softmax"): lambda x: _normalised(np.exp(x)),
    ("activation", "log_softmax"): lambda x: np.log(_normalised(np.exp(x))),
    ("activation", "l2_normalize"): lambda x: x / np.linalg.norm(x, axis=-1, keepdims=True),
    ("pooling", "mean over axis 1"): lambda x: x.mean(1, keepdims=True),
    ("pooling", "sum over axis 1"): lambda x: x.sum(1, keepdims=True),
    ("pooling", "maximum over axis 1"): lambda x: x.max(1, keepdims=True),
}
# These can be undone, away from their flat stretches, which shows the sum inside.
INVERSES = {"relu": lambda y: (y, y > 0), "tanh": lambda y: (np.arctanh(y), abs(y) < 0.95)}


@dataclass(frozen=True)
class Feed:
    """What goes into a part: each source with its factor, added up or joined along an `axis`."""

    terms: dict[Source, float]
    axis: int | None = None  # -1 is side by side


@dataclass
class Part:
    kind: str
    feeds: dict[str, Feed | None]  # None where it cannot be read
    settings: dict[str, Any] = field(default_factory=dict)
    owner: int | None = None  # the same in all calls that share their weights
    has_kernel: bool = False
    used: bool = True
    made_anew: bool = False


def read_wiring(inputs: dict[str, np.ndarray], trace: dict[str, Any]) -> list[Part]:
    """The parts in the order of their calls. The last is the output, if the layer got that far."""
    reader = _Reader(inputs)
    for call in trace["calls"][:MOST_PARTS]:
        feeds = {slot: reader.feed(x) for slot, x in [*call["inputs"].items()][:MOST_PARTS]}
        facts = [call[name] for name in ("settings", "part", "has kernel", "used", "made anew")]
        reader.add(Part(call["kind"], feeds, *facts), call["outputs"][:MOST_PARTS])
    if results := trace["results"]:
        feeds = {name: reader.feed(x) for name, x in [*results.items()][:MOST_PARTS]}
        reader.add(Part(OUTPUT, feeds), [])
    return reader.parts


class _Reader:
    def __init__(self, inputs: dict[str, np.ndarray]) -> None:
        self.parts: list[Part] = []
        self.unread = 0
        self.known: dict[Source, np.ndarray] = {(name, 0): x for name, x in inputs.items()}

    def add(self, part: Part, outputs: list[np.ndarray]) -> Source:
        if len(self.parts) > MOST_PARTS or len(self.known) > MOST_PARTS:
            raise ValueError("too many parts")
        for number, output in enumerate(outputs):
            if not any(np.array_equal(output, other) for other in self.known.values()):
                self.known[len(self.parts), number] = output
        self.parts.append(part)
        return len(self.parts) - 1, 0

    def step(self, kind: str, name: str, feed: Feed, output: np.ndarray) -> Source:
        """Arithmetic that is found between the parts becomes a part itself."""
        return self.add(Part(kind, {"input": feed}, {"function": name} if name else {}), [output])

    def feed(self, x: Any) -> Feed | None:
        if not isinstance(x, np.ndarray) or not np.isfinite(x).all():
            return None
        if not x.any():
            return Feed({})
        for spreading in (_over_examples, _over_positions):
            spread = {source: spreading(y, x) for source, y in self.known.items()}
            alike = {source: y for source, y in spread.items() if y.size == x.size}
            if terms := _fit(x, alike):
                return Feed(terms)
        if self.unread == MOST_UNREAD:
            return None
        found = self._copied(x) or self._stepped(x, alike) or self._multiplied(x, alike)
        self.unread += not found
        return found

    def _copied(self, x: np.ndarray) -> Feed | None:
        """Entries that are moved about keep their exact values."""
        floats = {source: y for source, y in self.known.items() if y.dtype == x.dtype and y.any()}
        inside = {source: y for source, y in floats.items() if np.isin(y, x).all()}
        if inside and np.isin(x, np.concatenate([y.ravel() for y in inside.values()])).all():
            terms, pieces = dict.fromkeys(inside, 1.0), [*inside.values()]
            if len(pieces) == 1 and x.size != pieces[0].size:  # ids recur, so a slice may hold all
                repeated = x.size > pieces[0].size
                return Feed(terms if repeated else {self.step("slice", "", Feed(terms), x): 1.0})
            if len(pieces) > 1 and (axis := _axis_of_join(x, pieces)) is not None:
                return Feed(terms, axis)
            whole = Feed(terms, -1 if len(pieces) > 1 else None)
            return Feed({self.step("rearrangement", "", whole, x): 1.0})
        if inside and x.ndim > 1:  # joined to something else, which is read by itself
            known = np.isin(x, np.concatenate([y.ravel() for y in inside.values()]))
            rest = ~known.reshape(-1, x.shape[-1]).all(0)
            if not rest.all() and (other := self.feed(x[..., rest])):
                return Feed(dict.fromkeys(inside, 1.0) | other.terms, -1)
        for source, y in floats.items():
            if x.size < y.size and np.isin(x, y).all():
                return Feed({self.step("slice", "", Feed({source: 1.0}), x): 1.0})
        return None

    def _stepped(self, x: np.ndarray, alike: dict[Source, np.ndarray]) -> Feed | None:
        for (kind, name), step in STEPS.items():
            for source, y in reversed([*self.known.items()]):
                if y.ndim > 1 and y.dtype.kind == "f" and (kind == "pooling" or source in alike):
                    new, others = step(y.astype(float)), alike if kind == "activation" else {}
                    terms = _fit(x, others | {("", 0): new}) if new.size == x.size else {}
                    if np.isclose(terms.pop(("", 0), 0.0), 1):
                        return Feed(terms | {self.step(kind, name, Feed({source: 1.0}), new): 1.0})
        for name, inverse in INVERSES.items():
            inner, steep = inverse(x.ravel())
            if terms := _fit(inner[steep], {s: y.ravel()[steep] for s, y in alike.items()}):
                whole = np.sum([f * alike[source].ravel() for source, f in terms.items()], axis=0)
                if np.allclose(STEPS["activation", name](whole), x.ravel(), atol=1e-2):
                    return Feed({self.step("activation", name, Feed(terms), x): 1.0})
        return None

    def _multiplied(self, x: np.ndarray, alike: dict[Source, np.ndarray]) -> Feed | None:
        """A sum in which one term is a product, as where a gate acts."""
        for (one, y), (other, z) in itertools.combinations(alike.items(), 2):
            product = (y.ravel() * z.ravel()).reshape(x.shape)
            if (terms := _fit(x, alike | {("", 0): product})) and (factor := terms.pop(("", 0), 0)):
                made = self.step("product", "", Feed({one: 1.0, other: 1.0}), product)
                return Feed(terms | {made: factor})
        return None


def _over_examples(y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """One vector for each position may be added in every example."""
    return (
        np.broadcast_to(y, x.shape)
        if x.ndim > 2 and y.shape in (x.shape[1:], (1, *x.shape[1:]))
        else y
    )


def _over_positions(y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """One vector for each example may be added at every position."""
    fits = y.ndim == 2 < x.ndim and y.shape == (len(x), x.shape[-1])
    return np.broadcast_to(np.expand_dims(y, (*range(1, x.ndim - 1),)), x.shape) if fits else y


def _axis_of_join(x: np.ndarray, pieces: list[np.ndarray]) -> int | None:
    if all(_columns(y) <= _columns(x) for y in pieces):
        return -1
    longer = [a for a, size in enumerate(pieces[0].shape) if x.shape[a : a + 1] != (size,)]
    return longer[0] if len(longer) == 1 and longer[0] < x.ndim - 1 == pieces[0].ndim - 1 else None


def _columns(x: np.ndarray) -> set[bytes]:
    return {column.tobytes() for column in x.reshape(-1, x.shape[-1]).T}


def _fit(x: np.ndarray, sources: dict[Source, np.ndarray]) -> dict[Source, float]:
    """The factors that make `x` a sum of the sources, or none."""
    for source, y in sources.items():
        if np.allclose(x.ravel(), y.ravel(), rtol=1e-5, atol=1e-6):
            return {source: 1.0}
    sources = {source: y for source, y in sources.items() if np.isfinite(y).all()}
    if not sources or x.size < len(sources) + 4:  # then anything would fit
        return {}
    table = np.stack([y.ravel() for y in sources.values()], axis=1).astype(float)
    factors = np.linalg.lstsq(table, x.ravel(), rcond=1e-6)[0]
    if abs(table @ factors - x.ravel()).max() > 2e-5 * (1 + abs(x).max()):
        return {}
    return {s: round(f, 3) for s, f in zip(sources, factors.tolist(), strict=True) if abs(f) > 1e-3}
