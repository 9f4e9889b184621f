"""A folder or an archive that may hold a class, as a tree of names and then as files."""

import os
import shutil
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, Any

from autograder import limits
from autograder.errors import GraderFault, Refusal
from autograder.upload.files import ARCHIVES, TARBALLS, is_litter, open_file, reading
from autograder.upload.listing import ShortHeader

METADATA = "submission_metadata.yml"
CODE = (".py", ".ipynb")
GIT = ".git"
NEEDED = (METADATA, "pyvenv.cfg", ".gz", ".bz2", ".xz")  # Canvas makes hw.tar-1.gz of hw.tar.gz
DEPTH = 12  # of folders; how a class is laid out shows well above this

Tree = dict[str, Any]  # a name -> its own tree, or None for a file
Member = tuple[list[str], int, Callable[[], IO[bytes] | None] | None]  # a folder has no opener


def is_archive(name: str) -> bool:
    return name.lower().endswith(ARCHIVES)


def is_graded(name: str) -> bool:
    return name.lower().endswith(CODE) or is_archive(name)


def stem_of(name: str) -> str:
    return Path(name).stem.removesuffix(".tar")


def tree_of(path: Path) -> Tree:
    """Without litter, but for git's folders. What cannot be listed, an upload's reader reports."""
    tree: Tree = {}
    with suppress(Refusal, GraderFault, OSError):
        if path.is_dir():
            return _folder_tree(path, DEPTH, [limits.CLASS_ENTRIES])
        with reading(path):
            for parts, _, opener in _members(path) if is_archive(path.name) else ():
                branch = tree
                for part in parts[: -1 if opener else None][:DEPTH]:
                    branch[part] = branch = branch.get(part) or {}
                if opener and len(parts) <= DEPTH:
                    branch.setdefault(parts[-1], None)
    return _without_litter(tree)


def first_member(path: Path) -> str:
    """The top name of a zip's first entry, which shows even if the zip is cut short."""
    with suppress(Refusal, GraderFault, OSError), open_file(path) as file:
        if (header := file.read(30)).startswith(b"PK\x03\x04"):
            name = file.read(int.from_bytes(header[26:28], "little"))
            return name.decode(errors="replace").partition("/")[0]
    return ""


def _folder_tree(folder: Path, depth: int, left: list[int]) -> Tree:
    tree: Tree = {}
    with suppress(OSError):
        with os.scandir(folder) as entries:
            tree = {entry.name: {} if entry.is_dir() else None for entry in entries}
        left[0] -= len(tree)
    tree = _without_litter(tree)
    for name in [name for name in tree if tree[name] is not None and name != GIT]:
        # A TA may link to a student's folder. Further down, a link could lead in circles.
        if depth and left[0] > 0 and (depth == DEPTH or not (folder / name).is_symlink()):
            tree[name] = _folder_tree(folder / name, depth - 1, left)
    return tree


def _without_litter(tree: Tree) -> Tree:
    names = {*tree}
    return {
        name: branch and ({} if name == GIT else _without_litter(branch))
        for name, branch in sorted(tree.items())
        if name == GIT or not is_litter(name, names)
    }


def _members(path: Path) -> Iterator[Member]:
    size = 0
    with open_file(path) as file:
        for count, (name, length, opener) in enumerate(_listed(file, path.name)):
            parts = [part for part in name.replace("\\", "/").split("/") if part.strip(".")]
            size += length * (path.name.lower().endswith(TARBALLS) or is_graded(name))
            if count >= limits.CLASS_ENTRIES or size > limits.CLASS_BYTES:
                raise GraderFault(f"{path} is too large to read as it is. Unpack it.")
            if parts:
                yield parts, length, opener


def _listed(file: IO[bytes], name: str) -> Iterator[tuple[str, int, Any]]:
    if name.lower().endswith(TARBALLS):
        with tarfile.open(fileobj=file, tarinfo=ShortHeader) as tarball:
            for info in (info for info in tarball if info.isreg() or info.isdir()):
                yield info.name, info.size, info.isreg() and partial(tarball.extractfile, info)
    else:
        with zipfile.ZipFile(file) as archive:
            for each in archive.infolist():
                is_file = not each.filename.endswith(("/", "\\"))
                yield each.filename, each.file_size, is_file and partial(archive.open, each)


@dataclass
class Unpacker:
    """Unpacks downloads into `scratch`. A member that is damaged spoils nothing else."""

    scratch: Path
    damage: dict[Path, str] = field(default_factory=dict)  # by where the member would lie

    def folder_of(self, path: Path) -> Path:
        if path.is_dir():
            return path
        folder = self.scratch / str(len([*self.scratch.iterdir()]))
        folder.mkdir()
        try:
            with reading(path):
                for parts, size, opener in _members(path):
                    self._unpack(folder.joinpath(*parts), "/".join(parts), size, opener)
        except Refusal as refusal:  # a tarball cannot be read past its damage
            raise GraderFault(f"{refusal}. Download it again.") from refusal
        return folder

    def _unpack(self, target: Path, name: str, size: int, opener: Any) -> None:
        if GIT in target.parts[len(self.scratch.parts) :]:
            return
        try:
            with reading(f"In the download, {name}"):
                (target.parent if opener else target).mkdir(parents=True, exist_ok=True)
                if opener and (is_graded(name) or name.endswith(NEEDED)):
                    if size > (
                        limits.NOTEBOOK_BYTES if name.endswith(CODE) else limits.TARBALL_BYTES
                    ):
                        raise Refusal(f"{name} is too large to unpack. Unpack the download.")
                    with opener() as member, target.open("wb") as copy:
                        shutil.copyfileobj(member, copy)
        except Refusal as refusal:
            self.damage[target] = str(refusal)

    def damage_in(self, paths: list[Path]) -> str:
        hit = (why for at, why in self.damage.items() if any(map(at.is_relative_to, paths)))
        return next(hit, "")
