"""Where a course keeps things, and what makes an assignment."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import filter as fnmatch_filter
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path
from typing import Any

from autograder.errors import GraderFault
from autograder.settings import check_table, read_toml

PACKAGE = Path(__file__).resolve().parent
BUNDLED_COURSE = PACKAGE / "bundled_course"  # only a wheel has it
HOME = BUNDLED_COURSE if BUNDLED_COURSE.is_dir() else PACKAGE.parent
DEFAULT_ASSIGNMENT = "transformer"


def find_course(start: Path | None = None) -> Path:
    """The course that holds `start` or the working folder; else the one this package came with."""
    here = (start or Path.cwd()).resolve()
    for folder in (here, *here.parents):
        if (folder / "reference").is_dir() and (assignment_names(folder) or _is_laid_out(folder)):
            return folder
    return HOME


def _is_laid_out(folder: Path) -> bool:
    """A course's own assignments may all have been deleted, to make room for new ones."""
    return (folder / "policy.toml").exists() and (folder / "requirements").is_dir()


def assignment_names(course: Path) -> list[str]:
    return [path.parent.name for path in matching(course, "tests/*/assignment.toml")]


def task_patterns(course: Path, but: str = "") -> list[str]:
    """The `task_files` of every assignment."""
    folders = (course / "tests" / name for name in assignment_names(course) if name != but)
    return [
        p for each in folders for p in read_toml(each / "assignment.toml").get("task_files", [])
    ]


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
    include: list[str] = field(default_factory=list)  # globs of its other files in reference/
    editable: list[str] = field(default_factory=list)  # provided, but the student's copy is used
    packages: list[str] = field(default_factory=list)  # importable, with the standard library
    requirements: list[str] = field(default_factory=list)  # what both zips install besides ours
    best_of: list[str] = field(default_factory=list)  # parts of which only the best one counts
    notebook: str = ""  # the generated notebook that is handed in, in place of the task files
    accept: dict[str, list[str]] = field(default_factory=dict)  # task -> its only other readings
    draft: Path | None = None  # a folder of goldens that are on trial, in place of the course's

    @classmethod
    def load(cls, course: Path, name: str | None = None) -> Assignment:
        names, name = assignment_names(course), name or cls.default_name(course)
        if name not in names:
            raise GraderFault(f"{course} has no assignment {name!r}. It has: {', '.join(names)}.")
        settings = read_toml(path := course / "tests" / name / "assignment.toml")
        if "leave_out" in settings:
            settings = _without_leave_out(course, name, settings)
        check_table(path, settings, cls, but=("course", "name", "draft"))
        return cls(course, name, **settings)

    @staticmethod
    def default_name(course: Path) -> str:
        """Its only assignment, as in a zip, or else the default one."""
        names = assignment_names(course)
        return names[0] if len(names) == 1 else DEFAULT_ASSIGNMENT

    @property
    def checks(self) -> Path:
        return self.course / "tests" / self.name

    @property
    def probes(self) -> list[Path]:
        """The course's, and then its own, which take the place of any with the same name."""
        found = [*matching(self.course, "tests/probes/*.py"), *matching(self.checks, "probes/*.py")]
        return [path for path in found if not self.is_left_over(path)]

    @property
    def release_file(self) -> Path:
        return self.checks / "release.json"

    @cached_property
    def release(self) -> dict[str, Any]:
        """Only a zip has it: the handout's `version`, and its `files` under tests/."""
        path = self.release_file
        return json.loads(path.read_bytes()) if path.exists() else {}

    def is_left_over(self, path: Path) -> bool:
        """Unpacking an update deletes nothing, so checks that it has dropped are still there."""
        name = path.relative_to(self.course).as_posix()
        return bool(self.release) and name not in self.release["files"]

    @property
    def reference(self) -> Path:
        return self.course / "reference"

    @property
    def catalogue(self) -> Path:
        return self.reference / "catalogue" / self.name

    @property
    def settings_file(self) -> Path:
        return self.checks / "assignment.toml"

    @property
    def layout_file(self) -> Path:
        return (self.draft or self.checks) / "stencil.json"

    @property
    def public_goldens(self) -> Path:
        return (self.draft or self.course / "fixtures") / f"{self.name}.h5"

    @property
    def staff_goldens(self) -> Path:
        return self.public_goldens.parent / "staff" / self.public_goldens.name

    def owns(self, tree: Path) -> bool:
        """Whether `tree` is this checkout's own code, which may run unconfined."""
        return tree.resolve() in (self.reference.resolve(), (self.course / "student").resolve())


def _without_leave_out(course: Path, name: str, settings: dict[str, Any]) -> dict[str, Any]:
    """Migrates format 1, in which an assignment had every file that it did not leave out."""
    unwanted = [*settings.pop("leave_out"), *task_patterns(course, but=name)]
    root, once = course / "reference", "src/**/*.py *.ipynb README.md requirements.txt setup.sh"
    paths = [path.relative_to(root).as_posix() for path in matching(root, *once.split())]
    return {"include": [p for p in paths if not any(fnmatch(p, g) for g in unwanted)]} | settings


@dataclass(frozen=True)
class Layout:
    """What the stencil looks like. Paths are relative to the tree's root."""

    task_files: dict[str, str]  # task -> the file that holds it
    needs_tensorflow: list[str]
    provided: dict[str, str]  # path -> text
    editable: list[str]
    notebook: str = ""  # if the tasks are handed in as cells: the file's name
    definitions: list[str] = field(default_factory=list)  # and the names that those cells define
    # task -> the top-level definition, and the function, that hold each of its solutions
    owners: dict[str, list[list[str]]] = field(default_factory=dict)

    @property
    def files(self) -> list[str]:
        """Each task file, once."""
        return sorted({*self.task_files.values()})


def digest(content: bytes) -> str:
    """A short hash that a checkout's line ends do not change."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]
