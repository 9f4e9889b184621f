"""Work out whether each path that a TA names is one upload or a class, and whose each is."""

import os
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

from autograder.course import Layout
from autograder.errors import GraderFault
from autograder.gradebook.downloads import (
    GIT,
    METADATA,
    Tree,
    Unpacker,
    first_member,
    is_archive,
    is_graded,
    stem_of,
    tree_of,
)
from autograder.gradebook.platforms import Piece, pieces_among, read_export, uploads_of
from autograder.gradebook.shapes import SURELY_A_CLASS, Shapes
from autograder.gradebook.uploads import Author, Upload

UNCLEAR = (
    "It is unclear whether {0} is one upload or a class: {1} each hold work. If it is a class, "
    "name each upload in it, as with {0}/*. If it is one upload, name it with --whole."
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
        self.shapes = Shapes(self.layout)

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
        tree = tree_of(path)
        first = "" if tree else first_member(path)
        if pieces_among([first], ()) or re.fullmatch(r"assignment_\d+_export", first):
            raise GraderFault(f"{path} is a class's download, and is damaged. Get it again.")
        return self._class_in(tree, cache(partial(self.unpacker.folder_of, path)), trail, is_alone)

    def _class_in(
        self, tree: Tree, folder: Callable[[], Path], trail: Trail, is_alone: bool
    ) -> list[Upload] | None:
        """None if it is one upload. An archive is unpacked, by `folder`, only if it is a class."""
        tree = {name: tree[name] for name in tree if Path(*trail, name) != self.out}
        if METADATA in tree and not any(n == "src" or n.endswith((".py", ".ipynb")) for n in tree):
            return self._told(read_export(folder(), trail), trail, "Gradescope's export")
        own, pieces = self.shapes.own_weight(tree), self._pieces(tree)
        authors = {
            piece.key
            for name, piece in pieces.items()
            if self.shapes.holds_work(piece.file, tree[name])
            or (not own and (tree[name] is not None or is_graded(piece.file)))
        }
        clones = [name for name in tree if GIT in (tree[name] or ())]
        clones = [name for name in clones if not own or self.shapes.holds_work(name, tree[name])]
        is_marked = len(authors) > bool(own) or len(clones) > 1 + (own == 2)
        is_marked |= bool(clones) and trail[-1].endswith("-submissions")
        holders = [] if is_marked else self._holders(tree, folder)
        sure, numbered = self.shapes.people_among(holders, trail[-1])
        people = [*sure, *numbered]
        are_many = len(people) >= SURELY_A_CLASS and own < 2
        if is_marked or are_many or (is_alone and not own and len(sure) > 1):
            home, pieces = folder(), pieces if authors else {}
            found = uploads_of({home / name: piece for name, piece in pieces.items()}, trail)
            for name in [name for name in tree if name not in pieces and name != GIT]:
                found += self._member(tree[name], home / name, (*trail, name), name in clones)
            return self._told(found, trail, "a class")
        if len(people) > max(own, 1):
            why = UNCLEAR.format(Path(*trail), " and ".join(people))
            return [
                replace(_plain(Path(*trail), trail, Path(*trail).is_dir()), files={}, fault=why)
            ]
        return None if own else self._wrapped(tree, folder, trail, is_alone)

    def _pieces(self, tree: Tree) -> dict[str, Piece]:
        """Among plain names, the numbers in one like Canvas's are a date, or the like."""
        pieces = pieces_among(tree, self.canvas_ids)
        plain = [n for n in tree if n not in pieces and self.shapes.holds_work(n, tree[n])]
        if len({piece.key for piece in pieces.values()}) > len(plain):
            return pieces
        return {n: p for n, p in pieces.items() if p.author.canvas_id in ("", *self.canvas_ids)}

    def _holders(self, tree: Tree, folder: Callable[[], Path]) -> list[str]:
        """Beside a folder of work, an archive with none is a student's data, and no student."""
        names = [name for name in tree if self.shapes.holds_work(name, tree[name])]
        if all(tree[name] is None for name in names):
            return names
        packed = {name: tree_of(folder() / name) for name in names if is_archive(name)}
        return [n for n in names if not packed.get(n) or self.shapes.holds_work(n, packed[n])]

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
        if tree is None and not self.shapes.holds_work(name, None):
            self.said += [f"Left out {Path(*trail)}: it is nobody's."] * (name != "index.html")
            return []
        inner, own = tree_of(path) if tree is None else tree, _plain(path, trail, tree is not None)
        unpacked = cache(partial(self.unpacker.folder_of, path))
        try:
            return (not is_clone and self._class_in(inner, unpacked, trail, False)) or [own]
        except GraderFault as fault:
            return [replace(own, fault=str(fault))]

    def _told(self, uploads: list[Upload], trail: Trail, what: str) -> list[Upload]:
        self.said.append(f"Read {Path(*trail)} as {what}, with {len(uploads)} uploads.")
        return uploads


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
