"""A TA writes and changes an assignment, and is told of each error by file and line."""

import json
import re
import shlex
import zipfile

import h5py
import pytest

from autograder.course import digest
from autograder.fingerprint import meaning
from autograder.goldens import Goldens, packed_goldens
from autograder.writing import write_tree

SOURCE, CHECKS = "reference/src/count.py", "tests/words/test_words.py"
SETTINGS, CATALOGUE = "tests/words/assignment.toml", "reference/catalogue/words/all.toml"
SOLUTION = "return len(text.split())"


class Author:
    def __init__(self, lab, course):
        self.lab, self.course = lab, course

    def edit(self, path, old, new):
        """With no `old`, adds to the file."""
        text = self.read(path) if (self.course / path).exists() else ""
        assert old in text
        write_tree(self.course, {path: text.replace(old, new, 1) if old else text + new})

    def read(self, path):
        return (self.course / path).read_text()

    def run(self, command, status=0):
        program, *arguments = shlex.split(command, comments=True)
        done = getattr(self.lab, program)(*arguments, cwd=self.course)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def files(self, *patterns):
        paths = (path for pattern in patterns for path in self.course.glob(pattern))
        return {path: path.read_bytes() for path in paths if path.is_file()}

    def score(self, solution):
        upload = self.lab.tree({"count.py": f"def count_words(text):\n    {solution}\n"})
        return float(re.search(r"Total +([\d.]+)/", self.run(f"captionlab run . {upload}"))[1])

    def handout(self, out="dist"):
        with zipfile.ZipFile(self.course / out / "handout.zip") as archive:
            names = (name for name in archive.namelist() if name.startswith("student/"))
            return {name.removeprefix("student/"): archive.read(name) for name in names}

    def follow(self, page):
        """Runs each command of a page of the docs, and adds each listing to the file it names."""
        said = ""
        for kind, block in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", self.read(f"docs/{page}")):
            if kind == "sh":
                said += "".join(map(self.run, block.splitlines()))
            else:
                path, _, text = block.removeprefix("# ").partition("\n")
                self.edit(path, "", text)
        return said


@pytest.fixture
def author(lab, small_course):
    return Author(lab, small_course)


@pytest.mark.slow
def test_the_pages_on_authoring_work_as_written(lab):
    author = Author(lab, lab.empty_course())
    said = author.follow("authoring.md")
    assert "The audit is clean" in said and "give it 23 points" in said
    assert (
        b"| 2.2 | Highway layer | 8 |\n| Total | | 23 |"
        in author.handout("dist/shapes")["README.md"]
    )
    assert lab.results(author.course / "grades/shapes/reference/results.json")["score"] == 23
    author.follow("checks.md")
    assert "worth 27 points" in author.run("captionlab update")
    assert "Two spaces in a row" in author.run("captionlab audit --task 3 --sample 0")


@pytest.mark.slow
def test_a_new_notebook_is_accepted_unedited_and_touches_no_other_assignment(lab):
    author = Author(lab, lab.copy_course())
    others = ("tests/[rt]*/*", "fixtures/**/[rt]*.h5", "reference/catalogue/[rt]*/*")
    before = author.files(*others)
    author.run("captionlab new hw-1 --notebook")
    assert "transformer: no golden has changed" in author.run("captionlab update")
    assert author.files(*others) == before
    author.run("captionlab audit --assignment hw-1 --sample 1")
    author.run("captionlab release --assignment hw-1 --out dist")
    provided = {"README.md", "src/__init__.py", "src/handout_version.py"}
    assert author.handout().keys() == {"hw_1.ipynb", *provided}
    assert b"len(word)" not in author.handout()["hw_1.ipynb"]


@pytest.mark.parametrize("name", ["words", "Words", "count", "late", "class", "1st", "../up"])
def test_a_name_that_is_taken_or_unfit_writes_nothing(author, name):
    before = author.files("**/*")
    author.run(f"captionlab new {name}", status=2)
    assert author.files("**/*") == before


