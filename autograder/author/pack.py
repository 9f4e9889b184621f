"""What each zip of a release holds. Each gets only listed files."""

import io
import json
import zipfile
from pathlib import Path, PurePosixPath

import tomlkit

from autograder.author.belongings import Belongings
from autograder.author.markers import strip_solutions
from autograder.author.points import readme_of, with_points, worth
from autograder.course import HOME, PACKAGE, Assignment, Layout, assignment_names, digest, matching
from autograder.errors import GraderFault
from autograder.handout import STAMP
from autograder.settings import read_toml

GRADER = """__init__.py course.py errors.py fingerprint.py goldens.py handout.py limits.py
    settings.py tensors.py text.py wire.py writing.py checks/*.py upload/*.py worker/*.py
    probes/*.py sandbox/*.py judge/*.py report/*.py commands/__init__.py"""
FOR_STUDENTS = """commands/pytest_plugin.py commands/reproduce.py commands/selection.py
    commands/versions.py commands/watch.py"""
FOR_GRADESCOPE = "__main__.py commands/cli.py commands/container.py"
EXECUTABLE = ("setup.sh", "run_autograder")

Contents = dict[str, bytes]


def contents(assignment: Assignment) -> tuple[Contents, Contents, Contents]:
    """Those of Gradescope's zip, of the handout, and of the update for earlier handouts."""
    course, name = assignment.course, assignment.name
    both = {
        **_take(HOME, "install.py setup.sh"),
        **_take(PACKAGE, GRADER, into="autograder/"),
        **_take(course, "requirements/grading.txt requirements/pins.txt"),
        **_take(course, f"tests/{name}/*.py tests/{name}/stencil.json"),
        **_take(course, f"tests/probes/*.py tests/{name}/probes/*.py", optional=True),
        **_take(course, f"fixtures/{name}.h5"),
        f"tests/{name}/assignment.toml": _without(assignment.settings_file, "leave_out", "accept"),
        "policy.toml": _without(course / "policy.toml", *{*assignment_names(course)} - {name}),
        "requirements/course.txt": "".join(f"{r}\n" for r in assignment.requirements).encode(),
    }
    grader = {
        **_take(HOME, "run_autograder"),
        **_take(PACKAGE, FOR_GRADESCOPE, into="autograder/"),
        **_take(course, f"fixtures/staff/{name}.h5"),
    }
    belongings = Belongings(assignment)
    stencil, layout = belongings.stencil, belongings.layout
    readme = with_points(assignment, worth(assignment))
    stencil["README.md"] = strip_solutions(readme_of(assignment), readme).encode()
    handout = {
        "README.md": (course / "docs" / "students.md").read_bytes(),
        **_take(HOME, "reproduce.py"),
        **_take(course, "pytest.ini requirements/student.txt"),
        **_take(course, ".gitignore", optional=True),
        **_take(PACKAGE, FOR_STUDENTS, into="autograder/"),
        **{f"student/{path}": content for path, content in stencil.items()},
    }
    version = digest(ascii([(p, digest(c)) for p, c in sorted((both | handout).items())]).encode())
    record = {"version": version, "files": [path for path in both if path.startswith("tests/")]}
    both[assignment.release_file.relative_to(course).as_posix()] = json.dumps(record).encode()
    handout |= _stamps(layout, stencil, STAMP.format(version))
    theirs = [*layout.files, *layout.editable, *(p for p in stencil if p.endswith(".ipynb"))]
    spared = {f"student/{path}" for path in theirs}
    update = {path: content for path, content in handout.items() if path not in spared}
    return both | grader, both | handout, both | update


def _stamps(layout: Layout, stencil: Contents, stamp: str) -> Contents:
    """Where they get uploaded: in the task files' package, and in a notebook that is handed in."""
    package = PurePosixPath("student", *PurePosixPath(layout.files[0]).parent.parts[:1])
    stamps = {str(package / "handout_version.py"): stamp.encode()}
    if layout.notebook:
        notebook = json.loads(stencil[layout.notebook])
        cell = next(cell for cell in notebook["cells"] if cell["cell_type"] == "code")
        cell["source"] = [*cell["source"][:-1], f"{cell['source'][-1]}\n", stamp.rstrip()]
        text = json.dumps(notebook, indent=1, ensure_ascii=False)
        stamps[f"student/{layout.notebook}"] = f"{text}\n".encode()
    return stamps


def _without(path: Path, *keys: str) -> bytes:
    """The TOML file, without its comments, or keys that do not concern this release."""
    tables = read_toml(path) if path.exists() else {}
    return tomlkit.dumps({key: tables[key] for key in tables if key not in keys}).encode()


def _take(root: Path, patterns: str, into: str = "", optional: bool = False) -> Contents:
    if not optional and (absent := [p for p in patterns.split() if not matching(root, p)]):
        raise GraderFault(f"Nothing was released. {root} has no {absent[0]}.")
    paths = matching(root, *patterns.split())
    return {into + path.relative_to(root).as_posix(): path.read_bytes() for path in paths}


def zipped(files: Contents) -> bytes:
    """The same contents always give the same bytes."""
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in sorted(files.items()):
            script = name.endswith(EXECUTABLE)
            member = zipfile.ZipInfo(name, (2020, 1, 1, 0, 0, 0))
            member.create_system = 3  # Unix, whose modes these are
            member.external_attr = (0o100755 if script else 0o100644) << 16
            # A Windows checkout's line ends would stop bash.
            content = content.replace(b"\r\n", b"\n") if script else content
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()
