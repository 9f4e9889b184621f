"""The run inside Gradescope's container. Until it is over, results.json holds a fault."""

import json
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any

from autograder.course import Assignment
from autograder.errors import GraderFault, cause_of
from autograder.goldens import staleness_note
from autograder.judge.grade import blank_grade, grade_upload
from autograder.report.gradescope import as_results, fault_results, standing_results
from autograder.report.history import History
from autograder.report.policy import load_policy
from autograder.writing import write_json

CUT_SHORT = "The run was killed, or took more time or memory than the container has."


def run_in_container(root: Path, course: Path, name: str | None, unconfined: bool) -> int:
    """Grade `root`/submission into `root`/results. What is printed is the staff's log."""
    path, history = root / "results" / "results.json", None

    def write(results: dict[str, Any]) -> None:
        write_json(path, history.handed_on(results) if history else results)

    try:
        path.unlink(missing_ok=True)
        write(fault_results(CUT_SHORT))
        assignment = Assignment.load(course, name)
        policy, metadata = load_policy(assignment), {}
        if policy.late or policy.limit:
            metadata = json.loads((root / "submission_metadata.json").read_bytes())
        if policy.limit and metadata:
            history = History(metadata, policy.limit["submissions_per_day"])
            write(fault_results(CUT_SHORT))
        if history and (notice := history.refusal()):
            blank = policy.rescaled(blank_grade(assignment))
            write(standing_results(history.standing, notice, blank))
            return 0
        grade = grade_upload(assignment, root / "submission", unconfined, secrets=(root,))
        print(f"Confinement in force: {', '.join(grade.confinement) or 'none'}.")
        grade.reproducer = "python reproduce.py"  # in their handout
        if note := staleness_note(assignment):
            print(note)
        write(as_results(policy.rescaled(grade), policy.late_percent(metadata)))
    except (Exception, KeyboardInterrupt) as error:
        known = isinstance(error, GraderFault | OSError | KeyboardInterrupt)
        reason = cause_of(error) if known else traceback.format_exc()
        with suppress(GraderFault):
            write(fault_results(reason))
        print(f"The grader is at fault. {reason}", file=sys.stderr)
        return 1
    return 0
