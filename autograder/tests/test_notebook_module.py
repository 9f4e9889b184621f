"""A notebook gives up its definitions however its cells are arranged, and runs nothing else."""

import itertools
from pathlib import Path

import pytest

from autograder.worker.notebook import LazyNotebook
from autograder.worker.statements import Statements
from autograder.worker.unfit import Unfit, Unwritten

TASK = "def task(x):\n    y = helper(x)\n    return y + OFFSET"
HELPER = "def helper(x):\n    return math.floor(x)"
SETUP = "import math, not_installed\nOFFSET = 10"
STUB = "def task(x):\n    raise NotImplementedError"
EXPLODE = "raise SystemExit('this must not run')"


def notebook(*cells):
    runner = Statements(Path("/nowhere/tree"), fatal={}, tell=lambda message: None)
    return LazyNotebook({}, list(enumerate(cells, start=1)), "/nowhere/tree/a.ipynb", runner)


def test_any_order_of_cells_gives_the_same_task():
    for cells in itertools.permutations([TASK, HELPER, SETUP, STUB, EXPLODE]):
        assert notebook(*cells).get("task")(1.5) == 11


@pytest.mark.parametrize(
    "cells",
    [
        ["%%time\n" + TASK],
        ["%%capture\r\n" + TASK.replace("\n", "\r\n")],
        ["%matplotlib inline\n!pip install x\nfiles = !ls\nhelper?\npip install y\n" + TASK],
        [TASK, "%%bash\ndef task(x): pass"],
        [TASK, "if True:\n    !ls\ntask = task(3)"],
        [TASK, "OFFSET = 0\nfor helper in range(5):\n    OFFSET += helper"],
        [
            "if 1:\n    data, N = load_demo(), 4\n    M = 7\nelse:\n    M = N = 0",
            "task = lambda x: N + M",
        ],
        ["if 0:\n    N = 0\nelif 1:\n    print(missing)\n    N = 11", "task = lambda x: N"],
        ["N = None\nif N is None:\n    N = 4\n    M = 7", "task = lambda x: N + M"],
        ["with memoryview(b''):\n    m = model.fit()\n    N = 11", "task = lambda x: N"],
        ["try:\n    d = load_coco()\n    N = 11\nexcept OSError:\n    N = 0", "task = lambda x: N"],
        ["if __name__ == '__main__':\n    N = 11", "task = lambda x: N"],
        ["A = []\nfor n in (4, 7):\n    A.append(n)", "task = lambda x: sum(A)"],
        ["def training_rate():\n    return 11", "N = training_rate()", "task = lambda x: N"],
        ["from math import missing, ceil", "task = lambda x: ceil(x) + 9"],
        [TASK, "def task(x:"],
        [TASK + "\nprint(task(1)\n"],
        ["def other(:\n    pass\n\n" + TASK],
        ["def other():\n    '''open", TASK, "def third():\n    '''closed'''"],
        ["def task(x):\n    return 0", TASK],
        ["def task(x):", "    y = helper(x)", "", "    return y + OFFSET"],
        ["def task(x):\n    y = (helper(x)", "  % 2)\n    return y + OFFSET"],
        ["  def task(x):\n      return helper(x) + OFFSET"],
        ["def task(x: Missing, n=SIZE):\n    return 11", "SIZE = len(data)", "data = load_coco()"],
        ["from math import *", "task = lambda x: floor(x) + OFFSET"],
        ["try:\n    import no\nexcept ImportError:\n    no = 11", "def task(x):\n    return no"],
        ["class A:\n    n = 11", "    def f(self, x):\n        return self.n", "task = A().f"],
        ["class A: pass", "def f(self, x):\n    return 11\nA.f = f", "task = A().f"],
    ],
)
def test_what_notebooks_hold_does_not_change_the_task(cells):
    assert notebook(SETUP, HELPER, *cells).get("task")(1.5) == 11


def test_a_syntax_error_names_its_cell_and_line_and_spares_the_rest():
    broken = notebook(STUB, f"{HELPER}\n\ndef task(x):\n    return x +", SETUP)
    with pytest.raises(SyntaxError) as raised:
        broken.get("task")
    assert (raised.value.filename, raised.value.lineno) == ("/nowhere/tree/a.ipynb, cell 2", 5)
    assert broken.get("helper")(1.5) == 1


def test_a_broken_helper_fails_only_when_it_is_used():
    task = notebook("def helper(:", "def task(x):\n    return x and helper(x)").get("task")
    assert task(0) == 0
    with pytest.raises(SyntaxError):
        task(1)


def test_training_is_never_run_even_when_a_task_uses_its_result():
    cells = ["from os import abort as fit", "model = fit()", "def task():\n    return model.x"]
    with pytest.raises(Unfit, match="cell 2, which loads data or trains"):
        notebook(*cells).get("task")()


def test_a_missing_name_is_named():
    with pytest.raises(Unwritten, match="No cell defines `task`"):
        notebook(HELPER).get("task")
