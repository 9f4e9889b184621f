"""Read the catalogue: accepted readings and known mistakes, each a small edit of the reference.

When the reference is rewritten so that an entry no longer fits, the entry goes on editing its
*base*: the solution as it was when all of the task's entries last fitted.
"""

import ast
import itertools
import json
import re
import string
import textwrap
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from autograder.author.belongings import text_of
from autograder.author.markers import SOLUTION, owner_of
from autograder.author.notebooks import build_notebook, definition_span, script_of
from autograder.course import Assignment, Layout, digest, matching
from autograder.errors import GraderFault
from autograder.settings import check_table, line_of, read_toml

Solutions = dict[str, str]  # such as "Block.call 2.4" -> the code between its markers


class StaleEntry(Exception):
    """An entry's edit no longer fits the reference."""


@dataclass(frozen=True)
class Entry:
    KINDS = ("reading", "mistake", "blank")  # a blank has the right forms, and does no work

    name: str
    task: str
    edit: dict[str, str] = field(default_factory=dict)  # text in the task's file -> its new text
    body: dict[str, str] = field(default_factory=dict)  # task -> its whole new solution
    kind: str = "mistake"
    says: list[str] = field(default_factory=list)  # for each true cause, words that it holds
    hint: str = ""  # said of exactly this mistake's results, if the derived causes say too little
    differs: bool = False  # a reading whose results are not the reference's, so are recorded
    within: str = ""  # edit only this function or class; `body` may then name its methods
    after: "Entry | None" = None  # a reading that is applied first; the catalogue gives its name
    source: str = ""  # its file and line
    base: Solutions = field(default_factory=dict)  # if it does not fit the reference's

    @property
    def id(self) -> str:
        return digest(f"{self.task} {self.name}".encode())

    @property
    def title(self) -> str:
        return f'{self.source}: {self.kind} "{self.task} {self.name}"'

    @property
    def lineage(self) -> list["Entry"]:
        return [*(self.after.lineage if self.after else []), self]

    def apply(self, text: str) -> str:
        text = self.after.apply(text) if self.after else text
        if not (span := definition_span(text, self.within) if self.within else (0, len(text))):
            raise StaleEntry(f"there is no {self.within}")
        return text[: span[0]] + self._edited(text[slice(*span)]) + text[span[1] :]

    def _edited(self, text: str) -> str:
        for task, body in self.body.items():
            blocks = [b for b in SOLUTION.finditer(text) if task in (b["task"], owner_of(b)[1])]
            if len(blocks) != 1:
                raise StaleEntry(
                    f"task {task} has {len(blocks)} solution blocks. Name one by its function, as "
                    "in `body.call`, and if need be its class, in `within`"
                )
            start, end = blocks[0].span("body")
            code = textwrap.indent(textwrap.dedent(body).strip("\n"), blocks[0]["indent"])
            text = f"{text[:start]}{code}\n{text[end:]}"
        for old, new in self.edit.items():
            if text.count(old) != 1:
                raise StaleEntry(f"{old!r} occurs {text.count(old)} times")
            line = text[: text.index(old)].rpartition("\n")[2]
            indent = line[: len(line) - len(line.lstrip())]
            text = text.replace(old, new.replace("\n", "\n" + indent))
        return text


def applied(text: str, *entries: Entry) -> str:
    """A task file with the entries' edits."""
    base = {name: code for entry in entries for name, code in entry.base.items()}
    for block in reversed([*SOLUTION.finditer(text)]):
        start, end = block.span("body")
        text = text[:start] + base.get(_name_of(block), block["body"]) + text[end:]
    for entry in entries:
        text = entry.apply(text)
    return text


def _name_of(block: re.Match[str]) -> str:
    return f"{'.'.join(owner_of(block))} {block['task']}"


