"""What a student types, what comes back, and how they run a failing case or get a fix."""

import json
import re
import shutil
import sys

import pytest

from autograder.author.catalogue import Entry, edited_reference
from autograder.author.new_assignment import TEMPLATE
from autograder.author.notebooks import build_notebook, script_of
from autograder.author.pack import contents
from autograder.course import Assignment
from autograder.errors import GraderFault
from autograder.goldens import open_layout
from autograder.judge.grade import grade_upload
from autograder.judge.plugin import Grading, terms_for
from autograder.report.messages import message_of
from autograder.report.table import details
from autograder.upload.read import read_upload
from autograder.writing import write_tree

TRIPLED = ("return 2 * precision", "return 3 * precision")
# Stands for TensorFlow, which logs as it loads unless these are set by then.
QUIET = """
from os import environ
from unittest.mock import MagicMock
assert (environ["TF_CPP_MIN_LOG_LEVEL"], environ["TF_ENABLE_ONEDNN_OPTS"]) == ("3", "0")
__getattr__ = lambda name: MagicMock()
"""


@pytest.fixture
def handout(lab, release):
    shutil.unpack_archive(release / "handout.zip", lab.folder / "handout")
    files = lab.edited(lab.metrics, TRIPLED)
    lab.tree({path: files[path] for path in lab.layout.files}, "handout/student")
    return lab.folder / "handout"


def chosen(lab, cwd, *arguments):
    done = lab.pytest(*arguments, "--collect-only", "-q", cwd=cwd)
    return re.findall(r"::Test(\w+)::", done.stdout)


@pytest.mark.parametrize(
    ("words", "checks"),
    [
        ("2.4", ["Block"] * 5),
        ("2.3", ["Block"] * 5),
        ("DecoderBlock", ["Block"] * 5),
        ("3.2.3 or 2.3.1", ["Bleu", "Block"]),
        ("pad_sequences", ["Pad"] * 5),
    ],
)
def test_k_selects_exactly_what_it_names(lab, handout, words, checks):
    assert chosen(lab, handout, "tests/", "-k", words) == checks


def test_a_selection_of_nothing_lists_the_choices(lab, handout):
    done = lab.pytest("tests/", "-k", "2.9", cwd=handout)
    assert re.search(r"2\.3, 2\.4 +2\.4\.1 to 2\.4\.5 +DecoderBlock", done.stdout)
    assert done.returncode == 5


def test_pytest_works_from_the_students_folder_and_with_xdist(lab, handout):
    home = handout / "student"
    assert chosen(lab, home) == chosen(lab, home, "tests/") == chosen(lab, handout, "tests/") != []
    for options in (["-n", "2"], ["-p", "xdist", "-n", "2"]):
        assert re.search(r"Total +13.25/15", lab.pytest(lab.metrics, *options, cwd=home).stdout)


def test_each_task_file_runs_by_itself_and_quietly(lab, handout, monkeypatch):
    for name in ("TF_CPP_MIN_LOG_LEVEL", "TF_ENABLE_ONEDNN_OPTS"):
        monkeypatch.delenv(name, raising=False)
    mocks = write_tree(lab.folder / "mocks", dict.fromkeys(["keras.py", "tensorflow.py"], QUIET))
    student = shutil.copytree(TEMPLATE / "reference", handout / "student", dirs_exist_ok=True)
    for file in [*(student / path for path in lab.layout.files), *student.glob("src/NAME/*.py")]:
        file.write_text(file.read_text() + "from src import hyperparameters\n")
        done = lab.run(sys.executable, file, cwd=handout, PYTHONPATH=mocks)
        assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.slow
def test_two_slips_fit_in_60_lines_and_the_reports_command_runs_the_case(lab, handout):
    (search := handout / "student/src/generation/beam_search.py").write_text("def oops(:\n")
    shown = lab.pytest("tests/", cwd=handout).stdout
    assert len(shown.splitlines()) <= 60 and "WARNING" not in shown
    assert shown.count("SyntaxError") == shown.count("1.5 times") == 1
    assert search.name in shown

    [command] = re.findall(r"in plain Python: python (.*)", shown)
    replayed = lab.run(sys.executable, *command.split(), cwd=handout).stdout
    assert "1.5 times the harmonic mean" in replayed and ">>> compute_f1_score(" in replayed
    (handout / "student" / lab.metrics).write_text("def compute_ngrams(tokens, n): return n / 0")
    crash = lab.run(sys.executable, "reproduce.py", "3.1", cwd=handout).stderr
    assert "metrics.py" in crash and "ZeroDivisionError" in crash and "probes" not in crash


def test_reproduce_shows_the_calls_that_a_verdict_rests_on(lab, handout):
    def shown(check):
        return lab.run(sys.executable, "reproduce.py", check, cwd=handout).stdout

    files = lab.edited(lab.metrics, ("return 0.0\n        log_", "continue\n        log_"))
    write_tree(handout / "student", {lab.metrics: files[lab.metrics]})
    said = shown("3.2")
    assert said.count(">>> ") == 2 and "max_n=4)\n1.0\n" in said and "candidate=[]" in said

    files = lab.edited(lab.metrics, ("brevity_penalty * math", "math"))
    write_tree(handout / "student", {lab.metrics: files[lab.metrics]})
    said = " ".join(shown("3.2").split())
    assert "taken together" in said and "Check 3.2.1 has a single case" in said
    calls = re.findall(r"reference=(\[.*?\]), candidate=(\[.*?\])", said)
    assert any(len(candidate) < len(reference) for reference, candidate in calls)


