"""A student's earlier submissions on Gradescope, as far as the daily limit needs them.

Only the latest comes with its results. So each run hands on, in its `extra_data`, what the next
cannot work out: which submissions were not graded, and after a fault the report that stands.
"""

from datetime import datetime
from typing import Any

from autograder.report.policy import DAY, read_time


class History:
    def __init__(self, metadata: dict[str, Any], allowed: int) -> None:
        self.allowed, self.now = allowed, read_time(metadata["created_at"])
        listed = metadata.get("previous_submissions") or []
        earlier = sorted((each for each in listed if _when(each) < self.now), key=_when)
        notes = [_extra(each) for each in earlier]
        self._ungraded = {read_time(time) for note in notes for time in note.get("ungraded", [])}
        self._faults = {read_time(time) for note in notes for time in note.get("faults", [])}
        self.standing: dict[str, Any] = {}
        self._counted: list[datetime] = []
        for each, note in zip(earlier, notes, strict=True):
            when = _when(each)
            if each.get("autograder_error") or "fault" in note or each.get("score") is None:
                self._faults.add(when)
            if when in self._faults:
                self.standing = note.get("standing") or self.standing
                continue
            # One that has lost its mark was past the limit if the ones before it say so.
            refused = note.get("over_limit") or when in self._ungraded or self._reopening(when)
            if each.get("results") or not (refused and self.standing):
                self.standing = (each.get("results") or {}) | {"score": float(each["score"])}
            if refused:
                self._ungraded.add(when)
            else:
                self._counted.append(when)

    def _reopening(self, when: datetime) -> datetime | None:
        recent = [time for time in self._counted if when - time < DAY]
        return recent[-self.allowed] + DAY if len(recent) >= self.allowed else None

    def refusal(self) -> str | None:
        """What to tell the student, if this submission is past the limit."""
        if not (again := self._reopening(self.now)):
            return None
        return (
            f"This submission was not graded: the limit is {self.allowed} in 24 hours. Your last "
            f"score stands. You can submit again after {again:%Y-%m-%d %H:%M:%S %z}."
        )

    def handed_on(self, results: dict[str, Any]) -> dict[str, Any]:
        extra = results["extra_data"] | {
            "ungraded": sorted(time.isoformat() for time in self._ungraded),
            "faults": sorted(time.isoformat() for time in self._faults),
        }
        return results | {
            "extra_data": extra | ({"standing": self.standing} if "fault" in extra else {})
        }


def _when(submission: dict[str, Any]) -> datetime:
    return read_time(submission["submission_time"])


def _extra(submission: dict[str, Any]) -> dict[str, Any]:
    return (submission.get("results") or {}).get("extra_data") or {}
