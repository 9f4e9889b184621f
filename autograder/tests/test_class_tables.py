"""Rosters, adjustments, and the tables that go back to a platform. All names are made up."""

import re

import pytest

from autograder.errors import GraderFault
from autograder.gradebook.roster import Roster

CANVAS = """﻿Student;ID;SIS User ID;SIS Login ID;Section;Essay (87);Words (88);Final Score
;;;;;;Manual Posting;
    Points Possible;;;;;10,00;2,00;(read only)
Doe, Jane;41;007;jane@x.edu;A;9,50;;95
Lee, Sam;42;008;sam@x.edu;B;EX;;
Park, Kim;43;009;kim@x.edu;B;;1,00;
Student, Test;99;;abc123;A;;;
"""
MOODLE = """Identifier,Full name,Email address,Status,Group,Grade,Maximum Grade,\
Grade can be changed,Last modified (submission),Last modified (grade),Feedback comments
Participant 52,Jane Doe,jane@x.edu,Submitted,,,2.00,Yes,Monday,-,
Participant 53,Sam Lee,sam@x.edu,Submitted,Team A,,2.00,Yes,Monday,-,
Participant 54,Kim Park,kim@x.edu,Submitted - 2 days late,Team A,,2.00,Yes,Monday,-,- Oral exam
Participant 7,Al Ng,al@x.edu,No submission,,1.00,2.00,Yes,-,Friday,
"""
EXPORT = """submission_1:
  :submitters:
  - {':name': Jane Doe, ':sid': '007', ':email': jane@x.edu}
  - {':name': Sam Lee, ':email': SAM@x.edu}
  :results: {extra_data: {late_percent: 50}}
submission_2:
  :submitters:
  - {':name': Kim Park, ':email': another.kim@x.edu}
"""


@pytest.fixture
def export(lab, book):
    files = {"submission_1/count.py": book.HALF, "submission_2/count.py": book.RIGHT}
    return lab.tree(files | {"submission_metadata.yml": EXPORT}, "export")


def test_an_export_goes_to_canvas_without_a_blank_or_a_guess(book, export):
    said = book.grade(export, "--roster", book.write("canvas.csv", CANVAS))
    assert (
        "Kim Park (submission_2) matches no one" in said and "Handed in nothing: Park, Kim." in said
    )
    assert "Left out of canvas.csv" in said
    assert (book.out / "canvas.csv").read_text().splitlines() == [
        "Student,ID,Section,Words (88)",
        '"Doe, Jane",41,A,0.5',
        '"Lee, Sam",42,B,0.5',
    ]
    book.grade("--canvas-column", "Essay")
    assert [*book.table("canvas.csv")[0]][-1] == "Essay (87)"


def test_moodles_worksheet_is_filled_in_and_a_groups_number_is_no_participants(lab, book):
    files = {"Jane Doe_52_assignsubmission_file/count.py": book.RIGHT}
    files["Team A_7_assignsubmission_file/count.py"] = book.HALF
    book.write("out/adjustments.csv", "student,item,value,comment\nkim@x.edu,1.1,1.5,Regraded")
    assert "nothing: Al Ng" in book.grade(lab.zip(files), "--roster", book.write("m.csv", MOODLE))
    filled = book.table("moodle.csv")
    assert [row["Grade"] for row in filled] == ["2", "1", "1.5", ""]
    assert [row["Last modified (grade)"] for row in filled] == ["-", "-", "-", "Friday"]
    assert re.fullmatch("- Oral exam Adjusted.*Regraded", filled[2]["Feedback comments"])
    assert [row["name"] for row in book.table() if "late" in row["status"]] == ["Kim Park"]


def test_clones_are_matched_by_login_or_team(lab, book):
    texts = {"ann": book.RIGHT, "mary-ann": book.HALF, "red-team": book.RIGHT, "bo-1": book.WRONG}
    for login, text in texts.items():
        lab.tree({"count.py": text, ".git/HEAD": ""}, f"hw-1-submissions/hw-1-{login}")
    roster = "identifier,github_username,github_id,name,group_name\nA1,ann,1,Ann,\nB2,bo,2,Bo,\n"
    roster += "C3,cy,3,Cy,Red Team\nD4,di,4,Di,Red Team\nE5,,,,\n"
    book.grade(lab.folder / "hw-1-submissions", "--roster", book.write("r.csv", roster))
    unmatched = {"hw-1-mary-ann": "1", "hw-1-bo-1": "0"}
    assert book.totals() == {"Ann": "2", "Cy": "2", "Di": "2", "Bo": "", "E5": ""} | unmatched


def test_it_never_guesses_between_two_students_or_two_uploads(lab, book):
    roster = "Name,Email,Upload\nSam Lee,sam1@x.edu,\nSam Lee,sam2@x.edu,\nZoë Núñez,zn@x.edu,\n"
    names = {"sam lee": book.RIGHT, "nunez_zoe": book.HALF, "zn": book.RIGHT}
    uploads = [lab.tree({"count.py": text}, name) for name, text in names.items()]
    said = book.grade(*uploads, "--roster", book.write("r.csv", roster))
    assert "could be Sam Lee (row 2) or Sam Lee (row 3)" in said and "has 2 uploads" in said
    chosen = book.write("r.csv", roster.replace("sam2@x.edu,", "sam2@x.edu,sam lee"))
    book.grade(uploads[2], "--roster", chosen)
    totals = {row["email"]: row["total"] for row in book.table()}
    assert totals == {"sam1@x.edu": "", "sam2@x.edu": "2", "zn@x.edu": "2"}


