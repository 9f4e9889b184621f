"""What an upload's files are, wherever they lie: which are litter, and how one is read."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

from autograder import limits
from autograder.errors import GraderFault, Refusal, is_accident

LITTER = {"__MACOSX", "__pycache__", "node_modules", "site-packages", "dist-packages"}
ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta"}
# Beside `src/`, these hold no code that a task needs. Anywhere else they may be a wrapper's name.
BESIDE_SOURCE = {"data", "checkpoints", "tests"}
TARBALLS = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
ARCHIVES = (".zip", *TARBALLS)


@dataclass(frozen=True)
class File:
    path: PurePosixPath
    size: int
    open: Callable[[], IO[bytes]]
    packed: int = 0  # how many archives inside the upload it lies in

    def has(self, suffixes: tuple[str, ...]) -> bool:
        return self.path.name.lower().endswith(suffixes)

    def read(self, max_bytes: int = limits.SOURCE_BYTES) -> bytes:
        with reading(self.path), self.open() as stream:
            content = stream.read(min(self.size, max_bytes) + 1)
        if len(content) > max_bytes:
            raise Refusal(f"{self.path} is larger than the limit of {max_bytes // limits.MB} MB.")
        return content


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Damage is the upload's, and refused. A read that the machine fails is the grader's fault."""
    try:
        yield
    except (Refusal, GraderFault, MemoryError):
        raise
    except Exception as error:  # the errors for a malformed archive are of every kind
        if is_accident(error):
            raise GraderFault(f"{name} cannot be read: {error}") from error
        raise Refusal(f"{name} is damaged: {error}") from error


class _OnDisk(io.FileIO):
    """zipfile and tarfile would report the disk's errors as damage to the archive."""

    def readinto(self, buffer: Any) -> int | None:
        with reading(self.name):
            return super().readinto(buffer)

    readall = io.RawIOBase.readall  # which goes through `readinto`


def open_file(path: Path) -> IO[bytes]:
    return io.BufferedReader(_OnDisk(path))


def is_litter(name: str, siblings: set[str]) -> bool:
    return (
        name.startswith(".")
        or name in LITTER
        or (name in BESIDE_SOURCE and "src" in siblings)
        # An environment made in the project's own folder must not hide the project.
        or (
            bool(ENVIRONMENT_MARKS & siblings)
            and name.lower() in ("bin", "lib", "lib64", "scripts")
        )
    )
