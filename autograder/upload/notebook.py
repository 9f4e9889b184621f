"""Find the notebook in an upload, and take its code cells and the modules beside it."""

import json
import re
import warnings
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from autograder import limits
from autograder.course import Layout
from autograder.errors import Refusal, is_accident
from autograder.upload.files import File
from autograder.upload.listing import open_upload
from autograder.upload.modules import Sources, read_sources, standing


@dataclass(frozen=True)
class Notebook:
    path: PurePosixPath
    packed: int
    code: list[tuple[int, str]]  # each code cell's place among all cells, from 1, and its source
    outputs: list[list[str]]  # for each code cell: "error", "picture" or "text" for each output


Candidate = tuple[tuple[Any, ...], Notebook]  # with its claim, the first of which is "begun"


def read_notebook_upload(path: Path, layout: Layout) -> Sources:
    """Like `read_submission`, for an assignment that is handed in as a notebook."""
    with open_upload(path, (".py", ".ipynb")) as upload:
        files, damage = upload.files, upload.damage
        candidates = _candidates(files, layout, damage)
        if not any(begun for (begun, *_), _ in candidates):
            files = upload.unpacked()
            candidates += _candidates([file for file in files if file.packed], layout, damage)
        notebook = _choose(candidates, layout, damage)
        folder = notebook.path.parent
        near = [f for f in files if f.has((".py",)) and f.path.is_relative_to(folder)]
        beside = [f for f in near if f.packed == notebook.packed]
        sources = {str(at.relative_to(folder)): text for at, text in read_sources(beside).items()}

    sources |= {name: text.encode() for name, text in layout.provided.items()}
    sources = {name: text for name, text in sources.items() if name not in layout.files}
    notes = [_results_note(notebook, layout)]
    if notebook.path.name != layout.notebook:
        notes.insert(0, f"Took {notebook.path} as {layout.notebook}.")
    return Sources(sources, notes=notes, cells=notebook.code)


def _candidates(files: list[File], layout: Layout, damage: list[str]) -> list[Candidate]:
    """The notebooks that hold the tasks. Adds to `damage` those that cannot be read."""
    files = [file for file in files if file.has((".ipynb",))]
    if sum(file.size for file in files) > limits.NOTEBOOK_BYTES:
        megabytes = limits.NOTEBOOK_BYTES // limits.MB
        raise Refusal(f"The notebooks are larger than {megabytes} MB in all. Clear long outputs.")
    defines = re.compile(rf"\b(def|class) +({'|'.join(layout.definitions)})\b")
    candidates: list[Candidate] = []
    for file in files:
        try:
            notebook = _read(file)
        except Refusal as refusal:
            if file.path.name == layout.notebook:
                raise
            damage.append(str(refusal))
            continue
        if tasks := [source for _, source in notebook.code if defines.search(source)]:
            begun = any("NotImplementedError" not in source for source in tasks)
            candidates.append(
                ((begun, standing(file), file.path.name == layout.notebook), notebook)
            )
    return candidates


def _choose(candidates: list[Candidate], layout: Layout, damage: list[str]) -> Notebook:
    if not candidates:
        absent = f"The upload has no notebook with the tasks of {layout.notebook}."
        raise Refusal(" ".join([absent, *damage[:2]]))
    strongest = max(claim for claim, _ in candidates)
    chosen, *rivals = (notebook for claim, notebook in candidates if claim == strongest)
    for rival in rivals:
        if [source for _, source in rival.code] != [source for _, source in chosen.code]:
            raise Refusal(f"{chosen.path} and {rival.path} both hold the tasks. Keep only one.")
    return chosen


def _read(file: File) -> Notebook:
    import nbformat  # slow to import, and only this kind of assignment needs it

    try:
        stored = json.loads(_text(file))
        # Editors and scripts lose metadata that nbformat counts on, and that no check needs.
        for part in (stored, *stored.get("cells", [])):
            part["metadata"] = {}
        version = stored.setdefault("nbformat", 4)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            cells = nbformat.convert(nbformat.versions[version].to_notebook_json(stored), 4).cells
        found = [(n, cell) for n, cell in enumerate(cells, start=1) if cell.cell_type == "code"]
        code = [(number, "".join(cell.get("source") or "")) for number, cell in found]
        outputs = [[*filter(None, map(_kind, cell.get("outputs", [])))] for _, cell in found]
    except Exception as error:  # nbformat's errors on a malformed file are of every kind
        if isinstance(error, Refusal) or is_accident(error):
            raise
        raise Refusal(f"{file.path} is damaged or is not a notebook: {error!s:.200}") from error
    if sum(len(source) for _, source in code) > limits.SOURCE_BYTES:
        raise Refusal(f"{file.path} has more than {limits.SOURCE_BYTES // limits.MB} MB of code.")
    return Notebook(file.path, file.packed, code, outputs)


def _text(file: File) -> str:
    """Decoded as `json` would, but the bytes are let go before the parse."""
    content = file.read(limits.NOTEBOOK_BYTES)
    return content.decode(json.detect_encoding(content), "surrogatepass")


def _kind(output: dict[str, Any]) -> str | None:
    if output.get("output_type") == "error":
        return "error"
    if any(form.startswith("image/") for form in output.get("data", {})):
        return "picture"
    return None if output.get("name") == "stderr" else "text"


def _results_note(notebook: Notebook, layout: Layout) -> str:
    """For the TA. Only the cells that name a task count, so loading the data is no result."""
    uses = re.compile(rf"\b({'|'.join(layout.definitions)})\b")
    cells = zip(notebook.code, notebook.outputs, strict=True)
    shown = sum(bool(uses.search(code) and {*kinds} - {"error"}) for (_, code), kinds in cells)
    kinds = [kind for outputs in notebook.outputs for kind in outputs]
    counts = f"pictures: {kinds.count('picture')}, errors: {kinds.count('error')}"
    verdict = "with results" if shown else "WITHOUT its results"
    advice = (
        "" if shown else " That costs no points here, but run it and save it before you upload."
    )
    return f"The notebook was saved {verdict} (task cells with output: {shown}, {counts}).{advice}"
