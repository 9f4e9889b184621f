"""Run an assignment's checks on one submission, as a pytest plugin. Every way in shares it."""

import math
import time
from collections.abc import Callable, Generator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from autograder import limits
from autograder.course import BUNDLED_COURSE, Assignment
from autograder.errors import GraderFault, Refusal
from autograder.goldens import open_goldens, open_layout
from autograder.handout import OLDER, is_older
from autograder.judge.asking import Student
from autograder.judge.earlier import Earlier
from autograder.judge.judge import Judge
from autograder.judge.results import CheckResult, Grade
from autograder.judge.rubric import forget_reports, read_rubric, setting
from autograder.judge.verdict import Failed, Remark, ToDo, Verdict
from autograder.sandbox import launch
from autograder.sandbox.hiding import hidden_from_workers
from autograder.sandbox.remote import Terms
from autograder.text import shorten
from autograder.upload.modules import Sources
from autograder.upload.read import read_upload


def terms_for(
    assignment: Assignment, upload: Path, unconfined: bool, *secrets: Path, **options: bool
) -> Terms:
    hidden = [assignment.course, BUNDLED_COURSE, upload, *secrets]
    return Terms(
        [path.resolve() for path in hidden], unconfined or assignment.owns(upload), **options
    )


class CheckFixtures:
    """Fixtures that let a check declare the parameters that gradescope-utils' decorators fill."""

    @pytest.fixture
    def set_score(self) -> None:
        return None

    @pytest.fixture
    def set_leaderboard_value(self) -> None:
        return None


