"""Bound the memory of the judge itself, while it reads what someone else wrote."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

if sys.platform == "linux":
    import resource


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
    try:
        yield
    except MemoryError:
        raise otherwise from None
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)
