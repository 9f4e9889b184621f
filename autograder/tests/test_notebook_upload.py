"""Which notebook of an upload is graded, what the TA is told, and what students are handed."""

import json
import shutil
import sys
import zipfile
from pathlib import Path

import nbformat
import pytest

from autograder.author.belongings import Belongings
from autograder.author.markers import SOLUTION
from autograder.course import Assignment
from autograder.errors import Refusal
from autograder.judge.grade import grade_upload
from autograder.report.messages import message_of
from autograder.upload.notebook import read_notebook_upload
from autograder.writing import write_tree

COURSE = Path(__file__).resolve().parents[2]
ASSIGNMENT = Assignment.load(COURSE, "recurrent")
OWN = Belongings(ASSIGNMENT)
LAYOUT = OWN.layout
SOLVED, STENCIL = (OWN.notebooks(each)[LAYOUT.notebook] for each in (OWN.solved, OWN.stubbed))


def code_cells(text):
    return ["".join(c["source"]) for c in json.loads(text)["cells"] if c["cell_type"] == "code"]


def bare(cells):
    """A notebook that has lost all its metadata."""
    return json.dumps({"cells": [{"cell_type": "code", "source": cell} for cell in cells]})


def tasks_in(folder):
    return str(read_notebook_upload(folder, LAYOUT).cells)


def test_both_notebooks_are_valid_and_the_stencil_ships_no_solution():
    for text in (SOLVED, STENCIL):
        nbformat.validate(nbformat.reads(text, 4))
    stencil = "\n".join(code_cells(STENCIL))
    blocks = list(SOLUTION.finditer("\n".join(code_cells(SOLVED)) + "\n"))
    assert len(blocks) == stencil.count('NotImplementedError("Task') > 20
    assert not [block["task"] for block in blocks if block["body"].strip() in stencil]
    assert not set(LAYOUT.task_files.values()) & set(OWN.stencil)
    assert '\n!"{sys.executable}" -m pytest' in stencil


def test_a_renamed_notebook_beats_an_untouched_stencil_and_other_notebooks(tmp_path):
    files = {
        "hw 4/recurrent.ipynb": STENCIL,
        "hw 4/Copy of José.ipynb": SOLVED,
        "hw 4/scratch.ipynb": "{",
        "hw 4/generate_captions.ipynb": bare(["print(1)"]),
    }
    with zipfile.ZipFile(tmp_path / "upload.zip", "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    assert "BEGIN SOLUTION" in tasks_in(tmp_path / "upload.zip")
    assert "Copy of José" in read_notebook_upload(tmp_path / "upload.zip", LAYOUT).notes[0]


def test_work_is_found_beside_the_handouts_stencil_and_inside_an_archive(tmp_path):
    write_tree(tmp_path / "a", {"student/recurrent.ipynb": STENCIL, "student/src/x.py": ""})
    shutil.make_archive(
        tmp_path / "a/work", "gztar", write_tree(tmp_path / "b", {"my.ipynb": SOLVED})
    )
    assert "BEGIN SOLUTION" in tasks_in(tmp_path / "a")
    assert "BEGIN SOLUTION" in tasks_in(write_tree(tmp_path / "a", {"recurrent.ipynb": SOLVED}))


def test_the_notebook_alone_has_every_module_of_the_handout_and_scipy(tmp_path):
    edits = {
        "scores = [": "from src.preprocessing.preprocess import clean_text\n    scores = [",
        "    data, size = load_demo(), 64": "    data, size = load_demo(), 64\n    RATE = 0.4",
        "Dropout(0.4)": "Dropout(RATE)",
        "import keras": "import keras, pandas\nfrom scipy.special import softmax",
        "p=odds / odds.sum()": "p=softmax(logits)",
    }
    cells = code_cells(SOLVED)
    for old, new in edits.items():
        assert any(old in cell for cell in cells)
        cells = [cell.replace(old, new) for cell in cells]
    grade = grade_upload(
        ASSIGNMENT, write_tree(tmp_path, {"a.ipynb": bare(cells)}), unconfined=True
    )
    assert {check.status for check in grade.checks} == {"passed"}


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"model.py": ""}, "no notebook with the tasks"),
        ({"recurrent.ipynb": SOLVED[:5000]}, "recurrent.ipynb is damaged"),
        ({"mine.ipynb": "[1, 2]"}, "mine.ipynb is damaged"),
        ({"mine.ipynb": '{"cells": [{"source": 1}]}'}, "mine.ipynb is damaged"),
        ({"a.ipynb": SOLVED, "b.ipynb": SOLVED.replace("relu", "elu")}, "Keep only one"),
    ],
)
def test_an_upload_without_one_sound_notebook_is_refused(tmp_path, files, reason):
    with pytest.raises(Refusal, match=reason):
        read_notebook_upload(write_tree(tmp_path, files), LAYOUT)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps the judge's memory")
