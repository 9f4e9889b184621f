"""List an upload, a folder or an archive, without its litter and within the limits."""

import os
import posixpath
import shutil
import stat
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

from autograder import limits
from autograder.errors import Refusal
from autograder.upload.files import ARCHIVES, TARBALLS, File, is_litter, open_file, reading

LONGEST_HEADER = 8192
ALLOWANCES = {
    "files and folders": limits.UPLOAD_ENTRIES,
    "characters in its files' names": limits.UPLOAD_ENTRIES * 200,
    "archives": limits.ARCHIVES,
    "MB in its tarballs": limits.TARBALL_BYTES // limits.MB,
    "MB of code and archives to unpack": limits.UNPACKED_BYTES // limits.MB,
}


class Member(NamedTuple):
    name: str
    file: File | None  # None for a folder, and for what will never be read
    link: str | None = None


@contextmanager
def open_upload(path: Path, suffixes: tuple[str, ...] = (".py",)) -> Iterator["Listing"]:
    with ExitStack() as stack:
        yield Listing(path, suffixes, stack)


class Listing:
    """`files` are those with the suffixes. Archives among them are opened only on request."""

    def __init__(self, path: Path, suffixes: tuple[str, ...], stack: ExitStack) -> None:
        self.damage: list[str] = []  # why archives inside the upload could not be opened
        self._suffixes, self._stack = suffixes, stack
        self._left: dict[str, float] = dict(ALLOWANCES)
        with reading(path.name):
            whole = File(PurePosixPath(path.name), path.stat().st_size, partial(open_file, path))
            if path.is_dir():
                found = list(self._walk(path.resolve()))
            else:
                found = [whole] if whole.has(suffixes) else self._open(whole)
        self._found = _students_own(found)
        self.files = [file for file in self._found if file.has(suffixes)]

    def unpacked(self) -> list[File]:
        """`files`, and those of each archive in the upload, as if it were a folder."""
        found = list(self._found)
        for archive in found:  # which grows
            if archive.has(ARCHIVES):
                try:
                    with reading(archive.path):
                        inside = _students_own(self._open(archive))
                except Refusal as refusal:
                    self.damage.append(str(refusal))
                    continue
                packed = archive.packed + 1
                found += [replace(f, path=archive.path / f.path, packed=packed) for f in inside]
        return [file for file in found if file.has(self._suffixes)]

    def _spend(self, amount: float, what: str) -> None:
        self._left[what] -= amount
        if self._left[what] < 0:
            raise Refusal(f"The upload has more than {ALLOWANCES[what]:,} {what}.")

    def _count(self, path: PurePosixPath, entries: int = 1) -> None:
        self._spend(entries, "files and folders")
        self._spend(len(str(path)), "characters in its files' names")
        if len(path.parts) > limits.UPLOAD_DEPTH:
            raise Refusal(f"The upload's folders are nested more than {limits.UPLOAD_DEPTH} deep.")

    def _wants(self, name: str) -> bool:
        return name.lower().endswith(self._suffixes + ARCHIVES)

    def _walk(self, root: Path) -> Iterator[File]:
        for folder, subfolders, names in os.walk(root, onerror=_fail):
            relative = PurePosixPath(Path(folder).relative_to(root).as_posix())
            siblings = {*subfolders, *names}
            self._count(relative, len(siblings))
            subfolders[:] = [name for name in subfolders if not is_litter(name, siblings)]
            for name in siblings:
                if not (self._wants(name) or name == "src") or is_litter(name, siblings):
                    continue
                path = Path(folder, name)
                if path.is_symlink():
                    path = Path(os.path.realpath(path))
                    if not path.is_relative_to(root) and not name.lower().endswith(ARCHIVES):
                        raise Refusal(f"{relative / name} is a link that leads out of the upload.")
                    if not (path.is_relative_to(root) and path.exists()):
                        continue
                if stat.S_ISREG((status := path.stat()).st_mode):
                    yield File(relative / name, status.st_size, partial(open_file, path))

    def _open(self, archive: File) -> list[File]:
        self._spend(1, "archives")
        stream = self._stack.enter_context(archive.open())
        members: dict[PurePosixPath, Member] = {}
        children: dict[tuple[str, ...], set[str]] = {}
        for member in (self._tar if archive.has(TARBALLS) else self._zip)(stream):
            name = member.name.replace("\\", "/")
            if _leads_out(name):
                raise Refusal(f"{archive.path} holds a path that leads out of it: {name}")
            self._count(inside := PurePosixPath(name))
            members[inside] = member
            for depth, part in enumerate(inside.parts):
                children.setdefault(inside.parts[:depth], set()).add(part)

        files = []
        for inside, (_, file, link) in members.items():
            parts = inside.parts
            if not parts or any(is_litter(p, children[parts[:i]]) for i, p in enumerate(parts)):
                continue
            if link is not None:
                target = posixpath.normpath(inside.parent / link)
                if _leads_out(target) and (inside.name == "src" or inside.suffix in self._suffixes):
                    raise Refusal(f"{inside} is a link that leads out of the upload.")
                file = members.get(PurePosixPath(target), Member("", None)).file
            if file:
                files.append(replace(file, path=inside))
        return files

    def _zip(self, stream: IO[bytes]) -> Iterator[Member]:
        if isinstance(stream, zipfile.ZipExtFile):  # each seek would unpack it from its start
            stream = self._stack.enter_context(open_file(self._keep(stream)))
        archive = self._stack.enter_context(zipfile.ZipFile(stream))
        for info in archive.infolist():
            file = File(PurePosixPath(info.filename), info.file_size, partial(archive.open, info))
            if stat.S_ISLNK(info.external_attr >> 16):
                yield Member(
                    info.filename, None, file.read(LONGEST_HEADER).decode(errors="replace")
                )
            else:
                yield Member(info.filename, None if info.filename.endswith("/") else file)

    def _tar(self, stream: IO[bytes]) -> Iterator[Member]:
        """A tarball can only be read from its start, so what may be wanted is kept on the way."""
        with tarfile.open(fileobj=stream, tarinfo=ShortHeader) as archive:
            for info in archive:
                self._spend(info.size / limits.MB, "MB in its tarballs")
                path, file, link = PurePosixPath(info.name), None, None
                if info.issym() or info.islnk():
                    link = "../" * info.islnk() * (len(path.parts) - 1) + info.linkname
                elif (
                    info.isreg()
                    and self._may_need(path, info.size)
                    and (content := archive.extractfile(info))
                ):
                    file = File(path, info.size, partial(open_file, self._keep(content)))
                yield Member(info.name, file, link)

    def _may_need(self, path: PurePosixPath, size: int) -> bool:
        """What makes a folder litter may come later, so this errs towards keeping."""
        if path.name.lower().endswith(ARCHIVES) and size > limits.UNPACKED_BYTES / limits.ARCHIVES:
            return False  # data
        return self._wants(path.name) and not any(is_litter(part, set()) for part in path.parts)

    def _keep(self, stream: IO[bytes]) -> Path:
        with tempfile.NamedTemporaryFile(dir=self._scratch, delete=False) as copy:
            while piece := stream.read(limits.MB):
                self._spend(max(len(piece), 4096) / limits.MB, "MB of code and archives to unpack")
                copy.write(piece)
        return Path(copy.name)

    @cached_property
    def _scratch(self) -> str:
        folder = tempfile.mkdtemp(prefix="captionlab-")
        self._stack.callback(shutil.rmtree, folder, ignore_errors=True)
        return folder


class ShortHeader(tarfile.TarInfo):
    """tarfile reads an extended header into memory, whatever size it claims."""

    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        if not self.isreg() and self.size > LONGEST_HEADER * 128:
            raise Refusal(f"A tarball in the upload has a header of {self.size:,} bytes.")
        return super()._proc_member(archive)  # type: ignore[misc]


def _students_own(files: list[File]) -> list[File]:
    """In a course's whole repository, the `reference/` beside `student/` is not the student's."""
    folders = {folder for file in files for folder in file.path.parents}
    solutions = {folder.with_name("reference") for folder in folders if folder.name == "student"}
    own = (file for file in files if solutions.isdisjoint(file.path.parents))
    return sorted(own, key=lambda file: file.path)


def _fail(error: OSError) -> None:
    raise error


def _leads_out(path: str) -> bool:
    return path.startswith("/") or path[1:3] == ":/" or ".." in path.split("/")
