"""Measure what a worker has written. The judge enforces the limits; the worker names the line."""

import os
import stat
from collections.abc import Iterable
from pathlib import Path

from autograder import limits
from autograder.errors import is_accident


def excess(paths: Iterable[Path]) -> str | None:
    """How these files and folders go past the limits, if they do."""
    waiting = [str(path) for path in paths]
    size = entries = 0
    while waiting and size <= limits.SCRATCH_BYTES:
        path, entries = waiting.pop(), entries + 1
        if entries + len(waiting) > limits.SCRATCH_ENTRIES:
            return f"It made more than {limits.SCRATCH_ENTRIES} files and folders."
        try:
            status = os.lstat(path)
            size += status.st_size
            if stat.S_ISDIR(status.st_mode):
                waiting += [entry.path for entry in os.scandir(path)]
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            if is_accident(error) and not isinstance(error, PermissionError):
                raise
            return "It made a folder that the grader cannot measure."
    if size > limits.SCRATCH_BYTES:
        return f"It wrote more than {limits.SCRATCH_BYTES // limits.MB} MB to disk."
    return None
