"""What grading one submission found."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

from autograder.judge.verdict import Verdict
from autograder.wire import Raised

Status = Literal["passed", "failed", "to do", "not run"]


def in_order(number: str) -> list[Any]:
    """A sort key under which 2.10 follows 2.9."""
    return [(0, int(part)) if part.isdigit() else (1, part) for part in re.split(r"[.-]", number)]


@dataclass(frozen=True)
class Footing:
    """How a check's verdict rests on the checks before it, and what it hands on to later ones."""

    uses: tuple[str, ...] = ()  # other tasks, which were stood in for unless they had passed
    before: str = ""  # all that it could know of those checks
    readings: tuple[int, ...] = ()  # that the task's work has held to
    timeouts: int = 0


@dataclass(eq=False)
class CheckResult:
    key: str
    number: str
    title: str
    tasks: tuple[str, ...]
    task_title: str
    file: str
    tags: list[str]
    points: float
    visibility: str = "visible"
    status: Status = "not run"
    score: float = 0.0
    group: str = ""  # its class or, without one, its task
    ready_made: bool = False  # by `LayerChecks` or `FunctionChecks`, and not by an author
    verdict: Verdict = field(default_factory=Verdict)
    footing: Footing = Footing()
    printed: str = ""
    leaderboard: dict[str, Any] | None = None

    @property
    def label(self) -> str:
        return "+".join(self.tasks)


@dataclass
class TaskResult:
    """The checks of one task, or of a constructor and its `call`."""

    checks: list[CheckResult]

    @property
    def label(self) -> str:
        return self.checks[0].label

    @property
    def part(self) -> str:
        return self.label.split(".")[0]

    @property
    def title(self) -> str:
        return self.checks[0].task_title

    @property
    def score(self) -> float:
        return round(sum(check.score for check in self.checks), 4)

    @property
    def points(self) -> float:
        return round(sum(check.points for check in self.checks), 4)

    @property
    def status(self) -> Status:
        found = {check.status for check in self.checks}
        return next(s for s in ("failed", "to do", "not run", "passed") if s in found)


@dataclass
class Grade:
    checks: list[CheckResult] = field(default_factory=list)
    best_of: list[str] = field(default_factory=list)
    notebook: str = ""  # where the student writes, if not in each check's file
    notes: list[str] = field(default_factory=list)
    passed_over: dict[str, Raised] = field(default_factory=dict)  # statements, by file and line
    warnings: list[str] = field(default_factory=list)  # of what passes only on this machine
    refusal: str | None = None
    confinement: list[str] = field(default_factory=list)
    seconds: float = 0.0
    reproducer: str = ""  # the command that runs a check's case, for a reader who has it

    @property
    def tasks(self) -> list[TaskResult]:
        grouped: dict[tuple[str, ...], list[CheckResult]] = {}
        for check in sorted(self.checks, key=lambda c: (in_order(c.tasks[0]), in_order(c.number))):
            grouped.setdefault(check.tasks, []).append(check)
        return [TaskResult(checks) for checks in grouped.values()]

    @property
    def counted(self) -> list[TaskResult]:
        """The tasks that make the score: of parts that are alternatives, only the best."""
        tasks = self.tasks

        def merit(part: str) -> tuple[float, int]:
            own = [task for task in tasks if task.part == part]
            return sum(task.score for task in own), sum(task.status == "failed" for task in own)

        present = [part for part in self.best_of if any(task.part == part for task in tasks)]
        dropped = set(present) - {max(present, key=merit, default="")}
        return [task for task in tasks if task.part not in dropped]

    @property
    def score(self) -> float:
        return round(sum(task.score for task in self.counted), 4)

    @property
    def points(self) -> float:
        return round(sum(task.points for task in self.counted), 4)