def test_a_handout_has_its_own_files_and_its_points_follow_the_policy(author):
    table = "Worth 9 points in all.\n\n| Task | Points | Note |\n|-|-|-|\n| 1.1 | 9 | a \\| b |\n"
    table += "| Essay | 0 | |\n"
    files = {
        "tests/words/README.md": table.encode(),
        "tests/other/assignment.toml": b'title = "Other"\ntask_files = ["src/other/*.py"]\n',
        "reference/README.md": b"Another's.",
        "reference/src/other/tasks.py": b"",
        "reference/src/tools/__init__.py": b"from . import deep",
        "reference/src/tools/deep.py": b"",
        "reference/figures/one.png": b"\x89PNG\r\n\xff",
    }
    write_tree(author.course, files)
    author.edit(SOURCE, "\ndef", "import src.tools\ndef")
    author.edit(SETTINGS, "", 'include = ["figures", "catalogue"]')
    assert "worth 2 points" in author.run("captionlab update --assignment words")
    assert author.read("tests/words/README.md") == table.replace("9", "2")
    author.edit(
        "policy.toml", "", '[words.tasks."1.1"]\npoints = 20\n[other.late]\nmax_percent = 5'
    )
    assert "give it 20 points" in author.run("captionlab release --assignment words --out dist")
    handout = author.handout()
    assert handout.pop("README.md") == table.replace("9", "20").encode()
    assert handout.pop("figures/one.png") == files["reference/figures/one.png"]
    modules = "__init__ count handout_version tools/__init__ tools/deep"
    assert handout.keys() == {f"src/{name}.py" for name in modules.split()}
    assert "worth 20 points" in author.run("captionlab update --assignment words")


def test_only_what_a_check_runs_makes_goldens_stale(author):
    author.edit(
        SOURCE, "", "\n\ndef tidy(text):\n    return text\n\n\ndef unused():\n    return 1\n"
    )
    author.edit(SOURCE, "text.split()", "tidy(text).split()")
    author.edit(
        CATALOGUE, 'edit."len(text.split())" = "len(text.split())', 'edit.".split())" = ".split())'
    )
    author.run("captionlab update")
    before = author.files("fixtures/**/*")
    author.edit(SOURCE, "return 1", "return 2  # a note")
    author.edit(SOURCE, "number of words", "count of words")
    author.edit(CHECKS, "", "# a note\n")
    author.run("captionlab stencil")
    author.run("captionlab release --out dist")
    assert b"return 2  # a note" in author.handout()["src/count.py"]
    assert "no golden has changed" in author.run("captionlab update")
    assert author.files("fixtures/**/*") == before

    author.edit(SOURCE, "return text\n", "return text + ' more'\n")
    assert f"{SOURCE} changed" in author.run("captionlab goldens --check", status=1)
    assert "Check 1.1.1 has new cases or results" in author.run("captionlab update")
    by_parts = author.files("fixtures/**/*")
    assert "no golden has changed" in author.run("captionlab goldens")
    assert author.files("fixtures/**/*") == by_parts


def test_a_marker_that_is_moved_into_the_solution_is_noticed(author):
    begin, leak = "    # BEGIN SOLUTION 1.1\n", f"    if text.strip():\n        {SOLUTION}\n"
    author.edit(SOURCE, begin, begin + leak)
    (author.course / CATALOGUE).unlink()
    author.run("captionlab update")
    author.edit(SOURCE, begin + leak, leak + begin)
    assert "gives the stencil points" in author.run("captionlab update", status=2)


def test_no_backup_or_module_of_the_solutions_reaches_students(author):
    author.edit(SETTINGS, "", 'include = ["src/*.py*"]')
    author.edit("reference/src/count.py~", "", author.read(SOURCE))
    assert "count.py~:4: students get this file" in author.run("captionlab stencil", status=2)
    (author.course / "reference/src/count.py~").unlink()
    author.edit("reference/src/staff/solved.py", "", "ANSWER = 1")
    author.edit(SOURCE, "    return", "    import src.staff.solved\n    return")
    assert "No module named 'src.staff" in author.run("captionlab update", status=2)
    assert not author.files("student/src/staff/*")


def test_a_digest_of_code_is_the_same_in_every_python(tmp_path):
    """The value is from Python 3.10."""
    code = "class A(B):\n  n = 0\n  def f(s, *, k=()):\n    for a, b in k: yield f'{a!r:>{b}} é'\n"
    assert meaning(write_tree(tmp_path, {"a.py": code}) / "a.py") == "1212259bf21e3625"


