"""Decide which of the stored goldens still hold.

A task is surveyed only if its checks have changed, or code that they ran. Its readings are run
only if what is asked, or what the reference answers, has then changed.
"""

import textwrap
from functools import cache
from typing import Any

from autograder import wire
from autograder.author.answers import Task
from autograder.author.belongings import text_of
from autograder.author.catalogue import Catalogue
from autograder.author.markers import SOLUTION
from autograder.course import PACKAGE, digest, matching
from autograder.fingerprint import (
    authored_sources,
    changed_code,
    files_named_by,
    meaning,
    meaning_of,
)
from autograder.goldens import Expected
from autograder.judge.compare import same

Entries = dict[str, Any]  # of one file of goldens


class Reuse:
    def __init__(self, catalogue: Catalogue, public: Entries, staff: Entries) -> None:
        self._assignment, self._catalogue = catalogue.assignment, catalogue
        self._stored, self._sources = (public, staff), authored_sources(catalogue.assignment)
        self._known: dict[str, Any] = staff.get("about", {}).get("tasks", {})

    def is_touched(self, label: str, task: Task) -> bool:
        known = self._known.get(label, {})
        is_edited = known.get("checks") != self._checks_digest(task)
        return is_edited or bool(changed_code(self._assignment, known))

    def holds(self, label: str, task: Task) -> bool:
        """Whether what is stored has these very questions, and the reference's answers."""
        if self._known.get(label, {}).get("questions") != self._questions_digest(task):
            return False
        for question in task.questions:
            files = (file.get(f"expected/{question.key}") for file in self._stored)
            stored = [Expected(**each) for each in files if each]
            cases = [case for each in stored for case in each.cases]
            results = [result for each in stored for result in each.outputs[0]]
            if not same([cases, results], [question.cases, task.results[question.key]]):
                return False
        return True

    def about(self, labels: list[str], surveyed: dict[str, Task]) -> Entries:
        """What the next run, and a test for staleness, will go by."""
        tasks = self._known | {label: self._noted(task) for label, task in surveyed.items()}
        return {"sources": self._sources, "tasks": {n: tasks[n] for n in labels if n in tasks}}

    def _noted(self, task: Task) -> Entries:
        functions, root = sorted(task.functions), self._assignment.reference
        return {
            "checks": self._checks_digest(task),
            "questions": self._questions_digest(task),
            "functions": functions,
            "code": {f"reference/{p}": meaning(root / p, functions) for p in sorted(task.files)},
        }

    def _checks_digest(self, task: Task) -> str:
        text = text_of(self._assignment.reference / task.checks[0].file)
        marked = [b["body"] for b in SOLUTION.finditer(text) if b["task"] in task.checks[0].tasks]
        solutions = [meaning_of(textwrap.dedent(code).encode()) for code in marked]  # markers move
        keys, files = [check.key for check in task.checks], self._authored(task)
        packages = self._assignment.packages
        return self._digest(task, _harness("checks"), keys, files, solutions, packages)

    def _questions_digest(self, task: Task) -> str:
        probes = [each for each in self._authored(task) if "/probes/" in each[0]]
        asked = [[q.key, q.probe.function, wire.plain(q.probe.settings)] for q in task.questions]
        return self._digest(task, probes, asked)

    def _digest(self, task: Task, *more: Any) -> str:
        """Of `more`, and of what both kinds of digest cover."""
        entries = [
            [entry.id, entry.hint, *([each.edit, each.body, each.within] for each in entry.lineage)]
            for entry in self._catalogue.entries
            if entry.task in task.checks[0].tasks and (entry.differs or entry.hint)
        ]
        accept = [self._assignment.accept.get(each) for each in task.checks[0].tasks]
        return digest(wire.dumps([_harness("probes"), accept, entries, *more]))

    def _authored(self, task: Task) -> list[tuple[str, str]]:
        paths = files_named_by(self._assignment, {c.key.partition(".")[0] for c in task.checks})
        names = (path.relative_to(self._assignment.course).as_posix() for path in paths)
        return sorted((name, self._sources[name]) for name in names)


@cache
def _harness(room: str) -> str:
    return digest("".join(map(meaning, matching(PACKAGE, f"{room}/*.py"))).encode())
