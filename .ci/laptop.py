"""What a student does on a laptop. Copy this into a solved handout, and run pytest on it there."""

import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

HANDOUT = Path(__file__).resolve().parent
STUDENT = HANDOUT / "student"
METRICS, DECODER = STUDENT / "src/evaluation/metrics.py", STUDENT / "src/models/decoder.py"
PYTEST = shutil.which("pytest", path=Path(sys.executable).parent)
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
TEXT = {"text": True, "errors": "replace"}


@pytest.fixture(autouse=True)
def temporary(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    (folder := tmp_path / "temporary").mkdir()
    for name in ("TMP", "TEMP", "TMPDIR"):
        monkeypatch.setenv(name, str(folder))
    return folder


def run(*command: object, cwd: Path = HANDOUT) -> str:
    said, _ = subprocess.Popen([*map(str, command)], cwd=cwd, **PIPES, **TEXT).communicate()
    return said


@contextmanager
def ngrams_that(statement: str) -> Iterator[None]:
    solved = METRICS.read_bytes()
    METRICS.write_bytes(solved + f"\ndef compute_ngrams(tokens, n):\n    {statement}\n".encode())
    try:
        yield
    finally:
        METRICS.write_bytes(solved)


def wait_until(condition: Callable[[], object]) -> None:
    for _ in range(600):
        if condition():
            return
        time.sleep(0.1)
    pytest.fail("It did not happen within a minute.")


@contextmanager
def killed_afterwards(*command: object) -> Iterator[subprocess.Popen[str]]:
    """Kills pytest alone, and expects all that it started to end."""
    with subprocess.Popen([*map(str, command)], cwd=HANDOUT, **PIPES, **TEXT) as started:
        try:
            yield started
        finally:
            family = [top := psutil.Process(started.pid), *top.children(recursive=True)]
            workers = [each for each in family if "forker" in " ".join(each.cmdline())]
            judge = next(each.parent() for each in workers if each.parent() not in workers)
            judge.kill()
            _, left = psutil.wait_procs(family, timeout=30)
            for process in left:
                process.kill()
    assert not left


def test_the_solution_scores_100_and_leaves_no_files(temporary: Path) -> None:
    assert re.search(r"Total +100/100", said := run(PYTEST, "tests/")), said
    assert not list(temporary.iterdir())


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("while True: pass", r"timed out after \d+ seconds"),
        ("import time\n    while True: time.sleep(0.01)", r"timed out after 1[56] seconds"),
        ("import time; held = b'1' * 500_000_000; time.sleep(5)", "320 MB|MemoryError"),
        ("for n in range(9): open(f'{n}', 'wb').write(bytes(10**7))", "64 MB to disk"),
        ("import faulthandler; faulthandler._sigsegv()", r"(?s)crashed Python.*metrics.py, line"),
        ("print('caf\\xe9 \\u732b'); 1 / 0", r"src/evaluation/metrics.py, line \d+"),
    ],
    ids=["busy", "asleep", "memory", "disk", "crash", "exception"],
)
def test_a_failure_is_stopped_and_named(statement: str, expected: str, temporary: Path) -> None:
    with ngrams_that(statement):
        said = run(PYTEST, "tests/", "-k", "test_keys")
    assert re.search(expected, said), said
    assert not list(temporary.iterdir())


def test_an_endless_loop_ends_when_pytest_is_killed(temporary: Path) -> None:
    with (
        ngrams_that("open('looping', 'w').close()\n    while True: pass"),
        killed_afterwards(PYTEST, "tests/", "-k", "test_keys", "-s"),
    ):
        wait_until(lambda: list(temporary.glob("*/looping")))


def test_watching_checks_each_save() -> None:
    with killed_afterwards(PYTEST, "tests/", "--watch") as watcher:

        def report() -> str:
            said = ""
            while "Save a file" not in said:
                said += (line := watcher.stdout.readline())
                assert line, said
            assert re.search(r"Total +100/100", said), said
            return said

        report()
        for file in (METRICS, DECODER, DECODER):
            time.sleep(float(os.environ.get("EDITING_SECONDS", 20)))
            saved = time.monotonic()
            file.write_bytes(file.read_bytes() + b"\n")
            assert re.search(rf"Checked \S+{file.name} in", report())
            print(f"{file.name}: {time.monotonic() - saved:.1f} s from the save to the report")


def test_data_is_set_up_without_bash(tmp_path: Path) -> None:
    """On eight drawn scenes. ResNet50's weights are downloaded."""
    draw = "import sys, pathlib, src.data.scenes as s; s.draw_scenes(pathlib.Path(sys.argv[1]), 8)"
    run(sys.executable, "-c", draw, tmp_path / "scenes", cwd=STUDENT)
    packed = shutil.make_archive(str(tmp_path / "data"), "zip", tmp_path / "scenes")
    prepare = [sys.executable, "src/data/prepare.py", packed]
    assert "Ready." in (said := run(*prepare, cwd=STUDENT)), said
    assert "is up to date" in (said := run(*prepare, cwd=STUDENT)), said


def test_the_demo_learns() -> None:
    said = run(sys.executable, "src/training/train.py", "--demo", cwd=STUDENT)
    score = re.search(r"(\d+) of (\d+) unseen scenes", said)
    assert score, said
    print(score[0])
    assert int(score[1]) > 0.8 * int(score[2])
    scene = "data/demo/images/scene_0001.png"
    said = run(sys.executable, "src/generation/caption.py", "--demo", scene, cwd=STUDENT)
    assert re.search(r"a \w+ \w+ .+ a \w+ \w+", said) and "Traceback" not in said, said
