"""The daily limit, when Gradescope gives the results of the latest earlier submission only."""

import json

import pytest

from autograder.commands.container import run_in_container

LIMIT = "[limit]\nsubmissions_per_day = 1\n"
HIDDEN = '[words.tasks."1.1"]\nvisibility = "hidden"\n'
FAULT = {"extra_data": {"fault": "The disk is full."}}


def at(time):
    return f"2027-03-0{1 + time.count('+')}T{time.strip('+')}:00-05:00"


def earlier(time, score=80.0, results=None, error=False):
    return {
        "submission_time": at(time),
        "score": score,
        "results": results or {},
        "autograder_error": error,
    }


@pytest.fixture
def submit(lab, small_course):
    """Submits the reference, worth 2, at a time that ends in + for the next day."""
    lab.tree({"submission/count.py": (small_course / "reference/src/count.py").read_text()}, "root")

    def run(time, previous, policy=LIMIT):
        metadata = {"created_at": at(time), "previous_submissions": previous}
        root = lab.tree({"submission_metadata.json": json.dumps(metadata)}, "root")
        (small_course / "policy.toml").write_text(policy)
        run_in_container(root, small_course, None, unconfined=True)
        return lab.results(root / "results/results.json")

    return run


@pytest.mark.parametrize(
    ("previous", "now", "score"),
    [
        ([earlier("09:00", "80.0")], "12:00", 80),
        ([earlier("09:00", 0)], "12:00", 0),
        ([earlier("09:00")], "09:00+", 2),
        ([earlier("09:00")], "09:00", 2),
        ([earlier("09:00"), earlier("10:00", 0)], "12:00", 80),
        ([earlier("09:00", None)], "12:00", 2),
        ([earlier("09:00", error=True)], "12:00", 2),
        ([earlier("09:00", 0, FAULT)], "12:00", 2),
        ([earlier("09:00"), earlier("10:00", None, FAULT)], "12:00", 80),
        ([earlier("09:00"), earlier("10:00"), earlier("11:00")], "08:30+", 80),
        ([earlier("11:00"), earlier("09:00"), earlier("10:00")], "09:30+", 2),
    ],
)
def test_only_graded_submissions_count(submit, previous, now, score):
    assert submit(now, previous)["score"] == score


def test_the_report_and_its_hidden_total_outlast_refusals_and_a_fault(submit, small_course):
    previous = []

    def then(time):
        results = submit(time, previous, LIMIT + HIDDEN)
        previous[:] = [each | {"results": {}} for each in previous]
        previous.append(earlier(time, results.get("score", 0), results))
        return results

    first = then("09:00")
    then("10:00")
    (checks := small_course / "tests/words/test_words.py").rename(aside := small_course / "aside")
    assert "score" not in then("11:00")
    aside.rename(checks)
    for time in ("12:00", "13:00"):
        kept = then(time)
        assert (kept["score"], kept["tests"]) == (2, first["tests"])
        assert kept["output"].count("not graded") == 1 and kept["output"].endswith(first["output"])
    assert "over_limit" not in then("09:30+")["extra_data"]


def test_the_total_stays_hidden_where_the_report_is_lost_or_older_than_the_policy(submit):
    shown = submit("09:00", [])
    assert "2/2" in shown["output"]
    lost = submit("12:00", [earlier("09:00", 2)], LIMIT + HIDDEN)
    for results in ({}, shown):
        kept = submit("12:00", [earlier("09:00", 2, results)], LIMIT + HIDDEN)
        assert {test["visibility"] for test in kept["tests"]} == {"hidden"}
        assert kept["score"] == 2 and "2/2" not in kept["output"]
    assert all(
        test["visibility"] != "hidden"
        for test in submit("13:00", [earlier("09:00", 2), earlier("12:00", 2, lost)])["tests"]
    )
