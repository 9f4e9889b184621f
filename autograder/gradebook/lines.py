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
    lacks_a_file: bool = False
    before: float | None = None  # the total that the last run gave

    @property
    def statuses(self) -> list[str]:
        entry = self.person.entry
        is_late = self.person.is_late or (entry and entry.late_percent)
        more = {"late": is_late, "adjusted": self.marks.adjustments, "in doubt": self.person.doubt}
        return [self.status, *(status for status, holds in more.items() if holds)]
