"""Turn the paths that a TA names into submissions, with authors where Gradescope gives them."""

import itertools
import os
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from autograder import limits
from autograder.course import digest, matching
from autograder.errors import GraderFault, Refusal
from autograder.upload.files import ARCHIVES, open_file, reading

METADATA = "submission_metadata.yml"
GRADED_SUFFIXES = (".py", ".ipynb", *ARCHIVES, METADATA, "pyvenv.cfg")
RESERVED_NAMES = {"grades.csv", "report.html", ".class.json"}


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
    kept_score: float | None = None  # if it came past the daily limit, the score that stands


def find_uploads(rounds: list[list[Path]], scratch: Path) -> list[Upload]:
    """The uploads at the paths of each round. A later round's replace an author's earlier ones.

    An export that comes as a zip is unpacked into `scratch`.
    """
    uploads: list[Upload] = []
    for paths in rounds:
        found = [upload for path in paths for upload in _uploads_at(path, scratch)]
        authors = {author for upload in found for author in upload.authors}
        uploads = [upload for upload in uploads if not authors >= {*upload.authors}] + found

    taken, named = set(RESERVED_NAMES), []
    for upload in uploads:
        numbered = (f"{upload.name}-{number}" for number in itertools.count(2))
        name = next(n for n in itertools.chain([upload.name], numbered) if n.lower() not in taken)
        taken.add(name.lower())
        named.append(replace(upload, name=name))
    return named


def _uploads_at(path: Path, scratch: Path) -> list[Upload]:
    if export := _export_in(path, scratch / digest(bytes(path))):
        return _read_export(export)
    name = path.name if path.is_dir() else path.stem.removesuffix(".tar")
    return [Upload(name, path, [Author(name)])]


def _export_in(path: Path, scratch: Path) -> Path | None:
    """The folder that holds the metadata, if `path` is an export."""
    if not os.access(path, os.R_OK):
        return None  # it gets a row, with the fault
    if path.is_dir():
        inside = matching(path, "*")
        inside += [each / METADATA for each in inside if os.path.lexists(each / METADATA)]
        inside += [
            each for found in inside if found.name == METADATA for each in found.parent.iterdir()
        ]
        home = _metadata_home(each.relative_to(path) for each in inside)
        return home and path / home
    # A damaged zip is graded as one submission, whose report names the damage.
    with (
        suppress(Refusal),
        reading(path),
        open_file(path) as file,
        zipfile.ZipFile(file) as archive,
    ):
        if home := _metadata_home(map(Path, archive.namelist())):
            _unpack(archive, scratch)
            return scratch / home
    return None


def _metadata_home(inside: Iterable[Path]) -> Path | None:
    """It lies at the top or one folder down. With a student's code beside it, it is a stray."""
    paths = [path for path in inside if len(path.parts) <= 2]
    home = min((path.parent for path in paths if path.name == METADATA), default=None)
    beside = (path for path in paths if path.parent in (home, Path()))
    has_code = any(path.name == "src" or path.suffix in (".py", ".ipynb") for path in beside)
    return None if has_code else home


def _unpack(archive: zipfile.ZipFile, folder: Path) -> None:
    for member in archive.infolist():
        if member.filename.lower().endswith(GRADED_SUFFIXES):
            is_archive = member.filename.lower().endswith(ARCHIVES)
            if member.file_size > (limits.TARBALL_BYTES if is_archive else limits.NOTEBOOK_BYTES):
                raise GraderFault(f"{member.filename} is too large to unpack. Unzip the export.")
            archive.extract(member, folder)
        elif len(parts := PurePosixPath(member.filename).parts[:-1]) in (1, 2):
            # A submission with no code still has its folder, and so its zero.
            archive.extract(zipfile.ZipInfo("/".join([*parts, ""])), folder)


def _read_export(folder: Path) -> list[Upload]:
    """Every value is read as text, so that Ruby's tags do no harm and ids keep their zeros."""
    try:
        entries = yaml.load((folder / METADATA).read_bytes(), yaml.CBaseLoader)
        uploads = [_upload(folder, name, entry) for name, entry in entries.items()]
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise GraderFault(f"{folder / METADATA} is not Gradescope's metadata: {error}") from error
    unlisted = [path for path in matching(folder, "submission_*") if path.name not in entries]
    return uploads + [Upload(p.name, p, [Author(p.name)]) for p in unlisted if p.is_dir()]


def _upload(folder: Path, name: str, entry: dict[str, Any]) -> Upload:
    if Path(name).name != name or name.startswith("."):
        raise ValueError(f"{name!r} is not a folder's name")
    authors = [
        Author(*(str(person.get(key, "")) for key in (":name", ":email", ":sid")))
        for person in entry.get(":submitters") or []
    ]
    results = entry.get(":results") or {}
    extra = results.get("extra_data") or {}
    late = float(extra.get("late_percent", 0))
    kept = float(results["score"]) if extra.get("over_limit") else None
    return Upload(name, folder / name, authors or [Author(name)], late, kept)
