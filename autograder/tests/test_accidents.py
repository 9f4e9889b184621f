"""Whatever the machine does gives the right score or a grader's fault."""

import csv
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from autograder import limits
from autograder.errors import GraderFault
from autograder.judge.grade import grade_upload
from autograder.sandbox import hiding, launch

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these are Linux's accidents")
needs_root = pytest.mark.skipif(not hiding.IS_ROOT, reason="needs root")
# Takes this much processor time, once in each worker.
SLOW = """
import time
while time.process_time() < {}: pass
"""
WITHOUT_PRIVILEGE = ["setpriv", "--bounding-set=-all"] * hiding.IS_ROOT


@pytest.mark.parametrize("command", ["run_autograder", "grade", "update", "release"])
def test_any_step_may_fail(lab, small_course, command):
    """`.ci/run` tries each step."""
    extent = os.environ.get("INJECT", "some")
    script = Path(__file__).with_name("injected.py")
    done = lab.run(sys.executable, script, command, small_course, extent, PYTHONPATH=lab.course)
    print(done.stdout)
    assert done.returncode == 0, done.stderr
    assert re.search(r"[1-9]\d* of which stopped", done.stdout)


@contextmanager
def meddling(action, times=10**6):
    """Does `action` to each busy worker of this process, so many times."""
    launch.warm_up(tensorflow=False)
    forker, over, done = psutil.Process(launch._forker(False, 0)[2].pid), threading.Event(), []

    def meddle():
        while not over.wait(0.02) and len(done) < times:
            for worker in forker.children():
                with suppress(psutil.Error):
                    if worker not in done and worker.cpu_times().user > 0.1:
                        done.append(worker)
                        action(worker)

    (thread := threading.Thread(target=meddle)).start()
    try:
        yield
    finally:
        over.set()
        thread.join()
    assert done


@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGSTOP])
def test_a_worker_that_gets_a_signal_costs_nothing(lab, sent):
    files = lab.edited(lab.metrics, ending=SLOW.format(0.5))
    with meddling(lambda worker: worker.send_signal(sent), times=1):
        grade = lab.grade(lab.tree(files), lab.metrics)
    assert (grade.score, lab.notes(grade)) == (15, [])


def test_a_worker_whose_files_are_cleaned_away_costs_nothing(lab):
    files = lab.edited(lab.tokenizer, ending=SLOW.format(0.5))
    with meddling(lambda worker: shutil.rmtree(worker.cwd()), times=1):
        grade = lab.grade_lightly(files)
    assert (grade.score, lab.notes(grade)) == (35, [])


def test_a_machine_that_kills_every_worker_is_at_fault(lab):
    files = lab.edited(lab.metrics, ending=SLOW.format(2))
    with meddling(psutil.Process.kill), pytest.raises(GraderFault, match="killed, by signal 9"):
        lab.grade(lab.tree(files), lab.metrics)


def test_a_starved_worker_is_not_charged_for_waiting(lab, monkeypatch):
    monkeypatch.setattr(limits, "CALL_SECONDS", 1)
    core = [max(os.sched_getaffinity(0))]
    hogs = [
        psutil.Popen(
            ["timeout", "60", "sh", "-c", "while :; do :; done"],
            start_new_session=True,
            preexec_fn=lambda: os.sched_setaffinity(0, core),
        )
        for _ in range(7)
    ]
    try:
        with meddling(lambda worker: worker.cpu_affinity(core)):
            grade = lab.grade(
                lab.tree(lab.edited(lab.metrics, ending=SLOW.format(0.45))), lab.metrics
            )
    finally:
        for hog in hogs:
            hog.terminate()
            hog.wait()
    assert (grade.score, lab.notes(grade)) == (15, [])


def test_a_suspended_run_goes_on_where_it_was(lab):
    tree = lab.tree(lab.edited(lab.metrics, ending=SLOW.format(0.5)))
    program = f"""
from pathlib import Path
from autograder import course, limits
from autograder.judge.grade import grade_upload
limits.CALL_SECONDS, limits.GRADE_SECONDS, limits.TASK_RESERVE_SECONDS = 1.5, 3, 0
assignment = course.Assignment.load(Path.cwd())
grade = grade_upload(assignment, Path({str(tree)!r}), only=lambda c: c.file == {lab.metrics!r})
print(grade.score, [*grade.notes, *grade.passed_over])"""
    with psutil.Popen(
        [sys.executable, "-c", program], cwd=lab.course, stdout=subprocess.PIPE
    ) as run:
        while len(everyone := [run, *run.children(recursive=True)]) < 3:
            assert run.poll() is None
            time.sleep(0.02)
        time.sleep(0.2)
        for process in everyone:
            with suppress(psutil.NoSuchProcess):  # a short-lived helper
                process.suspend()
        time.sleep(3.5)
        for process in everyone:
            with suppress(psutil.NoSuchProcess):
                process.resume()
        assert run.stdout.read().strip() == b"15.0 []"


