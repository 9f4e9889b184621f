"""Where a course keeps things, and what makes an assignment."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import filter as fnmatch_filter
from fnmatch import fnmatch
from itertools import filterfalse
from pathlib import Path

import tomli

from autograder.errors import GraderFault

PACKAGE = Path(__file__).resolve().parent
BUNDLED_COURSE = PACKAGE / "bundled_course"  # only a wheel has it
HOME = BUNDLED_COURSE if BUNDLED_COURSE.is_dir() else PACKAGE.parent
DEFAULT_ASSIGNMENT = "transformer"


def find_course(start: Path | None = None) -> Path:
    """The course that holds `start` or the working folder; else the one this package came with."""
    here = (start or Path.cwd()).resolve()
    for folder in (here, *here.parents):
        if (folder / "reference").is_dir() and assignment_names(folder):
            return folder
    return HOME


def assignment_names(course: Path) -> list[str]:
    return [path.parent.name for path in matching(course, "tests/*/assignment.toml")]


def matching(root: Path, *patterns: str) -> list[Path]:
    """Like `glob`, which would take a folder that it cannot read for an empty one."""

    def search(path: Path, parts: list[str]) -> Iterator[Path]:
        if not parts:
            yield path
        elif path.is_dir():
            first, *rest = parts
            names = os.listdir(path)  # noqa: PTH208
            if first == "**":
                yield from search(path, rest)
            for name in fnmatch_filter(names, first):
                yield from search(path / name, parts if first == "**" else rest)

    return sorted({path for pattern in patterns for path in search(root, pattern.split("/"))})


@dataclass(frozen=True)
class Assignment:
    """One folder of checks, and the settings in its assignment.toml."""

    course: Path
    name: str
    title: str
    task_files: list[str]  # globs; the matches that hold solution markers are the task files
    editable: list[str] = field(default_factory=list)  # provided, but the student's copy is used
    packages: list[str] = field(default_factory=list)  # importable, with the standard library
    requirements: list[str] = field(default_factory=list)  # what both zips install besides ours
    best_of: list[str] = field(default_factory=list)  # parts of which only the best one counts
    notebook: str = ""  # the generated notebook that is handed in, in place of the task files
    leave_out: list[str] = field(default_factory=list)  # globs of the stencil's files for others

    @classmethod
    def load(cls, course: Path, name: str | None = None) -> Assignment:
        """With no name: the course's only assignment, as in a zip, or else the default one."""
        names = assignment_names(course)
        name = name or (names[0] if len(names) == 1 else DEFAULT_ASSIGNMENT)
        if name not in names:
            raise GraderFault(f"{course} has no assignment {name!r}. It has: {', '.join(names)}.")
        path = course / "tests" / name / "assignment.toml"
        try:
            return cls(course, name, **tomli.loads(path.read_text("utf-8-sig")))
        except (TypeError, ValueError) as error:
            raise GraderFault(f"{path}: {error}") from error

    @property
    def checks(self) -> Path:
        return self.course / "tests" / self.name

    @property
    def probes(self) -> list[Path]:
        """The course's, and then its own, which take the place of any with the same name."""
        return [*matching(self.course, "tests/probes/*.py"), *matching(self.checks, "probes/*.py")]

    @property
    def reference(self) -> Path:
        return self.course / "reference"

    @property
    def catalogue(self) -> Path:
        return self.reference / "catalogue" / self.name

    @property
    def public_goldens(self) -> Path:
        return self.course / "fixtures" / f"{self.name}.h5"

    @property
    def staff_goldens(self) -> Path:
        return self.course / "fixtures" / "staff" / f"{self.name}.h5"

    def uses(self, path: str) -> bool:
        """Whether this file of the stencil belongs in the assignment's handout."""
        return not any(fnmatch(path, pattern) for pattern in self.leave_out)

    def owns(self, tree: Path) -> bool:
        """Whether `tree` is this checkout's own code, which may run unconfined."""
        return tree.resolve() in (self.reference.resolve(), (self.course / "student").resolve())

    def fingerprint(self) -> dict[str, str]:
        """A digest of each file that the goldens are made from."""
        sources = filterfalse(is_staff_only, matching(self.reference, "src/**/*.py"))
        paths = [
            *(path for path in sources if self.uses(path.relative_to(self.reference).as_posix())),
            *matching(self.catalogue, "*.toml"),
            *matching(self.checks, "*.py", "*.toml"),
            *self.probes,
        ]
        return {
            path.relative_to(self.course).as_posix(): digest(path.read_bytes())
            for path in sorted(paths)
        }


@dataclass(frozen=True)
class Layout:
    """What the stencil looks like. Paths are relative to the tree's root."""

    task_files: dict[str, str]  # task -> the file that holds it
    needs_tensorflow: list[str]
    provided: dict[str, str]  # path -> text
    editable: list[str]
    notebook: str = ""  # if the tasks are handed in as cells: the file's name
    definitions: list[str] = field(default_factory=list)  # and the names that those cells define

    @property
    def files(self) -> list[str]:
        """Each task file, once."""
        return sorted({*self.task_files.values()})


def is_staff_only(path: Path) -> bool:
    return path.read_text("utf-8-sig").upper().startswith("# STAFF ONLY")


def digest(content: bytes) -> str:
    """A short hash that a checkout's line ends do not change."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]
