"""Make `student/` from `reference/`."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from autograder.author.notebooks import build_notebooks, embedded_definitions, notebook_scripts
from autograder.course import Assignment, Layout, digest, is_staff_only, matching
from autograder.errors import GraderFault
from autograder.writing import write_whole

SOLUTION = re.compile(
    r"^(?P<indent> *)# BEGIN SOLUTION (?P<task>\S+)\n(?P<body>.*?)^ *# END SOLUTION\n",
    re.MULTILINE | re.DOTALL,
)
MARKER = re.compile(r"#\s*(BEGIN|END)[\s_-]*SOLUTION", re.IGNORECASE)
# A list of what goes in, so that a TA's stray notes or data never reach students.
STENCIL_FILES = ["src/**/*.py", "*.ipynb", "README.md", "requirements.txt", "setup.sh"]
MANIFEST = ".generated.json"
NOTICE = "Generated from reference/ by `captionlab stencil`. Staff: edit the reference instead."


def reference_files(course: Path) -> Iterator[tuple[str, str]]:
    """The path and text of each of the reference's files that students get a version of."""
    root = course / "reference"
    generated = {root / name for name in notebook_scripts(course)}
    for path in sorted({*matching(root, *STENCIL_FILES)} - generated):
        text = path.read_text("utf-8-sig")
        hidden = any(part.startswith(".") for part in path.relative_to(root).parts)
        if not is_staff_only(path) and not hidden:
            yield path.relative_to(root).as_posix(), text


def strip_solutions(path: str, text: str) -> str:
    def stub(block: re.Match[str]) -> str:
        if MARKER.search(block["body"]):
            return block[0]
        return f'{block["indent"]}raise NotImplementedError("Task {block["task"]}")\n'

    stripped = SOLUTION.sub(stub, text)
    if stray := MARKER.search(stripped):  # a mistyped marker would hand out a solution
        raise GraderFault(
            f"reference/{path} has a marker without its partner, near {stray[0]!r}. "
            "Write `# BEGIN SOLUTION <task>` and `# END SOLUTION`, each on a line of its own."
        )
    return stripped


def render(course: Path) -> dict[str, str]:
    files = {path: strip_solutions(path, text) for path, text in reference_files(course)}
    files |= build_notebooks(course, files)
    for script in notebook_scripts(course).values():
        for path in embedded_definitions(script).values():
            files.pop(path, None)  # students write these as cells
    return files


def stale_notebooks(course: Path) -> dict[str, str]:
    """The solved notebooks of `reference/` that differ from its modules, written anew."""
    solved = build_notebooks(course, dict(reference_files(course)))
    return {
        name: text
        for name, text in solved.items()
        if _on_disk(course / "reference" / name) != digest(text.encode())
    }


def layout_of(assignment: Assignment) -> Layout:
    root = assignment.reference
    own = {path.relative_to(root).as_posix() for path in matching(root, *assignment.task_files)}
    task_files, needs_tensorflow, provided = {}, [], {}
    for path, text in reference_files(assignment.course):
        tasks = [block["task"] for block in SOLUTION.finditer(text)]
        if path in own and tasks:
            task_files.update(dict.fromkeys(tasks, path))
            if re.search(r"^(import|from) (tensorflow|keras)\b", text, re.MULTILINE):
                needs_tensorflow.append(path)
        elif path.endswith(".py") and assignment.uses(path):
            provided[path] = strip_solutions(path, text)
    names = embedded_definitions(notebook_scripts(assignment.course).get(assignment.notebook, ""))
    if assignment.notebook and not names:
        raise GraderFault(
            f"reference/notebooks/ has no script with tasks for {assignment.notebook}."
        )
    return Layout(
        task_files, needs_tensorflow, provided, assignment.editable, assignment.notebook, [*names]
    )


def _digests(files: dict[str, str]) -> dict[str, str]:
    return {path: digest(text.encode()) for path, text in files.items()}


def _last_written(student: Path) -> dict[str, str]:
    manifest = student / MANIFEST
    return json.loads(manifest.read_bytes())["files"] if manifest.exists() else {}


def _on_disk(path: Path) -> str | None:
    return digest(path.read_bytes()) if path.is_file() else None


def drift(course: Path) -> list[str]:
    """The files of `student/` that are not what the reference gives."""
    student, wanted = course / "student", _digests(render(course))
    paths = sorted({*wanted, *_last_written(student)})
    return [path for path in paths if _on_disk(student / path) != wanted.get(path)]


def stale_paths(course: Path) -> list[str]:
    """Each generated file that `write_stencil` would change."""
    solved = [f"reference/{name}" for name in stale_notebooks(course)]
    return [*(f"student/{path}" for path in drift(course)), *solved]


def write_stencil(course: Path, force: bool = False) -> list[str]:
    """Returns the files that changed. Files that it never wrote, such as data, are left alone."""
    student, files, changed = course / "student", render(course), drift(course)
    written, stale = _last_written(student), stale_paths(course)
    worked_in = [p for p in changed if _on_disk(student / p) not in (None, written.get(p))]
    if worked_in and not force:
        raise GraderFault(
            f"Someone has worked in student/: {', '.join(worked_in)}. Nothing was written. "
            "Move what is worth keeping to reference/, and then pass --force to overwrite the rest."
        )
    for path in {*changed} - {*files}:
        (student / path).unlink()
    texts = {student / path: files[path] for path in changed if path in files}
    texts |= {course / "reference" / name: text for name, text in stale_notebooks(course).items()}
    texts[student / MANIFEST] = (
        json.dumps({"notice": NOTICE, "files": _digests(files)}, indent=1) + "\n"
    )
    write_whole({path: text.encode() for path, text in texts.items()})
    return stale
