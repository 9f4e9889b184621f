"""The book's own copy of an upload's sources, which is what gets graded.

`<name>/source/` has the student's files, laid out as the stencil is, without the provided ones.
A copy that a new upload replaces moves to `<name>/earlier/`.
"""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autograder.course import Layout, digest, matching
from autograder.errors import Refusal, is_accident
from autograder.gradebook.downloads import is_graded
from autograder.gradebook.uploads import Upload
from autograder.upload.modules import Sources
from autograder.upload.read import read_upload
from autograder.writing import write_json, write_whole

SOURCE, EARLIER, DRAFT = "source", "earlier", ".source"
FACTS = ".upload.json"  # written last, so a draft that has it is whole


@dataclass
class Copy:
    files: dict[str, bytes]  # the student's own
    sources: Sources  # with the provided ones
    refusal: str | None

    @property
    def digest(self) -> str:
        files = sorted(self.files.items())
        return digest(ascii([files, self.sources.problems, self.refusal]).encode())


def facts_of(folder: Path) -> dict[str, Any]:
    """What is known of the upload that the copy was made from. Empty if there is no copy."""
    if not (folder / SOURCE).exists() and (folder / DRAFT / FACTS).exists():
        (folder / DRAFT).rename(folder / SOURCE)  # a run was cut short between its two steps
    path = folder / SOURCE / FACTS
    return json.loads(path.read_bytes()) if path.exists() else {}


def _read(upload: Upload, layout: Layout) -> tuple[dict[str, bytes], dict[str, Any]]:
    sources, refusal = Sources(), None
    try:
        with _gathered(upload) as path:
            sources = read_upload(path, layout)
    except Refusal as why:
        refusal = str(why)
    provided = _provided(layout)
    files = {path: text for path, text in sources.sources.items() if text != provided.get(path)}
    if sources.cells is not None:
        files[layout.notebook] = _notebook(sources.cells)
    return files, {
        "trail": [*upload.trail],
        "digest": digest(ascii([sorted(files.items()), refusal]).encode()),
        "notes": sources.notes,
        "problems": sources.problems,
        "refusal": refusal,
    }


def was_replaced(folder: Path, upload: Upload, layout: Layout) -> bool:
    """Whether the book has had just this work before, and has other work in its place."""
    earlier = matching(folder, f"{EARLIER}/*/{FACTS}")
    digests = {json.loads(path.read_bytes())["digest"] for path in earlier}
    digests.discard(facts_of(folder).get("digest"))
    return bool(digests and not upload.fault) and _read(upload, layout)[1]["digest"] in digests


def keep_copy(folder: Path, upload: Upload, layout: Layout, is_named: bool) -> str | None:
    """Returns what there is to say. Unless the upload `is_named`, no work is replaced by none."""
    old, (files, facts) = facts_of(folder), _read(upload, layout)
    refusal = facts["refusal"]
    if refusal and not is_named and old.get("trail") == facts["trail"] and not old["refusal"]:
        return f"Kept the copy of {Path(*upload.trail)}, which has changed: {refusal}"
    if old.get("digest") != facts["digest"]:
        _replace(folder, files, facts)
    elif old != facts:
        write_json(folder / SOURCE / FACTS, facts)
    return None


def _replace(folder: Path, files: dict[str, bytes], facts: dict[str, Any]) -> None:
    if (draft := folder / DRAFT).exists():
        shutil.rmtree(draft)
    for path, content in files.items():
        try:
            (draft / path).parent.mkdir(parents=True, exist_ok=True)
            (draft / path).write_bytes(content)
        except (OSError, ValueError) as error:
            if is_accident(error):  # or else a name that this system refuses, and no import uses
                raise
    write_whole({draft / FACTS: json.dumps(facts).encode()})
    if (folder / SOURCE).exists():
        (folder / EARLIER).mkdir(exist_ok=True)
        numbers = [int(p.name) for p in matching(folder / EARLIER, "*") if p.name.isdigit()]
        (folder / SOURCE).rename(folder / EARLIER / str(max(numbers, default=0) + 1))
    draft.rename(folder / SOURCE)


def open_copy(folder: Path, layout: Layout) -> Copy | None:
    if not (facts := facts_of(folder)):
        return None
    root = folder / SOURCE
    paths = [path for path in matching(root, "**/*") if is_graded(path.name) and path.is_file()]
    files = {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}
    modules = {path: text for path, text in files.items() if path != layout.notebook}
    provided = {p: t for p, t in _provided(layout).items() if p not in layout.editable}
    problems = {path: why for path, why in facts["problems"].items() if path not in files}
    cells = _cells(files[layout.notebook]) if layout.notebook in files else None
    if cells is None:  # a task may be newer than the copy
        absent = [path for path in layout.files if path not in files]
        problems = {path: f"{path} is missing from the upload." for path in absent} | problems
    sources = Sources(_provided(layout) | modules | provided, problems, facts["notes"], cells)
    return Copy(files, sources, facts["refusal"])


def _provided(layout: Layout) -> dict[str, bytes]:
    return {path: text.encode() for path, text in layout.provided.items()}


def _notebook(cells: list[tuple[int, str]]) -> bytes:
    """Of the code alone. Each cell's id has its place in the student's notebook."""
    blank: dict[str, Any] = {
        "cell_type": "code",
        "execution_count": None,
        "outputs": [],
        "metadata": {},
    }
    listed = [blank | {"id": f"cell-{n}", "source": code.splitlines(True)} for n, code in cells]
    notebook = {"cells": listed, "metadata": {}, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(notebook, indent=1).encode()


def _cells(notebook: bytes) -> list[tuple[int, str]]:
    found = []
    for place, cell in enumerate(json.loads(notebook)["cells"], 1):
        number = cell.get("id", "").removeprefix("cell-")
        if cell["cell_type"] == "code":
            found.append((int(number) if number.isdigit() else place, "".join(cell["source"])))
    return found


@contextmanager
def _gathered(upload: Upload) -> Iterator[Path]:
    """A download's loose files, in one folder and under the names that they were handed in with."""
    if "" in upload.files:
        yield upload.files[""]
        return
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "upload")).mkdir()
        for name, path in upload.files.items():
            if path.is_dir():
                shutil.copytree(path, folder / name, symlinks=True)
            elif is_graded(name):
                shutil.copyfile(path, folder / name)
        yield folder
