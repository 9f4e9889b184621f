"""What the names in a folder say of it: one student's work, a class, or either."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from autograder.course import Layout
from autograder.gradebook.downloads import GIT, Tree, is_archive, is_graded, stem_of
from autograder.upload.modules import COPY_MARKS

SURELY_A_CLASS = 5  # nobody hands in so many copies of their work under unlike names
# A name of only these words is a version or a part of someone's work.
VERSION_WORDS = """old older new newer final backup bak copy of draft v version part task stencil
    starter handout original orig template mine my attempt try latest fixed scratch untitled
    main master archive for and src reference tests autograder data checkpoints"""
# And so is one of these, unless numbers tell several apart: those may be students'.
NEUTRAL_WORDS = "work hw homework assignment project code solution solutions upload student"


@dataclass
class Shapes:
    layout: Layout

    def __post_init__(self) -> None:
        self._files = {PurePosixPath(path).stem for path in self.layout.files}
        folders = {part for path in self.layout.files for part in PurePosixPath(path).parent.parts}
        self._structure = folders | {"student"}
        own = " ".join([*folders, *self._files, self.layout.notebook])
        self._words = {*VERSION_WORDS.split(), *_words_in(own)}

    def own_weight(self, tree: Tree) -> int:
        """2 if it has a submission's folders; 1 if only its files, or git's; else 0."""
        has_files = any(name == GIT or self._is_task_file(name, tree[name]) for name in tree)
        return 2 if self._structure & tree.keys() else int(has_files)

    def holds_work(self, name: str, tree: Tree | None) -> bool:
        """An archive may."""
        if tree is not None:
            return any(self.holds_work(inner, tree[inner]) for inner in tree)
        is_notebook = bool(self.layout.notebook) and name.lower().endswith(".ipynb")
        return is_archive(name) or is_notebook or self._is_task_file(name, None)

    def people_among(self, names: list[str], folder: str) -> tuple[list[str], list[str]]:
        """Those of a folder's entries that are named like students, and those that may be."""
        neutral = {*NEUTRAL_WORDS.split(), *_words_in(stem_of(folder))} - self._words
        stems = {name: stem_of(name) if is_graded(name) else name for name in names}
        patterns = {stem: re.sub(r"\d+", "0", stem) for stem in stems.values()}
        counts = Counter(patterns.values())
        sure, numbered = list[str](), list[str]()
        for name, stem in stems.items():
            words = _words_in(stem)
            if not words or not words <= self._words | neutral:
                sure.append(name)
            elif words <= neutral and counts[patterns[stem]] > 1 and not stem.endswith(")"):
                is_an_id = "student" in words or re.search(r"\d{3}", stem)
                (sure if is_an_id else numbered).append(name)
        return sure, numbered

    def _is_task_file(self, name: str, tree: Tree | None) -> bool:
        stem = COPY_MARKS.sub("", Path(name).stem.lower())
        own = {Path(self.layout.notebook).stem} if self.layout.notebook else self._files
        return tree is None and is_graded(name) and not is_archive(name) and stem in own


def _words_in(name: str) -> set[str]:
    return {*re.findall(r"[^\W\d_]+", name.lower())}
