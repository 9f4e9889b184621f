"""Read an upload for any assignment, in bounded memory."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from autograder import limits
from autograder.course import Layout
from autograder.errors import Refusal
from autograder.upload.modules import Submission, read_submission
from autograder.upload.notebook import read_notebook_upload

if sys.platform == "linux":
    import resource

TOO_LARGE = (
    f"Reading the upload takes more than {limits.READING_BYTES // limits.MB} MB of memory. "
    "Leave out data, and clear a notebook's long outputs."
)


def read_upload(path: Path, layout: Layout) -> Submission:
    with _memory_capped():
        return (read_notebook_upload if layout.notebook else read_submission)(path, layout)


@contextmanager
def _memory_capped() -> Iterator[None]:
    """A small archive or notebook can swell without end, and would get the judge killed."""
    if sys.platform != "linux":
        yield
        return
    before = resource.getrlimit(resource.RLIMIT_DATA)
    cap = psutil.Process().memory_info().data + limits.READING_BYTES
    if 0 <= before[0] < cap:  # then running out is the machine's doing
        yield
        return
    resource.setrlimit(resource.RLIMIT_DATA, (cap, before[1]))
    try:
        yield
    except MemoryError:
        raise Refusal(TOO_LARGE) from None
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)
