"""Hold a command to the rule on accidents, at each of its steps in turn.

`python injected.py COMMAND COURSE EXTENT` runs in the small course of conftest.py, and prints each
breach. EXTENT is "all" mishaps at all steps; a failure and one other mishap at "each"; or "some".

The rule: a command gives the right result, or it says why not, exits non-zero, and leaves nothing
wrong behind. Then the next run succeeds.
"""

import csv
import importlib
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from injection import MISHAPS, Injector

from autograder import wire
from autograder.author import release
from autograder.goldens import Goldens
from autograder.writing import write_tree

SCORES = {"right": 2, "half": 1}


def snapshot(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in found if path.suffix not in (".partial", ".pyc")}


def meanings(folder):
    """Goldens hold the time at which they were written."""
    found = snapshot(folder)
    for path in [path for path in found if path.suffix == ".h5"]:
        entries = Goldens(path).entries()
        entries["about"].pop("public", None)
        found[path] = wire.dumps(entries)
    return found


def score_in(path):
    results = json.loads(path.read_bytes()) if path.exists() else {}
    return results.get("score", "tests" in results or None)


class Command:
    """`check` is told whether the command claimed success."""

    def __init__(self, course):
        self.course = course
        solved = (course / "reference/src/count.py").read_text()
        half = solved.replace("text.split())", "text.split()) or 7")
        write_tree(course, {"right/count.py": solved, "submission/count.py": half})
        shutil.make_archive(course / "half", "zip", course / "submission")

    def reset(self):
        for name in ("out", "results"):
            shutil.rmtree(self.course / name, ignore_errors=True)


class RunAutograder(Command):
    arguments = ("run", ".")

    def check(self, succeeded):
        assert score_in(self.course / "results/results.json") == (1 if succeeded else None)


class Grade(Command):
    arguments = ("grade", "right", "half.zip", "--out", "out")

    def check(self, succeeded):
        found = [(name, score_in(self.course / "out" / name / "results.json")) for name in SCORES]
        if succeeded or (self.course / "out/grades.csv").exists():
            rows = [
                *csv.DictReader(
                    (self.course / "out/grades.csv").read_text("utf-8-sig").splitlines()
                )
            ]
            assert len(rows) == len(SCORES)
            found += [(row["name"], float(row["total"]) if row["total"] else None) for row in rows]
        for name, score in found:
            assert score == SCORES[name] or (score is None and not succeeded), (name, score)


class Update(Command):
    """Each file is as it was or as it should be."""

    arguments, after = ("update",), None

    def __init__(self, course):
        source = course / "reference/src/count.py"
        source.write_text(
            source.read_text()
            .replace("the number", "twice the number")
            .replace("return len", "return 2 * len")
        )
        self.remember(course)

    def remember(self, course):
        self.course, self.before, self.meant_before = course, snapshot(course), meanings(course)

    def reset(self):
        for path in snapshot(self.course).keys() - self.before.keys():
            path.unlink()
        for path, content in self.before.items():
            path.write_bytes(content)

    def check(self, succeeded):
        now = meanings(self.course)
        self.after = self.after or now
        for path, content in self.after.items():
            allowed = [content] if succeeded else [content, self.meant_before.get(path)]
            assert now.get(path) in allowed, path


class Release(Update):
    arguments = ("release", "--out", "out")

    def __init__(self, course):
        self.remember(course)

    def speed_up(self):
        """The zips' own graders take `run_autograder`'s steps, so only their start is tried."""

        def run(command, **options):
            sys.audit("subprocess.Popen")
            points = 0 if any(part.endswith("student") for part in command) else 2
            return subprocess.CompletedProcess(command, 0, f"Total  {points}/2\n", "")

        release.run = run


def breaches(command, injector, extent):
    steps = injector.steps(command.arguments)
    command.check(True)
    getattr(command, "speed_up", tuple)()
    rotating = zip(itertools.cycle(MISHAPS[1:]), steps, strict=False)
    each = [*((MISHAPS[0], step) for step in steps), *rotating]
    pairs = {"some": each[::37], "each": each, "all": [*itertools.product(MISHAPS, steps)]}[extent]
    stopped, mended = 0, set()
    for mishap, step in pairs:
        command.reset()
        status, said = injector.run(command.arguments, mishap, step)
        stopped += status != 0
        try:
            command.check(status == 0)
            assert status != -signal.SIGALRM, "it hangs"
            if status and "fail" in mishap:
                named = "No space left" in said or "failed to apply Landlock" in said
                assert named and "Traceback" not in said, "the cause is not named"
            if status and (left := frozenset(meanings(command.course).items())) not in mended:
                mended.add(left)
                status, said = injector.run(command.arguments)
                assert status == 0, "the next run fails"
                command.check(True)
        except AssertionError as breach:
            yield f"{step} {mishap}: status {status}, {breach}\n{said[-600:]}"
    print(f"{len(steps)} steps, {len(pairs)} mishaps, {stopped} of which stopped the command")


def main(name, course, extent):
    for module in ("gradebook.classroom", "author.goldens", "commands.container"):
        importlib.import_module(f"autograder.{module}")
    os.chdir(course)
    os.environ["AUTOGRADER_ROOT"] = course
    commands = {
        "run_autograder": RunAutograder,
        "grade": Grade,
        "update": Update,
        "release": Release,
    }
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TMPDIR"] = tempfile.tempdir = folder  # for what killed runs leave
        Path(folder).chmod(0o755)
        found = [*breaches(commands[name](Path(course)), Injector(Path(folder)), extent)]
    sys.exit("\n".join(found) or 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
