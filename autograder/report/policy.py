"""A course's grading policies, from one TOML file. All are off by default."""

from __future__ import annotations

import copy
import difflib
import itertools
import math
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

import tomli

from autograder.course import Assignment
from autograder.errors import GraderFault
from autograder.goldens import open_goldens
from autograder.judge.results import Grade

VISIBILITIES = ("visible", "hidden", "after_due_date", "after_published")
DAY = timedelta(days=1)
# For each table: each key, with its test and how to say it.
NUMBER = (lambda v: type(v) in (int, float) and 0 <= v < math.inf, "a number, 0 or more")
PERCENT = (lambda v: type(v) in (int, float) and 0 <= v <= 100, "a number from 0 to 100")
KEYS: dict[str, dict[str, Any]] = {
    "late": {"percent_per_day": PERCENT, "max_percent": PERCENT, "grace_minutes": NUMBER},
    "limit": {
        "submissions_per_day": (lambda v: type(v) is int and v > 0, "a whole number above 0")
    },
    "tasks": {
        "points": NUMBER,
        "visibility": (VISIBILITIES.__contains__, f"one of {', '.join(VISIBILITIES)}"),
    },
}


@dataclass(frozen=True)
class Policy:
    late: dict[str, float] = field(default_factory=dict)
    limit: dict[str, int] = field(default_factory=dict)
    tasks: dict[str, dict[str, Any]] = field(default_factory=dict)

    def rescaled(self, grade: Grade) -> Grade:
        """The grade with each task's points and visibility as the policy has them."""
        grade = copy.deepcopy(grade)
        for task in grade.tasks:
            names = [task.label, *task.checks[0].tasks]
            chosen = {key: v for name in names for key, v in self.tasks.get(name, {}).items()}
            factor = chosen.get("points", task.points) / (task.points or 1)
            for check in task.checks:
                check.points, check.score = check.points * factor, check.score * factor
                check.visibility = chosen.get("visibility", check.visibility)
        return grade

    def late_percent(self, metadata: dict[str, Any]) -> float:
        """The penalty for each day begun. A group has the latest of its members' due dates."""
        if not self.late.get("percent_per_day") or not metadata:
            return 0.0
        shared = (metadata.get("assignment") or {}).get("due_date")
        own = [
            (user.get("assignment") or {}).get("due_date") for user in metadata.get("users") or []
        ]
        dates = [_time(due) for date in own or [None] if (due := date or shared)]
        if not dates:
            return 0.0
        late = _time(metadata["created_at"]) - max(dates)
        if late <= timedelta(minutes=self.late.get("grace_minutes", 0)):
            return 0.0
        percent = math.ceil(late / DAY) * self.late["percent_per_day"]
        return min(percent, self.late.get("max_percent", 100))

    def kept_results(self, metadata: dict[str, Any]) -> dict[str, Any] | None:
        """The last submission's results, if this one is past the limit for 24 hours."""
        if not self.limit or not metadata:
            return None
        now, allowed = _time(metadata["created_at"]), self.limit["submissions_per_day"]
        graded = [
            previous
            for previous in metadata.get("previous_submissions") or []
            if not previous.get("autograder_error")
            and not ((previous.get("results") or {}).get("extra_data") or {}).get("over_limit")
            and timedelta() <= now - _time(previous["submission_time"]) < DAY
        ]
        if len(graded) < allowed:
            return None
        graded.sort(key=lambda previous: _time(previous["submission_time"]))
        again = _time(graded[-allowed]["submission_time"]) + DAY
        last = graded[-1].get("results") or {}
        notice = (
            f"This submission was not graded: the limit is {allowed} in 24 hours. Your last score "
            f"stands. You can submit again after {again:%Y-%m-%d %H:%M %z}.\n\n"
        )
        return last | {
            "score": float(graded[-1]["score"] or 0),
            "output": notice + (last.get("output") or ""),
            "output_format": "text",
            "extra_data": (last.get("extra_data") or {}) | {"over_limit": True},
        }


def _time(text: str) -> datetime:
    return datetime.fromisoformat(text.replace("Z", "+00:00"))


def load_policy(assignment: Assignment) -> Policy:
    """Top-level tables hold for every assignment. Under one's name, keys override them."""
    if not (path := assignment.course / "policy.toml").exists():
        return Policy()
    public = open_goldens(assignment.public_goldens)
    names = public.about["assignments"]
    try:
        tables = tomli.loads(path.read_text("utf-8-sig"))
        if "tasks" in tables:
            raise ValueError(f'tasks go under their assignment: [{assignment.name}.tasks."1.2"].')
        _check_keys(tables, ["late", "limit", *names], "")
        for name in tables.keys() & names:
            _check_keys(tables[name], KEYS, name)
        own = tables.get(assignment.name, {})
        for scope, name in itertools.product([tables, own], ["late", "limit"]):
            _check_values(scope.get(name, {}), KEYS[name], name)
        _check_keys(tasks := own.get("tasks", {}), public.layout.task_files, "tasks")
        for task, table in tasks.items():
            _check_values(table, KEYS["tasks"], f'tasks."{task}"')
    except (OSError, ValueError) as error:
        raise GraderFault(f"{path}: {error}") from error
    late, limit = (tables.get(name, {}) | own.get(name, {}) for name in ("late", "limit"))
    return Policy(late, limit, tasks)


def _check_keys(table: Any, known: Any, where: str) -> None:
    if not isinstance(table, dict):
        raise ValueError(f"`{where}` must be a table.")
    for key in table:
        if key not in known:
            close = difflib.get_close_matches(key, list(known), 1, 0.7)
            advice = (
                f'Did you mean "{close[0]}"?'
                if close
                else f"The keys are: {', '.join(sorted(known))}."
            )
            quoting = ' Quote a task\'s number, as in tasks."2.6".' * (
                where == "tasks" and key.isdigit()
            )
            raise ValueError(f"unknown key `{f'{where}.{key}'.lstrip('.')}`. {advice}{quoting}")


def _check_values(table: Any, known: dict[str, Any], where: str) -> None:
    _check_keys(table, known, where)
    for key, value in table.items():
        test, wanted = known[key]
        if not test(value):
            raise ValueError(f"`{where}.{key}` must be {wanted}, not {value!r}.")
