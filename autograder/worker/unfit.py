"""How a probe says that it cannot go on."""

from typing import Any


class NeedsTensorFlow(BaseException):
    """A file imports TensorFlow in a worker that has none. The judge will ask another worker."""


class Unfit(Exception):
    """A probe cannot go on. Its text is shown to the student as it is."""


class Unwritten(Unfit):
    """The task is still to do."""


def written(result: Any) -> Any:
    """Pass on what a student's function returned, unless it is what a stub returns."""
    stubs = (None, ..., NotImplemented, NotImplementedError)
    if any(result is stub for stub in stubs) or isinstance(result, NotImplementedError):
        raise Unwritten(f"It returns {getattr(result, '__name__', repr(result))}.")
    return result
