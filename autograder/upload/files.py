"""List the files of an upload, a folder or a zip, without its litter and within the limits."""

import lzma
import os
import posixpath
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from autograder import limits
from autograder.errors import Refusal

LITTER = {"__MACOSX", "__pycache__", "node_modules", "site-packages", "dist-packages"}
ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta"}
# Beside `src/`, these hold no code that a task needs. Anywhere else they may be a wrapper's name.
BESIDE_SOURCE = {"data", "checkpoints", "tests"}
UNREADABLE = (
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError),
    *(OSError, EOFError, ValueError, RuntimeError, OverflowError),
)


@dataclass(frozen=True)
class File:
    path: PurePosixPath
    size: int
    open: Callable[[], IO[bytes]]

    def read(self, max_bytes: int = limits.SOURCE_BYTES) -> bytes:
        try:
            with self.open() as stream:
                content = stream.read(max_bytes + 1)
        except UNREADABLE as error:
            raise Refusal(f"{self.path} is damaged or cannot be read: {error}") from error
        if len(content) > max_bytes:
            raise Refusal(f"{self.path} is larger than the limit of {max_bytes // limits.MB} MB.")
        return content


@contextmanager
def open_upload(path: Path, suffixes: tuple[str, ...] = (".py",)) -> Iterator[list[File]]:
    """The upload's files with these suffixes. A folder that holds only a zip counts as that zip."""
    with ExitStack() as stack:
        if path.is_dir():
            files = list(_walk(path.resolve(), (*suffixes, ".zip")))
            zips = [file for file in files if file.path.suffix.lower() == ".zip"]
            if len(files) == len(zips) == 1:
                files = _unzip(path / zips[0].path, stack)
        elif path.suffix.lower() in suffixes:
            files = [File(PurePosixPath(path.name), path.stat().st_size, partial(_open, path))]
        else:
            files = _unzip(path, stack)
        wanted = [file for file in files if file.path.suffix.lower() in suffixes]
        yield sorted(wanted, key=lambda file: file.path)


def _open(path: Path) -> IO[bytes]:
    return path.open("rb")


def _is_litter(name: str, siblings: set[str]) -> bool:
    return (
        name.startswith(".")
        or name in LITTER
        or (name in BESIDE_SOURCE and "src" in siblings)
        # An environment made in the project's own folder must not hide the project.
        or (
            bool(ENVIRONMENT_MARKS & siblings)
            and name.lower() in ("bin", "lib", "lib64", "scripts")
        )
    )


def _walk(root: Path, suffixes: tuple[str, ...]) -> Iterator[File]:
    entries = 0
    for folder, subfolders, names in os.walk(root):
        relative = PurePosixPath(Path(folder).relative_to(root).as_posix())
        siblings = {*subfolders, *names}
        entries += len(siblings)
        _check_extent(entries, relative)
        subfolders[:] = [name for name in subfolders if not _is_litter(name, siblings)]
        for name in siblings:
            wanted = name.lower().endswith(suffixes)
            if not (wanted or name == "src") or _is_litter(name, siblings):
                continue
            path = Path(folder, name)
            if path.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(root):
                raise Refusal(f"{relative / name} is a link that leads out of the upload.")
            if wanted and path.is_file():
                yield File(relative / name, path.stat().st_size, partial(_open, path))


def _check_extent(entries: int, path: PurePosixPath) -> None:
    if entries > limits.UPLOAD_ENTRIES:
        raise Refusal(f"The upload has more than {limits.UPLOAD_ENTRIES:,} files and folders.")
    if len(path.parts) > limits.UPLOAD_DEPTH:
        raise Refusal(f"The upload's folders are nested more than {limits.UPLOAD_DEPTH} deep.")


def _leads_out(path: str) -> bool:
    return path.startswith("/") or path[1:3] == ":/" or ".." in path.split("/")


def _unzip(path: Path, stack: ExitStack) -> list[File]:
    """Nothing is unpacked to disk: the few files that matter are read from the archive."""
    try:
        archive = stack.enter_context(zipfile.ZipFile(path))
    except UNREADABLE as error:
        raise Refusal(f"{path.name} is damaged or is not a zip: {error}") from error

    members = {}
    children: dict[tuple[str, ...], set[str]] = {}
    for member in archive.infolist():
        name = member.filename.replace("\\", "/")
        if _leads_out(name):
            raise Refusal(f"{path.name} holds a path that leads out of it: {name}")
        inside = PurePosixPath(name)
        _check_extent(len(archive.infolist()), inside)
        members[inside] = member
        for depth, part in enumerate(inside.parts):
            children.setdefault(inside.parts[:depth], set()).add(part)

    files = []
    for inside, member in members.items():
        parts = inside.parts
        if not parts or any(_is_litter(p, children[parts[:i]]) for i, p in enumerate(parts)):
            continue
        file = File(inside, member.file_size, partial(archive.open, member))
        if stat.S_ISLNK(member.external_attr >> 16):
            target = posixpath.normpath(inside.parent / file.read().decode(errors="replace"))
            if _leads_out(target):
                raise Refusal(f"{inside} is a link that leads out of the upload.")
            if linked := members.get(PurePosixPath(target)):
                files.append(File(inside, linked.file_size, partial(archive.open, linked)))
        elif not member.is_dir():
            files.append(file)
    return files