class Grading(CheckFixtures):
    def __init__(
        self,
        assignment: Assignment,
        upload: Path,
        terms: Terms,
        staff_inputs: bool,
        only: Callable[[CheckResult], bool] | None = None,
        thorough: bool = False,
        sources: Sources | None = None,
        earlier: Earlier | None = None,
    ) -> None:
        self.sources, self.earlier = sources, earlier
        self.only, self.thorough = only, thorough
        self.assignment = assignment
        self.upload = upload
        self.terms = terms
        self.staff_inputs = staff_inputs
        self.grade = Grade(best_of=assignment.best_of, notebook=assignment.notebook)
        self.own_work_only = False
        self.fault: str | None = None
        self.rubric: dict[pytest.Item, CheckResult] = {}
        self.judge: Judge | None = None

    @pytest.fixture
    def student(self) -> Student:
        assert self.judge is not None
        return Student(self.judge)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        checks = [
            item
            for item in items
            if isinstance(item, pytest.Function) and item.path.parent == self.assignment.checks
        ]
        try:
            public = open_goldens(self.assignment.public_goldens)
            layout, self.numbers = open_layout(self.assignment), public.about["numbers"]
            self.rubric = read_rubric(checks, layout.task_files, self.numbers)
        except GraderFault as fault:
            self._abort(str(fault))
        # Checks that need no TensorFlow go first, and run while it loads.
        self._slow = {i for i, c in self.rubric.items() if c.file in layout.needs_tensorflow}
        if self.only:
            items[:] = [item for item in items if self.only(self.rubric[item])]
        items.sort(key=lambda item: (item not in self.rubric, item in self._slow))

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        is_a_check = collection_path.parent == self.assignment.checks
        return (is_a_check and self.assignment.is_left_over(collection_path)) or None

    def admit(self, sources: Sources) -> None:
        """A student's own zip is as safe as the folder that it was made from."""
        assignment = self.assignment
        if not (self.terms.may_run_unconfined or self.staff_inputs):
            with suppress(Refusal, GraderFault, OSError):
                own = read_upload(assignment.course / "student", open_layout(assignment))
                if sources.sources.items() <= own.sources.items() and sources.cells == own.cells:
                    self.terms = replace(self.terms, may_run_unconfined=True)
        if self.own_work_only and not self.terms.may_run_unconfined:
            raise GraderFault(
                f"{self.upload} is not the work in student/, and this runs code unconfined. "
                "If you trust it, pass --unconfined."
            )
        cells = (code.encode(errors="replace") for _, code in sources.cells or ())
        if is_older([*sources.sources.values(), *cells], assignment.release.get("version", "")):
            sources.notes += [OLDER] * self.staff_inputs

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.fault = f"The checks cannot be loaded.\n{report.longreprtext}"

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, Any, Any]:
        selected = [item for item in session.items if item in self.rubric]
        if not selected or session.config.option.collectonly or self.fault:
            return (yield)
        self.everything = list(self.rubric.values())
        tasks = dict.fromkeys(self.rubric[item].tasks for item in selected)
        self.grade.checks = [c for task in tasks for c in self.everything if c.tasks == task]
        try:
            sources = self.sources or read_upload(self.upload, open_layout(self.assignment))
            self.admit(sources)
            self.judge = Judge(
                self.assignment, sources, self.terms, self.staff_inputs, self.thorough
            )
        except Refusal as refusal:
            self.grade.refusal = str(refusal)
            for check in self.grade.checks:
                check.status, check.verdict = "failed", Verdict(remark="The upload was refused.")
            pytest.exit(self.grade.refusal, pytest.ExitCode.TESTS_FAILED)
        except (GraderFault, OSError) as fault:
            self._abort(str(fault))
        assert self.judge is not None
        if self.earlier:
            self.earlier.widen(self.everything)
        unchanged = self.earlier.unchanged if self.earlier else set()
        if any(item in self._slow and self.rubric[item].key not in unchanged for item in selected):
            launch.warm_up(tensorflow=True)
        if self.earlier:
            self.grade.notes, self.grade.confinement = (
                [*sources.notes],
                self.earlier.grade.confinement,
            )
            self.judge.workers.passed_over = self.grade.passed_over = self.earlier.grade.passed_over
        with hidden_from_workers(self.terms.secrets):
            try:
                return (yield)
            finally:
                self.judge.workers.close()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> bool | None:
        check = self.rubric.get(item)
        if not (check and self.judge and self.earlier and check.key in self.earlier.unchanged):
            return None
        old = self.earlier.checks[check.key].footing
        if not self.judge.takes_over(check, self.everything, old):
            return None
        self.earlier.restore(check)
        item.session._setupstate.teardown_exact(nextitem)  # as pytest would after this check
        return True

    @pytest.hookimpl(wrapper=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> Generator[None, Any, Any]:
        check = self.rubric.get(pyfuncitem)
        if check is None or self.judge is None:
            return (yield)
        first = next(other for other in self.grade.checks if other.file == check.file)
        self.judge.begin(check, self.everything, first is check)
        forget_reports(pyfuncitem)
        try:
            yield
            check.status, check.score = "passed", check.points
        except Failed as failure:
            check.status = "to do" if isinstance(failure, ToDo) else "failed"
            check.verdict, check.score = failure.verdict, failure.verdict.credit * check.points
        except AssertionError as failure:
            said = shorten(str(failure), 2000) or "It does not hold."
            check.status, check.verdict = "failed", Verdict(remark=said)
        except (GraderFault, OSError) as fault:
            self._abort(str(fault))
        except (Exception, pytest.fail.Exception) as error:
            self._abort(f"{pyfuncitem.nodeid} broke: {error!r}")
        self._finish(pyfuncitem, check, self.judge)
        if check.status == "to do":
            pytest.skip("to do")
        if check.status == "failed":
            pytest.fail(f"{check.number}  {check.title}", pytrace=False)
        return True

    def _finish(self, item: pytest.Function, check: CheckResult, judge: Judge) -> None:
        partial = setting(item, "__score__")
        if partial is not None and check.status != "to do" and math.isfinite(partial):
            check.score = min(max(float(partial), 0.0), check.points)
            if check.score < check.points and check.status == "passed":
                check.status, check.verdict = "failed", Verdict(remark=Remark.PARTLY_RIGHT)
        if (value := setting(item, "__leaderboard_value__")) is not None:
            check.leaderboard = {
                "name": setting(item, "__leaderboard_column__"),
                "value": shorten(value, 100) if isinstance(value, str) else float(value),
                "order": setting(item, "__leaderboard_sort_order__"),
            }
        check.footing = judge.footing()
        check.printed = shorten(judge.workers.printed, limits.PRINTED_CHARACTERS, 15).rstrip()
        if check.status == "failed" and (cover := setting(item, "__hide_errors__")):
            check.verdict, check.printed = Verdict(remark=cover), ""
        self.grade.confinement = judge.workers.measures
        self.grade.seconds = time.monotonic() - judge.started
        self.grade.notes, self.grade.passed_over = [*judge.submission.notes], judge.passed_over

    def _abort(self, fault: str) -> None:
        self.fault = fault
        pytest.exit(f"The grader is at fault, not the submission. {fault}", returncode=3)
