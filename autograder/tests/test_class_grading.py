"""A grade book from one run to the next."""

import csv
import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from autograder.tests.conftest import GradeBook

NOTHING = "def test_values(self, student, _=None):"
METADATA = """---
submission_1:
  :submitters:
  - :name: Zoë Núñez
    :sid: '007'
    :email: zoe@example.edu
  - :name: =HYPERLINK("x")
    :sid:
    :email: "<img src=x onerror=alert(1)>"
  :created_at: !ruby/object:ActiveSupport::TimeWithZone
    utc: 2027-03-01 20:00:00.000000000 Z
submission_2:
  :submitters:
  - :name: Sam Lee
    :sid: 12
    :email: sam@example.edu
  :results:
    extra_data:
      late_percent: 50
submission_3:
  :submitters:
  - :name: Kim Park
submission_4:
  :submitters:
  - :name: Eager Al
  :results:
    score: 12.5
    extra_data:
      over_limit: true
"""


@pytest.fixture
def export(lab):
    distinct = lab.files(light=True)
    distinct[lab.metrics] = distinct[lab.metrics].replace("- n + 1)", "- n)")
    distinct[lab.metrics] += "print('</pre><script>document.title = 1</script>')"
    uploads = [lab.files(light=True), distinct, {"notes.pdf": ""}, distinct]
    for number, files in enumerate(uploads, start=1):
        lab.tree(files, f"export/assignment_9_export/submission_{number}")
    return lab.tree({"assignment_9_export/submission_metadata.yml": METADATA}, "export")


