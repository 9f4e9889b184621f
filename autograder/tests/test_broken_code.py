"""Code that fails in any way costs its own task, and the message names the cause."""

import pytest

from autograder import limits
from autograder.report.gradescope import as_results
from autograder.report.table import full_report

EQUAL_TO_ALL = "class Any:\n    __eq__ = lambda *_: True\n    __float__ = None\nreturn Any()"
BROKEN_F1 = {
    "return 1 / 0": "ZeroDivisionError",
    "while True: pass": "timed out",
    "import time; time.sleep(999)": "timed out",
    "return input()": "keyboard",
    "breakpoint()": "breakpoint()",
    "import sys; sys.exit()": "sys.exit()",
    "import os; os._exit(0)": "os._exit()",
    "import os; os.kill(os.getpid(), 9)": "crashed Python",
    "import os\nwhile 1: os.kill(os.getpid(), 19)  # sleep by SIGSTOP": "timed out",
    "import os\nf = open('f', 'wb', 0)\nwhile f.write(b'1'): os.fsync(f)  # sleep": "timed out",
    "raise OSError(28, 'No space left on device')": "No space left",
    "import ctypes, threading; threading.Timer(99, id).start()  # sleep\n"
    "ctypes.CDLL(None).pthread_exit(0)": "timed out",
    "raise KeyboardInterrupt": "KeyboardInterrupt",
    "import ctypes; ctypes.string_at(0)": "crashed Python",
    "return compute_f1_score(reference, candidate)": "calls itself",
    "kept = [b'x' * 10**7 for _ in range(200)]": "memory",
    "import pandas": "No module named 'pandas'",
    "return math.nan": "nan",
    "return math.inf": "inf",
    "return 'high'": "'high'",
    "return np.broadcast_to(0.0, 2**27)": "larger than 1 MB",
    EQUAL_TO_ALL: "<Any object>",
    "raise ValueError('<script>\\ud800\\x1b[2J')": "ValueError: <script>",
}


@pytest.fixture(autouse=True)
def short_limits(monkeypatch, request):
    """Only where the code never ends, so that a busy machine fails no other test."""
    if any(word in request.node.name for word in ("while True", "hang_in_a_task")):
        monkeypatch.setattr(limits, "CALL_CPU_SECONDS", 0.5)
    if "sleep" in request.node.name:
        monkeypatch.setattr(limits, "CALL_SECONDS", 1)


@pytest.mark.parametrize("body", BROKEN_F1)
def test_a_broken_task_costs_itself(lab, body):
    grade = lab.grade(lab.tree(lab.files({"3.3": body})), lab.metrics)
    lost = lab.lost(grade)
    assert list(lost) == ["3.3"]
    assert BROKEN_F1[body] in lost["3.3"]
    assert grade.score == 11
    assert "\x1b" not in full_report(grade).encode().decode()
    assert {test["output_format"] for test in as_results(grade)["tests"]} == {"text"}


def test_a_hang_in_a_task_that_others_use_costs_only_that_task(lab):
    lost = lab.lost(lab.grade_lightly(lab.files({"3.1": "while True: pass"})))
    assert list(lost) == ["3.1"]
    assert f"at {lab.metrics}, line" in lost["3.1"]


def test_words_in_place_of_numbers_are_the_submissions_failure(lab):
    grade = lab.grade(lab.tree(lab.files({"1.4": "return 'hush'"})), lab.tokenizer)
    assert [task.status for task in grade.tasks] == ["passed", "passed", "passed", "failed"]


@pytest.mark.parametrize("stub", ["NotImplementedError", "None", "..."])
def test_a_stub_that_returns_is_to_do(lab, stub):
    grade = lab.grade(lab.tree(lab.files({"3.3": f"return {stub}"})), lab.metrics)
    assert [task.status for task in grade.tasks] == ["passed", "passed", "to do"]


@pytest.mark.parametrize(
    ("ending", "said"),
    [
        (b"def oops(:\n", "line {line}"),
        (b"name = '\xe9'\n", "line {line}"),
    ],
)
def test_a_broken_file_spares_the_file_that_imports_it(lab, ending, said):
    tree = lab.tree(lab.files())
    source = (tree / lab.tokenizer).read_bytes()
    (tree / lab.tokenizer).write_bytes(source + ending)
    lost = lab.lost(lab.grade_lightly(tree))
    assert list(lost) == ["1.1", "1.2", "1.3", "1.4"]
    assert said.format(line=source.count(b"\n") + 1) in lost["1.1"]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("def compute_f1_score(", "def f1(", "renamed"),
        ("def compute_f1_score(", "def compute_f1_score(weight, ", "missing 1 required"),
    ],
)
def test_a_changed_interface_is_named(lab, old, new, said):
    files = lab.files()
    files[lab.metrics] = files[lab.metrics].replace(old, new)
    lost = lab.lost(lab.grade_lightly(files))
    assert list(lost) == ["3.3"]
    assert said in lost["3.3"]


def test_a_million_prints_and_an_endless_thread_cost_nothing(lab):
    files = lab.files()
    thread = "import threading; threading.Thread(target=threading.Event().wait).start()"
    files[lab.metrics] = files[lab.metrics].replace("return 1.0\n", f"{thread}; return 1.0\n")
    files[lab.metrics] += "for line in range(10**6): print('line', line)"
    grade = lab.grade(lab.tree(files), lab.metrics)
    assert grade.score == 15
    assert grade.checks[0].printed.startswith("line 0\nline 1\n")
    assert len(grade.checks[0].printed) <= limits.PRINTED_CHARACTERS + 20


def test_a_broken_tensorflow_file_and_a_hang_inside_an_op_cost_only_their_tasks(lab, monkeypatch):
    monkeypatch.setattr(limits, "STOPS_PER_TASK", 1)
    files = lab.files({"4.2": "tf.function(lambda: tf.while_loop(lambda x: x < 1, abs, [0.0]))()"})
    files[lab.task_files["2.5"]] += "def oops(:\n"
    lost = lab.lost(lab.grade(lab.tree(files)))
    assert list(lost) == ["2.5+2.6", "2.7+2.8", "4.2"]
    assert "timed out" in lost["4.2"]


def test_hanging_everywhere_ends_within_the_time_for_a_grade(lab, monkeypatch):
    for name, seconds in {"GRADE_SECONDS": 3, "TASK_RESERVE_SECONDS": 0.05}.items():
        monkeypatch.setattr(limits, name, seconds)
    tasks = ["1.1", "1.2", "1.3", "1.4", "3.1", "3.2"]
    grade = lab.grade_lightly(lab.files(dict.fromkeys(tasks, "import time; time.sleep(999)")))
    assert all("timed out" in lab.lost(grade)[task] for task in tasks)
    assert "after 15 seconds" not in full_report(grade)
