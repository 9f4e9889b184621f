"""Probes that wrap another, on the reference, when goldens are made."""

import cProfile
import sys
from pathlib import Path
from typing import Any

from autograder.worker import state
from autograder.worker.submission import Submission

Fields = dict[str, Any]


def followed(submission: Submission, probe: str, settings: Fields, case: Fields) -> Fields:
    """The result, and the reference's files and functions that ran."""
    with cProfile.Profile(builtins=False) as profile:
        result = submission.probe(probe)(submission, **settings, **case)
    files, functions = set(), set()
    for code in (entry.code for entry in profile.getstats() if not isinstance(entry.code, str)):
        if code.co_filename.startswith(str(submission.root)):
            files.add(Path(code.co_filename).relative_to(submission.root).as_posix())
            functions.add(code.co_name)
        elif code.co_name.startswith("tf__"):  # AutoGraph runs a copy
            functions.add(code.co_name.removeprefix("tf__"))
    return {"result": result, "files": sorted(files), "functions": sorted(functions)}


def by_other_chance(submission: Submission, probe: str, settings: Fields, case: Fields) -> Any:
    state.reseed(1)
    if (tf := sys.modules.get("tensorflow")) and not vars(submission).get("reseeded"):
        vars(submission)["reseeded"] = True  # once, since it empties TensorFlow's caches
        tf.random.set_seed(1)
    return submission.probe(probe)(submission, **settings, **case)