def table(lab):
    with (lab.folder / "out/grades.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_a_zipped_export_gives_a_row_for_each_student_and_no_formula(lab, export):
    packed = shutil.make_archive(lab.folder / "submissions", "zip", export)
    done = lab.captionlab("grade", packed, "--out", lab.folder / "out")
    assert done.returncode == 0, done.stderr
    zoe, partner, sam, kim, al = table(lab)
    assert [zoe[key] for key in ("name", "id", "task 3.2", "total")] == [
        "Zoë Núñez",
        "007",
        "8",
        "35",
    ]
    assert (partner["name"], partner["total"]) == ('\'=HYPERLINK("x")', "35")
    alone = lab.grade(export / "assignment_9_export/submission_2")
    assert float(sam["total"]) == alone.score / 2 < 35 / 2
    assert (kim["total"], al["total"]) == ("0", "12.5")
    assert lab.results(lab.folder / "out/submission_2/results.json")["score"] == alone.score / 2


@pytest.mark.slow
def test_only_what_has_changed_is_run_again_and_the_results_are_those_of_a_full_run(lab):
    course, files = lab.copy_course(), lab.files(light=True)
    shutil.rmtree(course / "tests/recurrent")
    files[lab.metrics] = files[lab.metrics].replace("- n + 1)", "- n)") + "print('loaded')\nnope\n"
    files[lab.metrics] = files[lab.metrics].replace(
        "2 * precision", "print(os.getpid()) or precision"
    )
    book = GradeBook(lab, course)

    def edit(path, old, new):
        text = (course / path).read_text()
        assert old in text
        (course / path).write_text(text.replace(old, new, 1))
        assert lab.captionlab("update", cwd=course).returncode == 0

    def results():
        text = (book.out / "ann/results.json").read_text()
        return json.loads(re.sub(r"printed:\\n\d+[\\n\d]*", "", text)) | {"execution_time": 0}

    def process():
        return re.findall(r"printed:\\n(\d+)", (book.out / "ann/results.json").read_text())[0]

    files[lab.metrics] = files[lab.metrics].replace("import math", "import math, os")
    book.grade(lab.tree(files, "ann"))
    first, checks = process(), "tests/transformer/test_3_metrics.py"
    edit(checks, "@weight(0.75)", "@weight(5.75)")
    (course / "policy.toml").write_text('[transformer.tasks."1.1"]\npoints = 17')
    assert "Graded 0, and kept 1" in book.grade()
    assert sum(test["max_score"] for test in results()["tests"]) == 115
    edit("tests/transformer/test_1_tokenizer.py", "def test_values(self, student):", NOTHING)
    assert "Graded 1" in book.grade() and process() == first  # task 3.3 was not run
    edit(checks, 'ngrams = Probe("metrics.ngrams")', 'ngrams = Probe("metrics.ngrams", legend="!")')
    assert "Graded 1" in book.grade() and process() != first  # a faulty file may keep state
    in_parts = results()
    shutil.rmtree(book.out)
    book.grade(lab.folder / "ann")
    assert results() == in_parts


def test_a_straggler_joins_the_class_and_another_assignment_is_kept_out(lab, book):
    uploads = [lab.tree({"count.py": book.RIGHT}, "ann"), lab.tree({"count.py": book.WRONG}, "bo")]
    book.grade(*uploads)
    said = book.grade(lab.tree({"count.py": book.HALF}, "late/bo"))
    assert "bo moved from 0 to 1.\nGraded 1, and kept 1" in said
    assert (book.out / "bo/earlier/1/src/count.py").read_text() == book.WRONG
    assert "Passed over 1" in book.grade(*uploads)
    assert book.totals() == {"ann": "2", "bo": "1"}
    assert "bo moved from 1 to 0" in book.grade(uploads[1])
    assert (
        "holds the grades of words"
        in lab.captionlab("grade", "reference", "--out", book.out).stderr
    )


def test_the_book_regrades_from_its_copies_when_the_downloads_have_gone(lab, book):
    book.grade(ann := book.write("ann.zip", book.packed(book.HALF)))
    ann.unlink()
    book.grade(bo := lab.tree({"count.py": book.RIGHT}, "bo"))
    (bo / "count.py").unlink()
    checks = book.course / "tests/words/test_words.py"
    checks.write_text(checks.read_text().replace('{"text": " "}', '{"text": "a"}'))
    lab.captionlab("update", cwd=book.course)
    assert "Kept the copy of" in book.grade()
    assert book.totals() == {"ann": "2", "bo": "2"}
    assert (book.out / "bo/source/src/count.py").read_text() == book.RIGHT
    assert not (book.out / "bo/source/src/__init__.py").exists()


@pytest.mark.slow
def test_a_notebook_is_regraded_from_its_copy_with_the_same_cell_numbers(lab):
    book = GradeBook(lab, lab.course)
    solved = (lab.course / "reference/recurrent.ipynb").read_text()
    notebook = book.write(
        "class/ann.ipynb",
        solved.replace("# BEGIN SOLUTION 1.5", "oops").replace("# BEGIN SOLUTION 2.6", "oops"),
    )
    book.write("class/bo.ipynb", (lab.course / "student/recurrent.ipynb").read_text())
    alone = lab.captionlab("run", ".", notebook, "--assignment=recurrent").stdout
    book.grade(notebook.parent, "--assignment=recurrent")
    shutil.rmtree(notebook.parent)
    assert "kept 2" in book.grade() and book.totals() == {"ann": "90", "bo": "0"}
    assert (
        re.search(r"cell \d+, line \d+: oops", alone)[0]
        in (book.out / "ann/feedback.html").read_text()
    )


def test_an_edited_table_is_kept_and_a_second_run_waits_for_the_first(lab, book):
    book.grade(lab.tree({"count.py": book.HALF}, "ann"))
    edited = (book.out / "grades.csv").read_bytes().replace(b",1,ann", b",9,ann")
    (book.out / "grades.csv").write_bytes(edited)
    others = [lab.tree({"count.py": book.RIGHT}, name) for name in ("bo", "cy")]
    with ThreadPoolExecutor(2) as threads:
        said = "".join(threads.map(book.grade, others))
    assert said.count("adjustments.csv") == 1
    assert [path.read_bytes() for path in book.out.glob("grades.*.csv")] == [edited]
    assert book.totals() == {"ann": "1", "bo": "2", "cy": "2"}


def test_a_book_of_format_1_opens_whole(lab, book):
    """As the released version wrote it. Two uploads of one name have gone, and an export."""
    here = lab.tree({"count.py": book.RIGHT}, "ann")
    gone = [str(lab.folder / each) for each in ("a/upload.zip", "b/upload.zip", "export.zip")]
    rows = {"ann": ("ann", 1), "upload": ("upload", 2), "upload-2": ("upload", 1)}
    rows |= {"submission_7": ("Sam Lee", 0.5), "submission_8": ("Eager Al", 1.5)}
    lines = ["name,email,id,task 1.1,late percent,total,submission"]
    for folder, (name, total) in rows.items():
        late = 50.0 * (name == "Sam Lee")
        row = {"name": folder, "authors": [{"name": name, "email": "", "id": ""}], "total": total}
        row |= {"report": "As it was.", "out_of": 2, "late_percent": late, "refusal": None}
        row |= {"tasks": {"1.1": ["Words", total * (1 + bool(late)), 2]}, "mistakes": ["1.1 old"]}
        book.write(
            f"out/{folder}/results.json", json.dumps({"score": total, "output": "As it was."})
        )
        if name != "Eager Al":  # past the daily limit
            book.write(f"out/{folder}/row.json", json.dumps({"source": {}, "row": row}))
        lines.append(f"{name},,,,{late:g},{total:g},{folder}")
    book.write("out/grades.csv", "\r\n".join(lines))
    scores = {folder: total for folder, (_, total) in rows.items()}
    stored = {"assignment": "words", "rounds": [[str(here), *gone]], "scores": scores, "format": 1}
    book.write("out/.class.json", json.dumps(stored))

    said = book.grade()
    assert "ann moved from 1 to 2" in said and "edited" not in said
    expected = {"ann": "2", "a/upload": "2", "b/upload": "1", "Sam Lee": "0.5", "Eager Al": "1.5"}
    assert book.totals() == expected
    assert [row["status"].split(",")[0] for row in book.table()] == [
        "graded",
        *["not regraded"] * 4,
    ]
    book.write("out/adjustments.csv", "student,item,value,comment\nSam Lee,late,0,ill")
    book.grade(book.write("b/upload.zip", book.packed(book.RIGHT)))
    assert book.totals() == expected | {"b/upload": "2", "Sam Lee": "1"}
    assert lab.results(book.out / "submission_7/results.json")["score"] == 1
    assert "Words" in (book.out / "upload/feedback.html").read_text().partition("</h1>")[2]
    (book.course / "policy.toml").write_text('[words.tasks."1.1"]\nvisibility = "hidden"')
    book.grade()
    assert "Words" not in (book.out / "upload/feedback.html").read_text().partition("</h1>")[2]
