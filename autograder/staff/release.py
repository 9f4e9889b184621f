"""Pack one assignment for Gradescope and for students. Each zip gets only listed files."""

import io
import tempfile
import zipfile
from pathlib import Path

from autograder.course import HOME, PACKAGE, Assignment
from autograder.errors import GraderFault
from autograder.judge.grade import grade_upload
from autograder.report.policy import load_policy
from autograder.staff.goldens import goldens_problem
from autograder.staff.stencil import render, stale_paths
from autograder.writing import write_whole

GRADER = """__init__.py checks.py course.py errors.py goldens.py limits.py text.py wire.py
    writing.py upload/*.py worker/*.py judge/*.py report/*.py commands/__init__.py"""
FOR_STUDENTS = "commands/pytest_plugin.py commands/watch.py"
FOR_GRADESCOPE = "commands/cli.py commands/container.py"
EXECUTABLE = ("setup.sh", "run_autograder")

Contents = dict[str, bytes]


def write_release(assignment: Assignment, out: Path) -> list[Path]:
    _refuse_if_stale(assignment)
    course, name = assignment.course, assignment.name
    both = {
        **_take(HOME, "install.py setup.sh"),
        **_take(PACKAGE, GRADER, into="autograder/"),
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
    load_policy(assignment)
    problems = [goldens_problem(assignment)]
    if stale := stale_paths(assignment.course):
        problems.append(f"The stencil is stale: {', '.join(stale[:3])}. Run `captionlab update`.")
    if any(problems):
        raise GraderFault(" ".join(["Nothing was released.", *filter(None, problems)]))


def _take(root: Path, patterns: str, into: str = "") -> Contents:
    paths = [path for pattern in patterns.split() for path in root.glob(pattern)]
    return {into + path.relative_to(root).as_posix(): path.read_bytes() for path in paths}


def _zip(path: Path, contents: Contents) -> Path:
    """The same contents always give the same bytes."""
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in sorted(contents.items()):
            script = name.endswith(EXECUTABLE)
            member = zipfile.ZipInfo(name, (2020, 1, 1, 0, 0, 0))
            member.create_system = 3  # Unix, whose modes these are
            member.external_attr = (0o100755 if script else 0o100644) << 16
            # A Windows checkout's line ends would stop bash.
            content = content.replace(b"\r\n", b"\n") if script else content
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)
    return write_whole(path, packed.getvalue())


def worth(assignment: Assignment) -> float:
    """The points that there are under the policy, as an empty upload's report has them."""
    with tempfile.TemporaryDirectory() as empty:
        return load_policy(assignment).rescaled(grade_upload(assignment, Path(empty))).points
