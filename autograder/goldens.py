"""The goldens' file format.

One HDF5 file holds `about`; `expected/<check>` and, for hints, `mistakes/<check>`, each compressed
JSON in the wire's form; and `arrays/<digest>`, the inputs and outputs that the JSON names.
"""

import hashlib
import io
import json
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from autograder import wire
from autograder.course import Assignment, Layout, digest
from autograder.errors import GraderFault
from autograder.fingerprint import changed_sources

FORMAT = 2  # format 1 also held the layout, and a digest of every byte of its sources
REMEDY = "Staff: run `captionlab goldens`. Students: get a fresh copy of the handout."


@dataclass(frozen=True)
class Expected:
    cases: list[dict[str, Any]]
    outputs: list[list[Any]]  # the distinct lists of results, one result for each case
    readings: list[int]  # for each accepted reading of the task, which of `outputs` it gives


@dataclass(frozen=True)
class KnownMistake:
    id: str
    hint: str
    outputs: list[Any]


class Goldens:
    """One file, read lazily."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._read: dict[str, Any] = {}
        try:
            self._file = h5py.File(io.BytesIO(path.read_bytes()))
        except OSError as error:
            raise GraderFault(f"{path} cannot be read: {error}. {REMEDY}") from error
        if (version := self._file.attrs.get("format")) not in (1, FORMAT):
            raise GraderFault(f"{path} has format {version}, not {FORMAT}. {REMEDY}")
        self.seed = int(self._file.attrs.get("seed", 0))
        self.about: dict[str, Any] = self._entry("about")

    def expected(self, key: str) -> Expected:
        return Expected(**self._entry(f"expected/{key}"))

    def mistakes(self, key: str) -> list[KnownMistake]:
        """Those that have a hint, and fail this comparison."""
        listed = self._entry(name) if (name := f"mistakes/{key}") in self._file else []
        return [KnownMistake(**entry) for entry in listed]

    def digest_of(self, check: str) -> str:
        """Of all that it holds for one check. Its arrays are named by their digests."""
        own = [name for name in self._recorded if check_of(name) == check]
        parts = [b"%d" % self.seed, *(n.encode() + self._file[n][()].tobytes() for n in own)]
        return digest(b"".join(parts))

    def entries(self) -> dict[str, Any]:
        """Everything in the file, as `packed_goldens` takes it. Reading it verifies it."""
        names = [name for name in ("about", "layout") if name in self._file]
        return {name: self._entry(name) for name in names + self._recorded}

    @cached_property
    def _recorded(self) -> list[str]:
        groups = ("expected", "mistakes")
        return [f"{group}/{key}" for group in groups for key in self._file.get(group, ())]

    def _entry(self, name: str) -> Any:
        if name not in self._read:
            try:
                self._read[name] = wire.loads(self._file[name][()].tobytes(), self._array)
            except (KeyError, OSError, RuntimeError, AttributeError, wire.WireError) as error:
                raise GraderFault(
                    f"{self.path} is stale or damaged: it has no sound entry {name}. {REMEDY}"
                ) from error
        return self._read[name]

    def _array(self, name: str) -> np.ndarray:
        if name not in self._read:
            array = self._file["arrays"][name][()]
            if _name_of(array) != name:
                raise KeyError(name)
            self._read[name] = array
        return self._read[name]


def check_of(name: str) -> str:
    """The key of the check that an entry belongs to, if any."""
    return name.partition("/")[2].rpartition("#")[0]


@cache
def _open(path: Path, modified: int) -> Goldens:
    return Goldens(path)


def open_goldens(path: Path) -> Goldens:
    """The file, read once for all the submissions that this process grades."""
    return _open(path, path.stat().st_mtime_ns if path.exists() else 0)


def open_layout(assignment: Assignment) -> Layout:
    """As `captionlab stencil` last wrote it."""
    path = assignment.layout_file
    if not path.exists() and "layout" in (
        held := open_goldens(assignment.public_goldens).entries()
    ):
        return Layout(**held["layout"])
    try:
        return Layout(**json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise GraderFault(f"{path} cannot be read: {error}. {REMEDY}") from error


def stale_sources(assignment: Assignment) -> list[str]:
    """Files that have changed since the goldens were made, where the reference is at hand."""
    if not assignment.reference.is_dir():
        return []
    about = open_goldens(assignment.staff_goldens).about
    if "fingerprint" not in about:
        return changed_sources(assignment, about)
    then = {assignment.course / path: known for path, known in about["fingerprint"].items()}
    stale = [p for p, known in then.items() if not p.exists() or digest(p.read_bytes()) != known]
    return [path.relative_to(assignment.course).as_posix() for path in stale]


def staleness_note(assignment: Assignment) -> str | None:
    if not (stale := stale_sources(assignment)):
        return None
    return f"The goldens are stale: {', '.join(stale[:3])} changed. Run `captionlab update`."


def packed_goldens(seed: int, entries: dict[str, Any]) -> bytes:
    with h5py.File(content := io.BytesIO(), "w", libver=("v110", "v110")) as file:
        file.attrs.update(format=FORMAT, seed=seed)
        arrays = file.create_group("arrays")

        def store(array: np.ndarray) -> str:
            if (name := _name_of(array)) not in arrays:
                arrays.create_dataset(name, data=array, track_times=False)
            return name

        for name, value in entries.items():
            text = np.frombuffer(wire.dumps(value, store), np.uint8)
            file.create_dataset(
                name, data=text, chunks=text.shape, compression="gzip", track_times=False
            )
    return content.getvalue()


def _name_of(array: np.ndarray) -> str:
    return hashlib.sha256(f"{array.dtype}{array.shape}".encode() + array.tobytes()).hexdigest()[:16]
