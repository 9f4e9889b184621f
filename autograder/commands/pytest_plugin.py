"""`pytest tests/`: the options, and the table at the end. pytest.ini loads this."""

import tempfile
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from autograder.course import DEFAULT_ASSIGNMENT, Assignment, assignment_names
from autograder.errors import GraderFault
from autograder.sandbox import launch

COLOURS = {"passed": "green", "failed": "red", "to do": "yellow"}
ON_TRIAL = "The checks ran as you have edited them. `captionlab update` keeps their goldens."


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("captionlab")
    group.addoption(
        "--submission", type=Path, help="the folder or zip to check (default: student/)"
    )
    group.addoption("--assignment", help=f"which assignment (default: {DEFAULT_ASSIGNMENT})")
    group.addoption("--watch", action="store_true", help="check each file again when it is saved")
    group.addoption("--unconfined", action="store_true", help="run code that cannot be confined")


def _named_paths(config: pytest.Config) -> list[Path]:
    return [(config.invocation_params.dir / arg.split("::")[0]).resolve() for arg in config.args]


def _choose(config: pytest.Config) -> tuple[Assignment, Path]:
    course = config.rootpath.resolve()
    paths = _named_paths(config)
    named = [
        name
        for name in assignment_names(course)
        if any(path.is_relative_to(course / "tests" / name) for path in paths)
    ]
    try:
        assignment = Assignment.load(course, config.option.assignment or next(iter(named), None))
    except GraderFault as fault:
        raise pytest.UsageError(str(fault)) from fault
    # A bare `pytest` in the staff's checkout tests the project, and so the reference.
    whole_project = config.args_source == pytest.Config.ArgsSource.TESTPATHS
    own = (
        assignment.reference
        if whole_project and assignment.reference.is_dir()
        else course / "student"
    )
    upload = (config.option.submission or own).resolve()
    if not upload.exists():
        raise pytest.UsageError(f"There is no {upload}.")
    return assignment, upload


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    if not config.option.watch:
        return None
    launch.warm_up(tensorflow=True)
    from autograder.commands.watch import watch

    return watch(*_choose(config), config.option.unconfined)


def pytest_configure(config: pytest.Config) -> None:
    if config.option.help:
        return
    assignment, upload = _choose(config)
    if not any(_overlap(path, assignment.checks) for path in _named_paths(config)):
        return
    selects = config.option.keyword or config.option.collectonly or config.getoption("lf", False)
    if not selects and all(path.is_dir() for path in _named_paths(config)):
        launch.warm_up_for(assignment.course, assignment.name)
    launch.warm_up(tensorflow=False)

    from autograder.judge.plugin import Grading, terms_for  # slow, so after the warm-up

    if upload == assignment.reference.resolve() and not config.option.collectonly:
        assignment = _with_edited_checks(config, assignment)
    post_mortem = config.getoption("usepdb", False)
    interactive = post_mortem or config.option.capture == "no"
    options = {"interactive": interactive, "post_mortem": post_mortem}
    terms = terms_for(assignment, upload, config.option.unconfined, **options)
    grading = Grading(assignment, upload, terms, staff_inputs=False)
    config.pluginmanager.register(grading, "captionlab-grading")
    config.pluginmanager.register(Terminal(grading), "captionlab-terminal")


def _with_edited_checks(config: pytest.Config, assignment: Assignment) -> Assignment:
    """Staff can try a check on the reference before its goldens are made."""
    from autograder.author.goldens import on_trial
    from autograder.goldens import stale_sources

    folder = tempfile.TemporaryDirectory()
    config.add_cleanup(folder.cleanup)
    try:
        is_new = not assignment.staff_goldens.exists()
        if is_new or any(path.startswith("tests/") for path in stale_sources(assignment)):
            return on_trial(assignment, Path(folder.name), "-k", config.option.keyword)
    except GraderFault as fault:
        pytest.exit(str(fault), pytest.ExitCode.TESTS_FAILED)
    return assignment


def _overlap(one: Path, other: Path) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)


class Terminal:
    """How the grading looks in pytest's own output."""

    def __init__(self, grading: Any) -> None:
        self.grading = grading

    def pytest_report_header(self) -> str:
        return f"checking: {self.grading.upload} ({self.grading.assignment.title})"

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        checks = self.grading.assignment.checks
        other = collection_path.parent == checks.parent and collection_path != checks
        return True if other else None

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        for item in self.grading.rubric:  # the judge has limits of its own, and not by the clock
            item.add_marker(pytest.mark.timeout(0))
        if self.grading.rubric.keys() >= set(session.items):  # the report replaces pytest's own
            session.config.pluginmanager.getplugin("terminalreporter").reportchars = ""
            session.config.option.tbstyle = "no"
        if self.grading.terms.post_mortem:  # the debugger opens in the worker instead
            session.config.pluginmanager.unregister(name="pdbinvoke")

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, Any, Any]:
        if not self.grading.terms.interactive:
            return (yield)
        capture: Any = item.config.pluginmanager.getplugin("capturemanager")
        with capture.global_and_fixture_disabled():
            capture.suspend_global_capture(in_=True)
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        """An editor, or a JUnit file, shows each check by itself."""
        from autograder.report.messages import message_of

        report = yield
        if (check := self.grading.rubric.get(item)) and report.when == "call":
            report.is_to_do = check.status == "to do"
            if check.status == "failed":
                report.longrepr = f"{check.number}  {check.title}\n{message_of(check)}"
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> Any:
        is_to_do = getattr(report, "is_to_do", False)
        return ("to do", "-", ("TO DO", {"yellow": True})) if is_to_do else None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> Generator[None, Any, Any]:
        result = yield
        from autograder.commands.versions import too_new, version_notes
        from autograder.goldens import staleness_note
        from autograder.report.policy import load_policy
        from autograder.report.table import details, summary, task_line

        assignment = self.grading.assignment
        if self.grading.grade.checks and not self.grading.fault:
            grade = load_policy(assignment).rescaled(self.grading.grade)
            grade.notes += version_notes(assignment.course)
            if judge := self.grading.judge:
                grade.warnings = too_new(judge.submission, judge.layout)
            if len(grade.checks) < len(self.grading.numbers):
                grade.notes.append("Only some checks were chosen, so this is not your whole score.")
            grade.notes += filter(
                None, [ON_TRIAL if assignment.draft else staleness_note(assignment)]
            )
            if said := details(grade):
                terminalreporter.section("what is wrong")
                terminalreporter.line(said)
            terminalreporter.section("points")
            colours = {task_line(grade, task): COLOURS.get(task.status) for task in grade.tasks}
            for line in summary(grade).splitlines():
                terminalreporter.line(
                    line, **dict.fromkeys(filter(None, [colours.get(line)]), True)
                )
        return result
