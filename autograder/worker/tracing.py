"""Print each call that a probe makes of a student's code, as Python that could be pasted."""

import inspect
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType, TracebackType
from typing import Any

import numpy as np

from autograder.text import shorten

MOST_CALLS = 8  # for one case; a layer is called again for each arrangement of its weights
MOST_NUMBERS = 40


@contextmanager
def calls_shown(root: Path) -> Iterator[None]:
    """By the profiler's hook, since a debugger needs the tracer's."""
    outermost: FrameType | None = None
    count = 0

    def watch(frame: FrameType, event: str, result: Any) -> None:
        nonlocal outermost, count
        if event == "call" and not outermost:
            if Path(frame.f_code.co_filename).is_relative_to(root):
                outermost, count = frame, count + _is_a_function(frame)
                if _is_a_function(frame) and count <= MOST_CALLS:
                    print("\n" * (count == 1) + f">>> {_call(frame)}", flush=True)
        elif event == "return" and frame is outermost:
            outermost = None
            if result is not None and _is_a_function(frame) and count <= MOST_CALLS:
                print(_written(result), flush=True)

    sys.setprofile(watch)
    try:
        yield
    finally:
        sys.setprofile(None)
        if count > MOST_CALLS:
            print(f"... and {count - MOST_CALLS} more calls")


def frames_in(root: Path, error: Exception) -> TracebackType | None:
    """Its traceback without the grader's and the libraries' frames, for a debugger to open in."""
    own, step = [], error.__traceback__
    while step:
        own += [step] * Path(step.tb_frame.f_code.co_filename).is_relative_to(root)
        step = step.tb_next
    for each in reversed(own):
        step = TracebackType(step, each.tb_frame, each.tb_lasti, each.tb_lineno)
    return step


def _is_a_function(frame: FrameType) -> bool:
    """And not a module's body, or what Python makes of annotations."""
    code = frame.f_code
    return bool(code.co_flags & inspect.CO_OPTIMIZED) and code.co_name != "__annotate__"


def _call(frame: FrameType) -> str:
    names, _, options, values = inspect.getargvalues(frame)
    given, name = (
        {n: values[n] for n in names} | values.get(options or "", {}),
        frame.f_code.co_name,
    )
    if "self" in given:
        kind = type(given.pop("self")).__name__
        own = kind[0].lower() + "".join(f"_{c.lower()}" if c.isupper() else c for c in kind[1:])
        name = {"__init__": f"{own} = {kind}", "call": own}.get(name, f"{own}.{name}")
    return f"{name}({', '.join(f'{n}={_written(value)}' for n, value in given.items())})"


def _written(value: Any) -> str:
    if isinstance(value, list | tuple) and any(hasattr(part, "shape") for part in value):
        return f"[{', '.join(map(_written, value))}]"
    if not hasattr(value, "shape"):
        is_plain = type(value).__module__ in ("builtins", "collections")
        return shorten(repr(value), 2000) if is_plain else f"<{type(value).__name__}>"
    is_array = isinstance(value, np.ndarray | np.generic)
    if not (is_array or hasattr(value, "numpy")) or np.size(value) > MOST_NUMBERS:
        return f"<{'array' if is_array else 'tensor'} of shape {(*value.shape,)}>"
    numbers = np.array2string(np.asarray(value), 10**6, 6, separator=", ", floatmode="maxprec")
    return f"{'np.array' if is_array else 'tf.constant'}({' '.join(numbers.split())})"
