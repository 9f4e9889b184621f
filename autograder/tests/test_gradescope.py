"""The released zip in Gradescope's layout, and the policies that it applies."""

import json
import os
import shutil
import subprocess
import sys
import time
from signal import SIGINT, SIGKILL

import psutil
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


@pytest.mark.parametrize("signal", [SIGKILL, SIGINT])
def test_a_run_that_is_cut_short_leaves_no_score(lab, root, signal):
    submit(lab, root, {"3.1": "import time; time.sleep(999)"})
    results = (
        lab.tree({"results/results.json": '{"score": 7}'}, "autograder") / "results/results.json"
    )
    environment = os.environ | {"AUTOGRADER_ROOT": str(root)}
    with subprocess.Popen(["bash", root / "run_autograder"], env=environment) as run:
        while len(psutil.Process(run.pid).children(recursive=True)) < 4:  # both workers are up
            assert run.poll() is None
            time.sleep(0.05)
        time.sleep(0.5)
        run.send_signal(signal)
    assert run.returncode != 0
    assert not {"score", "tests"} & lab.results(results).keys()
    assert lab.results(results)["extra_data"]["fault"]


@pytest.mark.parametrize(
    "victim",
    [
        "fixtures/staff/transformer.h5",
        "tests/transformer/test_3_metrics.py",
        "tests/transformer/probes/metrics.py",
    ],
)
def test_the_graders_own_fault_gives_no_score(lab, root, victim):
    submit(lab, root)
    (root / "source" / victim).write_text("not what it was")
    done = lab.run("bash", root / "run_autograder", AUTOGRADER_ROOT=root)
    results = lab.results(root / "results/results.json")
    assert done.returncode == 1
    assert "score" not in results and "tests" not in results
    assert "no fault of this submission" in results["output"]


def test_a_lost_file_of_checks_gives_no_score(lab, root):
    submit(lab, root)
    (root / "source/tests/transformer/test_3_metrics.py").unlink()
    assert (
        "has lost checks" in lab.run("bash", root / "run_autograder", AUTOGRADER_ROOT=root).stderr
    )
    assert "score" not in lab.results(root / "results/results.json")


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


@pytest.mark.parametrize(
    ("policy", "said"),
    [
        ("[late]\npercent_per_dya = 5", "at late: .*'percent_per_dya'.* percent_per_day"),
        ("[lat]", "'lat'"),
        ('[tasks."3.2"]\npoints = 1', "'tasks'.* limit, transformer"),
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
