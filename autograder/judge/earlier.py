"""Take over the results of an earlier grading of the same sources, where they still hold."""

from dataclasses import dataclass

from autograder.judge.results import CheckResult, Grade


@dataclass
class Earlier:
    grade: Grade
    unchanged: set[str]  # the keys of the checks whose code and goldens are as they were

    def __post_init__(self) -> None:
        self.checks = {check.key: check for check in self.grade.checks}

    def keep_prints_whole(self, now: list[CheckResult]) -> None:
        """A task's checks share calls, so which of them shows a print depends on the others."""
        touched = {check.label for check in now if check.key not in self.unchanged}
        noisy = {check.label for check in self.grade.checks if check.printed}
        self.unchanged -= {check.key for check in now if check.label in touched & noisy}

    def restore(self, check: CheckResult) -> None:
        """Its points, title and number may be new."""
        old = self.checks[check.key]
        check.status, check.verdict, check.footing = old.status, old.verdict, old.footing
        check.printed, check.leaderboard = old.printed, old.leaderboard
        share = 1.0 if old.status == "passed" else old.verdict.credit
        is_a_share = old.score == share * old.points  # and was not set by the check itself
        check.score = share * check.points if is_a_share else min(old.score, check.points)
