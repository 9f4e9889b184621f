"""What macOS, Windows and Colab need, as far as Linux can show it. `.ci/` has the slow trials."""

import importlib.util
import os
import re
import subprocess
import sys
import time

import psutil
import pytest

from autograder import limits
from autograder.sandbox import launch

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these imitate the others")
JUDGE = """
import sys
from autograder.sandbox import launch
launch.warm_up(False), launch.warm_up(True)
print(flush=True)
sys.stdin.read()
"""
SAYS_ITS_PID = "import os; print('pid', os.getpid())"


@pytest.fixture
def spawning(monkeypatch):
    monkeypatch.setattr(launch, "FORKS", False)
    monkeypatch.setattr(launch, "_standby", {})
    yield
    launch._dismiss_standbys()


def standby():
    return launch._standby[False, 0][0]


def grade_metrics(lab, ending):
    return lab.grade(lab.tree(lab.edited(lab.metrics, ending=ending)), lab.metrics)


def test_each_grade_takes_the_standby_and_leaves_a_new_one(lab, spawning):
    launch.warm_up(tensorflow=False)
    for _ in range(2):
        waiting = standby()
        grade = grade_metrics(lab, SAYS_ITS_PID)
        assert (grade.score, grade.checks[0].printed) == (15, f"pid {waiting.pid}")
        assert waiting.poll() is not None and standby().poll() is None


def test_a_standby_that_was_killed_costs_nothing(lab, spawning):
    launch.warm_up(tensorflow=False)
    standby().kill()
    standby().wait()
    assert grade_metrics(lab, "").score == 15


@pytest.mark.parametrize("killed", [False, True])
def test_standbys_end_with_the_judge(lab, killed):
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": lab.course}
    environment = os.environ | {"CAPTIONLAB_START": "spawn", "TMPDIR": str(lab.folder)}
    with psutil.Popen([sys.executable, "-c", JUDGE], env=environment, **options) as judge:
        judge.stdout.readline()
        standbys = judge.children()
        if killed:
            while not any("tensorflow" in m.path for s in standbys for m in s.memory_maps()):
                time.sleep(0.1)
            judge.kill()
    assert len(standbys) == 2
    _, left = psutil.wait_procs(standbys, timeout=60 * killed)
    assert not left and not list(lab.folder.iterdir())


def test_the_interpreter_is_measured_and_not_its_launcher(lab, spawning, monkeypatch):
    launcher = lab.folder / "python"
    launcher.write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\nexit $?\n')
    launcher.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(launcher))
    monkeypatch.setattr(limits, "MEMORY_BYTES", 50 * limits.MB)  # for the watchdog alone
    grade = grade_metrics(lab, "import time\nheld = b'1' * 10**8, time.sleep(3)")
    assert "more than 50 MB" in "".join(lab.notes(grade))


@pytest.fixture
def install(lab, monkeypatch):
    """A handout's install.py, on some machine. It returns the commands that it would run."""

    def install(system, minor, tensorflow="", active=False, on_path=(), options=()):
        script = {"install.py": (lab.course / "install.py").read_text(), "student/README.md": ""}
        lists = {f"requirements/{p.name}": p.read_text() for p in lab.course.glob("requirements/*")}
        path = lab.tree(script | lists) / "install.py"
        (path.parent / ".venv").mkdir()
        spec = importlib.util.spec_from_file_location("install", path)
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        minors, ran = module.BUILDS.get(system, range(0)), []
        vars(module).update(SYSTEM=system, MINORS=minors, IS_SUITABLE=minor in minors)
        module.own_tensorflow = lambda: {"tensorflow": tensorflow} if tensorflow else {}

        def run(command, **_):
            ran.append(" ".join(command))
            ran.extend(open(p).read() for p in command if p.endswith("requirements.txt"))  # noqa: PTH123, SIM115
            return subprocess.CompletedProcess(command, 0)

        with monkeypatch.context() as patch:
            patch.setattr(subprocess, "run", run)
            patch.setattr("shutil.which", lambda name: name if name in on_path else None)
            patch.setattr(sys, "argv", ["install.py", *options])
            patch.setattr(sys, "base_prefix", "elsewhere" if active else sys.prefix)
            patch.setattr(os, "umask", id)
            patch.delenv("CONDA_DEFAULT_ENV", raising=False)
            module.main()
        return "\n".join(ran)

    return install


@pytest.mark.parametrize(
    ("system", "minor", "advice"),
    [
        ("darwin-x86_64", 13, "Install Python 3.12"),
        ("darwin-arm64", 9, "Install Python 3.14"),
        ("win-amd64", 15, "Install Python 3.14"),
        ("win32", 12, "64-bit Python"),
        ("win-arm64", 12, "64-bit Python"),
        ("linux-armv7l", 12, "use Colab"),
    ],
)
def test_without_a_tensorflow_to_install_the_advice_comes_first(install, system, minor, advice):
    with pytest.raises(SystemExit, match=advice):
        install(system, minor, active=True)


def test_another_python_is_found_by_name_or_through_windows_launcher(install):
    assert "py -3.14 -m venv" in install("win-amd64", 15, on_path=["py"])


def test_an_intel_mac_passes_over_pythons_that_are_too_new_for_it(install):
    assert "python3.12 -m venv" in install(
        "darwin-x86_64", 14, on_path=["python3.13", "python3.12"]
    )


def test_an_environment_whose_tensorflow_is_too_old_is_left_alone(install):
    ran = install("win-amd64", 10, tensorflow="2.10.1", active=True)
    assert "-m venv" in ran and "pip install" not in ran


def test_colabs_python_keeps_its_tensorflow(install):
    ran = install("linux-x86_64", 12, tensorflow="2.19.0", options=["--here"])
    assert re.findall(r"^tensorflow.*", ran, re.MULTILINE) == ["tensorflow==2.19.0"]
    assert "-m venv" not in ran and "--constraint" not in ran
