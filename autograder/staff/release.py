"""Pack one assignment for Gradescope and for students. Each zip gets only listed files."""

from __future__ import annotations

import zipfile
from pathlib import Path

from autograder.course import HOME, PACKAGE, Assignment
from autograder.errors import GraderFault
from autograder.judge.grade import staleness_note, verify_goldens
from autograder.policy import load_policy
from autograder.staff.stencil import drift, render

JUDGE = """__init__.py checks.py course.py errors.py goldens.py limits.py notebook_upload.py
    policy.py report.py results.py submission.py upload.py wire.py judge/*.py
    worker/*.py"""
FOR_STUDENTS = "pytest_plugin.py watch.py"
FOR_GRADESCOPE = "cli.py staff/__init__.py staff/gradescope.py"
EXECUTABLE = ("setup.sh", "run_autograder")

Contents = dict[str, bytes]


def write_release(assignment: Assignment, out: Path) -> list[Path]:
    _refuse_if_stale(assignment)
    course, name = assignment.course, assignment.name
    both = {
        **_take(HOME, "install.py setup.sh"),
        **_take(PACKAGE, JUDGE, into="autograder/"),
        **_take(course, "policy.toml requirements/grading.txt requirements/pins.txt"),
        **_take(course, f"tests/probes/*.py tests/{name}/*.py tests/{name}/assignment.toml"),
        **_take(course, f"fixtures/{name}.h5"),
    }
    grader = {
        **_take(HOME, "run_autograder"),
        **_take(PACKAGE, FOR_GRADESCOPE, into="autograder/"),
        **_take(course, f"fixtures/staff/{name}.h5"),
    }
    stencil = render(course).items()
    handout = {
        "README.md": (course / "docs" / "students.md").read_bytes(),
        **_take(course, ".gitignore pytest.ini requirements/student.txt"),
        **_take(PACKAGE, FOR_STUDENTS, into="autograder/"),
        **{f"student/{path}": text.encode() for path, text in stencil if assignment.uses(path)},
    }
    return [_zip(out / "autograder.zip", both | grader), _zip(out / "handout.zip", both | handout)]


def _refuse_if_stale(assignment: Assignment) -> None:
    verify_goldens(assignment)
    load_policy(assignment)
    problems = [staleness_note(assignment)]
    if stale := drift(assignment.course):
        problems.append(f"The stencil is stale: {', '.join(stale[:3])}. Run `captionlab stencil`.")
    if any(problems):
        raise GraderFault(" ".join(["Nothing was released.", *filter(None, problems)]))


def _take(root: Path, patterns: str, into: str = "") -> Contents:
    paths = [path for pattern in patterns.split() for path in root.glob(pattern)]
    return {into + path.relative_to(root).as_posix(): path.read_bytes() for path in paths}


def _zip(path: Path, contents: Contents) -> Path:
    """The same contents always give the same bytes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".partial")
    with zipfile.ZipFile(unfinished, "w") as archive:
        for name, content in sorted(contents.items()):
            script = name.endswith(EXECUTABLE)
            member = zipfile.ZipInfo(name, (2020, 1, 1, 0, 0, 0))
            member.create_system = 3  # Unix, whose modes these are
            member.external_attr = (0o100755 if script else 0o100644) << 16
            # A Windows checkout's line ends would stop bash.
            content = content.replace(b"\r\n", b"\n") if script else content
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)
    return unfinished.replace(path)
