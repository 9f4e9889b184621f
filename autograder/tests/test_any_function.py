"""`FunctionChecks` on functions from neither assignment, with model-written slips."""

import json

SOURCE = """
import numpy as np


def windows(items, size):
    # BEGIN SOLUTION 1.1
    return [items[start : start + size] for start in range(len(items) - size + 1)]
    # END SOLUTION


def softmax(logits, temperature=1.0):
    # BEGIN SOLUTION 1.2
    weights = np.exp(logits / temperature)
    return weights / weights.sum(-1, keepdims=True)
    # END SOLUTION


def masked_mean(values, mask):
    # BEGIN SOLUTION 1.3
    return (values * mask).sum() / mask.sum()
    # END SOLUTION


def count(text):
    # BEGIN SOLUTION 1.4
    return len(text.split())
    # END SOLUTION
"""
CHECKS = """
from hypothesis import strategies as st
from autograder.checks import FunctionChecks, tags, tensor

class Plain(FunctionChecks):
    points, tensors = 10, False

@tags("task-1.1")
class TestWindows(Plain):
    function, inputs = "windows", {"items": st.lists(st.integers(0, 99)), "size": [1, 2, 3]}

@tags("task-1.2")
class TestSoftmax(Plain):
    function, inputs = "softmax", {"logits": ("batch", "n"), "temperature": [0.5, 2.0]}
    examples = [{"logits": [[1.0, 2.0]]}]

@tags("task-1.3")
class TestMean(Plain):
    function = "masked_mean"
    inputs = {"values": ("n",), "mask": tensor("n", by=lambda rng, shape: rng.random(shape) < 0.7)}

@tags("task-1.4")
class TestCount(Plain):
    function, inputs = "count", {"text": st.text("ab ", min_size=1)}
"""
SLIPS = [
    ("1.1", " + 1)]", ")]", "Its result lacks its last item"),
    ("1.1", " + 1)]", " + 1)][::-1]", "Its result is in reverse order"),
    ("1.1", "return [items", "size += 1\nreturn [items", "as if `size` were 1 larger"),
    ("1.1", "return [items", "size = 2\nreturn [items", "does not depend on `size`"),
    ("1.2", "logits / temp", "logits * temp", "as if `temperature` were 1 divided by itself"),
    ("1.2", "sum(-1", "sum(0", "along axis 0 what the task does along axis 1"),
    ("1.2", "keepdims=True)", "keepdims=True) * 100", "is 100 times what the task asks for"),
    ("1.3", "return (values", "mask = ~mask\nreturn (values", "`mask` the wrong way round"),
    ("1.3", "/ mask.sum()", "/ len(mask)", "the fault is in how it combines several"),
    (
        "1.3",
        "(values * mask)",
        "(abs(values) * mask)",
        "asks for, without its sign",
    ),
    ("1.4", "split()", "split(' ')", "other spacing than one space between words"),
    ("1.4", "split())", "split()) + 1", "is too large by 1"),
]
OTHERS = """
[[reading]]
name = "an answer where the task has none"
task = "1.3"
edit."/ mask.sum()" = "/ max(mask.sum(), 1)"
[[blank]]
name = "its argument"
task = "1.1"
body."1.1" = "return items"
[[blank]]
name = "ones"
task = "1.2"
body."1.2" = "return np.ones_like(logits)"
[[blank]]
name = "zero"
task = "1.3"
body."1.3" = "return 0.0"
[[blank]]
name = "one"
task = "1.4"
body."1.4" = "return 1"
"""


def test_slips_get_true_causes_and_most_points_and_no_work_gets_few(lab):
    catalogue = OTHERS + "".join(
        f'[[mistake]]\nname = "{number}"\ntask = "{task}"\nsays = [{json.dumps(says)}]\n'
        f"edit.{json.dumps(old)} = {json.dumps(new)}\n"
        for number, (task, old, new, says) in enumerate(SLIPS)
    )
    files = {
        "reference/src/tasks.py": SOURCE,
        "reference/catalogue/plain/all.toml": catalogue,
        "tests/plain/assignment.toml": 'title = "Plain"\ntask_files = ["src/tasks.py"]',
        "tests/plain/test_tasks.py": CHECKS,
    }
    done = lab.captionlab("audit", "--sample", 0, cwd=lab.course_of(files))
    assert done.returncode == 0, done.stdout + done.stderr
    assert "one mistake      12       0     100.0%         0.0%       0.0%" in done.stdout
    assert "no work earn 4.5/40" in done.stdout
