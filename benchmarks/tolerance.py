"""Measures how far float32 noise and the nearest catalogued mistake lie from the goldens.

Give it the Python of each environment to compare, such as one with TensorFlow 2.15.
"""

import itertools
import math
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

COURSE = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(COURSE))

from autograder.author.answers import Job, answer  # noqa: E402
from autograder.author.catalogue import Catalogue  # noqa: E402
from autograder.author.survey import Survey  # noqa: E402
from autograder.course import Assignment, assignment_names  # noqa: E402
from autograder.goldens import open_goldens, open_layout  # noqa: E402
from autograder.judge import exact as judging  # noqa: E402
from autograder.judge.compare import TOLERANCE, distance  # noqa: E402
from autograder.judge.grade import grade_upload  # noqa: E402
from autograder.sandbox import launch  # noqa: E402
from autograder.sandbox.pool import on_all_cores  # noqa: E402

ASSIGNMENTS = [Assignment.load(COURSE, name) for name in assignment_names(COURSE)]


def noise(threads: str, onednn: str) -> float:
    """The reference's largest distance from a golden that it matches."""
    counts = ("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OMP_NUM_THREADS")
    launch.SETTINGS.update(dict.fromkeys(counts, threads), TF_ENABLE_ONEDNN_OPTS=onednn)
    distances = []

    def same(expected: Any, actual: Any) -> bool:
        distances.append(distance(expected, actual))
        return distances[-1] <= TOLERANCE

    with mock.patch.object(judging, "same", same):
        for assignment in ASSIGNMENTS:
            assert grade_upload(assignment, assignment.reference).score == 100
    return max(found for found in distances if found <= TOLERANCE)


def nearest_mistake(assignment: Assignment) -> tuple[float, str]:
    """A mistake's distance is that of the comparison that shows it best, to the nearest reading."""
    goldens = open_goldens(assignment.public_goldens)
    layout = open_layout(assignment)
    survey = Survey(assignment, layout, goldens.seed, lambda label, task: True)
    asked = [question for task in survey.tasks.values() for question in task.questions]
    exact = [q for q in asked if not survey.comparisons[q.key].experiment]
    jobs = [
        Job("", entry, [replace(q, staff=[]) for q in exact if entry.task in q.check.tasks])
        for entry in Catalogue(assignment, layout).entries
        if entry.kind == "mistake"
    ]
    gaps = []
    for job, results in on_all_cores(partial(answer, assignment, layout), jobs, "Mistakes"):
        each = (
            min(distance(one, got) for one in goldens.expected(key).outputs)
            for key, got in results.items()
        )
        gaps.append((max(each), job.entry.name if job.entry else ""))
    # One within the tolerance has the wrong type, or is rounded, and a rule of its own catches it.
    return min(gap for gap in gaps if gap[0] > TOLERANCE)


def main(pythons: list[str]) -> None:
    worst = 0.0
    for python, *settings in itertools.product(pythons, "12", "01"):
        found = float(subprocess.check_output([python, __file__, "--noise", *settings]))
        print(f"{python}, {settings[0]} threads, oneDNN {settings[1]}: noise {found:.1e}")
        worst = max(worst, found)
    for assignment in ASSIGNMENTS:
        gap, name = nearest_mistake(assignment)
        ratio = gap / worst if worst else math.inf
        print(f"{assignment.name}: nearest mistake {gap:.1e} ({name}), {ratio:.0f} times the noise")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--noise"]:
        print(noise(*sys.argv[2:]))
    else:
        main(sys.argv[1:] or [sys.executable])
