"""A course's grading policies, from one TOML file. All are off by default."""

import copy
import math
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from autograder.course import Assignment, assignment_names
from autograder.errors import GraderFault
from autograder.goldens import open_layout
from autograder.judge.results import Grade
from autograder.settings import line_of, read_toml

DAY = timedelta(days=1)
NUMBER = {"type": "number", "minimum": 0, "maximum": 10**6}
PERCENT = NUMBER | {"maximum": 100}
VISIBILITY = {"enum": ["visible", "hidden", "after_due_date", "after_published"]}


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
        dates = [read_time(due) for date in own or [None] if (due := date or shared)]
        if not dates:
            return 0.0
        late = read_time(metadata["created_at"]) - max(dates)
        if late <= timedelta(minutes=self.late.get("grace_minutes", 0)):
            return 0.0
        percent = math.ceil(late / DAY) * self.late["percent_per_day"]
        return min(percent, self.late.get("max_percent", 100))


def read_time(text: str) -> datetime:
    return datetime.fromisoformat(text.replace("Z", "+00:00"))


def load_policy(assignment: Assignment) -> Policy:
    """Top-level tables hold for every assignment. Under one's name, keys override them."""
    path = assignment.course / "policy.toml"
    tables = read_toml(path) if path.exists() else {}
    if not tables:
        return Policy()
    import jsonschema  # slow to import, and most courses have no policy

    try:
        jsonschema.validate(tables, _schema(assignment))
    except jsonschema.ValidationError as error:
        known = error.schema.get("properties", {})
        advice = f" The keys here are: {', '.join(sorted(known))}." * bool(known)
        unknown = sorted(error.instance.keys() - known) if isinstance(error.instance, dict) else []
        line = line_of(path, *map(str, error.absolute_path), *unknown[:1])
        where = ".".join(map(str, error.absolute_path)) or "the top"
        raise GraderFault(f"{line}: at {where}: {error.message}.{advice}") from error
    own = tables.get(assignment.name, {})
    late, limit = (tables.get(name, {}) | own.get(name, {}) for name in ("late", "limit"))
    return Policy(late, limit, own.get("tasks", {}))


def _schema(assignment: Assignment) -> dict[str, Any]:
    def table(**keys: Any) -> dict[str, Any]:
        return {"type": "object", "properties": keys, "additionalProperties": False}

    shared = {
        "late": table(percent_per_day=PERCENT, max_percent=PERCENT, grace_minutes=NUMBER),
        "limit": table(submissions_per_day={"type": "integer", "minimum": 1}),
    }
    task = table(points=NUMBER, visibility=VISIBILITY)
    tasks = dict.fromkeys(open_layout(assignment).task_files, task)
    scopes = dict.fromkeys(assignment_names(assignment.course), table(**shared, tasks={}))
    return table(**shared, **scopes | {assignment.name: table(**shared, tasks=table(**tasks))})
