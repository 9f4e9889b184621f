"""Read the catalogue: accepted readings and known mistakes, each a small edit of the reference."""

import itertools
import re
import string
import textwrap
from dataclasses import dataclass, field, replace
from typing import Any

import tomli

from autograder.author.notebooks import build_notebooks, definition_span
from autograder.author.stencil import SOLUTION, reference_files
from autograder.course import Assignment, Layout, digest, matching
from autograder.errors import GraderFault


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
    source: str = ""  # the catalogue's file that holds it

    @property
    def id(self) -> str:
        return digest(f"{self.task} {self.name}".encode())

    @property
    def title(self) -> str:
        return f'{self.kind.capitalize()} "{self.task} {self.name}" of {self.source}'

    def apply(self, text: str) -> str:
        text = self.after.apply(text) if self.after else text
        if not (span := definition_span(text, self.within) if self.within else (0, len(text))):
            raise StaleEntry(f"there is no {self.within}")
        return text[: span[0]] + self._edited(text[slice(*span)]) + text[span[1] :]

    def _edited(self, text: str) -> str:
        for task, body in self.body.items():
            blocks = [
                block
                for block in SOLUTION.finditer(text)
                if task in (block["task"], re.findall(r"def (\w+)", text[: block.start()])[-1])
            ]
            if len(blocks) != 1:
                raise StaleEntry(f"task {task} has {len(blocks)} solution blocks")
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


def load_catalogue(assignment: Assignment) -> list[Entry]:
    entries: list[Entry] = []
    for path in matching(assignment.catalogue, "*.toml"):
        try:
            tables = tomli.loads(path.read_text("utf-8-sig"))
            for kind, listed in tables.items():
                for table in listed:
                    if kind not in Entry.KINDS or (kind != "mistake" and "hint" in table):
                        raise ValueError(f"[[{kind}]] is not one of {Entry.KINDS}, or has a hint")
                    if "after" in table:
                        table["after"] = {entry.name: entry for entry in entries}[table["after"]]
                    entries += _expand(
                        table.pop("options", {}),
                        Entry(**table, kind=kind, source=path.name),
                    )
        except (KeyError, TypeError, ValueError) as error:
            raise GraderFault(f"{path}: {error}") from error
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


def misfits(assignment: Assignment, layout: Layout, entries: list[Entry]) -> dict[str, str]:
    """What to say of each entry, by its id, whose edit no longer fits the reference."""
    files, found = dict(reference_files(assignment.course)), {}
    for entry in entries:
        try:
            if entry.task not in layout.task_files:
                raise StaleEntry(f"there is no task {entry.task}")
            entry.apply(files[layout.task_files[entry.task]])
        except StaleEntry as stale:
            found[entry.id] = f"{entry.title} no longer fits the reference: {stale}."
    return found


def edited_reference(assignment: Assignment, layout: Layout, *entries: Entry) -> dict[str, str]:
    """The reference's Python files, as a student who wrote `entries` would have them."""
    files = {
        path: text for path, text in reference_files(assignment.course) if path.endswith(".py")
    }
    for entry in entries:
        path = layout.task_files[entry.task]
        files[path] = entry.apply(files[path])
    if assignment.notebook:
        files[assignment.notebook] = build_notebooks(assignment.course, files)[assignment.notebook]
    return files
