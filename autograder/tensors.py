"""A layer's inputs, as a case holds them: each a tensor, or a list or dict of tensors."""

from collections.abc import Callable
from typing import Any

import numpy as np

MANY_ROWS = 320


def leaves(inputs: dict[str, Any]) -> dict[str, Any]:
    """Each tensor, by the name that a student knows it under."""
    found: dict[str, Any] = {}
    for name, given in inputs.items():
        if isinstance(given, list):
            given = {f"{name}[{index}]": each for index, each in enumerate(given)}
        found |= given if isinstance(given, dict) else {name: given}
    return found


def changed(inputs: Any, change: Callable[[Any], Any], only: Any = None) -> Any:
    """The inputs, with `change` made to the tensor `only`, or else to each."""
    if isinstance(inputs, dict):
        return {name: changed(each, change, only) for name, each in inputs.items()}
    if isinstance(inputs, list):
        return [changed(each, change, only) for each in inputs]
    return change(inputs) if only is None or inputs is only else inputs


def many_rows(inputs: dict[str, Any], seed: int) -> dict[str, Any]:
    """Other inputs as wide as these: a large batch, with one position each."""
    random = np.random.RandomState(seed)

    def rows(x: np.ndarray) -> np.ndarray:
        return random.standard_normal((MANY_ROWS, *[1] * (x.ndim - 2), x.shape[-1])).astype(x.dtype)

    return changed(inputs, rows)
