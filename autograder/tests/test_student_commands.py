"""`pytest tests/` in the unpacked handout."""

import io
import re
import shutil
import signal
import subprocess
import sys
import zipfile
from itertools import pairwise

import pytest

from autograder.author.markers import SOLUTION
from autograder.author.pack import contents as zip_contents
from autograder.author.pack import zipped
from autograder.course import Assignment

METRICS_CHECKS = "tests/transformer/test_3_metrics.py"


@pytest.fixture
def handout(lab, release):
    shutil.unpack_archive(release / "handout.zip", lab.folder / "handout")
    return lab.folder / "handout"


def work(lab, bodies=None):
    lab.tree({lab.metrics: lab.files(bodies)[lab.metrics]}, "handout/student")


def test_the_stencil_is_all_to_do_from_any_folder(lab, handout):
    done = lab.pytest("../../tests", cwd=handout / "student/src")
    assert done.returncode == 0, done.stdout
    assert re.search(r"Total +0/100", done.stdout)
    assert "Next: write task 1.1" in done.stdout
    assert "NotImplementedError" not in done.stdout and "provided code" not in done.stdout.lower()


def test_the_reference_scores_100_where_workers_are_spawned(lab, handout):
    lab.tree(lab.files(), "handout/student")
    done = lab.pytest("tests/", cwd=handout, CAPTIONLAB_START="spawn")
    assert re.search(r"Total +100/100", done.stdout), done.stdout


def test_a_failure_shows_the_students_frame_and_pytests_options_select(lab, handout):
    work(lab, {"3.3": "print('here'); return 1 / 0"})
    done = lab.pytest(METRICS_CHECKS, "-x", cwd=handout)
    assert "1 failed, 12 passed" in done.stdout
    assert re.search(rf"at {lab.metrics}, line \d+: print", done.stdout)
    assert "here\n" in done.stdout and "autograder/" not in done.stdout
    assert "Next: fix task 3.3 in src/evaluation/metrics.py" in done.stdout
    again = lab.pytest(f"{METRICS_CHECKS}::TestF1::test_edges", cwd=handout).stdout
    assert "Start with check 3.3.5" in again and "not your whole score" in again
    assert "2 failed" in lab.pytest("tests/", "--lf", cwd=handout).stdout
    assert "7 passed" in lab.pytest("tests/", "-k", "Bleu", cwd=handout).stdout


@pytest.mark.parametrize(("option", "body"), [("-s", "breakpoint(); pass"), ("--pdb", "1 / 0")])
def test_the_debugger_opens_in_the_students_frame(lab, handout, option, body):
    work(lab, {"3.1": body})
    keys = "p ('n is', n)\n" + "c\n" * 50
    done = lab.pytest(METRICS_CHECKS, "-k", "test_keys", option, cwd=handout, input=keys)
    assert "('n is', 2)" in done.stdout


def test_quitting_the_debugger_ends_the_run(lab, handout):
    work(lab, {"3.1": "breakpoint(); pass"})
    done = lab.pytest(METRICS_CHECKS, "-s", cwd=handout, input="q\n" * 50)
    assert done.stdout.count("(Pdb)") == 1 and "You quit the debugger" in done.stdout


def test_watching_checks_the_saved_file_again(lab, handout):
    command = [sys.executable, "-m", "pytest", "tests/", "--watch", "--color=yes"]
    with subprocess.Popen(command, cwd=handout, stdout=subprocess.PIPE, text=True) as watcher:

        def report():
            lines = []
            for line in watcher.stdout:
                lines.append(line)
                if line.startswith("Checked"):
                    break
            return "".join(lines)

        try:
            assert re.search(r"Total +0/100", report())
            work(lab)
            assert re.search(rf"Total +15/100.*Checked {lab.metrics}", shown := report(), re.DOTALL)
            assert "\x1b[32m3.1 " in shown
        finally:
            watcher.send_signal(signal.SIGINT)
    assert watcher.returncode == 0


def test_another_tensorflow_than_the_graders_is_noted(lab, handout):
    (handout / "requirements/pins.txt").write_text("tensorflow-cpu==9.9\nkeras==8.8\n")
    assert "the grader has 9.9" in lab.pytest(METRICS_CHECKS, cwd=handout).stdout


@pytest.mark.skipif(sys.version_info < (3, 11), reason="needs a newer Python than the grader's")
@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("try: pass\nexcept* ValueError: pass", r"`except\*` on Python 3.10"),
        ("import math; math.cbrt(8)", "'math.cbrt' member is new in 3.11"),
    ],
)
def test_code_that_the_graders_python_would_reject_is_named_at_home(lab, handout, line, said):
    work(lab)
    assert "Warning" not in lab.pytest(METRICS_CHECKS, cwd=handout).stdout
    with (handout / "student" / lab.metrics).open("a") as file:
        file.write(line)
    shown = lab.pytest(METRICS_CHECKS, cwd=handout).stdout
    assert re.search(rf"{lab.metrics}, line \d+ will fail on Gradescope.*{said}", shown)
    assert "All these checks pass" not in shown


@pytest.mark.parametrize("name", ["transformer", "recurrent"])
def test_the_handout_holds_nothing_that_is_for_staff(lab, name):
    import h5py

    assignment = Assignment.load(lab.course, name)
    with zipfile.ZipFile(io.BytesIO(zipped(zip_contents(assignment)[1]))) as archive:
        contents = [archive.read(member) for member in archive.namelist()]
        with h5py.File(archive.open(f"fixtures/{name}.h5")) as goldens:
            groups = [goldens, *(each for each in goldens.values() if isinstance(each, h5py.Group))]
            contents += [e[()].tobytes() for g in groups for e in g.values() if hasattr(e, "shape")]
    shipped = b"\n".join(contents).decode(errors="replace").replace("\\n", "\n").replace('\\"', '"')

    def neighbours(text):
        """Pairs of lines: one alone, such as `x = decoder_input`, may be anyone's."""
        lines = [line.strip(' ",') for line in text.splitlines() if line.strip(' ",')]
        return {pair for pair in pairwise(lines) if len("".join(pair)) > 50}

    sources = [path.read_text() for path in lab.course.glob("reference/src/**/*.py")]
    solutions = [block["body"] for text in sources for block in SOLUTION.finditer(text)]
    assert len(solutions) > 30
    assert not neighbours(shipped) & set().union(*map(neighbours, solutions))
    assert not [body for body in solutions if body.count("\n") == 1 and body in shipped]
    probes = "".join(path.read_text() for path in assignment.probes)
    assert not re.search(r"top_k|argsort|argpartition|softmax\(", probes)  # what 4.2 is made of
    seed = (assignment.catalogue / "seed.txt").read_text().strip()
    for mark in ("BEGIN SOLUTION", "\n# STAFF ONLY", "[[mistake]]", "CachedBeamSearch", seed):
        assert mark not in shipped
    assert assignment.staff_goldens.read_bytes() not in contents


def test_a_call_has_no_time_limit_while_debugging(lab, handout):
    (handout / "autograder/limits.py").open("a").write("CALL_SECONDS = 0.1\n")
    work(lab, {"3.1": "import time; time.sleep(0.4); return 'slept'"})
    keys = [METRICS_CHECKS, "-k", "test_keys"]
    assert "timed out" in lab.pytest(*keys, cwd=handout).stdout
    assert "returns a str, and not a Counter" in lab.pytest(*keys, "-s", cwd=handout).stdout
