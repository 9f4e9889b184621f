"""Imports run one way through the grader's folders."""

import re

import pytest

from autograder.course import PACKAGE

STAGES = ["", "upload", "worker", "judge", "report", "staff", "commands"]


@pytest.mark.parametrize("stage", STAGES[:-1])
def test_a_stage_imports_no_later_one(stage):
    later = "|".join(STAGES[STAGES.index(stage) + 1 :])
    imports = re.compile(rf"^ *(from|import) autograder(\.| import )({later})\b", re.MULTILINE)
    paths = [path for path in (PACKAGE / stage).glob("*.py") if path.name != "__main__.py"]
    assert paths and not [path.name for path in paths if imports.search(path.read_text())]
