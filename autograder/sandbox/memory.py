"""Bound the memory of the judge itself, while it reads what someone else wrote."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from autograder.errors import GraderFault

if sys.platform == "linux":
    import resource

_outside: list[tuple[int, int]] = []  # the limits from before the caps that are in force


@contextmanager
def memory_capped(extra: int, otherwise: Exception) -> Iterator[None]:
    """Raises `otherwise` if the block takes more than `extra` bytes."""
    if sys.platform != "linux":
        yield
        return
    before = resource.getrlimit(resource.RLIMIT_DATA)
    cap = psutil.Process().memory_info().data + extra
    if 0 <= before[0] < cap:  # then running out is the machine's doing
        yield
        return
    resource.setrlimit(resource.RLIMIT_DATA, (cap, before[1]))
    _outside.append(before)
    try:
        yield
    except MemoryError:
        raise otherwise from None
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, _outside.pop())


@contextmanager
def cap_lifted() -> Iterator[None]:
    """For starting workers, which would inherit it."""
    if not _outside:
        yield
        return
    capped = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, _outside[0])
    try:
        yield
    except MemoryError as error:  # it must not pass for the capped block's
        raise GraderFault("The machine is out of memory.") from error
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, capped)
