"""Take over the results of an earlier grading of the same sources, where they still hold."""

from dataclasses import dataclass

from autograder.judge.results import CheckResult, Grade


@dataclass
class Earlier:
    grade: Grade
    unchanged: set[str]  # the labels of the tasks whose checks and goldens are as they were

    def __post_init__(self) -> None:
        self._checks = {check.key: check for check in self.grade.checks}

    def holds(self, label: str, now: list[CheckResult]) -> bool:
        """A task is run with stand-ins or not as the tasks that it uses have fared `now`."""
        uses = {task for check in self.grade.checks if check.label == label for task in check.uses}
        return label in self.unchanged and all(
            has_passed(task, now) == has_passed(task, self.grade.checks) for task in uses
        )

    def restore(self, check: CheckResult) -> None:
        """Its points, title and number may be new."""
        old = self._checks[check.key]
        check.status, check.verdict, check.uses = old.status, old.verdict, old.uses
        check.printed, check.leaderboard = old.printed, old.leaderboard
        share = 1.0 if old.status == "passed" else old.verdict.credit
        is_a_share = old.score == share * old.points  # and was not set by the check itself
        check.score = share * check.points if is_a_share else min(old.score, check.points)


def has_passed(task: str, checks: list[CheckResult]) -> bool:
    return {check.status for check in checks if task in check.tasks} == {"passed"}
