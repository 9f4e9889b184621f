"""Give a layer the reference's weights, whatever its parts are called and however it holds them.

A role is one of the reference's kernels. A layer may hold it transposed, joined to others or in
pieces. Biases and norms need no roles: all vectors of one kind and size get the same values.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from autograder.probes.keras_hooks import is_part, layers_in, name_of, weights_of
from autograder.probes.stand_ins import StandIn

Shape = tuple[int, ...]
Arrangement = Sequence[np.ndarray | None]  # for each kernel its values, or None if it is a bias
Pool = list[np.ndarray]  # roles that no kernel has yet
MOST_JOINED = 4


def shape_of(weight: Any) -> Shape:
    return tuple(size for size in weight.shape if size != 1)


@dataclass
class Kernel:
    weight: Any
    by_hand: bool  # then it may be transposed or, if it is a vector, be a bias


def _in_matrices(kernels: list[Kernel]) -> int:
    return int(sum(np.prod(s) for kernel in kernels if len(s := shape_of(kernel.weight)) > 1))


class Anatomy:
    """A built layer's weights, but for its stand-ins'. `sizes` are the widths that it has."""

    def __init__(self, layer: Any, untracked: list[Any], sizes: list[Any]) -> None:
        inner = layers_in(layer)
        skipped = {id(w) for each in inner if isinstance(each, StandIn) for w in each.weights}
        of_parts = {id(w) for each in inner if is_part(each) for w in each.weights}
        self.sizes = [size for size in sizes if type(size) is int and size > 4]
        self.has_cell = any(is_part(each) and hasattr(each, "state_size") for each in inner)
        self.kernels: list[Kernel] = []
        self.vectors: list[tuple[Any, str]] = []  # each with what it is, such as "bias"
        for weight in (w for w in [*weights_of(layer), *untracked] if id(w) not in skipped):
            by_hand = id(weight) not in of_parts
            if (
                shape_of(weight)
                and (by_hand or len(weight.shape) > 1)
                and not _is_a_bias(weight, by_hand)
            ):
                self.kernels.append(Kernel(weight, by_hand))
            elif by_hand:  # its name could be any
                self.vectors.append((weight, "gamma" if np.any(weight.numpy()) else "bias"))
            else:
                self.vectors.append((weight, name_of(weight)))

    @property
    def matrix_weights(self) -> int:
        return _in_matrices(self.kernels)

    def others(self, arrangement: Arrangement) -> list[tuple[Any, str]]:
        """The weights that have no role."""
        pairs = zip(self.kernels, arrangement, strict=True)
        return [*((k.weight, "bias") for k, value in pairs if value is None), *self.vectors]

    def bias_weights(self, arrangement: Arrangement) -> int:
        return sum(_size(weight) for weight, name in self.others(arrangement) if name == "bias")

    def assign(self, arrangement: Arrangement, seed: int, biases: int, distinct: bool) -> None:
        """`biases` is how many the task requires. Where a layer has two for one, each is half.

        `distinct` gives each vector other values, which tells like parts' results apart.
        """
        share = min(1, biases / (self.bias_weights(arrangement) or 1))
        loads = [*zip((kernel.weight for kernel in self.kernels), arrangement, strict=True)]
        for index, (weight, name) in enumerate(self.others(arrangement)):
            size = _size(weight)  # vectors that are joined get what each would get alone
            period = max((each for each in self.sizes if size % each == 0), default=size)
            values = _vector(name, period, seed + index * distinct)
            loads.append((weight, np.resize(values, size) * (share if name == "bias" else 1)))
        for weight, value in loads:
            if value is not None:
                weight.assign(np.reshape(value, weight.shape).astype(np.float32))


def _size(weight: Any) -> int:
    return math.prod(weight.shape)


def _is_a_bias(weight: Any, by_hand: bool) -> bool:
    """Several may be stacked. One vector that starts at zero may still be a kernel."""
    is_stack = len(shape := shape_of(weight)) == 2 and shape[0] <= MOST_JOINED < shape[1]
    named = name_of(weight) == "bias"
    return (named or is_stack) and not np.any(weight.numpy()) if by_hand else named


@cache
def _vector(name: str, size: int, seed: int) -> np.ndarray:
    """Far from neutral, so that a missing norm shows."""
    noise = 0.3 * np.random.RandomState([seed, len(name)]).standard_normal(size)
    if name in ("gamma", "moving_variance"):
        return 1 + np.clip(noise, -0.7, 0.7)
    if name in ("beta", "moving_mean"):
        return noise
    return noise + 8 * (np.arange(size) == 0)  # 8 is past where a capped ReLU stops


@cache
def role_values(shapes: tuple[Shape, ...], seed: int, neutral: bool) -> list[np.ndarray]:
    """`neutral` ones are identity maps, which let an experiment see through a layer."""
    if neutral:
        return [np.eye(int(np.prod(shape[:-1])), shape[-1]).reshape(shape) for shape in shapes]
    random = np.random.RandomState(seed)  # unlike Generator's, its numbers never change
    return [1.2 * random.standard_normal(s) / np.sqrt(np.prod(s[:-1] or s)) for s in shapes]


def arrangements(anatomy: Anatomy, roles: Pool, most: int) -> list[Arrangement]:
    """With the roles whole; and then, if they are several maps joined, with those in any order."""
    found = _fillings(anatomy.kernels, roles, most)
    if anatomy.has_cell:  # Keras has chosen the order of its gates
        return found
    widths = sorted({*anatomy.sizes})
    cuttings = [[p for role in roles for p in _pieces(role, w)] for w in (widths, widths[::-1])]
    for pieces in {str([piece.shape for piece in each]): each for each in cuttings}.values():
        if len(roles) < len(pieces) <= 3 * MOST_JOINED:
            found += _fillings(anatomy.kernels, pieces, most // 2)
    return found[:most]


def _pieces(role: np.ndarray, widths: list[int]) -> Pool:
    """A matrix, cut where an axis is a few times one of the `widths`, or is the sum of two."""
    pieces = [role]
    for axis, size in enumerate(role.shape if role.ndim == 2 else ()):
        parts = [w for w in sorted(widths) if size % w == 0 and size // w <= MOST_JOINED]
        firsts = [w for w in widths if size - w in widths]
        cuts = range(parts[-1], size, parts[-1]) if parts else firsts[:1]
        pieces = [each for piece in pieces for each in np.split(piece, [*cuts], axis)]
    return pieces


def _fillings(kernels: list[Kernel], roles: Pool, most: int) -> list[Arrangement]:
    """Roles may be left over, as where one map serves for two."""
    is_whole = _in_matrices(kernels) == sum(role.size for role in roles if role.ndim > 1)
    shapes = [sorted(shape_of(kernel.weight)) for kernel in kernels]
    may_split = is_whole and any(sorted(role.shape) not in shapes for role in roles)

    def fill(kernels: list[Kernel], pool: Pool, in_turn: bool) -> Iterator[Arrangement]:
        if not kernels:
            yield []
            return
        for value, left in _ways(kernels[0], pool, may_split, in_turn):
            yield from ([value, *others] for others in fill(kernels[1:], left, in_turn))

    found = [*itertools.islice(fill(kernels, roles, False), most)] if kernels or not roles else []
    if len(found) < most:
        return found
    # There are too many to try. People keep to one order of gates, and one way to hold a matrix.
    orderly = ([*itertools.islice(fill(kernels, pool, True), most)] for pool in _in_step(roles))
    upright = [Kernel(k.weight, k.by_hand and len(shape_of(k.weight)) == 1) for k in kernels]
    ends = (each for ways in orderly for each in ways[:1] + ways[1:][-1:])
    return [*itertools.islice(itertools.chain(ends, fill(upright, roles, False), found), most)]


def _by_shape(roles: Pool) -> list[Pool]:
    return [[r for r in roles if r.shape == s] for s in dict.fromkeys(r.shape for r in roles)]


def _in_step(roles: Pool) -> Iterator[Pool]:
    """The roles, with those of each of the commonest shapes in one and the same new order."""
    count = max(map(len, groups := _by_shape(roles)))
    for order in itertools.islice(itertools.permutations(range(count)), 120):
        yield [r for g in groups for r in ([g[n] for n in order] if len(g) == count else g)]


def _ways(
    kernel: Kernel, pool: Pool, may_split: bool, in_turn: bool
) -> Iterator[tuple[np.ndarray | None, Pool]]:
    """Values for one kernel, each with the roles that it leaves. `in_turn` skips no like role."""
    shape = shape_of(kernel.weight)
    for count in range(1, 2 * MOST_JOINED + 1):
        for chosen in itertools.combinations(range(len(pool)), count):
            if sum(pool[index].size for index in chosen) != math.prod(shape):
                continue
            rest = [index for index in range(len(pool)) if index not in chosen]
            if in_turn and any(
                r < c and pool[r].shape == pool[c].shape for r in rest for c in chosen
            ):
                continue
            for whole in _joinings([pool[index] for index in chosen], in_turn):
                for each in [whole, *[whole.T] * (kernel.by_hand and whole.ndim == 2)]:
                    yield from [(each, [pool[index] for index in rest])] * _fits(each, shape)
    if len(shape) == 1 and kernel.by_hand:
        yield None, pool
    for index, role in enumerate(pool if may_split and len(shape) == 2 else []):
        for axis in (0, 1) if role.ndim == 2 else ():
            if role.shape[axis] > shape[axis] and role.shape[1 - axis] == shape[1 - axis]:
                piece, remainder = np.split(role, [shape[axis]], axis)
                yield piece, [*pool[:index], remainder, *pool[index + 1 :]]


def _joinings(roles: Pool, in_turn: bool) -> Iterator[np.ndarray]:
    """In a row or a column; or in two rows, as where several gates take two inputs joined."""

    def orders(some: Pool) -> Iterable[Sequence[np.ndarray]]:
        return [some] if in_turn and len(_by_shape(some)) == 1 else itertools.permutations(some)

    if len(roles) == 1:
        yield roles[0]
    elif all(role.ndim == 2 for role in roles):
        for axis in (1, 0) if len(roles) <= MOST_JOINED else ():
            if len({role.shape[1 - axis] for role in roles}) == 1:
                yield from (np.concatenate(each, axis) for each in orders(roles))
        rows = _by_shape(roles)
        is_even = len(rows) == 2 and len(rows[0]) == len(rows[1]) > 1
        if is_even and len({role.shape[1] for role in roles}) == 1:
            for above, below in (rows, rows[::-1]):
                for pair in itertools.product(orders(above), orders(below)):
                    yield np.block([[*each] for each in pair])


def _fits(values: np.ndarray, shape: Shape) -> bool:
    """A matrix may be held with one of its axes cut in two, as for the heads of attention."""
    cut = values.ndim == 2 and len(shape) == 3
    return values.shape == shape or (cut and values.shape[0] in (shape[0], shape[0] * shape[1]))
