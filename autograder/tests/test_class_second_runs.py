"""What happens to a class after its first download. All names are made up."""

import shutil

import pytest

GRADEBOOK = (
    "Student,ID,Section,Words (8)\nAnn Lee,41,A,\nBo Chen,42,A,\nCy Diaz,43,A,{}\nDi Eze,44,A,\n"
)


def canvas(book):
    return {row["Student"]: row["Words (8)"] for row in book.table("canvas.csv")}


def test_fetching_a_download_again_undoes_no_resubmission(lab, book):
    first = {"leeann_41_901_count.py": book.HALF, "chenbo_42_902_count.py": book.HALF}
    book.grade(lab.zip(first, "one.zip"), "--roster", book.write("r.csv", GRADEBOOK.format("")))
    assert "from 1 to 2" in book.grade(book.write("Ann Lee.zip", book.packed(book.RIGHT)))
    overlaid = first | {"chenbo_42_955_count-1.py": book.RIGHT}
    book.grade(lab.tree(overlaid, "two"))
    assert "Passed over 1" in book.grade(lab.zip(first, "one (1).zip"))
    assert canvas(book) == {"Ann Lee": "2", "Bo Chen": "2"}


def test_an_export_that_is_overwritten_takes_in_who_resubmitted(lab, book):
    for name, text in {"submission_1": book.HALF, "submission_2": book.RIGHT}.items():
        metadata = f"{name}:\n  :submitters:\n  - {{':name': Bo, ':email': bo@x.edu}}\n"
        book.grade(lab.zip({"submission_metadata.yml": metadata, f"{name}/count.py": text}))
    assert book.totals() == {"Bo": "2"}


def test_a_canvas_group_lasts_through_a_fresh_gradebook(lab, book):
    roster = "Student,ID,Section,Words (8),group\nAnn Lee,41,A,,Team 1\nBo Chen,42,A,,Team 1\n"
    download = lab.zip({"team1_41_901_count.py": book.RIGHT, "diazcy_43_902_count.py": book.HALF})
    book.grade(download, "--roster", book.write("r.csv", roster))
    said = book.grade("--roster", book.write("r.csv", GRADEBOOK.format("1.75")))
    assert "replaces grades that the roster has: Cy Diaz (1.75)" in said
    assert canvas(book) == {"Ann Lee": "2", "Bo Chen": "2", "Cy Diaz": "1"}
    excusing = book.write("r.csv", GRADEBOOK.format("EX"))
    assert "excused" in book.grade("--roster", excusing)
    assert "excused" in book.grade("--canvas-column", "Words (8)")
    assert [*canvas(book)] == ["Ann Lee", "Bo Chen"]


def test_no_total_is_exported_for_one_whose_upload_may_yet_be_found(lab, book):
    rows = "student,item,value\nAnn Lee,report,9\nBo Chen,late,0\nCy Diaz,1.1,0.5\n"
    book.write("out/adjustments.csv", rows)
    uploads = [lab.tree({"count.py": book.RIGHT}, name) for name in ("annie", "Cy Diaz")]
    said = book.grade(*uploads, "--roster", book.write("r.csv", GRADEBOOK.format("")))
    assert "Cy Diaz less for 1.1 than their code earns" in said
    assert canvas(book) == {"Cy Diaz": "0.5"}
    book.grade("--remove", "annie")
    assert "Removed: annie" in book.grade(*uploads)
    assert canvas(book) == {"Ann Lee": "9", "Cy Diaz": "0.5"}
    book.grade("--restore", "annie")
    assert book.totals()["annie"] == "2"


@pytest.mark.parametrize(
    ("folders", "beside", "expected"),
    [
        ("student1 student2", "", "student1 student2"),
        ("hw3_1001 hw3_1002", "", "hw3_1001 hw3_1002"),
        ("a b c d e", "count.py", "a b c d e count"),
        ("captioning", "run_1_64_loss.png run_2_64_loss.png weights.zip", "subs"),
        ("src mine_old", "run_1_64_plot.py run_2_64_plot.py", "subs"),
        ("src a b c d e", "", None),
        ("ann_2026_10_hw bo", "", "ann_2026_10_hw bo"),
        ("upload1 upload2", "", None),
        ("ann bo", ".git/HEAD", None),
        ("ann bo", "count.py", None),
    ],
)
def test_a_folder_is_a_class_or_one_upload_or_gets_no_grade(lab, book, folders, beside, expected):
    weights = lab.zip({"model.h5": ""}).read_bytes()
    files = {name: weights if ".zip" in name else book.RIGHT for name in beside.split()}
    subs = lab.tree(files | {f"{name}/count.py": book.RIGHT for name in folders.split()}, "subs")
    said = book.grade(subs, status=0 if expected else 2)
    assert book.totals() == (dict.fromkeys(expected.split(), "2") if expected else {"subs": ""})
    assert ("unclear" in said) == (not expected)


def test_a_small_folder_inside_a_class_waits_to_be_explained(lab, book):
    names = ("ann", "bo", "late/cy", "late/di")
    subs = lab.tree({f"{name}/count.py": book.RIGHT for name in names}, "subs")
    assert "cy and di each hold work" in book.grade(subs, status=2)
    book.grade(*subs.glob("late/*"))
    book.grade(subs)
    assert book.totals() == dict.fromkeys(["ann", "bo", "cy", "di"], "2")


def test_a_download_that_is_cut_short_is_no_student(lab, book):
    path = lab.zip({"leeann_41_901_count.py": book.RIGHT, "chenbo_42_902_count.py": book.HALF})
    path.write_bytes(path.read_bytes()[:150])
    assert "is a class's download, and is damaged" in book.grade(path, status=2)


def test_a_book_among_the_uploads_writes_into_none_of_them(lab, book):
    ann = lab.tree({"count.py": book.HALF}, "out/ann")
    book.grade(ann)
    (ann / "count.py").write_text(book.RIGHT)
    book.grade(ann)
    assert book.totals() == {"ann": "2"} and [*ann.iterdir()] == [ann / "count.py"]
    assert "a folder of its own" in book.grade(book.out, status=2)


def test_a_clone_keeps_its_login_and_an_unpacked_copy_is_no_second_upload(lab, book):
    for login in ("anngh", "bogh"):
        lab.tree({"count.py": book.RIGHT, ".git/HEAD": ""}, f"clones/hw3-{login}")
    roster = book.write("r.csv", "name,github_username\nAnn,anngh\nBo,bogh\n")
    book.grade(lab.folder / "clones", "--roster", roster)
    book.grade(ann := lab.folder / "clones/hw3-anngh")
    book.grade(lab.zip({"count.py": book.HALF}, "bo.zip"), lab.tree({"count.py": book.HALF}, "bo"))
    shutil.rmtree(ann)
    assert book.totals() == {"Ann": "2", "Bo": "1"}
