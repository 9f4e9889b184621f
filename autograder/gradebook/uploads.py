"""Who handed in what, as a download tells it."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Author:
    name: str
    email: str = ""
    id: str = ""
    canvas_id: str = ""
    moodle_id: str = ""  # a participant's, or a group's
    login: str = ""


@dataclass(frozen=True)
class Upload:
    """One student's or one group's."""

    name: str
    key: str  # the same for each of its resubmissions; empty if only `name` says whose it is
    files: dict[str, Path]  # what it is made of, by name; one folder or archive has no name
    trail: tuple[str, ...]  # the parts of its path, through any archive
    authors: list[Author] = field(default_factory=list)
    is_late: bool = False  # a download says so, and not by how much
    late_percent: float = 0.0  # as Gradescope's run found it: an export has no due dates
    kept_score: float | None = None  # if it came past the daily limit, the score that stands
    fault: str = ""  # why it cannot be graded, through no fault of its authors