def test_an_edited_check_is_tried_at_once_and_nothing_is_written(author):
    before = author.files("fixtures/**/*")
    author.edit(CHECKS, '{"text": " "}', '{"text": "one more"}')
    assert "as you have edited them" in author.run("pytest tests -k none --submission reference")
    author.edit(CHECKS, '"one more"', "7")
    said = author.run("pytest tests -k none --submission reference", status=1)
    assert f"{CHECKS}:18: test_none" in said and "no attribute 'split'" in said
    assert author.files("fixtures/**/*") == before


def test_readings_outlive_a_rewriting_of_the_reference_and_are_a_setting(author):
    zero, minus_one = SOLUTION, f"{SOLUTION} or -1"
    author.edit(SOURCE, SOLUTION, "return sum(1 for word in text.split(None)) or -1")
    assert "2 of the catalogue's entries edit its earlier" in author.run("captionlab update")
    assert (author.score(zero), author.score(minus_one)) == (2, 2)
    author.edit(SETTINGS, "", 'accept."1.1" = []')
    author.run("captionlab update")
    assert (author.score(zero), author.score(minus_one)) == (1, 2)
    author.score("return len(text.split(' '))")
    assert "two spaces in a row" in author.run(f"captionlab run . {author.lab.folder}/upload")
    author.run("captionlab release --out dist")


def test_goldens_are_not_made_from_readings_of_another_task_than_the_references(author):
    before = author.files("fixtures/**/*")
    author.edit(SOURCE, SOLUTION, "return len({*text.split()})")
    assert f'{CATALOGUE}:3: reading "1.1 none as -1"' in author.run("captionlab update", status=2)
    assert author.files("fixtures/**/*") == before


def test_a_renamed_variable_does_not_spoil_an_edit_that_still_finds_its_text(author):
    author.edit(SOURCE, "    return", "    none = -1\n    return")
    author.edit(CATALOGUE, "or -1", "or none")
    author.run("captionlab update")
    author.edit(SOURCE, "none =", "nothing =")
    author.run("captionlab goldens")
    assert author.score(f"{SOLUTION} or -1") == 2


TASK = "\ndef more():\n    # BEGIN SOLUTION 1.2\n    return 1\n    # END SOLUTION\n"
FREE = '@weight(1)\n@tags("task-1.1")\ndef test_free(student): pass\n'
READY = """from autograder.checks import FunctionChecks
@tags("task-1.1")
class TestMore(FunctionChecks):
    function, points = "count_words", 4
    {} = {{"text": ["a", "b c"]}}
"""
LONG = "return len([word for word in text.split()])"
ERRORS = [
    (SOURCE, "", TASK, f"{SOURCE}:9: task 1.2 has no check"),
    (CHECKS, "task-1.1", "task-7.1", f"{CHECKS}:12: test_some is for task 7.1"),
    (CHECKS, '@tags("task-1.1")', "", f"{CHECKS}:12: test_some names no task"),
    (CHECKS, "", FREE, f"{CHECKS}:23: test_free gives the stencil points"),
    (CHECKS, "", "oops(\n", f"{CHECKS}:21: SyntaxError"),
    (CHECKS, "", "oops\n", f"{CHECKS}:21: NameError"),
    (CHECKS, "", READY.format("input"), f"{CHECKS}:25: TestMore has the unknown setting `input`"),
    (
        SOURCE,
        "    return",
        "    import random; text += ' a' * random.randrange(99)\n    return",
        f"{SOURCE}:4: task 1.1 is not repeatable",
    ),
    (
        SOURCE,
        "    return",
        "    import time; text += ' a' * (time.time_ns() // 999 % 999)\n    return",
        "is not repeatable",
    ),
    (
        SOURCE,
        "    return",
        "    text = count_words.seen = vars(count_words).get('seen', '') + text\n    return",
        "is not repeatable",
    ),
    (
        SOURCE,
        "    # BEGIN",
        f"    {SOLUTION[:-1]} )\n    # BEGIN",
        f"outside its markers, at {SOURCE}:5",
    ),
    (
        SOURCE,
        f"{SOLUTION}\n    # END SOLUTION",
        f"# END SOLUTION\n    {SOLUTION}",
        f"{SOURCE}:4: the markers of task 1.1 hold no",
    ),
    (
        SOURCE,
        f"{SOLUTION}\n    # END SOLUTION",
        "words = text.split()\n    # END SOLUTION\n    return len(words)",
        f"{SOURCE}:7: this line is outside the markers",
    ),
    (
        SOURCE,
        f"{SOLUTION}\n    # END SOLUTION",
        f"{LONG}\n    # END SOLUTION\n# {LONG}",
        f"{SOURCE}:7: students get this file",
    ),
    (
        SOURCE,
        "",
        'def more():\n    """Task 1.2: one."""\n    return 1\n',
        f"{SOURCE}:7: `more` is task 1.2",
    ),
    (SOURCE, "# END SOLUTION", "# END", f"{SOURCE}:4: this marker is without its partner"),
    (SOURCE, "split())", "split()", f"{SOURCE}:5: '(' was never closed"),
    (SOURCE, SOLUTION, "return list(set(text + 'bcdefg'))", "is not repeatable"),
    (
        "reference/src/again.py",
        "",
        TASK.replace("1.2", "1.1"),
        "again.py:3: task 1.1 is in src/count.py too",
    ),
    ("tests/words/probes/own.py", "", TASK, "own.py:3: students get this file as it is"),
    ("tests/words/notes.py", "", "# STAFF ONLY\n", "notes.py:1: students get this file as it is"),
    (CHECKS, "", READY.format("inputs").replace('"b c"', '"b"'), "a constant would pass"),
    (CHECKS, "", READY.format("inputs") + "    forbidden = 'x'", "needs a list for `forbidden`"),
    (CATALOGUE, "differs = true", "options.a = 3", f"{CATALOGUE}:3: `after` is a name"),
    (SETTINGS, "", "pakages = []", f"{SETTINGS}:3: unknown key `pakages`"),
    (SETTINGS, "", 'include = "a.py"', f"{SETTINGS}:3: `include` should be a list"),
    (SETTINGS, "", 'include = ["a.py"]', f"{SETTINGS}:3: reference/ has no a.py"),
    (SETTINGS, "", 'accept."1.1" = ["some"]', f'{SETTINGS}:3: task 1.1 has no reading "some"'),
    (CATALOGUE, "differs", "difers", f"{CATALOGUE}:5: unknown key `difers`"),
    ("policy.toml", "", "[nosuch.late]\n", "policy.toml:14: "),
    (
        "tests/words/README.md",
        "",
        "| Task | Points |\n|-|-|\n| 4.4 | 1 |\n",
        "README.md:3: there is no task 4.4",
    ),
]


