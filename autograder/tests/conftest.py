"""Submissions for the tests: model-written edits of the reference."""

import csv
import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from autograder.author.belongings import Belongings
from autograder.author.catalogue import Entry, edited_reference
from autograder.author.new_course import copy_course
from autograder.author.pack import contents, zipped
from autograder.author.release import ZIPS
from autograder.author.stencil import Stencil
from autograder.course import Assignment, assignment_names
from autograder.goldens import open_layout
from autograder.judge.grade import grade_upload
from autograder.judge.results import Grade
from autograder.report.messages import messages
from autograder.report.table import summary
from autograder.writing import write_tree

COURSE = Path(__file__).resolve().parents[2]
SMALL_COURSE = {
    "reference/requirements.txt": "",
    "reference/src/__init__.py": "",
    "reference/src/count.py": '''
def count_words(text):
    """Task 1.1: return the number of words."""
    # BEGIN SOLUTION 1.1
    return len(text.split())
    # END SOLUTION
''',
    "reference/catalogue/words/all.toml": """
[[reading]]
name = "none as -1"
task = "1.1"
differs = true
edit."len(text.split())" = "len(text.split()) or -1"
[[mistake]]
name = "single spaces"
task = "1.1"
hint = "What do two spaces in a row give?"
edit."split()" = "split(' ')"
""",
    "tests/words/assignment.toml": 'title = "Words"\ntask_files = ["src/*.py"]\n',
    "tests/words/test_words.py": '''
from gradescope_utils.autograder_utils.decorators import tags, weight
from autograder.checks import Probe

count = Probe("functions.call", function="count_words")

def texts(rng):
    return [{"text": "a  " * int(rng.integers(1, 999))} for _ in range(3)]

@weight(1)
@tags("task-1.1")
def test_some(student):
    """Words are counted."""
    student.matches(count, drawn=texts)

@weight(1)
@tags("task-1.1")
def test_none(student):
    """Spaces are no words."""
    student.matches(count, {"text": " "})
''',
}


class Lab:
    course = COURSE
    assignment = Assignment.load(COURSE)
    layout = open_layout(assignment)
    task_files = layout.task_files
    tokenizer, metrics = task_files["1.1"], task_files["3.1"]

    def __init__(self, folder):
        self.folder = folder

    def files(self, bodies=None, light=False):
        """The reference with other `bodies` for some tasks; if `light`, no file with TensorFlow."""
        entries = [Entry("", task, body={task: body}) for task, body in (bodies or {}).items()]
        files = edited_reference(self.assignment, self.layout, *entries)
        heavy = set(self.layout.files) - {self.tokenizer, self.metrics}
        return {path: text for path, text in files.items() if not (light and path in heavy)}

    def edited(self, file, *pairs, ending=""):
        """The reference with each (old, new) replaced in one file, and `ending` added to it."""
        files = self.files()
        for old, new in pairs:
            assert files[file].count(old) == 1, old
            files[file] = files[file].replace(old, new)
        return files | {file: f"{files[file]}\n{ending}\n"}

    def stencil(self):
        files = Belongings(self.assignment).stencil
        return {path: text.decode() for path, text in files.items() if not path.endswith(".png")}

    def tree(self, files, name="upload"):
        return write_tree(self.folder / name, files)

    def zip(self, files, name="upload.zip"):
        with zipfile.ZipFile(self.folder / name, "w", zipfile.ZIP_DEFLATED) as archive:
            for path, content in files.items():
                archive.writestr(path, content)
        return self.folder / name

    def grade(self, upload, *files):
        only = (lambda check: check.file in files) if files else None
        return grade_upload(self.assignment, upload, only=only)

    def grade_lightly(self, upload):
        """The 35 points that need no TensorFlow."""
        upload = self.tree(upload) if isinstance(upload, dict) else upload
        return self.grade(upload, self.tokenizer, self.metrics)

    def lost(self, grade):
        """All that there is to say of each task that lost points."""
        return {
            task.label: "\n".join(messages(Grade(task.checks)).values())
            for task in grade.tasks
            if task.score < task.points
        }

    def notes(self, grade):
        return [line for line in summary(grade).splitlines() if line.startswith("Note: ")]

    def run(self, *command, cwd=COURSE, input=None, **variables):
        environment = os.environ | {name: str(value) for name, value in variables.items()}
        options = {"cwd": cwd, "env": environment, "input": input, "text": True}
        return subprocess.run([*map(str, command)], capture_output=True, **options)

    def captionlab(self, *arguments, **options):
        return self.run(
            sys.executable, "-m", "autograder", *arguments, PYTHONPATH=COURSE, **options
        )

    def pytest(self, *arguments, **options):
        cache = f"cache_dir={self.folder / 'cache'}"
        return self.run(sys.executable, "-m", "pytest", "-o", cache, *arguments, **options)

    def copy_course(self):
        course = copy_course(self.folder / "course")
        shutil.copytree(COURSE / "fixtures", course / "fixtures")
        Stencil([Assignment.load(course, name) for name in assignment_names(course)]).write()
        return course

    def empty_course(self):
        course = copy_course(self.folder / "course")
        for folder in ("reference", "tests"):
            shutil.rmtree(course / folder)
            (course / folder).mkdir()
        return course

    def course_of(self, files):
        """A course with another assignment in place of ours."""
        done = self.captionlab("update", cwd=(course := write_tree(self.empty_course(), files)))
        assert done.returncode == 0, done.stderr
        return course

    def results(self, path):
        return json.loads(path.read_bytes(), parse_constant=pytest.fail)


class GradeBook:
    """A TA grading the small course. `RIGHT` is worth 2, `HALF` 1, and `WRONG` nothing."""

    RIGHT = "def count_words(text):\n    return len(text.split())\n"
    HALF, WRONG = RIGHT.replace("())", "()) or 7"), RIGHT.replace("())", "()) + 9")

    def __init__(self, lab, course):
        self.lab, self.course, self.out = lab, course, lab.folder / "out"

    def grade(self, *arguments, status=0):
        done = self.lab.captionlab("grade", *arguments, "--out", self.out, cwd=self.course)
        assert done.returncode == status and "Traceback" not in done.stderr, done
        return done.stdout + done.stderr

    def table(self, name="grades.csv"):
        with (self.out / name).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def totals(self):
        totals = [(row["name"], row["total"]) for row in self.table()]
        assert len(totals) == len(dict(totals))
        return dict(totals)

    def write(self, name, text):
        write_tree(self.lab.folder, {name: text})
        return self.lab.folder / name

    def packed(self, text):
        return self.lab.zip({"src/count.py": text}, "packed.zip").read_bytes()


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """A folder with both zips of the default assignment. `release` itself would draw a new seed."""
    out = tmp_path_factory.mktemp("release")
    for name, files in zip(ZIPS, contents(Lab.assignment), strict=True):
        (out / name).write_bytes(zipped(files))
    return out


@pytest.fixture(scope="session")
def small_course_as_made(tmp_path_factory):
    return Lab(tmp_path_factory.mktemp("small")).course_of(SMALL_COURSE)


@pytest.fixture
def book(lab, small_course):
    return GradeBook(lab, small_course)


@pytest.fixture
def small_course(lab, small_course_as_made):
    """One task of two points, which needs no TensorFlow, with a reading and a mistake."""
    return shutil.copytree(small_course_as_made, lab.folder / "small")
