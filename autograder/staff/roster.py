"""Turn the paths that a TA names into submissions, with authors where Gradescope gives them."""

from __future__ import annotations

import itertools
import zipfile
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from autograder import limits
from autograder.errors import GraderFault
from autograder.upload import UNREADABLE

METADATA = "submission_metadata.yml"
GRADED_SUFFIXES = (".py", ".ipynb", ".zip", METADATA, "pyvenv.cfg")
RESERVED_NAMES = {"grades.csv", "report.html", ".scores.json"}


@dataclass(frozen=True)
class Author:
    name: str
    email: str = ""
    id: str = ""


@dataclass(frozen=True)
class Upload:
    name: str  # of its folder among the results
    path: Path
    authors: list[Author] = field(default_factory=list)
    late_percent: float = 0.0  # as Gradescope's run found it: an export has no due dates


def find_uploads(paths: list[Path], scratch: Path) -> list[Upload]:
    """An export that comes as a zip is unpacked into `scratch`."""
    uploads: list[Upload] = []
    for number, path in enumerate(dict.fromkeys(path.resolve() for path in paths)):
        if export := _export_in(path, scratch / str(number)):
            uploads += _read_export(export)
        else:
            name = path.name if path.is_dir() else path.stem
            uploads.append(Upload(name, path, [Author(name)]))

    taken, named = set(RESERVED_NAMES), []
    for upload in uploads:
        numbered = (f"{upload.name}-{number}" for number in itertools.count(2))
        name = next(n for n in itertools.chain([upload.name], numbered) if n.lower() not in taken)
        taken.add(name.lower())
        named.append(replace(upload, name=name))
    return named


def _export_in(path: Path, scratch: Path) -> Path | None:
    """The folder that holds the metadata. One that holds code of its own is a submission."""
    if path.is_file() and zipfile.is_zipfile(path):
        try:
            with zipfile.ZipFile(path) as archive:
                if not _is_export(archive.namelist()):
                    return None
                _unpack(archive, scratch)
        except UNREADABLE:
            return None  # graded as one submission, whose report names the damage
        path = scratch
    found = [*path.glob(METADATA), *path.glob(f"*/{METADATA}")] if path.is_dir() else []
    if found and _is_export([p.relative_to(path).as_posix() for p in _near_top(path, found[0])]):
        return found[0].parent
    return None


def _near_top(root: Path, metadata: Path) -> list[Path]:
    return [*root.iterdir(), *metadata.parent.iterdir()]


def _is_export(names: list[str]) -> bool:
    """Whether there is metadata at the top or one folder down, and no student's code beside it."""
    paths = [PurePosixPath(name) for name in names]
    homes = [path.parent for path in paths if path.name == METADATA and len(path.parts) <= 2]
    beside = (path for path in paths if {*homes[:1], PurePosixPath()} & {path.parent})
    return bool(homes) and not any(p.name == "src" or p.suffix in (".py", ".ipynb") for p in beside)


def _unpack(archive: zipfile.ZipFile, folder: Path) -> None:
    for member in archive.infolist():
        if member.filename.lower().endswith(GRADED_SUFFIXES):
            if member.file_size > limits.NOTEBOOK_BYTES:
                raise GraderFault(f"{member.filename} is too large to unpack. Unzip the export.")
            archive.extract(member, folder)


def _read_export(folder: Path) -> list[Upload]:
    """Every value is read as text, so that Ruby's tags do no harm and ids keep their zeros."""
    try:
        entries = yaml.load((folder / METADATA).read_bytes(), yaml.CBaseLoader)
        uploads = [_upload(folder, name, entry) for name, entry in entries.items()]
    except (yaml.YAMLError, AttributeError, TypeError, ValueError) as error:
        raise GraderFault(f"{folder / METADATA} is not Gradescope's metadata: {error}") from error
    unlisted = [path for path in sorted(folder.glob("submission_*/")) if path.name not in entries]
    return uploads + [Upload(p.name, p, [Author(p.name)]) for p in unlisted if p.is_dir()]


def _upload(folder: Path, name: str, entry: dict[str, Any]) -> Upload:
    if Path(name).name != name or name.startswith("."):
        raise ValueError(f"{name!r} is not a folder's name")
    authors = [
        Author(*(str(person.get(key, "")) for key in (":name", ":email", ":sid")))
        for person in entry.get(":submitters") or []
    ]
    extra = (entry.get(":results") or {}).get("extra_data") or {}
    return Upload(
        name, folder / name, authors or [Author(name)], float(extra.get("late_percent", 0))
    )
