"""No student is lost, merged or split, however a class was downloaded. All names are made up."""

import shutil
import zipfile
from pathlib import Path

import pytest

UUID = "0b1e6c1a-7f0e-4c55-9d53-1f6a4f3e2b7c"
HELPED = "from helpers import count\ndef count_words(text): return count(text)\n"


def tarball(book):
    folder = book.lab.tree({"count.py": book.RIGHT}, "loose")
    return Path(shutil.make_archive(folder, "gztar", folder)).read_bytes()


def downloads(book):
    right, half, wrong = book.RIGHT, book.HALF, book.WRONG
    helpers = right.replace("count_words", "count")
    return {
        "canvas": (
            {
                "doejane_LATE_41_907_count-1.py": HELPED,
                f"doejane_LATE_41_908_helpers-{UUID}.py": helpers,
                "doejane_LATE_41_909_report.pdf": "",
                "leesam_42_910_upload-2.zip": book.packed(half),
                "team_1_43_911_count.py": right,
                "team_2_44_912_count.py": wrong,
                "parkkim_45_913_1_final.zip": book.packed(right),
                "roypia_47_915_hw.tar-1.gz": tarball(book),
                "nunezzoe_46_link.html": "",
                "LATE_anon_x7Kq2_914_count.py": half,
            },
            {"doejane": "2", "leesam": "1", "team_1": "2", "team_2": "0", "parkkim": "2"}
            | {"nunezzoe": "0", "roypia": "2", "anon_x7Kq2": "1"},
        ),
        "moodle": (
            {
                "Jane Doe_52_assignsubmission_file_/src/count.py": right,
                "Jane Doe_52_assignsubmission_onlinetext_/onlinetext.html": "",
                "Sam Lee_53_assignsubmission_file/upload.zip": book.packed(half),
                "Kim Park_54_assignsubmission_file_count.py": HELPED,
                "Kim Park_54_assignsubmission_file_helpers.py": helpers,
                "Team A_7_assignsubmission_file/count.py": wrong,
            },
            {"Jane Doe": "2", "Sam Lee": "1", "Kim Park": "2", "Team A": "0"},
        ),
        "clones": (
            {"ann/.git/HEAD": "", "ann/src/count.py": right, "final/.git/HEAD": ""}
            | {"final/count.py": half, "cy/.git/HEAD": "", "cy/README.md": ""},
            {"ann": "2", "final": "1", "cy": "0"},
        ),
        "plain": (
            {"ann/src/count.py": right, "bo.zip": book.packed(half), "cy/essay.pdf": ""},
            {"ann": "2", "bo": "1", "cy": "0"},
        ),
        "brightspace": (
            {
                "31-640 - Jane Doe - Jan 2, 2030 1104 AM/count.py": wrong,
                "31-640 - Jane Doe - Jan 2, 2030 304 PM/count.py": right,
                "32-640 - Sam Lee - Jan 1, 2030 304 PM/count.py": half,
                "33-640 - Al Ng - Okt 1, 2030 304 PM/count.py": half,
                "index.html": "",
            },
            {"Jane Doe": "2", "Sam Lee": "1", "Al Ng": "1"},
        ),
        "blackboard": (
            {
                "Words_jdoe_attempt_2030-01-02-15-04-05.txt": "",
                "Words_jdoe_attempt_2030-01-02-15-04-05_count.py": right,
                "Words_jdoe_attempt_2030-01-01-15-04-05_count.py": wrong,
                "Words_slee_attempt_2030-01-02-15-04-05_count.py": half,
            },
            {"jdoe": "2", "slee": "1"},
        ),
    }


@pytest.mark.parametrize(
    ("kind", "form"),
    [
        *(("canvas", form) for form in ("folder", "zip", "one by one")),
        *(("moodle", form) for form in ("zip", "one by one")),
        *(("clones", form) for form in ("folder", "wrapped zip")),
        *(("plain", form) for form in ("folder", "wrapped gztar")),
        *((kind, "zip") for kind in ("brightspace", "blackboard")),
    ],
)
def test_each_student_gets_one_row(lab, book, kind, form):
    files, expected = downloads(book)[kind]
    folder = lab.tree(files | {"__MACOSX/._x_1_2_count.py": "", ".DS_Store": ""}, "wrapper/class")
    if form == "one by one":
        paths = sorted(folder.glob("[!_.]*"))
    elif form == "folder":
        paths = [folder]
    else:
        root = folder.parent if "wrapped" in form else folder
        paths = [shutil.make_archive(lab.folder / "download", form.split()[-1], root)]
    book.grade(*paths)
    assert book.totals() == expected
    if kind == "canvas":
        late = {row["name"] for row in book.table() if "late" in row["status"]}
        ids = {row["Student"]: row["ID"] for row in book.table("canvas.csv")}
        assert late == {"doejane", "anon_x7Kq2"}
        assert (ids["team_1"], ids["parkkim"], len(ids)) == ("43", "45", 7)


