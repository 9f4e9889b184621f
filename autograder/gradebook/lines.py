"""A student's line in the class's tables."""

from dataclasses import dataclass, field
from pathlib import Path

from autograder.gradebook.adjustments import Marks
from autograder.gradebook.people import Person


@dataclass
class Line:
    person: Person
    marks: Marks
    status: str
    note: str = ""
    causes: list[tuple[str, str]] = field(default_factory=list)
    feedback: str = ""  # its path in the book
    detail: Path | None = None

    @property
    def statuses(self) -> list[str]:
        is_late = self.person.entry and (
            self.person.entry.is_late or self.person.entry.late_percent
        )
        more = {"late": is_late, "adjusted": self.marks.adjustments, "in doubt": self.person.doubt}
        return [self.status, *(status for status, holds in more.items() if holds)]
