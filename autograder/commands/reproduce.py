"""Runs a check's case on your own files, in this very process, and shows each call.

So a debugger stops at your breakpoints, and an exception has an ordinary traceback.
"""

import argparse
import importlib
import os
import sys
import tempfile
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from autograder import wire
from autograder.commands.selection import names_of
from autograder.course import Assignment
from autograder.errors import GraderFault
from autograder.goldens import open_layout
from autograder.judge.causes import mistakes_in
from autograder.judge.compare import same
from autograder.judge.grade import blank_grade, run_checks
from autograder.judge.grounds import grounds_of
from autograder.judge.judge import Call, Judge
from autograder.judge.plugin import Grading, terms_for
from autograder.judge.results import CheckResult
from autograder.judge.workers import tree_settings
from autograder.probes.libraries import forbid
from autograder.report.messages import message_of
from autograder.report.table import WIDTH
from autograder.sandbox import launch
from autograder.worker import state
from autograder.worker.submission import Submission
from autograder.worker.tracing import calls_shown, frames_in
from autograder.worker.unfit import Unfit

MOST_CASES = 6
Cases = list[tuple[Call, dict[str, Any]]]


def command_for(assignment: Assignment, upload: Path) -> str:
    """As it is typed in the working folder, without the check's number."""
    words = ["python", _typed(assignment.course / "reproduce.py")]
    if assignment.name != Assignment.default_name(assignment.course):
        words += ["--assignment", assignment.name]
    if upload.resolve() != (assignment.course / "student").resolve():
        words += ["--submission", _typed(upload)]
    return " ".join(words) * (assignment.course / "reproduce.py").exists()


def _typed(path: Path) -> str:
    text = os.path.relpath(path) if path.anchor == Path.cwd().anchor else str(path)
    return f'"{text}"' if " " in text else text


def main(course: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", help="its number in the report, or a task for its first failure")
    parser.add_argument("--assignment")
    parser.add_argument("--submission", type=Path, default=course / "student")
    parser.add_argument("--unconfined", action="store_true", help="run someone else's code")
    options = parser.parse_args()
    try:
        assignment, upload = Assignment.load(course, options.assignment), options.submission
        check, judge = _judged(
            assignment, upload.resolve(), options.check.lower(), options.unconfined
        )
    except GraderFault as fault:
        sys.exit(str(fault))
    said = message_of(check) or ("It passes." if check.status == "passed" else "")
    print(f"{check.number}  {check.title}\n{textwrap.indent(said, '  ')}".rstrip(), flush=True)
    cases = _cases(check, judge)
    if len(cases) > 1 and check.key in judge.faulted:
        print(_comparing(check, judge, len(cases)), flush=True)
    _replay(assignment, upload.resolve(), check, judge, cases[-MOST_CASES:])


def _judged(
    assignment: Assignment, upload: Path, name: str, unconfined: bool
) -> tuple[CheckResult, Judge]:
    """The checks run as they always do, to find the case that fails."""
    layout, checks = open_layout(assignment), blank_grade(assignment).checks
    named = {check.key: check for check in checks if name in names_of(check, layout)}
    if not named:
        raise GraderFault(f"There is no check {name}. Give its number, such as {checks[0].number}.")
    # Whether other tasks pass decides on the stand-ins. Those with TensorFlow come last.
    is_slow = any(check.file in layout.needs_tensorflow for check in named.values())
    only = None if is_slow else lambda check: check.file not in layout.needs_tensorflow
    grading = Grading(assignment, upload, terms_for(assignment, upload, unconfined), False, only)
    grading.own_work_only = True
    run_checks(assignment, grading)
    if grading.fault or not grading.judge:
        raise GraderFault(grading.fault or grading.grade.refusal)
    found = [check for check in grading.grade.checks if check.key in named]
    explained = [each.check for each in mistakes_in(grading.grade) if each.check in found]
    return [*explained, *(c for c in found if c.status != "passed"), *found][0], grading.judge


def _cases(check: CheckResult, judge: Judge) -> Cases:
    """The one in the report, if there is one, or else those that an idea's verdict rests on."""
    group = (c.key for c in judge.checks if c.group == check.group)
    calls = judge.calls.get(check.key) or judge.calls.get(next(group), [])
    sample, idea = check.verdict.sample, judge.faulted.get(check.key)
    grounds = [Call(p, [case], idea.stand_in) for p, case in grounds_of(idea)] if idea else []
    distinct = {
        wire.dumps([call.probe.function, call.stand_in, case]): (call, case)
        for call in grounds or calls
        for case in call.cases
    }
    cases = [*distinct.values()]
    shown = [(call, case) for call, case in cases if sample and same(sample.case, case)]
    return shown[:1] or (cases if idea else cases[:MOST_CASES])


def _comparing(check: CheckResult, judge: Judge, count: int) -> str:
    """An experiment knows how results should relate, and seldom which of them is the wrong one."""
    exact = next(other for other in judge.checks if other.group == check.group)
    said = f"This rests on {count} cases taken together, so one alone may be right."
    said += f" The last {MOST_CASES} follow." * (count > MOST_CASES)
    if exact is not check and exact.verdict.sample:
        said += f" Check {exact.number} has a single case that is wrong."
    return "\n" + textwrap.fill(said, WIDTH)


def _replay(
    assignment: Assignment, upload: Path, check: CheckResult, judge: Judge, cases: Cases
) -> None:
    if judge.workers.needs_tensorflow(check.file):
        for name in ("TF_CPP_MIN_LOG_LEVEL", "TF_ENABLE_ONEDNN_OPTS", "CUDA_VISIBLE_DEVICES"):
            os.environ.setdefault(name, launch.SETTINGS[name])
        importlib.import_module("autograder.probes.layers")
    layout, sources = judge.layout, judge.submission
    is_in_place = assignment.owns(upload) and (upload / (layout.notebook or check.file)).is_file()
    root = upload if is_in_place else None  # of another folder, only what was read may run
    with tempfile.TemporaryDirectory() as scratch, _imports_restored():
        settings = tree_settings(assignment, layout, sources)
        submission = Submission(Path(scratch), **settings, fatal={}, root=root)
        for call, case in _until_it_raises(cases, check, judge):
            submission.focus(check.file, call.stand_in)
            state.reseed()
            try:
                with calls_shown(submission.root), suppress(Unfit):  # the check has said why
                    submission.probe(call.probe.function)(submission, **call.probe.settings, **case)
            except Exception as error:
                own = frames_in(submission.root, error)
                raise error.with_traceback(own) from None


def _until_it_raises(cases: Cases, check: CheckResult, judge: Judge) -> Iterator[Any]:
    """An exception may need two calls of one layer, as when the first fixes its shapes."""
    yield from cases
    if any(getattr(cause.facts.get("raised"), "kind", "") for cause in check.verdict.causes):
        print("\nThat alone raises nothing, so the check's other calls follow.", flush=True)
        yield from ((call, case) for call in judge.calls.get(check.key, []) for case in call.cases)


@contextmanager
def _imports_restored() -> Iterator[None]:
    """A notebook's `%run` shares its kernel with what the student does next."""
    own = ("src", "probes")
    modules = {name: each for name, each in sys.modules.items() if name.partition(".")[0] in own}
    lists = [(each, [*each]) for each in (sys.path, sys.meta_path, sys.path_hooks)]
    try:
        for name in modules:
            del sys.modules[name]
        yield
    finally:
        forbid()
        for each, before in lists:
            each[:] = before
        for name in [name for name in sys.modules if name.partition(".")[0] in own]:
            del sys.modules[name]
        sys.modules.update(modules)
        sys.path_importer_cache.clear()
