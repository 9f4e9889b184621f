"""The same checks, cases and goldens in the usual form: one process that imports the submission.

As a script, it is a plain gradescope-utils harness. otter-grader runs it through `write_for_otter`.
Neither confines the submission or runs the experiments that find causes, which favours them.
"""

import importlib
import sys
import tempfile
import unittest
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from gradescope_utils.autograder_utils.decorators import weight
from gradescope_utils.autograder_utils.json_test_runner import JSONTestRunner

from autograder import wire
from autograder.course import Assignment
from autograder.goldens import open_goldens, open_layout
from autograder.judge.asking import Comparison, Student
from autograder.judge.exact import faults_by_reading
from autograder.judge.workers import tree_settings
from autograder.upload.read import read_upload
from autograder.worker.submission import Submission
from autograder.writing import write_tree

COURSE = Path(__file__).resolve().parents[1]
ASSIGNMENT = Assignment.load(COURSE)
PUBLIC, STAFF = map(open_goldens, (ASSIGNMENT.public_goldens, ASSIGNMENT.staff_goldens))
LAYOUT = open_layout(ASSIGNMENT)


def all_checks() -> list[tuple[str, Any, Any]]:
    """Each check's key, class and function."""
    sys.path.insert(0, str(COURSE))
    return [
        (f"{path.stem}.{title}.{name}", task, function)
        for path in sorted(ASSIGNMENT.checks.glob("test_*.py"))
        for title, task in vars(
            importlib.import_module(f"tests.{ASSIGNMENT.name}.{path.stem}")
        ).items()
        if title.startswith("Test")
        for name, function in vars(task).items()
        if name.startswith("test_")
    ]


class InProcess:
    def __init__(self, tree: Submission, key: str) -> None:
        self.tree, self.key, self.asked = tree, key, 0

    def settle(self, comparison: Comparison) -> None:
        probe = partial(self.tree.probe(comparison.probe.function), **comparison.probe.settings)
        sources = [PUBLIC] if comparison.drawn is None else [PUBLIC, STAFF]
        for goldens in [] if comparison.experiment else sources:
            expected = goldens.expected(f"{self.key}#{self.asked}")
            cases = wire.loads(wire.dumps(expected.cases))
            outcomes = [wire.plain(probe(self.tree, **case)) for case in cases]
            assert not all(faults_by_reading(comparison, expected, outcomes))
        self.asked += 1


def checks_of(upload: str) -> list[Callable[[], None]]:
    import keras  # noqa: F401

    layout, scratch = LAYOUT, tempfile.TemporaryDirectory()
    settings = tree_settings(ASSIGNMENT, layout, read_upload(Path(upload), layout))
    tree = Submission(Path(scratch.name), fatal={}, **settings)

    def run(key: str, task: Any, function: Any, keep_alive: object = scratch) -> None:
        tree.focus(layout.task_files[task.__tags__[0].removeprefix("task-")], stand_in=False)
        examiner: Any = InProcess(tree, key)
        function(task(), Student(examiner))

    return [partial(run, *check) for check in all_checks()]


def write_for_otter(folder: Path) -> Path:
    """Writes a script that loads $UPLOAD, and a test file for `otter check`."""
    load = (
        f"import os, sys; sys.path.insert(0, {str(Path(__file__).parent)!r})\n"
        "import grading_peers; checks = grading_peers.checks_of(os.environ['UPLOAD'])\n"
    )
    cases = [
        f"@test_case(points={function.__weight__})\ndef test_{n}(checks): checks[{n}]()\n"
        for n, (_, _, function) in enumerate(all_checks())
    ]
    head = "from otter.test_files import test_case\nOK_FORMAT = False\nname = 'all'\n"
    return write_tree(folder / "otter", {"load.py": load, "tests/all.py": head + "".join(cases)})


if __name__ == "__main__":
    methods = {
        f"test_{n:02}": weight(function.__weight__)(lambda _, run=run: run())
        for n, (run, (_, _, function)) in enumerate(
            zip(checks_of(sys.argv[1]), all_checks(), strict=True)
        )
    }
    suite = unittest.defaultTestLoader.loadTestsFromTestCase(
        type("All", (unittest.TestCase,), methods)
    )
    JSONTestRunner().run(suite)
