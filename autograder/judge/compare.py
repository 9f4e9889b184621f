"""Compare a result with a golden, and put the difference into words."""

import math
from typing import Any

import numpy as np

from autograder.text import shorten
from autograder.wire import OneOf, Raised

# For |result - golden| / (1 + |golden|). docs/figures.md has the measurements behind it.
TOLERANCE = 5e-5
SMALL_ARRAY = 40
PHRASES = ("the ", "its ", "whether ")  # how a probe's findings begin
# One TensorFlow raises ValueError where another raises InvalidArgumentError.
ALIKE_ERRORS = {"InvalidArgumentError": "ValueError"}


def same(expected: Any, actual: Any) -> bool:
    return distance(expected, actual) <= TOLERANCE


def distance(expected: Any, actual: Any) -> float:
    """The largest scaled difference between two values' numbers; infinite if all else differs.

    Lists, tuples, arrays and tensors are alike. Whole numbers must be whole, and exact.
    """
    if isinstance(expected, OneOf):
        options = actual.options if isinstance(actual, OneOf) else [actual]
        return min(distance(expected.options[0], option) for option in options)
    if isinstance(expected, np.ndarray) and isinstance(actual, np.ndarray):
        return _between_arrays(expected, actual)
    expected, actual = _listed(expected), _listed(actual)
    if type(expected) is float and type(actual) in (int, float):
        if math.isfinite(expected) and math.isfinite(actual):
            return float(abs(actual - expected) / (1 + abs(expected)))
        return 0.0 if repr(expected) == repr(actual) else math.inf
    if type(expected) is not type(actual):
        return math.inf
    if isinstance(expected, dict):
        if expected.keys() != actual.keys():
            return math.inf
        expected, actual = list(expected.values()), [actual[key] for key in expected]
    if isinstance(expected, list):
        if len(expected) != len(actual):
            return math.inf
        return max(map(distance, expected, actual), default=0.0)
    if isinstance(expected, Raised):
        expected, actual = _cause(expected), _cause(actual)
    return 0.0 if expected == actual else math.inf


def _listed(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) else value


def _cause(raised: Raised) -> str:
    return ALIKE_ERRORS.get(raised.kind, raised.kind) or raised.text


def _between_arrays(expected: np.ndarray, actual: np.ndarray) -> float:
    if expected.shape != actual.shape:
        return math.inf
    if expected.dtype.kind != "f":
        return 0.0 if actual.dtype.kind != "f" and np.array_equal(expected, actual) else math.inf
    with np.errstate(all="ignore"):
        gaps = np.abs(actual.astype(float) - expected) / (1 + np.abs(expected))
    gaps[(actual == expected) | (np.isnan(actual) & np.isnan(expected))] = 0
    return float(np.nan_to_num(gaps, nan=math.inf, posinf=math.inf).max(initial=0))


def difference(expected: Any, actual: Any) -> str:
    """How `actual` differs from `expected`, given that it does."""
    if isinstance(expected, OneOf):
        options = actual.options if isinstance(actual, OneOf) else [actual]
        nearest = min(options, key=lambda option: distance(expected.options[0], option))
        return difference(expected.options[0], nearest)
    if isinstance(expected, dict) and isinstance(actual, dict) and expected.keys() == actual.keys():
        key = next(key for key in expected if not same(expected[key], actual[key]))
        heading = key[0].upper() + key[1:] if str(key).startswith(PHRASES) else f"In {key}"
        return f"{heading}:\n{difference(expected[key], actual[key])}"
    arrays = isinstance(expected, np.ndarray) and isinstance(actual, np.ndarray)
    if arrays and expected.shape != actual.shape:
        return f"Expected shape {expected.shape}, but got {actual.shape}."
    if arrays and not np.isfinite(actual).all():
        return "The shape is right, but some values are NaN or infinite."
    if arrays and expected.dtype.kind == "f" and expected.size > 12:
        gap = np.abs(actual.astype(float) - expected).max()
        return f"The shape is right, but the values differ by up to {gap:.2g}."
    return f"Expected: {show(expected)}\nBut got:  {show(actual)}"


def show(value: Any) -> str:
    return shorten(_written(value), 400)


def _written(value: Any) -> str:
    if isinstance(value, np.ndarray):
        small = value.size <= SMALL_ARRAY
        return _written(value.tolist()) if small else f"<array of shape {value.shape}>"
    if isinstance(value, OneOf):
        return _written(value.options[0])
    if isinstance(value, float):
        return repr(float(f"{value:.6g}"))
    if isinstance(value, list):
        return f"[{', '.join(map(_written, value[:100]))}]"
    if isinstance(value, dict):
        pairs = (f"{key!r}: {_written(part)}" for key, part in list(value.items())[:100])
        return f"{{{', '.join(pairs)}}}"
    return repr(value)