def test_a_debugger_stops_in_the_students_own_file(lab, handout):
    path = handout / "student" / lab.metrics
    line = path.read_text().partition(TRIPLED[1])[0].count("\n") + 1
    keys = f"b {path}:{line}\nc\np ('seen', reference, candidate)\n"
    command = [sys.executable, "-m", "pdb", "reproduce.py", "3.3.1"]
    done = lab.run(*command, cwd=handout, input=keys)
    assert "('seen', ['a', 'dog'], ['dog'])" in done.stdout


def test_only_a_zip_of_the_students_own_work_runs_unconfined(lab, handout):
    assignment = Assignment.load(handout)

    def admit(upload):
        grading = Grading(assignment, upload, terms_for(assignment, upload, False), False)
        grading.own_work_only = True
        grading.admit(read_upload(upload, open_layout(assignment)))
        return grading.terms.may_run_unconfined

    files = {path: (handout / "student" / path).read_text() for path in lab.layout.files}
    assert admit(lab.zip(files, "own.zip"))
    for change in ({lab.metrics: "import os"}, {"src/helper.py": "import os"}):
        with pytest.raises(GraderFault, match="not the work in student/"):
            admit(lab.zip(files | change, "other.zip"))


def test_an_update_renews_the_checks_and_spares_the_work(lab, small_course):
    def release():
        assert lab.captionlab("update", cwd=small_course).returncode == 0
        return contents(Assignment.load(small_course))

    def on_gradescope():
        command = [sys.executable, "-m", "autograder", "run", ".", home / "student"]
        return lab.run(*command, cwd=source).stdout

    home = write_tree(lab.folder / "home", release()[1])
    work = (small_course / "reference/src/count.py").read_text()
    (home / "student/src/count.py").write_text(work)
    [checks] = small_course.glob("tests/*/test_*.py")
    checks.rename(checks.with_name("test_renamed.py"))
    grader, _, update = release()
    source = write_tree(lab.folder / "source", grader)
    assert "older handout" in on_gradescope()

    write_tree(home, update)
    assert (home / "student/src/count.py").read_text() == work
    assert re.search(r"Total +2/2.* 2 passed", lab.pytest("tests", cwd=home).stdout, re.DOTALL)
    assert re.search(r"Total +2/2", said := on_gradescope()) and "older" not in said


@pytest.mark.parametrize("name", ["transformer", "recurrent"])
def test_an_update_has_all_but_what_students_edit(lab, name):
    assignment = Assignment.load(lab.course, name)
    _, handout, update = contents(assignment)
    layout = open_layout(assignment)
    own = [layout.notebook] if layout.notebook else [*layout.files, "generate_captions.ipynb"]
    assert handout.keys() - update.keys() == {f"student/{p}" for p in [*own, *layout.editable]}
    assert update.items() <= handout.items()
    if layout.notebook:
        version = json.loads(handout[f"tests/{name}/release.json"])["version"]
        assert version.encode() in handout[f"student/{layout.notebook}"]


@pytest.mark.parametrize(
    ("task", "body", "said"),
    [
        (
            "1.4",
            "return np.zeros((len(sequences), max_length))",
            "At [0, 0], expected 5, but got 0",
        ),
        ("3.3", "return [*reference].sort()", "`sort` gives None"),
        ("3.3", "score = len,; return score(reference)", "end in a comma?"),
    ],
)
def test_a_report_shows_what_is_hard_to_see(lab, task, body, said):
    grade = lab.grade(lab.tree(lab.files({task: body})), lab.layout.task_files[task])
    assert said in "".join(map(message_of, grade.checks))


def test_the_error_under_tf_function_is_the_one_that_a_trainer_would_meet(lab):
    assignment = Assignment.load(lab.course, "recurrent")
    edit = {"tf.nn.relu(margin - true[:, None]": "tf.maximum(0, margin - true[:, None]"}
    edit |= {"    true = tf.lin": "    count = len(image_ids)\n    true = tf.lin"}
    entry = Entry("", "2.6", edit=edit)
    files = edited_reference(assignment, open_layout(assignment), entry)
    upload = lab.tree({assignment.notebook: build_notebook(script_of(assignment), files)})
    grade = grade_upload(assignment, upload, only=lambda check: "2.6" in check.tasks)
    said = "".join(map(message_of, grade.checks))
    assert "tf.maximum(0" in said and "len" not in said


@pytest.mark.slow
def test_a_number_that_breaks_a_rule_is_shown_beside_the_references(lab):
    assignment = Assignment.load(lab.course, "recurrent")
    entry = Entry("", "1.2", edit={"losses * real) / tf.reduce_sum(real)": "losses)"})
    upload = lab.tree(edited_reference(assignment, open_layout(assignment), entry))
    grade = grade_upload(assignment, upload, only=lambda check: "1.2" in check.tasks)
    assert re.search(r"Got: [\d.]+, where the staff's solution gets [\d.]+\n", details(grade))


@pytest.mark.slow
def test_reproduce_raises_an_error_that_needs_two_calls(lab, handout):
    file = lab.task_files["2.4"]
    norm = "norm2 = keras.layers.LayerNormalization("
    files = lab.edited(file, (norm, f"{norm}axis=1, "))
    write_tree(handout / "student", {file: files[file]})
    assert "Traceback" in lab.run(sys.executable, "reproduce.py", "2.4.2", cwd=handout).stderr
