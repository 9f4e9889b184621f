"""A grade as Gradescope's results.json."""

from dataclasses import replace
from typing import Any

from autograder.judge.causes import mistakes_in
from autograder.judge.results import CheckResult, Grade
from autograder.report.causes import sentence
from autograder.report.messages import messages
from autograder.report.table import summary

FORMAT = 1
STAND_IN = "Hidden checks"
# Everything is plain text, so nothing that a student prints can become markup.
AS_TEXT = {"output_format": "text", "test_output_format": "text", "test_name_format": "text"}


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
        lines.append(f"This submission is late, so its score is the total less {late_percent:g}%.")
    said = messages(grade) | messages(shown)  # so that no cause is said in a hidden check alone
    return AS_TEXT | {
        "score": round(grade.score * (1 - late_percent / 100), 4),
        "execution_time": round(grade.seconds, 1),
        "output": "\n\n".join(lines),
        "stdout_visibility": "hidden",
        "extra_data": {
            "format": FORMAT,
            "confinement": grade.confinement,
            "late_percent": late_percent,
            "causes": [{"task": m.task, "text": sentence(m.cause)} for m in mistakes_in(shown)],
        },
        "tests": [_as_test(check, said[check.key]) for check in checks],
        "leaderboard": [_as_rank(check.leaderboard) for check in checks if check.leaderboard],
    }


def _as_test(check: CheckResult, said: str) -> dict[str, Any]:
    if check.status == "to do":
        said = f"To do. {said}".strip()
    elif check.status == "failed" and not said:
        said = "This does not hold yet. First mend what the task's other checks report."
    printed = check.printed and f"Your code printed:\n{check.printed}"
    return {
        "name": ": ".join(dict.fromkeys([check.task_title, check.title])),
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


def standing_results(earlier: dict[str, Any], notice: str, blank: Grade) -> dict[str, Any]:
    """An earlier submission's results, or its score alone, in the place of one that is not graded.

    `blank` has the visibility that each check has now. Gradescope shows the total unless a test is
    hidden, so a test stands in for the hidden ones if the earlier report is lost.
    """
    hidden = [check for check in blank.checks if check.visibility != "visible"]
    now = {check.number: check.visibility for check in hidden}
    before = [test for test in earlier.get("tests") or [] if test.get("name") != STAND_IN]
    tests = [t | {"visibility": now[t["number"]]} if t.get("number") in now else t for t in before]
    absent = {*now.values()} - {test.get("visibility") for test in tests}
    stand_ins = [
        {"name": STAND_IN, "score": 0, "max_score": 0, "visibility": visibility}
        for visibility in sorted(absent)
    ]
    extra = earlier.get("extra_data") or {}
    if tests != before or absent:  # a check was visible then, so these may show its points
        earlier = earlier | {"output": "", "leaderboard": [], "extra_data": extra | {"causes": []}}
    report, extra = earlier.get("output") or "", earlier.get("extra_data") or {}
    if report.startswith(notice.partition(":")[0]):  # an earlier notice
        report = report.partition("\n\n")[2]
    return (
        earlier
        | AS_TEXT
        | {
            "output": f"{notice}\n\n{report}",
            "stdout_visibility": "hidden",
            "extra_data": extra | {"format": FORMAT, "over_limit": True},
            "tests": tests + stand_ins,
        }
    )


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
