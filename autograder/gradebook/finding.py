"""Work out whether each path that a TA names is one upload or a class, and whose each is."""

import os
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from autograder.course import Layout
from autograder.errors import GraderFault
from autograder.gradebook.downloads import (
    GIT,
    METADATA,
    Tree,
    Unpacker,
    is_archive,
    is_graded,
    stem_of,
    tree_of,
)
from autograder.gradebook.platforms import pieces_among, read_export, uploads_of
from autograder.gradebook.uploads import Author, Upload
from autograder.upload.modules import COPY_MARKS

SURELY_A_CLASS = 5  # nobody hands in so many copies of their work under unlike names
# A folder whose name has only such words is a version or a part of someone's work.
VERSION_WORDS = """old older new newer final backup bak copy of draft v version part task stencil
    starter handout original orig template work mine my attempt try latest fixed scratch untitled
    hw homework assignment project code solution solutions upload main master archive for and
    student src reference tests autograder data checkpoints"""
UNCLEAR = (
    "It is unclear whether {} is one upload or a class: {} each hold work. If it is a class, name "
    "it in a run of its own. If it is one upload, name it with --whole."
)
Trail = tuple[str, ...]


@dataclass
class Finder:
    layout: Layout
    unpacker: Unpacker
    out: Path
    canvas_ids: Collection[str] = ()
    said: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._files = {PurePosixPath(path).stem for path in self.layout.files}
        folders = {part for path in self.layout.files for part in PurePosixPath(path).parent.parts}
        self._structure = folders | {"student", GIT}
        own = " ".join([*folders, *self._files, self.layout.notebook])
        self._words = {*VERSION_WORDS.split(), *_words_in(own)}

    def uploads_among(self, paths: list[Path], whole: bool) -> list[Upload]:
        """A download's files may be named one by one."""
        is_alone, paths = len(paths) == 1, [path for path in paths if os.path.lexists(path)]
        names = {path: path.name for path in paths if not whole}
        pieces = pieces_among({*names.values()}, self.canvas_ids)
        made = {path: pieces[name] for path, name in names.items() if name in pieces}
        folders = {path.parent: 0 for path in made}
        found = [
            upload
            for folder in folders
            for upload in uploads_of({p: made[p] for p in made if p.parent == folder}, folder.parts)
        ]
        for path in (path for path in paths if path not in made):
            one = _plain(path, path.parts, path.is_dir())
            try:
                found += (not whole and self._class_at(path, path.parts, is_alone)) or [one]
            except GraderFault as fault:
                if is_alone:
                    raise
                found.append(replace(one, fault=str(fault)))
        return [self._checked(upload) for upload in _with_logins(found)]

    def _checked(self, upload: Upload) -> Upload:
        return replace(
            upload, fault=self.unpacker.damage_in([*upload.files.values()]) or upload.fault
        )

    def _class_at(self, path: Path, trail: Trail, is_alone: bool) -> list[Upload] | None:
        return self._class_in(tree_of(path), lambda: self.unpacker.folder_of(path), trail, is_alone)

    def _class_in(
        self, tree: Tree, folder: Callable[[], Path], trail: Trail, is_alone: bool
    ) -> list[Upload] | None:
        """None if it is one upload. An archive is unpacked, by `folder`, only if it is a class."""
        tree = {name: tree[name] for name in tree if Path(*trail, name) != self.out}
        has_own = any(n in self._structure or self._is_task_file(n, tree[n]) for n in tree)
        pieces = pieces_among(tree, self.canvas_ids)
        holders = [name for name in tree if self._holds_work(name, tree[name])]
        clones = [name for name in tree if GIT in (tree[name] or ())]
        people = [name for name in holders if not self._is_a_version(name, trail)]
        if METADATA in tree and not any(n == "src" or n.endswith((".py", ".ipynb")) for n in tree):
            return self._told(read_export(folder(), trail), trail, "Gradescope's export")
        if has_own and len({piece.key for piece in pieces.values()}) < 2:
            return None
        is_marked = pieces or len(clones) > 1 or (clones and trail[-1].endswith("-submissions"))
        if is_marked or len(people) >= (2 if is_alone else SURELY_A_CLASS):
            home = folder()
            found = uploads_of({home / name: piece for name, piece in pieces.items()}, trail)
            for name in [name for name in tree if name not in pieces and name != GIT]:
                found += self._member(tree[name], home / name, (*trail, name), name in clones)
            return self._told(found, trail, "a class")
        if len(people) > 1:
            why = UNCLEAR.format(Path(*trail), " and ".join(people))
            return [
                replace(_plain(Path(*trail), trail, Path(*trail).is_dir()), files={}, fault=why)
            ]
        return self._wrapped(tree, folder, trail, is_alone)

    def _wrapped(
        self, tree: Tree, folder: Callable[[], Path], trail: Trail, is_alone: bool
    ) -> list[Upload] | None:
        """A class may lie one folder down, or be a folder's only archive."""
        inner = [name for name in tree if tree[name] or is_graded(name)]
        if len(inner) != 1:
            return None
        [name] = inner
        if tree[name]:
            return self._class_in(tree[name], lambda: folder() / name, (*trail, name), is_alone)
        path = Path(*trail, name)
        return self._class_at(path, path.parts, is_alone) if path.is_file() else None

    def _member(self, tree: Tree | None, path: Path, trail: Trail, is_clone: bool) -> list[Upload]:
        """Of a class. It may be a whole section."""
        name = trail[-1]
        if tree is None and not self._holds_work(name, None):
            self.said += [f"Left out {Path(*trail)}: it is nobody's."] * (name != "index.html")
            return []
        inner = tree_of(path) if tree is None else tree
        if not is_clone and len(inner) >= SURELY_A_CLASS:
            found = self._class_in(inner, lambda: self.unpacker.folder_of(path), trail, False)
            if found and len(found) >= SURELY_A_CLASS:
                return found
        return [_plain(path, trail, tree is not None)]

    def _told(self, uploads: list[Upload], trail: Trail, what: str) -> list[Upload]:
        self.said.append(f"Read {Path(*trail)} as {what}, with {len(uploads)} uploads.")
        return uploads

    def _is_task_file(self, name: str, tree: Tree | None) -> bool:
        stem = COPY_MARKS.sub("", Path(name).stem.lower())
        own = {Path(self.layout.notebook).stem} if self.layout.notebook else self._files
        return tree is None and is_graded(name) and not is_archive(name) and stem in own

    def _holds_work(self, name: str, tree: Tree | None) -> bool:
        if tree is not None:
            return any(self._holds_work(inner, tree[inner]) for inner in tree)
        is_notebook = bool(self.layout.notebook) and name.lower().endswith(".ipynb")
        return is_archive(name) or is_notebook or self._is_task_file(name, None)

    def _is_a_version(self, name: str, trail: Trail) -> bool:
        words = _words_in(stem_of(name) if is_graded(name) else name)
        return bool(words) and words <= self._words | _words_in(stem_of(trail[-1]))


def _words_in(name: str) -> set[str]:
    return {*re.findall(r"[^\W\d_]+", name.lower())}


def _plain(path: Path, trail: Trail, is_folder: bool) -> Upload:
    name = trail[-1] if is_folder else stem_of(trail[-1])
    return Upload(name, "", {"": path}, trail, [Author(name)])


def _with_logins(uploads: list[Upload]) -> list[Upload]:
    """GitHub Classroom calls a clone `<assignment>-<login>`, in `<assignment>-submissions`."""
    names: dict[Trail, list[str]] = {}
    for upload in uploads:
        names.setdefault(upload.trail[:-1], []).append(upload.name)
    slugs = {
        folder: stem_of(folder[-1]).removesuffix("submissions")
        if stem_of(folder[-1]).endswith("-submissions")
        else "".join(os.path.commonprefix(each).rpartition("-")[:2]) * (len(each) > 1)  # noqa: RUF071
        for folder, each in names.items()
    }
    return [
        replace(each, authors=[Author(each.name, login=each.name.removeprefix(slug))])
        if not each.key and (slug := slugs[each.trail[:-1]]) and each.name.startswith(slug)
        else each
        for each in uploads
    ]
