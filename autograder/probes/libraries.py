"""Put the libraries' finished versions of the task that is being checked out of reach."""

import inspect
import sys
from functools import cache, wraps
from typing import Any

from autograder.worker.unfit import Unfit

forbidden: list[str] = []


def forbid(*names: str) -> None:
    """From now on these classes and functions are refused, and all others allowed."""
    for name in names:
        _guard(name)
    forbidden[:] = names


def _guarded(function: Any, name: str, library: str) -> Any:
    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if name in forbidden:
            raise Unfit(f"It uses {library} {name}. The task is to write this yourself.")
        return function(*args, **kwargs)

    # Keras reads a layer's signature, and ignores `wraps`.
    vars(call)["__signature__"] = inspect.signature(function)
    return call


@cache
def _libraries() -> list[tuple[str, dict[str, Any]]]:
    return [
        ("Keras'" if "keras" in path else "TensorFlow's", vars(module))
        for path, module in list(sys.modules.items())
        if module and path.startswith(("keras", "tensorflow"))
    ]


@cache
def _guard(name: str) -> None:
    classes = set()
    for library, names in _libraries():
        if isinstance(found := names.get(name), type):
            if found not in classes:
                classes.add(found)
                found.__init__ = _guarded(found.__init__, name, library)  # type: ignore[misc]
        elif callable(found):
            names[name] = _guarded(found, name, library)
