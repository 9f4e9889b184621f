"""Read an upload for any assignment, in bounded memory."""

from pathlib import Path

from autograder import limits
from autograder.course import Layout
from autograder.errors import Refusal
from autograder.sandbox.memory import memory_capped
from autograder.upload.modules import Sources, read_submission
from autograder.upload.notebook import read_notebook_upload

TOO_LARGE = (
    f"Reading the upload takes more than {limits.READING_BYTES // limits.MB} MB of memory. "
    "Leave out data, and clear a notebook's long outputs."
)


def read_upload(path: Path, layout: Layout) -> Sources:
    # A small archive or notebook can swell without end, and would get the judge killed.
    with memory_capped(limits.READING_BYTES, Refusal(TOO_LARGE)):
        return (read_notebook_upload if layout.notebook else read_submission)(path, layout)
