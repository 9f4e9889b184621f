"""A grade as Gradescope's results.json, and the run inside Gradescope's container."""

from __future__ import annotations

import json
import sys
import traceback
from dataclasses import replace
from pathlib import Path
from typing import Any

from autograder.course import Assignment
from autograder.errors import GraderFault
from autograder.judge.grade import grade_upload, staleness_note
from autograder.policy import load_policy
from autograder.report import summary
from autograder.results import CheckResult, Grade

FORMAT = 1
# Everything is plain text, so nothing that a student prints can become markup.
AS_TEXT = {"output_format": "text", "test_output_format": "text", "test_name_format": "text"}
SAID_OF = {"to do": "To do.", "not run": "Not run: grading was stopped before this check."}


def as_results(grade: Grade, late_percent: float = 0.0) -> dict[str, Any]:
    checks = [check for task in grade.counted for check in task.checks]
    # The table would give away the points of checks that students are not to see yet.
    shown = replace(
        grade, checks=[check for check in grade.checks if check.visibility == "visible"]
    )
    lines = [summary(shown)] if shown.checks or grade.refusal else []
    if len(shown.checks) < len(grade.checks):
        lines.append("Some checks are hidden for now, and are not in this table.")
    if late_percent:
        lines.append(f"This submission is late, which costs {late_percent:g}% of its score.")
    return AS_TEXT | {
        "score": round(grade.score * (1 - late_percent / 100), 4),
        "execution_time": round(grade.seconds, 1),
        "output": "\n\n".join(lines),
        "stdout_visibility": "hidden",
        "extra_data": {
            "format": FORMAT,
            "confinement": grade.confinement,
            "late_percent": late_percent,
        },
        "tests": [_as_test(check) for check in checks],
        "leaderboard": [_as_rank(check.leaderboard) for check in checks if check.leaderboard],
    }


def _as_test(check: CheckResult) -> dict[str, Any]:
    said = f"{SAID_OF.get(check.status, '')} {check.message}".strip()
    printed = check.printed and f"Your code printed:\n{check.printed}"
    return {
        "name": f"{check.task_title}: {check.title}",
        "number": check.number,
        "score": round(check.score, 4),
        "max_score": round(check.points, 4),
        "status": "passed" if check.status == "passed" else "failed",
        "output": "\n\n".join(filter(None, [said, printed])),
        "output_format": "text",
        "tags": check.tags,
        "visibility": check.visibility,
    }


def _as_rank(entry: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in entry.items() if (key, value) != ("order", "desc")}


def write_json(path: Path, content: dict[str, Any]) -> None:
    """Whenever the run is killed, `path` holds a whole file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{path.name}.partial")
    unfinished.write_text(json.dumps(content, allow_nan=False))
    unfinished.replace(path)


def fault_results(reason: str) -> dict[str, Any]:
    """With no score, Gradescope shows an error of the autograder's and not a student's zero."""
    apology = (
        "The grader failed, through no fault of this submission. Please tell the course staff."
    )
    return AS_TEXT | {
        "output": apology,
        "stdout_visibility": "hidden",
        "extra_data": {"fault": reason},
    }


def run_in_container(root: Path, course: Path, name: str | None, unconfined: bool) -> int:
    """Grade `root`/submission into `root`/results. What is printed is the staff's log."""
    results = root / "results" / "results.json"
    write_json(results, fault_results("The run ended before the first check."))
    try:
        write_json(results, _grade(root, results, Assignment.load(course, name), unconfined))
    except Exception as error:
        reason = str(error) if isinstance(error, GraderFault) else traceback.format_exc()
        print(f"The grader is at fault. {reason}", file=sys.stderr)
        write_json(results, fault_results(reason))
        return 1
    return 0


def _grade(root: Path, results: Path, assignment: Assignment, unconfined: bool) -> dict[str, Any]:
    policy, path = load_policy(assignment), root / "submission_metadata.json"
    metadata = json.loads(path.read_bytes()) if policy.late or policy.limit else {}
    if kept := policy.kept_results(metadata):
        return kept
    late = policy.late_percent(metadata)
    grade = grade_upload(
        assignment,
        root / "submission",
        unconfined,
        secrets=(root,),
        on_progress=lambda so_far: write_json(results, as_results(policy.rescaled(so_far), late)),
    )
    print(f"Confinement in force: {', '.join(grade.confinement) or 'none'}.")
    if note := staleness_note(assignment):
        print(note)
    return as_results(policy.rescaled(grade), late)
