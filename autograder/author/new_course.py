"""Lay out a course for a TA to edit."""

import secrets
import shutil
from pathlib import Path

from autograder.author.goldens import remake_goldens
from autograder.author.stencil import Stencil
from autograder.course import HOME, Assignment, assignment_names
from autograder.errors import GraderFault

FOLDERS = ["docs", "reference", "requirements", "tests"]
FILES = [".gitignore", "policy.toml", "pytest.ini", "reproduce.py"]


def copy_course(course: Path) -> Path:
    """Copies what staff write by hand: no data, and nothing that is generated."""
    if course.exists() and (course.is_file() or any(course.iterdir())):
        raise GraderFault(f"{course} is not an empty folder. Nothing was written.")

    def unwanted(folder: str, names: list[str]) -> set[str]:
        local = {"data", "checkpoints", "tests"} if Path(folder) == HOME / "reference" else set()
        return {"__pycache__", *local}

    for name in FOLDERS:
        shutil.copytree(HOME / name, course / name, ignore=unwanted)
    for name in FILES:
        shutil.copy(HOME / name, course)
    return course.resolve()


def lay_out_course(directory: Path) -> list[str]:
    """Anyone can get the staff-only inputs that came with the package, so new ones are drawn."""
    course = copy_course(directory)
    assignments = [Assignment.load(course, name) for name in assignment_names(course)]
    Stencil(assignments).write()
    return [remake_goldens(each, secrets.randbits(48))[0][-1] for each in assignments]
