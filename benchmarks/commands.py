"""Whole commands, timed from outside, in units of one TensorFlow import."""

import importlib.util
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
from grading_peers import ASSIGNMENT, COURSE, LAYOUT, write_for_otter

from autograder.author.catalogue import Catalogue, Entry, edited_reference
from autograder.sandbox.pool import cores
from autograder.writing import write_tree

CAPTIONLAB, PYTEST = ([sys.executable, "-m", name] for name in ("autograder", "pytest"))
SOLVED = edited_reference(ASSIGNMENT, LAYOUT)

SRC = "reference/src"
EDITS = {  # each is a file, some text in it, and what takes its place
    "a comment": (f"{SRC}/models/attention.py", "\nimport", "\n# A note.\nimport"),
    "provided code": (f"{SRC}/training/settings.py", "\nfrom", "\nimport os\nfrom"),
    "a new F1": (f"{SRC}/evaluation/metrics.py", "return 2 * precision", "return 3 * precision"),
    "a rewritten block": (f"{SRC}/models/decoder.py", "x = decoder_input", "x = 1 * decoder_input"),
    "a new block": (f"{SRC}/models/decoder.py", "(x + self.dropout3", "(x + self.dropout2"),
    "a rewritten search": (f"{SRC}/generation/beam_search.py", "[start], 0.0", "[start], -0.0"),
    "a new search": (f"{SRC}/generation/beam_search.py", "** self.length_penalty", "** 0.5"),
}
MODEL, METRICS = (f"tests/transformer/test_{name}.py" for name in ("2_model", "3_metrics"))
SEARCH = "tests/transformer/test_4_beam_search.py"
CHECK_EDITS = {
    "new points": (MODEL, '"DecoderBlock", 14', '"DecoderBlock", 20'),
    "a new case for the n-grams": (METRICS, '"dogs"], "n": 2},', '"dogs"], "n": 1},'),
    "a new case for the head": (
        MODEL,
        '"scale"), self.case(',
        '"scale"), self.case(lengths=[2, 3, 4]',
    ),
    "a new exact check of the search": (
        SEARCH,
        'student):\n        """The captions',
        'student, _=0):\n        """The captions',
    ),
    "a new size for the block": (MODEL, '"ff_dim": 2080', '"ff_dim": 2081'),
}


def run(*command: object, says: str, cwd: Path = COURSE, **variables: object) -> None:
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    done = subprocess.run([*map(str, command)], cwd=cwd, env=environment, capture_output=True)
    assert says.encode() in done.stdout, done


def measure(work: Callable[[], object]) -> tuple[float, int]:
    """Seconds, and the peak memory of all the processes, with each shared page counted once."""
    peak, finished = 0, threading.Event()

    def sample() -> None:
        nonlocal peak
        while not finished.wait(2):
            with suppress(psutil.Error):
                children = psutil.Process().children(recursive=True)
                peak = max(peak, sum(child.memory_full_info().pss for child in children))

    threading.Thread(target=sample, daemon=True).start()
    started = time.perf_counter()
    work()
    finished.set()
    return time.perf_counter() - started, peak


