"""Imports run one way through the grader's rooms, and each room keeps to its job."""

import re

import pytest

from autograder.course import PACKAGE

ROOMS = """worker probes sandbox upload judge checks report author gradebook commands""".split()
STAGES = ["", *ROOMS]


def files_matching(pattern, files="**/*.py"):
    paths = [path for path in PACKAGE.glob(files) if "tests" not in path.relative_to(PACKAGE).parts]
    assert paths
    found = (path for path in paths if re.search(pattern, path.read_text(), re.MULTILINE))
    return {path.relative_to(PACKAGE).as_posix() for path in found}


@pytest.mark.parametrize("stage", STAGES[:-1])
def test_a_stage_imports_no_later_one(stage):
    later = "|".join(STAGES[STAGES.index(stage) + 1 :])
    imports = rf"^ *(from|import) autograder(\.| import )({later})\b"
    assert files_matching(imports, f"./{stage}/*.py") <= {"__main__.py"}


def test_only_the_sandbox_forks_signals_or_sets_limits():
    found = files_matching(r"os\.(fork|kill)|setrlimit|^import (signal|multiprocessing)")
    assert found and all(path.startswith("sandbox/") for path in found)


def test_one_module_of_the_harness_reaches_into_keras():
    assert files_matching(r"\bkeras\.|import keras\b", "probes/*.py") == {"probes/keras_hooks.py"}


def test_the_harness_knows_no_assignment():
    names = r"(?i)caption|decoder_?(block|input)|CrossAttention|embed_size|regions"
    assert not files_matching(names + r"(?<!captionlab)\b", "probes/*.py")
    assert not files_matching(names, "checks/*.py")