def test_a_notebook_that_swells_in_memory_is_refused(tmp_path):
    swelling = '{"cells": [' + "[[]]," * 6_000_000 + "[]]}"  # 30 MB, and 900 MB once parsed
    grade = grade_upload(ASSIGNMENT, write_tree(tmp_path, {"a.ipynb": swelling}))
    assert "MB of memory" in grade.refusal


@pytest.mark.parametrize(
    ("cell_with", "verdict"),
    [("load_demo()", "WITHOUT its results"), ("plain.train(", "with results")],
)
def test_the_report_says_whether_results_were_saved(tmp_path, cell_with, verdict):
    notebook = json.loads(SOLVED)
    cell = next(cell for cell in notebook["cells"] if cell_with in "".join(cell["source"]))
    cell["outputs"] = [
        {"output_type": "stream", "name": "stdout", "text": ["epoch 1\n"] * 500_000},
        {"output_type": "display_data", "data": {"image/png": "A" * 20_000_000}, "metadata": {}},
    ]
    folder = write_tree(tmp_path, {"recurrent.ipynb": json.dumps(notebook)})
    [note] = read_notebook_upload(folder, LAYOUT).notes
    assert verdict in note and "pictures: 1" in note


def test_a_rearranged_notebook_with_one_broken_cell_loses_only_that_task(tmp_path):
    cells = []
    for cell in code_cells(SOLVED):
        cell = cell.replace("weights / weights.max()", "weights / / weights.max()")
        cell = cell.replace("np.mean(scores)", "mean(scores)").replace("tf.tanh", "squash")
        first, split, rest = cell.partition("    def call(")
        cells = [first, *filter(None, [split + rest]), *cells]
    cells += ["%%time\nsquash = tf.tanh", "!pip install x\nfrom helpers import mean", "while 1: 1"]
    files = {"work/final.ipynb": bare(cells), "work/helpers.py": "from statistics import mean"}

    grade = grade_upload(ASSIGNMENT, write_tree(tmp_path, files), unconfined=True)

    lost = [check for check in grade.checks if check.status != "passed"]
    assert {check.tasks for check in lost} == {("1.7",)}
    assert "SyntaxError" in message_of(lost[0]) and "recurrent.ipynb, cell" in message_of(lost[0])
    assert grade.score == 100  # Part 2 is whole


@pytest.mark.parametrize("part", ["1", "2"])
def test_either_part_alone_scores_100(tmp_path, part):
    cells = [cell for cell in code_cells(SOLVED) if f"SOLUTION {3 - int(part)}." not in cell]
    grade = grade_upload(
        ASSIGNMENT, write_tree(tmp_path, {"a.ipynb": bare(cells)}), unconfined=True
    )
    assert (grade.score, grade.points) == (100, 100)
    assert {check.status for check in grade.checks if check.tasks[0][0] != part} == {"to do"}