class Bench:
    def __init__(self, folder: Path, class_sizes: list[int]) -> None:
        self.folder, self.class_sizes = folder, class_sizes
        load = partial(run, sys.executable, "-c", "import tensorflow; print('done')", says="done")
        self.unit = statistics.median(measure(load)[0] for _ in range(3))
        print(f"| Work | Seconds | Imports of {self.unit:.1f} s | Peak MB |\n|---|--:|--:|--:|")

    def time(self, title: str, work: Callable[[], object], rounds: int = 1) -> None:
        took, peak = sorted(measure(work) for _ in range(rounds))[rounds // 2]
        print(f"| {title} | {took:.1f} | {took / self.unit:.2f} | {peak >> 20 or ''} |", flush=True)


def grading(bench: Bench) -> None:
    """One submission, as students and Gradescope grade it."""
    litter = {f"{top}/{n // 100}/{n}.jpg": "" for top in ("data", "notes") for n in range(10_000)}
    large = write_tree(bench.folder / "large", SOLVED | litter)
    notebook = json.loads((COURSE / "reference/recurrent.ipynb").read_bytes())
    picture = {"output_type": "display_data", "data": {"image/png": "A" * 10**8}, "metadata": {}}
    notebook["cells"][-1]["outputs"] = [picture]
    heavy = write_tree(bench.folder / "heavy", {"recurrent.ipynb": json.dumps(notebook)})

    faulty = write_tree(bench.folder / "faulty", edited_reference(ASSIGNMENT, LAYOUT, *_slips()))

    grade, solved = COURSE / "run_autograder", [*PYTEST, "--submission=reference"]
    commands: dict[str, list[object]] = {
        "run_autograder": [grade, "reference", "100/100"],
        "the same, with a mistake in every file": [grade, faulty, "needs work"],
        "the same, among 20,000 other files": [grade, large, "100/100"],
        "run_autograder, recurrent": [grade, "reference", "--assignment=recurrent", "100/100"],
        "the same, with 100 MB of outputs": [grade, heavy, "--assignment=recurrent", "100/100"],
        "pytest tests/, solved": [*solved, "tests/", "100/100"],
        "pytest tests/, untouched": [*PYTEST, "tests/", " 0/100"],
        "pytest, the tokenizer": [*solved, *ASSIGNMENT.checks.glob("test_1*"), "20/20"],
        "pytest, the metrics": [*solved, *ASSIGNMENT.checks.glob("test_3*"), "15/15"],
    }
    for title, (*command, says) in commands.items():
        bench.time(title, partial(run, *command, says=str(says)), rounds=3)
    for name, (peer, passed) in _peers(bench.folder).items():
        bench.time(name, partial(peer, COURSE / "reference", says=passed), rounds=3)

    tree = write_tree(bench.folder / "watched", SOLVED)
    watch = [*PYTEST, "tests/", "--watch", f"--submission={tree}"]
    with subprocess.Popen(watch, cwd=COURSE, stdout=subprocess.PIPE, text=True) as watcher:
        reports = (line for line in watcher.stdout or () if line.startswith("Checked"))

        def save(file: str) -> None:
            write_tree(tree, {file: SOLVED[file]})
            next(reports)

        next(reports)
        for file in LAYOUT.files:
            bench.time(f"watch mode, saving {Path(file).name}", partial(save, file), rounds=3)
        watcher.terminate()


def _slips() -> list[Entry]:
    mistakes = [entry for entry in Catalogue(ASSIGNMENT, LAYOUT).entries if entry.kind == "mistake"]
    random.Random(0).shuffle(mistakes)
    return [*{LAYOUT.task_files[entry.task]: entry for entry in mistakes}.values()]


def _peers(folder: Path) -> dict[str, tuple[Callable[..., None], str]]:
    """How each grades one upload, and what it says of full marks."""
    harness = Path(__file__).with_name("grading_peers.py")
    peers: dict[str, tuple[Callable[..., None], str]] = {
        "gradescope-utils": (partial(run, sys.executable, harness), '"score": 100')
    }
    if importlib.util.find_spec("otter"):
        check = partial(run, sys.executable, "-m", "otter", "check", cwd=write_for_otter(folder))
        peers["otter-grader"] = (lambda at, says: check("load.py", says=says, UPLOAD=at), "passed!")
    return peers


def classes(bench: Bench) -> None:
    """Model-written submissions: the reference, each with one catalogued reading or mistake."""
    for size in bench.class_sizes:
        folder = bench.folder / f"class of {size}"
        entries = random.Random(0).choices(Catalogue(ASSIGNMENT, LAYOUT).entries, k=size)
        uploads = [
            write_tree(folder / str(number), edited_reference(ASSIGNMENT, LAYOUT, entry))
            for number, entry in enumerate(entries)
        ]
        course = folder / "course"
        for name in ("fixtures", "reference", "student", "tests"):
            shutil.copytree(COURSE / name, course / name, ignore=_datasets)
        grade = partial(run, *CAPTIONLAB, "grade", *uploads, "--out", folder / "out", cwd=course)
        bench.time(f"captionlab grade, {size}", partial(grade, says=f"Graded {size},"))
        bench.time("the same, with nothing changed", partial(grade, says=f"kept {size} "))
        for title, (path, old, new) in CHECK_EDITS.items() if size <= 40 else ():
            _edit(course / path, old, new)
            run(*CAPTIONLAB, "update", "--assignment", "transformer", says="worth", cwd=course)
            bench.time(f"the same, after {title}", partial(grade, says="Graded "))
        # The peers start a process for each submission, so a larger class shows nothing new.
        peers = [*_peers(bench.folder).items()]
        for name, (peer, _) in peers if size <= 10 else peers[:1] if size <= 40 else []:
            bench.time(
                f"{name}, {size}", partial(_on_all_cores, partial(peer, says="test"), uploads)
            )


def _datasets(folder: str, _: list[str]) -> list[str]:
    return ["data", "checkpoints"] if Path(folder).parent == COURSE else []


def _edit(path: Path, old: str, new: str) -> None:
    text = path.read_text()
    assert old in text, (path, old)
    path.write_text(text.replace(old, new, 1))


def _on_all_cores(work: Callable[[Path], None], uploads: list[Path]) -> None:
    with ThreadPoolExecutor(cores()) as pool:
        list(pool.map(work, uploads))


def staff(bench: Bench) -> None:
    course = bench.folder / "course"
    bench.time("captionlab --help", partial(run, *CAPTIONLAB, "--help", says="Usage"), rounds=3)
    bench.time("captionlab init", partial(run, *CAPTIONLAB, "init", course, says="The course is"))
    captionlab = partial(run, *CAPTIONLAB, cwd=course)
    update = partial(captionlab, "update", says="transformer: ")
    for title, (path, old, new) in EDITS.items():
        _edit(course / path, old, new)
        bench.time(f"captionlab update, after {title}", update)
    for arguments, says in {
        "audit --task 3.2": "is clean",
        "release --out dist": "wrote",
    }.items():
        bench.time(f"captionlab {arguments}", partial(captionlab, *arguments.split(), says=says))


def demo(bench: Bench) -> None:
    python = partial(run, sys.executable, cwd=(tree := write_tree(bench.folder / "demo", SOLVED)))
    bench.time("train.py --demo", partial(python, "src/training/train.py", "--demo", says="right"))
    for count in (1, 200):
        images = sorted(tree.glob("data/demo/images/*"))[:count]
        caption = partial(python, "src/generation/caption.py", "--demo", *images, says="\ta ")
        bench.time(f"caption.py --demo, {count}", caption)
