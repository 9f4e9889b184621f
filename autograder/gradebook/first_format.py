"""Open a grade book of format 1, which had the uploads' paths and rows, and no copies."""

import csv
import itertools
import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from autograder.course import digest, matching
from autograder.gradebook.book import Book, Entry, Round
from autograder.gradebook.downloads import stem_of
from autograder.gradebook.platforms import exported_key
from autograder.gradebook.uploads import Author
from autograder.judge.results import CheckResult, Grade
from autograder.writing import write_json

ROW = "row.json"


def migrated(out: Path, stored: dict[str, Any]) -> Book:
    rounds = [Round(paths) for paths in stored["rounds"]]
    scores, table = stored["scores"], _table(out)
    rows = {path.parent.name: stored_row(path.parent) for path in matching(out, f"*/{ROW}")}
    for name in table.keys() - rows.keys():  # one that was past the daily limit, or had a fault
        people = [
            [line[key].removeprefix("'") for key in ("name", "email", "id")] for line in table[name]
        ]
        total = scores.get(name) if table[name][0]["total"] else None
        rows[name] = {"total": total, "tasks": {}, "late_percent": 0.0}
        rows[name]["authors"] = [vars(Author(*person)) for person in people]
        if total is not None:
            write_json(out / name / ROW, {"row": rows[name]})
    book, paths = Book(stored["assignment"], rounds, scores=scores), _plain_paths(rounds, rows)
    names = [name for _, _, name in paths.values()]
    for folder in [*table, *sorted(rows.keys() - table.keys())]:
        authors = [Author(**author) for author in rows[folder]["authors"]]
        own = authors[0].name
        if folder in paths:
            round, path, name = paths[folder]
            label = name if names.count(name) == 1 else f"{path.parent.name}/{name}"
            label = label if f"plain {label}" not in {e.key for e in book.entries} else folder
            entry = Entry(folder, label, f"plain {label}", [*path.parts], round, authors)
        elif folder not in table and own in names:
            continue  # a later upload has taken its place
        else:
            is_plain = len(authors) == 1 and authors[0] == Author(own) and folder.startswith(own)
            key = f"plain {folder}" if is_plain else exported_key(folder, authors)
            entry = Entry(folder, folder, key, [folder], -1 - (folder not in table), authors)
        entry.late_percent = rows[folder]["late_percent"]
        book.entries.append(entry)
    totals = ((line["total"], scores.get(name)) for name in table for line in table[name])
    if table and all(text in ("", f"{score or 0:g}") for text, score in totals):
        book.tables = [digest((out / "grades.csv").read_bytes())]
    return book


def _table(out: Path) -> dict[str, list[dict[str, str]]]:
    """The lines of grades.csv, by folder. A spreadsheet may have spoilt it."""
    lines = defaultdict(list)
    for path in matching(out, "grades.csv"):
        for line in csv.DictReader(path.read_text("utf-8-sig", "replace").splitlines()):
            name = (line.get("submission") or "").removeprefix("'")
            if {"name", "email", "id", "total"} <= line.keys() and name and (out / name).is_dir():
                lines[name].append(line)
    return lines


def _plain_paths(rounds: list[Round], rows: dict[str, Any]) -> dict[str, tuple[int, Path, str]]:
    """The round, path and name of each plain upload, by the folder that format 1 gave it."""
    people = {row["authors"][0]["name"] for row in rows.values()}
    latest: list[tuple[int, Path, str]] = []
    for number, each in enumerate(rounds):
        paths = map(Path, each.paths)
        found = [(number, p, p.name if p.name in people else stem_of(p.name)) for p in paths]
        found = [upload for upload in found if upload[2] in people]
        latest = [old for old in latest if old[2] not in {new[2] for new in found}] + found
    folders: dict[str, tuple[int, Path, str]] = {}
    for upload in latest:
        numbered = itertools.chain([upload[2]], (f"{upload[2]}-{n}" for n in itertools.count(2)))
        folders[next(n for n in numbered if n.lower() not in map(str.lower, folders))] = upload
    return folders


def stored_row(folder: Path) -> Any:
    return json.loads((folder / ROW).read_bytes())["row"]


def as_grade(row: dict[str, Any]) -> Grade:
    """With one check for each task."""
    checks = [
        CheckResult(label, label, title, (*label.split("+"),), title, "", [], points, score=score)
        for label, (title, score, points) in row["tasks"].items()
    ]
    for check in checks:
        check.status = "passed" if check.score >= check.points else "failed"
    return Grade(checks, refusal=row.get("refusal"))
