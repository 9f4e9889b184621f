"""Times each grading command as its user runs it, beside the TensorFlow import and the peers.

otter-grader is included if it is installed in this environment.
"""

from __future__ import annotations

import argparse
import importlib.util
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from grading_peers import ASSIGNMENT, COURSE, PUBLIC, write_for_otter

from autograder.staff.audit import write_tree
from autograder.staff.catalogue import edited_reference, load_catalogue
from autograder.staff.pool import cores

CAPTIONLAB, PYTEST = ([sys.executable, "-m", name] for name in ("autograder", "pytest"))


def run(*command: object, cwd: Path = COURSE, says: str = "", **variables: object) -> None:
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    done = subprocess.run([*map(str, command)], cwd=cwd, env=environment, capture_output=True)
    assert says.encode() in done.stdout, done


def seconds(work: Callable[[], object], rounds: int = 1) -> float:
    times = []
    for _ in range(rounds):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def make_class(folder: Path, size: int) -> list[Path]:
    """Model-written submissions: the reference, each with one catalogued reading or mistake."""
    entries = random.Random(0).choices(load_catalogue(ASSIGNMENT), k=size)
    return [
        write_tree(folder / str(n), edited_reference(ASSIGNMENT, PUBLIC.layout.task_files, entry))
        for n, entry in enumerate(entries)
    ]


def time_saves(folder: Path) -> dict[str, float]:
    """From a save to the end of its report, in watch mode."""
    tree = write_tree(folder, edited_reference(ASSIGNMENT, PUBLIC.layout.task_files))
    command = [*PYTEST, "tests/", "--watch", f"--submission={tree}"]
    with subprocess.Popen(command, cwd=COURSE, stdout=subprocess.PIPE, text=True) as watcher:

        def wait() -> None:
            next(line for line in watcher.stdout or () if line.startswith("Checked"))

        def save(path: Path) -> None:
            path.write_bytes(path.read_bytes())
            wait()

        wait()
        files = [tree / file for file in sorted({*PUBLIC.layout.task_files.values()})]
        times = {f"watch: save {file.name}": seconds(partial(save, file), 3) for file in files}
        watcher.send_signal(signal.SIGINT)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--class-size", type=int, default=40)
    parser.add_argument("--peer-class-size", type=int, default=40)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    yardstick = seconds(lambda: run(sys.executable, "-c", "import tensorflow"), options.rounds)
    print(f"| Work | Seconds | TensorFlow imports of {yardstick:.1f} s |\n|---|--:|--:|")

    def show(title: str, took: float) -> None:
        print(f"| {title} | {took:.2f} | {took / yardstick:.2f} |", flush=True)

    with tempfile.TemporaryDirectory() as scratch:
        folder, grade = Path(scratch), [*CAPTIONLAB, "run", COURSE, "reference"]
        part = [*PYTEST, "--submission=reference"]
        commands: dict[str, tuple[Sequence[object], str]] = {
            "run_autograder reference": (grade, "100/100"),
            "the same, recurrent": ([*grade, "--assignment=recurrent"], "100/100"),
            "pytest tests/, solved": ([*part, "tests/"], "100/100"),
            "pytest tests/, stencil": ([*PYTEST, "tests/"], " 0/100"),
            "pytest, tokenizer": ([*part, *ASSIGNMENT.checks.glob("test_1*")], "20/20"),
            "pytest, metrics": ([*part, *ASSIGNMENT.checks.glob("test_3*")], "15/15"),
            "captionlab --help": ([*CAPTIONLAB, "--help"], "Usage"),
            "captionlab release": ([*CAPTIONLAB, "release", "--out", folder], "wrote"),
        }
        for title, (command, says) in commands.items():
            show(title, seconds(partial(run, *command, says=says), options.rounds))
        for title, took in time_saves(folder / "watched").items():
            show(title, took)

        uploads = make_class(folder / "class", options.class_size)
        whole_class = partial(run, *CAPTIONLAB, "grade", *uploads, "--out", folder, says="Graded")
        show(f"captionlab grade, {len(uploads)} submissions", seconds(whole_class))
        show("the same again, with nothing changed", seconds(whole_class))

        write_for_otter(folder)
        harness = [sys.executable, Path(__file__).with_name("grading_peers.py")]
        otter = [sys.executable, "-m", "otter", "check", "load.py"]
        peers = {"gradescope-utils": lambda path: run(*harness, path, says='"score"')}
        if importlib.util.find_spec("otter"):
            peers["otter-grader"] = lambda path: run(*otter, cwd=folder, says="test", UPLOAD=path)
        for name, peer in peers.items():
            show(f"{name}, reference", seconds(partial(peer, COURSE / "reference"), options.rounds))
            some, started = uploads[: options.peer_class_size], time.perf_counter()
            with ThreadPoolExecutor(cores()) as pool:
                list(pool.map(peer, some))
            show(f"{name}, {len(some)} submissions", time.perf_counter() - started)


if __name__ == "__main__":
    main()
