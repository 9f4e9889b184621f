"""Take over the results of an earlier grading of the same sources, where they still hold."""

from dataclasses import dataclass

from autograder.judge.results import CheckResult, Grade


@dataclass
class Earlier:
    grade: Grade
    unchanged: set[str]  # the keys of the checks whose code and goldens are as they were

    def __post_init__(self) -> None:
        self.checks = {check.key: check for check in self.grade.checks}

    def widen(self, now: list[CheckResult]) -> None:
        """A file's checks share its module. So where that prints, or is faulty and may keep state,
        what one check finds depends on which others ran."""
        touched = {check.file for check in now if check.key not in self.unchanged}
        entangled = {c.file for c in self.grade.checks if c.printed or c.status == "failed"}
        self.unchanged -= {check.key for check in now if check.file in touched & entangled}

    def restore(self, check: CheckResult) -> None:
        """Its points, title and number may be new."""
        old = self.checks[check.key]
        check.status, check.verdict, check.footing = old.status, old.verdict, old.footing
        check.printed, check.leaderboard = old.printed, old.leaderboard
        share = 1.0 if old.status == "passed" else old.verdict.credit
        is_a_share = old.score == share * old.points  # and was not set by the check itself
        check.score = share * check.points if is_a_share else min(old.score, check.points)
