"""The run inside Gradescope's container."""

import json
import sys
import traceback
from pathlib import Path
from typing import Any

from autograder.course import Assignment
from autograder.errors import GraderFault
from autograder.goldens import staleness_note
from autograder.judge.grade import grade_upload
from autograder.report.gradescope import as_results, fault_results
from autograder.report.policy import load_policy
from autograder.writing import write_json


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
