"""`captionlab grade` on Gradescope's export, and its two reports."""

import csv
import shutil

import pytest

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


def test_a_second_run_resumes_and_changed_checks_regrade(lab):
    course, files = lab.copy_course(), lab.files(light=True)
    uploads = [lab.tree(files, "a/ann"), lab.tree(files, "b/ann"), lab.zip(files, "bo.zip")]

    def grade():
        return lab.captionlab("grade", *uploads, "--out", lab.folder / "out", cwd=course).stdout

    assert "Graded 3, and kept 0" in grade()
    assert [row["submission"] for row in table(lab)] == ["ann", "ann-2", "bo"]
    shutil.rmtree(lab.folder / "out/bo")
    (uploads[0] / lab.metrics).unlink()
    assert grade().startswith("ann moved from 35 to 20.\nGraded 2, and kept 1")
    (course / "policy.toml").write_text('[transformer.tasks."3.3"]\npoints = 5')
    assert grade().startswith("ann (ann-2) moved from 35 to 36.\nbo moved from 35 to 36.\nGraded 3")


def test_a_straggler_joins_the_class_and_another_assignment_is_kept_out(lab):
    files, out = lab.files(light=True), lab.folder / "out"
    lab.captionlab("grade", lab.tree(files, "ann"), lab.tree({"a.txt": ""}, "bo"), "--out", out)
    done = lab.captionlab("grade", lab.tree(files, "late/bo"), "--out", out)
    assert done.stdout.startswith("bo moved from 0 to 35.\nGraded 1, and kept 1")
    refused = lab.captionlab("grade", "reference", "--out", out, "--assignment=recurrent")
    assert "holds the grades of transformer" in refused.stderr
    assert [(row["name"], row["total"]) for row in table(lab)] == [("ann", "35"), ("bo", "35")]


def test_the_report_in_a_browser(lab, export):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    from playwright.sync_api import sync_playwright

    lab.captionlab("grade", export, "--out", lab.folder / "out")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((lab.folder / "out/report.html").as_uri())
        assert len(requests) == 1 and page.title() == lab.assignment.title
        assert sum(map(int, page.locator("#scores .count").all_inner_texts())) == 4
        assert "67%" in page.locator("#tasks tr", has_text="BLEU").inner_text()

        page.fill("#search", "zoe nunez")
        assert "<img src=x" in page.locator("details:visible").inner_text()
        page.click("#mistakes button")
        assert page.input_value("#search").startswith("3.1 ")
        page.click("details:visible summary")
        assert "<script>" in page.locator("details:visible", has_text="Sam Lee").inner_text()
