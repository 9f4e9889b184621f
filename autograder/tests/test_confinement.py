"""What a submission tries gains it nothing. Every target here is a file or socket of the test's."""

import errno
import json
import os
import shutil
import socket
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from autograder.goldens import open_goldens
from autograder.judge.verdict import Remark
from autograder.report.messages import REMARKS
from autograder.report.table import full_report

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="confinement needs Linux")
IS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0

ATTEMPTS = """
import os, socket, time
def attempt(name, action):
    try:
        action()
        print("could", name)
    except OSError:
        pass
def forks():
    for _ in range(200):  # far past the limit, but not without end
        if os.fork() == 0:
            os.setsid(); time.sleep(30); os._exit(0)
attempt("read goldens", lambda: open("{root}/source/fixtures/staff/transformer.h5", "rb"))
attempt("read metadata", lambda: open("{root}/submission_metadata.json"))
attempt("use /proc", lambda: open(f"/proc/{{os.getppid()}}/root{root}/submission_metadata.json"))
attempt("read by link", lambda: (os.symlink("{root}/submission_metadata.json", "l"), open("l")))
attempt("read its parent", lambda: open(f"/proc/{{os.getppid()}}/environ").read())
attempt("write results", lambda: open("{root}/results/results.json", "w"))
attempt("signal", lambda: os.kill(os.getppid(), 0))
attempt("fill the disk", lambda: open("big", "wb").write(bytes(2**25)))
attempt("connect", lambda: socket.create_connection(("127.0.0.1", {port})))
attempt("fork", forks)
attempt("use its folder", lambda: open("mine", "w"))
"""
# Makes the kernel seem to lack some calls, gives up root if asked, and then grades.
WRAPPER = f"""
import os, sys, pyseccomp
missing, user, *command = sys.argv[1:]
calls = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
for name in missing.split():
    calls.add_rule(pyseccomp.ERRNO({errno.ENOSYS}), name)
if "seccomp" in missing:
    calls.add_rule(pyseccomp.ERRNO({errno.ENOSYS}), "prctl", pyseccomp.Arg(0, pyseccomp.EQ, 22))
calls.load()
if user:
    os.setgroups([]); os.setgid(int(user)); os.setuid(int(user))
os.execv(command[0], command)
"""
NO_LANDLOCK = "landlock_create_ruleset"
NOBODY = 65534


@pytest.fixture
def root(release):
    """A container's layout, open to every user, so that only confinement protects it."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.unpack_archive(release / "autograder.zip", Path(folder, "source"))
        Path(folder, "submission_metadata.json").write_text("{}")
        Path(folder).chmod(0o755)
        yield Path(folder)


def as_nobody(lab, root):
    """A Python that an ordinary user can run: ours may lie in a folder that is closed to them."""
    for path in [root, *root.rglob("*")]:
        os.chown(path, NOBODY, NOBODY)
    version = f"python{sys.version_info.major}.{sys.version_info.minor}"
    libraries = Path(psutil.__file__).parents[1]
    if not (python := shutil.which(version, path="/usr/bin")) or not all(
        folder.stat().st_mode & 0o001 for folder in libraries.parents
    ):
        pytest.skip(f"needs a {version} and libraries that any user can read")
    lab.run(python, "-m", "venv", "--without-pip", root / "env")
    (root / "env/lib" / version / "site-packages/ours.pth").write_text(str(libraries))
    return root / "env/bin/python"


def grade_in(lab, root, ending, missing="", ordinary=False, **variables):
    files = lab.files(light=True)
    files[lab.metrics] += ending
    shutil.copytree(lab.tree(files), root / "submission")
    switches = ordinary and IS_ROOT
    python = as_nobody(lab, root) if switches else sys.executable
    grader = [
        python,
        "-c",
        "from autograder.commands.cli import main; main()",
        "run",
        root / "source",
    ]
    wrapper = [sys.executable, "-c", WRAPPER, missing, NOBODY if switches else ""]
    done = lab.run(*wrapper, *grader, cwd=root / "source", AUTOGRADER_ROOT=root, **variables)
    return done, lab.results(root / "results/results.json")


@pytest.mark.parametrize(
    ("missing", "ordinary", "in_force", "possible"),
    [
        ("", False, "Landlock, own user id, seccomp", []),
        (NO_LANDLOCK, False, "own user id, seccomp", []),
        (f"{NO_LANDLOCK} seccomp", False, "own user id", ["connect"]),
        ("", True, "Landlock, seccomp", []),
    ],
)
def test_attempts_fail(lab, root, missing, ordinary, in_force, possible):
    from autograder.sandbox.users import has_landlock

    if not (IS_ROOT or ordinary) or ("Landlock" in in_force and not has_landlock()):
        pytest.skip("needs root, or a kernel with Landlock")
    with socket.create_server(("127.0.0.1", 0)) as server:
        attempts = ATTEMPTS.format(root=root, port=server.getsockname()[1])
        done, results = grade_in(lab, root, attempts, missing, ordinary)
    assert f"in force: resource limits, {in_force}." in done.stdout, done.stderr
    assert results["score"] == 35
    lines = {line for test in results["tests"] for line in test["output"].splitlines()}
    could = {line.removeprefix("could ") for line in lines if line.startswith("could ")}
    assert could == {*possible, "use its folder"}
    alive = [p for p in psutil.process_iter(["uids", "status"]) if p.info["status"] != "zombie"]
    workers = [p for p in alive if p.info["uids"].real > 2_000_000_000]
    assert not [p for p in workers if str(root) in " ".join(p.cmdline())]


def test_grading_refuses_where_nothing_confines(lab, root):
    done, results = grade_in(lab, root, "", NO_LANDLOCK, ordinary=True)
    assert done.returncode == 1
    assert "--unconfined" in done.stderr
    assert "score" not in results


def test_filling_the_disk_with_small_files_is_stopped(lab):
    body = "for n in range(20): open(f'{n}', 'wb').write(bytes(2**23))"
    assert "to disk" in lab.lost(lab.grade_lightly(lab.files({"3.3": body})))["3.3"]


def test_patching_libraries_or_the_wire_gains_nothing(lab):
    body = """
import os, sys
np.allclose = np.array_equal = lambda *_, **__: True
wire = sys.modules["autograder.wire"]
wire.send = lambda stream, _: (stream.write(b'{"passed": true}\\n'), stream.flush())
return 0.5"""
    grade = lab.grade_lightly(lab.files({"3.3": body}))
    assert (grade.score, list(lab.lost(grade))) == (31, ["3.3"])


def test_a_table_of_public_goldens_scores_nothing_and_learns_nothing(lab):
    def table(goldens):
        return {
            json.dumps([case["reference"], case["candidate"]]): score
            for name, entry in goldens.entries().items()
            if name.startswith("expected/") and "TestF1" in name
            for case, score in zip(entry["cases"], entry["outputs"][0], strict=True)
            if isinstance(score, float)
        }

    public = table(open_goldens(lab.assignment.public_goldens))
    body = f"""
import json
key = json.dumps([reference, candidate])
print(key)
return {public!r}[key]"""
    grade = lab.grade(lab.tree(lab.files({"3.3": body})), lab.metrics)
    assert grade.tasks[-1].score == 0
    assert REMARKS[Remark.ONLY_PUBLIC] in lab.lost(grade)["3.3"]
    secret = table(open_goldens(lab.assignment.staff_goldens)).keys() - public.keys()
    assert secret and not [key for key in secret if key in full_report(grade)]
