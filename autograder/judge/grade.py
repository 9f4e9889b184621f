"""Grade one upload from a program."""

import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import pytest

from autograder.course import Assignment
from autograder.errors import GraderFault, cause_of
from autograder.goldens import staleness_note
from autograder.judge.earlier import Earlier
from autograder.judge.plugin import Grading, terms_for
from autograder.judge.results import CheckResult, Grade
from autograder.upload.modules import Sources

# No configuration, plugin or conftest.py from anywhere can reach the judge.
SEALED = f"""-c {os.devnull} --noconftest --disable-plugin-autoload --assert=plain -s
    --import-mode=importlib -p no:terminal -p no:cacheprovider -p no:faulthandler -p no:logging
    -p no:warnings -p no:unraisableexception -p no:threadexception -p no:debugging -p no:tmpdir
    -p no:legacypath -p no:doctest -p no:junitxml -p no:subtests"""


class _Mishaps:
    """Keeps what pytest would swallow, and turn into an exit status."""

    error: BaseException | None = None

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        if excinfo.type is KeyboardInterrupt:  # and not one of pytest's own ways to stop
            self.error = excinfo.value

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> bool:
        self.error = GraderFault(f"The checks were cut short. {cause_of(excinfo.value)}")
        return True


def run_checks(assignment: Assignment, plugin: object, *selection: str) -> None:
    for variable in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):
        os.environ.pop(variable, None)
    if str(assignment.course / "tests") not in getattr(sys.modules.get("tests"), "__path__", ()):
        for name in [name for name in sys.modules if name.partition(".")[0] == "tests"]:
            del sys.modules[name]  # they are another course's
    # Without the last, pytest lists every folder above the course, and may not be allowed to.
    places = [f"--rootdir={assignment.course}", f"--confcutdir={assignment.course}"]
    mishaps = _Mishaps()
    arguments = [str(assignment.checks), *selection, *places, *SEALED.split()]
    pytest.main(arguments, plugins=[plugin, mishaps])
    if mishaps.error:
        raise mishaps.error


def grade_upload(
    assignment: Assignment,
    upload: Path,
    unconfined: bool = False,
    secrets: tuple[Path, ...] = (),
    only: Callable[[CheckResult], bool] | None = None,
    staff_inputs: bool = True,
    thorough: bool = False,
    sources: Sources | None = None,
    earlier: Earlier | None = None,
) -> Grade:
    """Raises GraderFault rather than return a score that is not the submission's own.

    If the upload's `sources` are given, it is not read.
    """
    if not sources and not upload.exists():
        raise GraderFault(f"There is no {upload}.")
    terms = terms_for(assignment, upload, unconfined, *secrets)
    grading = Grading(assignment, upload, terms, staff_inputs, only, thorough, sources, earlier)
    run_checks(assignment, grading)
    skipped = [check.key for check in grading.grade.checks if check.status == "not run"]
    if grading.fault or skipped or not grading.grade.checks:
        raise GraderFault(grading.fault or f"These checks did not run: {skipped or 'all'}.")
    lost = grading.numbers.keys() - {check.key for check in grading.rubric.values()}
    if lost and not staleness_note(assignment):
        raise GraderFault(f"{assignment.checks} has lost checks, such as {min(lost)}.")
    return grading.grade


def blank_grade(assignment: Assignment) -> Grade:
    """Every check with its points and its visibility, as for an upload that is refused."""
    with tempfile.TemporaryDirectory() as empty:
        return grade_upload(assignment, Path(empty))
