"""Grade one upload from a program."""

import os
from collections.abc import Callable, Collection
from pathlib import Path

import pytest

from autograder import limits
from autograder.course import Assignment
from autograder.errors import GraderFault
from autograder.judge.plugin import Grading, terms_for
from autograder.judge.results import Grade

# No configuration, plugin or conftest.py from anywhere can reach the judge.
SEALED = f"""-c {os.devnull} --noconftest --disable-plugin-autoload --assert=plain -s
    --import-mode=importlib -p no:terminal -p no:cacheprovider -p no:faulthandler -p no:logging
    -p no:warnings -p no:unraisableexception -p no:threadexception -p no:debugging -p no:tmpdir
    -p no:legacypath -p no:doctest -p no:junitxml -p no:subtests -p pytest_timeout
    --timeout={limits.GRADE_SECONDS + 60}"""


def run_checks(assignment: Assignment, plugin: object) -> None:
    for variable in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):
        os.environ.pop(variable, None)
    arguments = [str(assignment.checks), f"--rootdir={assignment.course}", *SEALED.split()]
    pytest.main(arguments, plugins=[plugin])


def grade_upload(
    assignment: Assignment,
    upload: Path,
    unconfined: bool = False,
    secrets: tuple[Path, ...] = (),
    on_progress: Callable[[Grade], None] | None = None,
    only_files: Collection[str] | None = None,
    staff_inputs: bool = True,
) -> Grade:
    """Raises GraderFault rather than return a score that is not the submission's own."""
    if not upload.exists():
        raise GraderFault(f"There is no {upload}.")
    terms = terms_for(assignment, upload, unconfined, *secrets)
    grading = Grading(assignment, upload, terms, staff_inputs, on_progress, only_files)
    run_checks(assignment, grading)
    skipped = [check.key for check in grading.grade.checks if check.status == "not run"]
    if grading.fault or skipped or not grading.grade.checks:
        raise GraderFault(grading.fault or f"These checks did not run: {skipped or 'all'}.")
    return grading.grade