@pytest.mark.parametrize(
    "text",
    [
        "First Name,Last Name,SID,Email,Role\nJane,Doe,7,j@x.edu,Student\nA,B,1,t@x.edu,TA\n",
        "Our class\n\n NAME \t E-mail \tStudent ID\r\nJane Doe \tj@x.edu\t7\r\n\t\t\r\n",
        "email,id,name\nj@x.edu,7.0,Jane\u00a0Doe\n",
        "Section,SIS Login ID,SIS User ID,ID,Student\n,,,,Points\nA,j@x.edu,7,41,Jane Doe\n",
        "sep=;\nname;email;id;\nJane Doe;j@x.edu;7;\nJane Doe;j@x.edu;7;\n",
        "ID;Name;Matrikel;Adresse;Status;Bewertung;Bestnote;Änderbar;Abgabe;Zuletzt\n"
        "Teilnehmer/in 7;Jane Doe;7;j@x.edu;Abgegeben;;2,00;Ja;Montag;-\n",
    ],
)
def test_a_roster_is_read_as_spreadsheets_save_it(tmp_path, text):
    (path := tmp_path / "roster.csv").write_text(text)
    [student] = Roster(path).students
    who = student.who
    assert (who.name, who.email, who.moodle_id or who.id) == ("Jane Doe", "j@x.edu", "7")


def test_a_plain_table_is_no_worksheet_and_its_namesakes_stay_two(tmp_path):
    rows = "Student ID,First Name,Last Name,Credits,Section,Major,Level\nS1,Al,Kim,3,A,CS,U\n"
    (path := tmp_path / "roster.csv").write_text(rows)
    assert Roster(path).moodle_grade is None
    path.write_text("name,section\nAl Kim,A\nAl Kim,B\n")
    assert len(Roster(path).students) == 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_accents_survive_and_a_guessed_encoding_is_said(tmp_path, encoding):
    (path := tmp_path / "roster.csv").write_bytes("name\r\nZoë Díaz\r\n".encode(encoding))
    roster = Roster(path)
    assert roster.students[0].who.name == "Zoë Díaz"
    assert bool(roster.said) == (encoding == "cp1252")


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"PK\x03\x04\x14\x00\xe1 a workbook", "CSV UTF-8"),
        (b"Jane Doe,j@x.edu\n", "no header"),
        (b"name,id\nJane Doe,1.23E+11\n", "row 2: a spreadsheet has rounded"),
        (b"name,id\n", "lists no student"),
    ],
)
def test_a_roster_that_cannot_be_trusted_is_refused(tmp_path, content, said):
    (path := tmp_path / "roster.csv").write_bytes(content)
    with pytest.raises(GraderFault, match=said):
        Roster(path)


def test_adjustments_last_and_show_wherever_the_grade_does(lab, book, export):
    book.grade(export)
    rows = "Student;Item;Value;Comment\n7;Late;0%;Was <b>ill</b>\nsubmission_1;1,1;1,5;Nearly\n"
    rows += "kim park;report;8;Clear\nJane Doe;Report;3;\n"
    path = book.write("out/adjustments.csv", rows)
    assert "Graded 0" in book.grade()
    book.grade(export)
    assert book.totals() == {"Jane Doe": "4.5", "Sam Lee": "0.75", "Kim Park": "10"}
    assert [row["report"] for row in book.table()] == ["3", "", "8"] and path.read_text() == rows
    jane, sam, kim = ((book.out / row["feedback"]).read_text() for row in book.table())
    assert "Was &lt;b&gt;ill" in jane and "Nearly" in jane and "Clear" in kim
    assert "Nearly" in sam and "ill&lt;" not in sam and "Kim" not in sam
    results = lab.results(book.out / "submission_2/results.json")
    assert results["score"] == 10 and "+8 for report: Clear" in results["output"]
    for name in ("grades.csv", "report.html"):
        assert "Nearly" in (book.out / name).read_text()


def test_a_wrong_adjustment_names_its_row_and_changes_nothing(book, export):
    book.grade(export)
    before = (book.out / "grades.csv").read_bytes()
    for row, said in {
        "nobody,1.1,1,": 'no student or upload is called "nobody"',
        "Sam Lee,1.9,1,": 'there is no task "1.9"',
        "Sam Lee,1-Jan,1,": 'there is no task "1-Jan"',
        "Sam Lee,1.1,+2,": "a task's value replaces its points",
        "Sam Lee,late penalty,10,": '"late penalty" would add points',
        "Sam Lee,late,150,": "150 is out of range",
        'Sam Lee,report,"1,000",': 'the value "1,000" is not a plain number',
        "submission_2,1.1,0,": "row 2 sets 1.1 for Kim Park",
    }.items():
        book.write("out/adjustments.csv", f"student,item,value,comment\nKim Park,1.1,1,\n{row}\n")
        assert f"adjustments.csv, row 3: {said}" in book.grade(status=2)
        assert (book.out / "grades.csv").read_bytes() == before
