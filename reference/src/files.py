"""Writing files so that a killed program never leaves half of one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a draft's path to write to. The draft replaces `path` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.stem}.draft{path.suffix}")  # Keras insists on its suffixes
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
