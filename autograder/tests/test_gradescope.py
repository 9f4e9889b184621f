"""The released zip in Gradescope's layout, and the policies that it applies."""

import json
import os
import shutil
import subprocess
import sys
import time

import pytest

from autograder.commands.container import run_in_container
from autograder.course import Assignment
from autograder.errors import GraderFault
from autograder.report.policy import load_policy

DUE = "2027-03-01T22:00:00.000000-05:00"


@pytest.fixture
def root(lab, release):
    """As after the image's build, but with this environment in place of a new one."""
    root = lab.folder / "autograder"
    shutil.unpack_archive(release / "autograder.zip", root / "source")
    (root / "source/install.py").write_text("")
    python = root / "source/.venv/bin/python"
    python.parent.mkdir(parents=True)
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    shutil.copy(root / "source/run_autograder", root)
    return root


def submit(lab, root, bodies=None, light=True):
    shutil.copytree(lab.tree(lab.files(bodies, light)), root / "submission", dirs_exist_ok=True)


def test_the_reference_scores_100_with_the_script_copied_out(lab, root):
    submit(lab, root, light=False)
    done = lab.run("bash", root / "run_autograder", cwd=root / "submission", AUTOGRADER_ROOT=root)
    assert done.returncode == 0, done.stderr
    results = lab.results(root / "results/results.json")
    assert results["score"] == sum(test["max_score"] for test in results["tests"]) == 100
    assert results["output_format"] == "text"
    assert {test["status"] for test in results["tests"]} == {"passed"}
    tags = {tag for test in results["tests"] for tag in test["tags"]}
    assert tags == {f"task-{task}" for task in lab.task_files}


def test_a_killed_run_leaves_its_points_so_far(lab, root):
    submit(lab, root, {"3.1": "import time; time.sleep(999)"})
    results, environment = (
        root / "results/results.json",
        os.environ | {"AUTOGRADER_ROOT": str(root)},
    )
    with subprocess.Popen(["bash", root / "run_autograder"], env=environment) as run:
        while run.poll() is None and not (
            results.exists() and lab.results(results).get("score") == 20
        ):
            time.sleep(0.05)
        run.kill()
    assert lab.results(results)["score"] == 20
    assert "grading was stopped" in lab.results(results)["tests"][-1]["output"]


@pytest.mark.parametrize(
    "victim", ["fixtures/staff/transformer.h5", "tests/transformer/test_3_metrics.py"]
)
def test_the_graders_own_fault_gives_no_score(lab, root, victim):
    submit(lab, root)
    (root / "source" / victim).write_text("not what it was")
    done = lab.run("bash", root / "run_autograder", AUTOGRADER_ROOT=root)
    results = lab.results(root / "results/results.json")
    assert done.returncode == 1
    assert "score" not in results and "tests" not in results
    assert "no fault of this submission" in results["output"]


def grade_under(lab, root, policy, **metadata):
    submit(lab, root)
    (root / "source/policy.toml").write_text(policy)
    (root / "submission_metadata.json").write_text(
        json.dumps(
            {"created_at": "2027-03-03T04:00:00Z", "assignment": {"due_date": DUE}} | metadata
        )
    )
    assert lab.run("bash", root / "run_autograder", AUTOGRADER_ROOT=root).returncode == 0
    return lab.results(root / "results/results.json")


def test_points_and_visibility_by_task(lab, root):
    results = grade_under(
        lab, root, '[transformer.tasks."3.2"]\npoints = 16\nvisibility = "hidden"'
    )
    assert results["score"] == 43
    assert {t["visibility"] for t in results["tests"] if "task-3.2" in t["tags"]} == {"hidden"}
    assert "BLEU" not in results["output"]


@pytest.mark.parametrize(("own_due", "score"), [(DUE, 28), ("2027-03-02T23:00:00-05:00", 35)])
def test_lateness_goes_by_the_students_own_due_date(lab, root, own_due, score):
    users = [{"assignment": {"due_date": own_due}}]
    policy = (
        "[late]\npercent_per_day = 1\nmax_percent = 20\n[transformer.late]\npercent_per_day = 15"
    )
    assert grade_under(lab, root, policy, users=users)["score"] == score


@pytest.mark.parametrize(("failed", "score"), [(False, 12.5), (True, 35)])
def test_past_the_daily_limit_the_last_score_stands(lab, root, failed, score):
    earlier = {"submission_time": "2027-03-02T20:00:00-05:00", "score": "12.5", "results": {}}
    previous = [earlier | {"autograder_error": failed}]
    policy = "[limit]\nsubmissions_per_day = 1"
    assert grade_under(lab, root, policy, previous_submissions=previous)["score"] == score


@pytest.mark.parametrize(
    ("policy", "said"),
    [
        ("[late]\npercent_per_dya = 5", "at late: .*'percent_per_dya'.* percent_per_day"),
        ("[lat]", "'lat'"),
        ('[tasks."3.2"]\npoints = 1', "'tasks'.* recurrent, transformer"),
        ("[transformer.tasks.3.2]\npoints = 1", "'3' was unexpected.* 3.2"),
        ('[transformer.tasks."3.2"]\nvisibility = "secret"', "is not one of"),
        ("[limit]\nsubmissions_per_day = true", "submissions_per_day: .*integer"),
        ("[late]\nmax_percent = nan", "nan"),
        ("[late", "policy.toml"),
    ],
)
def test_a_mistyped_policy_is_named(root, policy, said):
    (root / "source/policy.toml").write_text(policy)
    with pytest.raises(GraderFault, match=said):
        load_policy(Assignment.load(root / "source"))
    assert run_in_container(root, root / "source", None, False) == 1
