"""Compare a result with a golden, and show either."""

import math
from typing import Any

import numpy as np

from autograder.text import shorten
from autograder.wire import OneOf, Raised

# For |result - golden| / (1 + |golden|). docs/figures.md has the measurements behind it.
TOLERANCE = 5e-5
FEW_FLOATS = 12
SMALL_ARRAY = 40
# One TensorFlow raises ValueError where another raises InvalidArgumentError.
ALIKE_ERRORS = {"InvalidArgumentError": "ValueError"}


def same(expected: Any, actual: Any) -> bool:
    return distance(expected, actual) <= TOLERANCE


def distance(expected: Any, actual: Any) -> float:
    """The largest scaled difference between two values' numbers; infinite if all else differs.

    Lists, tuples, arrays and tensors are alike. Whole numbers must be whole, and exact.
    """
    if isinstance(expected, OneOf):
        return min(distance(expected.options[0], option) for option in _options(actual))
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
    if expected.dtype.kind in "biuf" and actual.dtype.kind not in "biuf":
        raise TypeError("a check's view has made an array of what are not numbers")
    if expected.shape != actual.shape:
        return math.inf
    if expected.dtype.kind != "f":
        return 0.0 if actual.dtype.kind != "f" and np.array_equal(expected, actual) else math.inf
    with np.errstate(all="ignore"):
        gaps = np.abs(actual.astype(float) - expected) / (1 + np.abs(expected))
    gaps[(actual == expected) | (np.isnan(actual) & np.isnan(expected))] = 0
    return float(np.nan_to_num(gaps, nan=math.inf, posinf=math.inf).max(initial=0))


def nearest_options(expected: Any, actual: Any) -> tuple[Any, Any]:
    """Of a layer's outputs, the golden one and the one that is nearest to it."""
    if not isinstance(expected, OneOf):
        return expected, actual
    wanted = expected.options[0]
    return wanted, min(_options(actual), key=lambda option: distance(wanted, option))


def _options(value: Any) -> list[Any]:
    return value.options if isinstance(value, OneOf) else [value]


def show(value: Any) -> str:
    return shorten(_written(value), 400)


def _written(value: Any) -> str:
    if isinstance(value, np.ndarray):
        small = value.size <= (FEW_FLOATS if value.dtype.kind == "f" else SMALL_ARRAY)
        return _written(value.tolist()) if small else f"<array of shape {value.shape}>"
    if isinstance(value, OneOf):
        return _written(value.options[0])
    if isinstance(value, float | np.floating):
        return repr(float(f"{value:.6g}"))
    if isinstance(value, list):
        return f"[{', '.join(map(_written, value[:100]))}]"
    if isinstance(value, dict):
        pairs = (f"{key!r}: {_written(part)}" for key, part in list(value.items())[:100])
        return f"{{{', '.join(pairs)}}}"
    return repr(value)
