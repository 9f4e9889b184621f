"""What a folder of grades remembers from one run of `captionlab grade` to the next."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from autograder.errors import GraderFault
from autograder.gradebook.class_report import Row
from autograder.writing import write_json

FILE = ".class.json"


@dataclass
class Book:
    assignment: str
    rounds: list[list[str]] = field(default_factory=list)  # the paths that each run added
    scores: dict[str, float] = field(default_factory=dict)
    format: int = 1

    @classmethod
    def open(cls, out: Path, assignment: str) -> Book:
        try:
            book = cls(**json.loads((out / FILE).read_bytes()))
        except FileNotFoundError:
            return cls(assignment)
        except (ValueError, TypeError) as error:
            raise GraderFault(
                f"{out / FILE} is damaged. Delete it, and name every upload."
            ) from error
        if book.assignment != assignment:
            raise GraderFault(f"{out} holds the grades of {book.assignment}. Choose another --out.")
        return book

    def save(self, out: Path) -> None:
        write_json(out / FILE, asdict(self))

    def add_round(self, paths: list[Path]) -> list[str]:
        """Returns the earlier paths that have gone since, and forgets them."""
        known = {path for listed in self.rounds for path in listed}
        gone = {path for path in known if not Path(path).exists()}
        rounds = [[path for path in listed if path not in gone] for listed in self.rounds]
        rounds.append([path for path in dict.fromkeys(map(str, paths)) if path not in known])
        self.rounds = [*filter(None, rounds)]
        return sorted(gone)

    def enter(self, rows: list[Row]) -> list[str]:
        """Says whose score differs from that of the last run that finished."""
        before, now = self.scores, {row.name: row.total for row in rows if row.total is not None}
        self.scores = before | now
        return [
            f"{row.title} moved from {before[row.name]:g} to {row.total:g}."
            for row in rows
            if row.name in now and before.get(row.name, row.total) != row.total
        ]