def test_parent_folders_tell_uploads_of_one_name_apart(book):
    def upload(folder, text):
        return book.write(f"{folder}/upload.zip", book.packed(text))

    book.grade(upload("a", book.RIGHT), upload("b", book.HALF))
    book.grade(upload("c", book.WRONG))
    assert book.totals() == {"a/upload": "2", "b/upload": "1", "c/upload": "0"}
    book.grade(upload("late/c", book.RIGHT), upload("x/d", book.HALF), upload("y/d", book.WRONG))
    assert [*book.totals().items()][2:] == [
        ("c/upload", "2"),
        ("x/d/upload", "1"),
        ("y/d/upload", "0"),
    ]


def test_names_with_dates_are_no_canvas_download(book):
    texts = {"jane_2027_10_12": book.RIGHT, "john_2027_10_13": book.HALF}
    book.grade(*(book.write(f"{name}.zip", book.packed(text)) for name, text in texts.items()))
    assert book.totals() == {"jane_2027_10_12": "2", "john_2027_10_13": "1"}


def test_a_damaged_member_spoils_one_student_until_it_is_downloaded_again(lab, book):

    with zipfile.ZipFile(path := lab.folder / "class.zip", "w") as archive:
        archive.writestr("ann_1_11_count.py", book.RIGHT)
        archive.writestr("bo_2_12_count.py", book.HALF)
    sound = path.read_bytes()
    path.write_bytes(sound.replace(b"or 7", b"or 8"))
    assert "bo_2_12_count.py is damaged: Bad CRC" in book.grade(path, status=2)
    assert "Left out of canvas.csv" in book.grade(status=2)
    assert book.totals() == {"ann": "2", "bo": ""} and len(book.table("canvas.csv")) == 1
    path.write_bytes(sound)
    book.grade()
    assert book.totals() == {"ann": "2", "bo": "1"}


def test_one_students_versions_are_no_class_and_a_doubtful_folder_gets_no_grade(lab, book):
    stencil = (book.course / "student/src/count.py").read_text()
    ann = lab.tree({"hw2 final/count.py": book.RIGHT, "starter/count.py": stencil}, "ann")
    bo = lab.tree({"alpha/count.py": book.HALF, "beta/count.py": stencil}, "bo")
    assert "unclear whether" in book.grade(ann, bo, status=2)
    assert book.totals() == {"ann": "2", "bo": ""}
    assert "as a class, with 2 uploads" in book.grade(bo)
    assert book.totals() == {"ann": "2", "alpha": "1", "beta": "0"}
    book.grade(bo, "--whole")
    assert book.totals() == {"ann": "2", "bo": "1"}
    assert not (book.out / "alpha/results.json").exists()


def test_each_member_of_a_group_keeps_their_latest_upload(lab, book):
    def export(folder, name, people, text):
        listed = "".join(f"  - {{':name': {each}, ':email': {each}@x.edu}}\n" for each in people)
        files = {"submission_metadata.yml": f"{name}:\n  :submitters:\n{listed}"}
        return lab.tree(files | {f"{name}/count.py": text}, folder)

    book.grade(export("first", "submission_1", ["ann", "bo"], book.HALF))
    book.grade(export("second", "submission_5", ["ann"], book.RIGHT))
    book.grade(export("third", "submission_1", ["cy"], book.WRONG))
    assert book.totals() == {"ann": "2", "bo": "1", "cy": "0"}


def test_no_name_leaves_the_book_or_takes_one_of_its_files(lab, book):
    files = {f"{name}/count.py": book.RIGHT for name in ("grades.csv", "Ann", "ann", "a\nb", "=1")}
    book.grade(lab.zip(files | {"../up/count.py": book.HALF}, "class.zip"))
    folders = {row["submission"].lower() for row in book.table()}
    assert folders == {"grades-csv", "ann", "ann-2", "a-b", "'=1", "up"}