@pytest.mark.parametrize(("path", "old", "new", "said"), ERRORS, ids=[each[-1] for each in ERRORS])
def test_an_authors_error_is_named_with_its_file_and_line(author, path, old, new, said):
    before = author.files("fixtures/**/*")
    author.edit(path, old, new)
    assert said in author.run("captionlab update", status=2)
    assert author.files("fixtures/**/*") == before


@pytest.mark.parametrize("command", ["stencil", "goldens", "update", "audit", "release --out d"])
def test_an_unknown_assignment_is_an_error(author, command):
    said = author.run(f"captionlab {command} --assignment nosuch", status=2)
    assert "no assignment 'nosuch'. It has: words" in said


def test_a_course_of_format_1_grades_and_is_brought_up_to_date(author):
    """Its goldens held the layout and digests of whole files, and its settings `leave_out`."""
    write_tree(author.course / "reference/src", {"kept/a.py": "", "left/b.py": ""})
    author.edit(SETTINGS, "", 'leave_out = ["src/left/*"]')
    layout = json.loads(author.read("tests/words/stencil.json"))
    (author.course / "tests/words/stencil.json").unlink()
    fingerprint = {SOURCE: digest(author.read(SOURCE).encode())}
    for name, more in {
        "": {"layout": layout},
        "staff": {"about": {"fingerprint": fingerprint}},
    }.items():
        stored = Goldens(path := author.course / "fixtures" / name / "words.h5")
        path.write_bytes(packed_goldens(stored.seed, stored.entries() | more))
        with h5py.File(path, "r+") as file:
            file.attrs["format"] = 1
    assert "Graded 1" in author.run("captionlab grade reference --out grades")
    author.run("captionlab new more")
    assert "no golden has changed" in author.run("captionlab update --assignment words")
    assert Goldens(path).seed == stored.seed
    author.run("captionlab release --assignment words --out dist")
    assert {*filter(re.compile("src/.*/").match, author.handout())} == {"src/kept/a.py"}
