"""Give a layer the reference's weights, whatever its parts are called and however it holds them.

A role is one of the reference's kernels. A layer may hold it transposed, joined to others or in
pieces. Biases and norms need no roles: all vectors of one name and size get the same values.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from autograder.probes.keras_hooks import is_part, layers_in, name_of, weights_of
from autograder.probes.stand_ins import StandIn

Shape = tuple[int, ...]
Arrangement = list[np.ndarray | None]  # for each kernel its values, or None if it is a bias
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
    """A built layer's weights, but for those of its stand-ins."""

    def __init__(self, layer: Any, untracked: list[Any]) -> None:
        inner = layers_in(layer)
        skipped = {id(w) for each in inner if isinstance(each, StandIn) for w in each.weights}
        self.owners = {id(w): each for each in inner if is_part(each) for w in each.weights}
        self.kernels: list[Kernel] = []
        self.vectors: list[Any] = []
        for weight in (w for w in [*weights_of(layer), *untracked] if id(w) not in skipped):
            by_hand = id(weight) not in self.owners
            if (
                shape_of(weight)
                and (by_hand or len(weight.shape) > 1)
                and name_of(weight) != "bias"
            ):
                self.kernels.append(Kernel(weight, by_hand))
            else:
                self.vectors.append(weight)

    @property
    def matrix_weights(self) -> int:
        return _in_matrices(self.kernels)

    def assign(self, arrangement: Arrangement, seed: int, biases: bool, distinct: bool) -> None:
        """`distinct` gives each vector other values, which tells like parts' results apart."""
        values = {id(k.weight): value for k, value in zip(self.kernels, arrangement, strict=True)}
        for index, weight in enumerate([*(each.weight for each in self.kernels), *self.vectors]):
            if (value := values.get(id(weight))) is None:
                size, own_seed = int(np.prod(weight.shape)), seed + index * distinct
                value = _vector(name_of(weight), size, own_seed, biases)
            weight.assign(np.reshape(value, weight.shape).astype(np.float32))


@cache
def _vector(name: str, size: int, seed: int, biases: bool) -> np.ndarray:
    """Far from neutral, so that a missing norm shows. Optional biases are zero."""
    noise = 0.3 * np.random.RandomState([seed, len(name)]).standard_normal(size)
    if name in ("gamma", "moving_variance"):
        return 1 + np.clip(noise, -0.7, 0.7)
    if name in ("beta", "moving_mean"):
        return noise
    return (noise + 8 * (np.arange(size) == 0)) * biases  # 8 is past where a capped ReLU stops


@cache
def role_values(shapes: tuple[Shape, ...], seed: int, neutral: bool) -> list[np.ndarray]:
    """`neutral` ones are identity maps, which let an experiment see through a layer."""
    if neutral:
        return [np.eye(int(np.prod(shape[:-1])), shape[-1]).reshape(shape) for shape in shapes]
    random = np.random.RandomState(seed)  # unlike Generator's, its numbers never change
    return [1.2 * random.standard_normal(s) / np.sqrt(np.prod(s[:-1] or s)) for s in shapes]


def arrangements(kernels: list[Kernel], roles: list[np.ndarray]) -> Iterator[Arrangement]:
    """Each way to fill the kernels. Roles may be left over, as where one map serves for two."""
    may_split = _in_matrices(kernels) == sum(role.size for role in roles if role.ndim > 1)

    def fill(kernels: list[Kernel], pool: list[np.ndarray]) -> Iterator[Arrangement]:
        if not kernels:
            yield []
            return
        for value, left in _ways(kernels[0], pool, may_split):
            yield from ([value, *others] for others in fill(kernels[1:], left))

    return fill(kernels, roles) if kernels or not roles else iter(())


def _ways(
    kernel: Kernel, pool: list[np.ndarray], may_split: bool
) -> Iterator[tuple[np.ndarray | None, list[np.ndarray]]]:
    """Values for one kernel, each with the roles that it leaves."""
    shape = shape_of(kernel.weight)
    for count in range(1, MOST_JOINED + 1):
        for chosen in itertools.permutations(range(len(pool)), count):
            if sum(pool[index].size for index in chosen) == np.prod(shape):
                left = [role for index, role in enumerate(pool) if index not in chosen]
                for whole in _joinings([pool[index] for index in chosen]):
                    turned = [whole.T] * (kernel.by_hand and whole.ndim == 2)
                    yield from ((each, left) for each in [whole, *turned] if _fits(each, shape))
    if len(shape) == 1 and kernel.by_hand:
        yield None, pool
    for index, role in enumerate(pool if may_split and len(shape) == 2 else []):
        for axis in (0, 1) if role.ndim == 2 else ():
            if role.shape[axis] > shape[axis] and role.shape[1 - axis] == shape[1 - axis]:
                piece, rest = np.split(role, [shape[axis]], axis)
                yield piece, [*pool[:index], rest, *pool[index + 1 :]]


def _joinings(roles: list[np.ndarray]) -> Iterator[np.ndarray]:
    if len(roles) == 1:
        yield roles[0]
    elif all(role.ndim == 2 for role in roles):
        for axis in (1, 0):
            if len({role.shape[1 - axis] for role in roles}) == 1:
                yield np.concatenate(roles, axis)


def _fits(values: np.ndarray, shape: Shape) -> bool:
    """A matrix may be held with one of its axes cut in two, as for the heads of attention."""
    cut = values.ndim == 2 and len(shape) == 3
    return values.shape == shape or (cut and values.shape[0] in (shape[0], shape[0] * shape[1]))
