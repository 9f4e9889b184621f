"""How a probe says that it cannot go on."""

import dis
import inspect
from itertools import pairwise
from typing import Any

from autograder.wire import Raised


class NeedsTensorFlow(BaseException):
    """A file imports TensorFlow in a worker that has none. The judge will ask another worker."""


class Unfit(Exception):
    """A probe cannot go on. Its text is shown to the student as it is."""


class Unwritten(Unfit):
    """The task is still to do."""


class NoReturn(Unfit):
    """A function that is no stub returns None."""

    def __init__(self, function: Any) -> None:
        name, self.code = function.__qualname__, inspect.unwrap(function).__code__
        also = " A list's `sort` gives None too." * ("sort" in self.code.co_names)
        super().__init__(f"`{name}` returns None. Is a `return` missing?{also}")


class PassedOver(Unfit):
    """A top-level statement was not run, since it has ended an earlier worker."""

    def __init__(self, line: str, why: Raised) -> None:
        super().__init__(f"{line} was passed over. {': '.join(filter(None, [why.kind, why.text]))}")
        self.line, self.why = line, why


def written(result: Any, function: Any = None) -> Any:
    """Pass on what a student's `function` returned, unless it is what a stub returns."""
    stubs = (None, ..., NotImplemented, NotImplementedError)
    if result is None and does_something(function):
        raise NoReturn(function)
    if any(result is stub for stub in stubs) or isinstance(result, NotImplementedError):
        raise Unwritten(f"It returns {getattr(result, '__name__', repr(result))}.")
    return result


def called(function: Any, /, *arguments: Any, **options: Any) -> Any:
    return written(function(*arguments, **options), function)


def require_return(function: Any) -> None:
    """By reading its code, so that this is told even if an exception keeps it from its end."""
    steps = dis.get_instructions(inspect.unwrap(function)) if does_something(function) else ()
    gives_none = [
        step.argval is None
        if step.opname == "RETURN_CONST"
        else (before.opname, before.argval, step.is_jump_target) == ("LOAD_CONST", None, False)
        for before, step in pairwise(steps)
        if step.opname in ("RETURN_VALUE", "RETURN_CONST")
    ]
    if gives_none and all(gives_none):
        raise NoReturn(function)


def does_something(function: Any) -> bool:
    """Whether its body is more than `pass`, a print or a constant."""
    if not (code := getattr(inspect.unwrap(function), "__code__", None)):
        return False
    steps = [*dis.get_instructions(code)]
    own = any(step.opname.startswith(("STORE", "BINARY")) for step in steps)
    return own or bool({*code.co_names} - {"print", "NotImplementedError", "NotImplemented"})
