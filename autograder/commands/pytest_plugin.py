"""`pytest tests/`: the options, and the table at the end. pytest.ini loads this."""

import argparse
import re
import tempfile
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest
from _pytest.config import create_terminal_writer

from autograder.course import (
    DEFAULT_ASSIGNMENT,
    Assignment,
    assignment_names,
    matching,
    task_patterns,
)
from autograder.errors import GraderFault
from autograder.sandbox import launch

ON_TRIAL = "The checks ran as you have edited them. `captionlab update` keeps their goldens."


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("captionlab")
    group.addoption(
        "--submission", type=Path, help="the folder or zip to check (default: student/)"
    )
    group.addoption("--assignment", help=f"which assignment (default: {DEFAULT_ASSIGNMENT})")
    group.addoption("--watch", action="store_true", help="check each file again when it is saved")
    group.addoption("--unconfined", action="store_true", help="run code that cannot be confined")


def pytest_load_initial_conftests(early_config: pytest.Config, parser: pytest.Parser) -> None:
    """Plugins do not load by themselves here, but `-n` may be a habit, or in PYTEST_ADDOPTS."""
    if not early_config.pluginmanager.hasplugin("xdist"):
        parser.getgroup("captionlab")._addoption("-n", "--numprocesses", help=argparse.SUPPRESS)


def _aim_at_the_checks(config: pytest.Config) -> list[Path]:
    """In student/, a path stands for the checks of its tasks. Returns any that were named."""
    course, own = config.rootpath.resolve(), []
    is_bare = config.args_source == pytest.Config.ArgsSource.INVOCATION_DIR
    for place, path in enumerate(_named_paths(config)):
        if not path.exists() and (course / config.args[place].split("::")[0]).exists():
            config.args[place] = str(course / config.args[place])  # as `tests/`, from student/
        elif path.is_relative_to(course / "student"):
            work = matching(course / "student", *task_patterns(course), "*.ipynb")
            if is_bare or any(file.is_relative_to(path) for file in work):
                own += [] if is_bare else [path]
                config.args[place] = str(course / "tests")
                config.args += map(str, matching(path, "test_*.py", "tests/**/test_*.py"))
    return own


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
    if config.option.keyword:
        raise pytest.UsageError("--watch checks each file as you save it, and takes no -k.")
    launch.warm_up(tensorflow=True)
    from autograder.commands.watch import watch

    return watch(*_choose(config), config.option.unconfined, create_terminal_writer(config))


def pytest_configure(config: pytest.Config) -> None:
    if config.option.help:
        return
    own = _aim_at_the_checks(config)
    assignment, upload = _choose(config)
    if not any(_overlap(path, assignment.checks) for path in _named_paths(config)):
        return
    config.option.dist = "no"  # xdist's processes would each see a part of the score
    selects = config.option.keyword or config.option.collectonly or config.getoption("lf", False)
    if not selects and all(path.is_dir() for path in [*own, *_named_paths(config)]):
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
    config.pluginmanager.register(Terminal(grading, own), "captionlab-terminal")


def _with_edited_checks(config: pytest.Config, assignment: Assignment) -> Assignment:
    """Staff can try a check on the reference before its goldens are made."""
    from autograder.author.goldens import on_trial
    from autograder.goldens import stale_sources

    folder = tempfile.TemporaryDirectory()
    config.add_cleanup(folder.cleanup)
    try:
        is_new = not assignment.staff_goldens.exists()
        if is_new or any(path.startswith("tests/") for path in stale_sources(assignment)):
            by_pytest = re.fullmatch(r"(?i)test\w+", config.option.keyword)  # and not by a task
            return on_trial(assignment, Path(folder.name), "-k", by_pytest[0] if by_pytest else "")
    except GraderFault as fault:
        pytest.exit(str(fault), pytest.ExitCode.TESTS_FAILED)
    return assignment


def _overlap(one: Path, other: Path) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)


class Terminal:
    """How the grading looks in pytest's own output."""

    def __init__(self, grading: Any, own: list[Path]) -> None:
        self.grading, self.own = grading, own

    @pytest.hookimpl(wrapper=True)
    def pytest_report_header(self) -> Generator[None, Any, list[str]]:
        """In place of the other plugins' settings, which mean nothing to a student."""
        yield
        return [f"checking: {self.grading.upload} ({self.grading.assignment.title})"]

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        checks = self.grading.assignment.checks
        other = collection_path.parent == checks.parent and collection_path != checks
        return True if other else None

    @pytest.hookimpl
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> None:
        """After the judge has read the rubric, and before pytest looks at `-k`."""
        from autograder.commands.selection import exactly, keyword_for, names_of
        from autograder.goldens import open_layout

        rubric, layout = self.grading.rubric, open_layout(self.grading.assignment)
        names = {item: names_of(check, layout) for item, check in rubric.items()}
        for item in names:
            item.extra_keyword_matches.update(map(keyword_for, names[item]))
        config.option.keyword = exactly(config.option.keyword, set[str]().union(*names.values()))
        student = self.grading.assignment.course / "student"
        homes = {i: student / (layout.notebook or check.file) for i, check in rubric.items()}
        if named := {i for i in homes if any(map(homes[i].is_relative_to, self.own))}:
            items[:] = [item for item in items if item in named or item not in rubric]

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
        from autograder.commands.reproduce import command_for
        from autograder.commands.selection import choices
        from autograder.commands.versions import too_new, version_notes
        from autograder.goldens import open_layout, staleness_note
        from autograder.judge.results import Grade
        from autograder.report.policy import load_policy
        from autograder.report.table import coloured, details

        assignment = self.grading.assignment
        if self.grading.rubric and not terminalreporter._session.items:
            terminalreporter.section("no check was chosen")
            whole = Grade([*self.grading.rubric.values()])
            terminalreporter.line(choices(whole, open_layout(assignment)))
        if self.grading.grade.checks and not self.grading.fault:
            grade = load_policy(assignment).rescaled(self.grading.grade)
            grade.reproducer = command_for(assignment, self.grading.upload)
            if terminalreporter.config.option.numprocesses:
                grade.notes.append("-n is ignored: the checks run one after another.")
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
            for line, markup in coloured(grade):
                terminalreporter.line(line, **markup)
        return result
