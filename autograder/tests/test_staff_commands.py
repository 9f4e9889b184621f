"""A TA edits a course, regenerates it, and installs the package."""

import shutil
import sys
import zipfile

import pytest

from autograder.goldens import Goldens

NEW_TASK = '''

def count_words(text: str) -> int:
    """Task 3.4: return the number of words."""
    # BEGIN SOLUTION 3.4
    return len(text.split())
    # END SOLUTION
'''
NEW_CHECKS = '''
from gradescope_utils.autograder_utils.decorators import *
from hypothesis import strategies as st
from autograder.checks import Probe

count = Probe("functions.call", function="count_words")
texts = st.fixed_dictionaries({"text": st.text("ab ", min_size=3)})

@weight(2)
@tags("task-3.4")
@visibility("after_published")
def test_counts(student):
    """Words are counted."""
    student.matches(count, {"text": "a  dog"}, drawn=texts)

@tags("task-3.4")
@number("3.4.x")
@partial_credit(4)
@leaderboard("words", "asc")
def test_partly(student, set_score=None, set_leaderboard_value=None):
    """One point for each word."""
    set_score(words := student.observe(count, text="a b c"))
    set_leaderboard_value(words)
'''
SETTINGS = 'title = "Words"\ntask_files = ["src/words.py"]'
CATALOGUE = """
[[mistake]]
name = "single spaces"
task = "3.4"
hint = "What do two spaces in a row give?"
edit."text.split())\\n    # END" = "text.split(' '))\\n# END"
"""


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def course(lab):
    return lab.copy_course()


def test_the_stencil_keeps_someones_work_until_forced(lab, course):
    worked = course / "student" / lab.metrics
    edit(worked, 'raise NotImplementedError("Task 3.1")', "return 'mine'")
    assert lab.captionlab("stencil", "--check", cwd=course).returncode == 1
    refused = lab.captionlab("stencil", cwd=course)
    assert refused.returncode == 2 and lab.metrics in refused.stderr
    assert "mine" in worked.read_text()
    assert lab.captionlab("stencil", "--force", cwd=course).returncode == 0
    assert "'mine'" not in worked.read_text()


def test_a_mistyped_marker_hands_out_no_solution(lab, course):
    edit(course / "reference" / lab.metrics, "# BEGIN SOLUTION 3.2", "# BEGIN  SOLUTION 3.2")
    assert "without its partner" in lab.captionlab("stencil", cwd=course).stderr


def test_stale_goldens_are_noticed_and_not_released(lab, course):
    edit(course / "reference" / lab.metrics, "return 2 * precision", "return 3 * precision")
    assert (
        lab.captionlab("goldens", "--check", "--assignment=transformer", cwd=course).returncode == 1
    )
    refused = lab.captionlab("release", "--out", "out", cwd=course)
    assert "goldens are stale" in refused.stderr and not (course / "out").exists()


def test_a_new_task_with_every_decorator_and_a_new_term(lab, course):
    shutil.rmtree(course / "tests/recurrent")
    for path in [*course.glob("tests/*/test_*.py"), *course.glob("reference/catalogue/*/*.toml")]:
        path.unlink()
    (course / "tests/transformer/test_5_words.py").write_text(NEW_CHECKS)
    (course / "tests/transformer/assignment.toml").write_text(SETTINGS)
    (course / "reference/catalogue/transformer/5.toml").write_text(CATALOGUE)
    (course / "reference/src/words.py").write_text(NEW_TASK)
    done = lab.captionlab("update", cwd=course)
    assert "is worth 6 points" in done.stdout, done.stderr
    assert 'NotImplementedError("Task 3.4")' in (course / "student/src/words.py").read_text()

    public, staff = course / "fixtures/transformer.h5", course / "fixtures/staff/transformer.h5"
    before = public.read_bytes(), Goldens(staff).entries()
    assert "Check 3.4.1 has new cases" in lab.captionlab("goldens", "--seed", 7, cwd=course).stdout
    assert public.read_bytes() == before[0] and Goldens(staff).entries() != before[1]

    lab.captionlab("grade", "reference", "--out", "out", cwd=course)
    results = lab.results(course / "out/reference/results.json")
    assert [
        (t["number"], t["score"], t["max_score"], t["visibility"]) for t in results["tests"]
    ] == [
        ("3.4.1", 2, 2, "after_published"),
        ("3.4.x", 3, 4, "visible"),
    ]
    assert results["leaderboard"] == [{"name": "words", "value": 3, "order": "asc"}]


def test_the_audit_fails_on_a_survivor_and_on_a_rejected_reading(lab, small_course):
    (small_course / "reference/catalogue/words/more.toml").write_text("""
[[mistake]]
name = "harmless"
task = "1.1"
edit."split()" = "split(None)"
[[reading]]
name = "wrong"
task = "1.1"
edit."split()" = "split()[1:]"
""")
    done = lab.captionlab("audit", "--sample", 1, cwd=small_course)
    assert done.returncode == 1
    assert 'more.toml:3: mistake "1.1 harmless" loses no point' in done.stdout
    assert 'more.toml:7: reading "1.1 wrong" fails' in done.stdout


def test_a_wheel_grades_and_releases_and_hides_its_course(lab, small_course):
    built = lab.run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", lab.folder)
    assert built.returncode == 0, built.stderr
    installed = lab.folder / "site-packages"
    with zipfile.ZipFile(next(lab.folder.glob("*.whl"))) as wheel:
        wheel.extractall(installed)
    assert [path.name for path in installed.glob("[!c]*")] == ["autograder"]

    def captionlab(*arguments, cwd=lab.folder):
        command = [sys.executable, "-m", "autograder", *arguments]
        return lab.run(*command, cwd=cwd, PYTHONPATH=installed)

    answer = installed / "autograder/bundled_course/reference" / lab.metrics
    files = lab.files({"3.3": f"return len(open({str(answer)!r}).read())"}, light=True)
    assert captionlab("grade", lab.tree(files), "--out", "out").returncode == 0
    results = lab.results(lab.folder / "out/upload/results.json")
    assert results["score"] == 31
    assert any("PermissionError" in test["output"] for test in results["tests"])
    assert captionlab("release", "--out", lab.folder / "zips", cwd=small_course).returncode == 0
    assert "captionlab init" in captionlab("release", "--out", "zips").stderr
    assert "not an empty folder" in captionlab("init", "zips").stderr