class Catalogue:
    """`entries` are those that fit. `misfits` says what is wrong with each of the others."""

    def __init__(self, assignment: Assignment, layout: Layout) -> None:
        self.assignment, self._file = assignment, assignment.catalogue / "base.json"
        self._texts = {t: text_of(assignment.reference / p) for t, p in layout.task_files.items()}
        try:
            self._bases = json.loads(self._file.read_bytes()) if self._file.exists() else {}
        except ValueError as error:
            raise GraderFault(f"{self._file} is damaged: {error}. Restore or delete it.") from error
        self.entries: list[Entry] = []
        self.misfits: list[tuple[Entry, str]] = []
        for entry in _read(assignment):
            try:
                self.entries.append(self._fitted(entry))
            except StaleEntry as stale:
                self.misfits.append((entry, f"{entry.title} does not fit the reference: {stale}."))
        self._check_accept()

    def _fitted(self, entry: Entry) -> Entry:
        if entry.task not in self._texts:
            raise StaleEntry(f"there is no task {entry.task}")
        text, based = self._texts[entry.task], replace(entry, base=self._bases.get(entry.task, {}))
        fitting, stale = [], StaleEntry()
        is_rewritten = applied(text, Entry("", entry.task, base=based.base)) != text
        for each in [entry, based] if is_rewritten else [entry]:
            try:
                fitting.append((each, applied(text, each)))
            except StaleEntry as error:
                stale = stale if stale.args else error
        if not fitting:
            raise stale
        # An edit may still find its text, and bring in a variable that has since been renamed.
        is_renamed = len(fitting) == 2 and _unset(fitting[0][1]) - _unset(text) - _unset(
            fitting[1][1]
        )
        return based if is_renamed else fitting[0][0]

    def _check_accept(self) -> None:
        entries = [*self.entries, *(entry for entry, _ in self.misfits)]
        for task, patterns in self.assignment.accept.items():
            where = line_of(self.assignment.settings_file, "accept", task)
            names = [entry.name for entry in entries if entry.task == task and entry.differs]
            if task not in self._texts:
                raise GraderFault(f"{where}: there is no task {task}.")
            if not names:
                tasks = ", ".join(sorted({entry.task for entry in entries if entry.differs}))
                raise GraderFault(f"{where}: task {task} has one reading. These have more: {tasks}")
            if unknown := [p for p in patterns if not any(_is_named(name, p) for name in names)]:
                raise GraderFault(
                    f'{where}: task {task} has no reading "{unknown[0]}" that differs. It has:'
                    + "".join(f"\n  {name}" for name in names)
                )

    def is_refused(self, entry: Entry) -> bool:
        """Whether it is, or is made on, a reading that the setting `accept` leaves out."""
        if (listed := self.assignment.accept.get(entry.task)) is None:
            return False
        if differing := [each for each in entry.lineage if each.differs]:
            return not any(_is_named(differing[-1].name, pattern) for pattern in listed)
        return bool(entry.base)

    @property
    def readings(self) -> list[Entry]:
        return [e for e in self.entries if e.kind == "reading" and not self.is_refused(e)]

    def bases(self) -> dict[Path, bytes]:
        """The file that holds them, brought up to the reference where all entries allow it."""
        behind = {e.task for e in self.entries if e.base} | {e.task for e, _ in self.misfits}
        bases = {task: base for task, base in self._bases.items() if task in behind}
        for task in {entry.task for entry in self.entries} - bases.keys():
            blocks = [*SOLUTION.finditer(self._texts[task])]
            classes = {owner_of(block)[0] for block in blocks if block["task"] == task}
            bases[task] = {
                _name_of(block): block["body"]
                for block in blocks
                if block["task"] == task or owner_of(block) in {(c, "__init__") for c in classes}
            }
        return {self._file: json.dumps(bases, indent=1, sort_keys=True).encode() + b"\n"}


def _is_named(name: str, pattern: str) -> bool:
    """A name stands for all of its options."""
    return pattern == name.partition(" (")[0] or fnmatchcase(name, pattern)


def _unset(text: str) -> set[tuple[str, str]]:
    """The variables and attributes that a module reads where it has not set them."""
    try:
        tree = ast.parse(text)
    except SyntaxError:
        return set()

    def names(node: ast.AST, how: type) -> set[str]:
        named = (n for n in ast.walk(node) if isinstance(getattr(n, "ctx", None), how))
        return {getattr(n, "id", None) or "." + getattr(n, "attr", "") for n in named}

    attributes = {name for name in names(tree, ast.Store) if name.startswith(".")}
    return {
        (function.name, name)
        for function in ast.walk(tree)
        if isinstance(function, ast.FunctionDef)
        for name in names(function, ast.Load) - names(function, ast.Store) - attributes
    }


def _read(assignment: Assignment) -> list[Entry]:
    entries: list[Entry] = []
    for path in matching(assignment.catalogue, "*.toml"):
        for kind, tables in read_toml(path).items():
            if kind not in Entry.KINDS or not isinstance(tables, list):
                kinds = ", ".join(f"[[{each}]]" for each in Entry.KINDS)
                raise GraderFault(f"{line_of(path, kind)}: `{kind}` is none of {kinds}.")
            for table in tables:
                name, options = str(table.get("name", kind)), table.pop("options", {})
                after, source = table.pop("after", None), line_of(path, f'"{name}"')
                unset = ("kind", "source", "base", *["hint"] * (kind != "mistake"))
                check_table(path, table, Entry, but=unset, after=f'"{name}"')
                lists = isinstance(options, dict) and all(type(v) is list for v in options.values())
                if not lists or not isinstance(after, str | None):
                    raise GraderFault(f"{source}: `after` is a name, and each of `options` a list.")
                earlier: dict[Any, Entry] = {entry.name: entry for entry in entries}
                if after is not None and after not in earlier:
                    raise GraderFault(f'{source}: no reading above is called "{after}".')
                entry = Entry(**table, kind=kind, source=source, after=earlier.get(after))
                entries += _expand(options, entry)
    return entries


def _expand(options: dict[str, list[Any]], entry: Entry) -> list[Entry]:
    """One entry for each combination of options, which its code names as $option."""
    expanded = []
    for values in itertools.product(*options.values()):
        chosen = dict(zip(options, values, strict=True))
        edit, body = (
            {key: string.Template(code).safe_substitute(chosen) for key, code in codes.items()}
            for codes in (entry.edit, entry.body)
        )
        name = f"{entry.name} ({', '.join(map(str, values))})" if values else entry.name
        expanded.append(replace(entry, name=name, edit=edit, body=body))
    return expanded


def edited_reference(assignment: Assignment, layout: Layout, *entries: Entry) -> dict[str, str]:
    """The assignment's Python files, as a student who wrote `entries` would have them."""
    files = dict(layout.provided)
    for path in layout.files:
        own = [entry for entry in entries if layout.task_files[entry.task] == path]
        files[path] = applied(text_of(assignment.reference / path), *own)
    if assignment.notebook:
        files[assignment.notebook] = build_notebook(script_of(assignment), files)
    return files
