"""Plain data, the only thing that passes between judge and worker.

Plain data is None, booleans, numbers, text, lists, dicts, numeric arrays and the three classes
below. It travels as JSON. Nothing is unpickled, so reading a message runs no code of its sender.
"""

import base64
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import IO, Any

import numpy as np

from autograder import limits

NUMERIC_TYPES = {"bool", "float16", "float32", "float64"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
MAX_ALTERNATIVES = 150  # each costs a wrong layer one more call


class WireError(Exception):
    """A value or a message is malformed or too large."""


@dataclass(frozen=True)
class Opaque:
    """An object that is not plain data. Only its type's name travels, and it equals no golden."""

    type_name: str

    def __repr__(self) -> str:
        return f"<{self.type_name} object>"


@dataclass(frozen=True)
class OneOf:
    """A layer's outputs, one for each way to assign roles to its weights. One must be right."""

    options: list[Any]


@dataclass(frozen=True)
class Raised:
    """Why a call gave no value. `kind` is an exception's name, or empty if `text` says it all."""

    kind: str
    text: str
    frames: list[str] = field(default_factory=list)
    unwritten: bool = False
    task: str = ""  # the one in whose code the last frame lies, if that is known


def plain(value: Any) -> Any:
    """Copy whatever a student's function returned into plain data, within the size limits."""
    budget = limits.RESULT_BYTES

    def spend(size: int) -> None:
        nonlocal budget
        budget -= size
        if budget < 0:
            raise WireError(f"The result is larger than {limits.RESULT_BYTES // limits.MB} MB.")

    def copy(item: Any, depth: int) -> Any:
        spend(8)
        if depth > limits.RESULT_DEPTH:
            raise WireError("The result is nested too deeply, or contains itself.")
        if item is None or type(item) in (bool, float, Opaque):
            return item
        if isinstance(item, str):
            spend(len(item))
            return str.__str__(item)
        if isinstance(item, bytes):
            return Opaque("bytes")
        if isinstance(item, int):
            return int(item) if item.bit_length() < 64 else Opaque("huge int")
        if isinstance(item, list | tuple):
            return [copy(part, depth + 1) for part in item]
        if isinstance(item, OneOf):
            return OneOf(copy(item.options, depth))
        if isinstance(item, Mapping):
            return {_key(copy(k, depth + 1)): copy(v, depth + 1) for k, v in item.items()}
        if isinstance(item, type) or not hasattr(item, "__array__"):
            return Opaque(type(item).__name__)
        array = np.asarray(item)
        spend(array.nbytes)
        if array.ndim and array.dtype.name in NUMERIC_TYPES:
            return array
        return copy(array.tolist(), depth + 1)

    return copy(value, 0)


def _key(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_key, value))
    return value if isinstance(value, str | int | float | None | Opaque) else Opaque("unhashable")


def _pack_array(array: np.ndarray) -> Any:
    return [array.dtype.name, array.shape, base64.b64encode(array.tobytes()).decode()]


def _unpack_array(packed: Any) -> np.ndarray:
    dtype, shape, data = packed
    if dtype not in NUMERIC_TYPES or max(shape) > limits.RESULT_BYTES:
        raise ValueError("not a numeric array of a sensible shape")
    array = np.frombuffer(base64.b64decode(data), dtype).reshape(shape).copy()
    if not array.size and np.prod([size or 1 for size in shape], dtype=float) > 1000:
        raise ValueError("an empty array of many rows")  # listing them would take for ever
    return array


def dumps(value: Any, pack_array: Callable[[np.ndarray], Any] = _pack_array) -> bytes:
    """Encode plain data. Every JSON object is a tag, so a dict's keys can never pass for one."""

    def tag(item: Any) -> Any:
        if item is None or isinstance(item, str | int | float):
            return item
        if isinstance(item, list | tuple):
            return [tag(part) for part in item]
        if isinstance(item, dict):
            return {"dict": [[tag(k), tag(v)] for k, v in item.items()]}
        if isinstance(item, np.ndarray):
            return {"array": pack_array(item)}
        if isinstance(item, OneOf):
            return {"one of": tag(item.options)}
        if isinstance(item, Opaque):
            return {"opaque": item.type_name}
        return {"raised": [item.kind, item.text, item.frames, item.unwritten, item.task]}

    return json.dumps(tag(value), separators=(",", ":")).encode()


def loads(data: bytes, unpack_array: Callable[[Any], np.ndarray] = _unpack_array) -> Any:
    """Decode what `dumps` wrote. Anything else raises WireError."""

    def untag(tagged: dict[str, Any]) -> Any:
        match tagged:
            case {"dict": list(pairs)}:
                return {_key(k): v for k, v in pairs}
            case {"array": packed}:
                return unpack_array(packed)
            case {"one of": list(options)} if 0 < len(options) <= MAX_ALTERNATIVES:
                return OneOf(options)
            case {"opaque": str(name)}:
                return Opaque(name)
            case {"raised": [str(kind), str(text), list(frames), bool(unwritten), *task]}:
                frames = [frame for frame in frames if isinstance(frame, str)]
                return Raised(kind, text, frames, unwritten, "".join(task))
        raise ValueError("unknown tag")

    try:
        return json.loads(data.decode("ascii"), object_hook=untag)
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise WireError("The message is malformed.") from error


def send(stream: IO[bytes], message: Any) -> None:
    stream.write(dumps(message) + b"\n")
    stream.flush()


def receive(stream: IO[bytes], max_bytes: int = -1) -> Any:
    line = stream.readline(max_bytes)
    if len(line) == max_bytes:
        raise WireError("The message is too large.")
    if not line.endswith(b"\n"):
        raise EOFError
    return loads(line)