def totals(out):
    return [
        row["total"]
        for row in csv.DictReader((out / "grades.csv").read_text("utf-8-sig").splitlines())
    ]


def test_an_unreadable_upload_gets_no_score_until_it_can_be_read(lab):
    files, out = lab.files(light=True), lab.folder / "out"
    uploads = [lab.tree(files, "ann"), lab.tree(files, "bo"), lab.zip(files), lab.tree(files, "di")]
    closed = [uploads[0] / lab.metrics, (uploads[1] / lab.metrics).parent, uploads[2]]
    command = [
        *WITHOUT_PRIVILEGE,
        sys.executable,
        "-m",
        "autograder",
        "grade",
        *uploads,
        "--out",
        out,
    ]
    for mode, status, expected in [(0, 2, ["", "", "", "35"]), (0o755, 0, ["35"] * 4)]:
        for path in closed:
            path.chmod(mode)
        done = lab.run(*command, "--unconfined")
        assert (done.returncode, totals(out)) == (status, expected), done.stderr
        assert done.stderr.count("Permission denied") == expected.count("")


def test_a_course_in_a_folder_that_cannot_be_listed_grades(lab, small_course):
    lab.folder.chmod(0o311)
    command = [*WITHOUT_PRIVILEGE, sys.executable, "-m", "autograder", "run", small_course]
    done = lab.run(*command, small_course / "reference")
    lab.folder.chmod(0o700)
    assert re.search(r"Total +2/2", done.stdout), done.stderr


@needs_root
@pytest.mark.parametrize(("size", "total"), [("100k", ""), ("12m", "31")])
def test_a_full_disk_is_a_fault_unless_the_submission_filled_it(lab, size, total):
    files = lab.files({"3.3": "open('big', 'wb').write(bytes(15 * 2**20))"}, light=True)
    (disk := lab.folder / "disk").mkdir()
    if lab.run("unshare", "-m", "mount", "-t", "tmpfs", "tmpfs", disk).returncode:
        pytest.skip("cannot mount a small disk here")
    mounted = f'mount -t tmpfs -o size={size} tmpfs "$TMPDIR" && exec "$@"'
    grade = [
        sys.executable,
        "-m",
        "autograder",
        "grade",
        lab.tree(files),
        "--out",
        lab.folder / "out",
    ]
    done = lab.run("unshare", "-m", "sh", "-c", mounted, "-", *grade, TMPDIR=disk)
    assert totals(lab.folder / "out") == [total]
    assert bool(done.returncode) == (not total) == ("disk" in done.stderr or "space" in done.stderr)


@needs_root
def test_modes_come_back_after_a_kill_but_not_while_another_run_needs_them(lab, monkeypatch):
    monkeypatch.setattr(hiding, "JOURNAL", lab.folder / "state/modes")
    monkeypatch.setattr(hiding, "has_landlock", lambda: False)
    secret = lab.tree({"a": ""})
    secret.chmod(0o755)
    if not (child := os.fork()):
        with hiding.hidden_from_workers([secret]):
            os._exit(0)
    os.waitpid(child, 0)
    with hiding.hidden_from_workers([]):
        with hiding.hidden_from_workers([secret]):
            pass
        assert secret.stat().st_mode & 0o777 == 0o750
    assert secret.stat().st_mode & 0o777 == 0o755


def test_an_allowed_package_that_is_missing_is_a_fault_and_a_mistyped_module_is_not(lab):
    assignment = replace(lab.assignment, packages=["numpy", "absent"])
    mistyped, missing = (
        lab.tree(lab.files({"3.3": f"import {name}"}), name) for name in ("numpy.absent_", "absent")
    )
    assert grade_upload(assignment, mistyped, only=lambda c: c.file == lab.metrics).score == 11
    with pytest.raises(GraderFault, match="absent is not installed"):
        grade_upload(assignment, missing, only=lambda c: c.file == lab.metrics)
