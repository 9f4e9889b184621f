"""What a folder of grades remembers from one run of `captionlab grade` to the next."""

from __future__ import annotations

import itertools
import json
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from autograder.errors import GraderFault
from autograder.gradebook.downloads import is_archive, stem_of
from autograder.gradebook.uploads import Author, Upload
from autograder.text import printable
from autograder.writing import write_json

FILE = ".class.json"
FORMAT = 2


@dataclass
class Entry:
    """One student's or one group's place in the book. A resubmission takes it over."""

    folder: str
    name: str  # with as many of its parent folders as tell it from others of that name
    key: str
    trail: list[str]  # where its upload lay
    round: int  # the one that has that path
    authors: list[Author]
    is_late: bool = False
    late_percent: float = 0.0
    kept_score: float | None = None
    fault: str = ""  # why its upload could not be copied
    is_unclear: bool = False  # whether that is because it may be a class
    is_removed: bool = False  # by the TA
    digest: str = ""  # of its copy
    arrived: int = 0  # the run that first saw this work

    @property
    def origin(self) -> Path:
        return Path(*self.trail)


@dataclass
class Round:
    """The paths that one run added."""

    paths: list[str]
    whole: bool = False  # whether each is one upload, whatever it looks like


@dataclass
class Book:
    assignment: str
    rounds: list[Round] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    scores: dict[str, float] = field(default_factory=dict)  # as the last finished run had them
    tables: list[str] = field(default_factory=list)  # digests of the last two of grades.csv
    canvas_column: str = ""
    additions: dict[str, list[str]] = field(default_factory=dict)  # the TA's, to earlier rosters
    runs: int = 0
    format: int = FORMAT

    @classmethod
    def of(cls, stored: dict[str, Any]) -> Book:
        rounds = [Round(**each) for each in stored["rounds"]]
        entries = [
            Entry(**each | {"authors": [Author(**author) for author in each["authors"]]})
            for each in stored["entries"]
        ]
        return replace(cls(**stored), rounds=rounds, entries=entries)

    def save(self, out: Path) -> None:
        write_json(out / FILE, asdict(self))

    def add_round(self, paths: list[Path], whole: bool) -> None:
        """A known path keeps its place, or the same command would undo a straggler's upload.

        Named alone, or with `whole`, it becomes the latest.
        """
        named = [*dict.fromkeys(map(str, paths))]
        known = {path for each in self.rounds for path in each.paths}
        is_a_download = any(
            e.origin.is_relative_to(p) and e.origin != p for p in paths[:1] for e in self.entries
        )
        moved = named if whole or (len(named) == 1 and not is_a_download) else []
        for each in self.rounds:
            each.paths = [path for path in each.paths if path not in moved]
        for entry in (entry for entry in self.entries if str(entry.origin) in moved):
            entry.arrived = self.runs
        if new := [path for path in named if path in moved or path not in known]:
            self.rounds.append(Round(new, whole))

    def entry_called(self, name: str) -> Entry:
        if not (found := [each for each in self.entries if name in (each.folder, each.name)]):
            raise GraderFault(f'No upload is called "{name}". See `submission` in grades.csv.')
        return min(found, key=lambda entry: entry.folder != name)

    def take(
        self,
        uploads: list[Upload],
        round: int,
        said: list[str],
        reserved: set[str],
        is_outdated: Callable[[Entry, Upload], bool],
    ) -> dict[str, Upload]:
        """Gives one round's uploads their entries. Returns by folder those that are the latest."""
        self._retire(uploads, self.rounds[round])
        names = self._names([upload for upload in uploads if not upload.key])
        by_key, taken = {entry.key: entry for entry in self.entries}, {}
        folders = {name.lower() for name in [*reserved, *(each.folder for each in self.entries)]}
        for upload in uploads:
            name = upload.name if upload.key else names[upload.trail]
            key, trail = upload.key or f"plain {name}", [*upload.trail]
            if not (entry := by_key.get(key)):
                folder = _free_folder(name, folders)
                entry = by_key[key] = Entry(folder, name, key, trail, round, [], arrived=self.runs)
            elif entry.round > round or (entry.trail != trail and is_outdated(entry, upload)):
                continue
            elif entry.trail != trail and not upload.key:
                said.append(f"{Path(*trail)} takes the place of {entry.origin}.")
            if upload.key or not any(author.login for author in entry.authors):
                entry.authors = upload.authors  # a clone that is named alone shows no login
            entry.name, entry.trail, entry.round = name, trail, round
            entry.is_late, entry.late_percent = upload.is_late, upload.late_percent
            entry.kept_score, entry.is_unclear = upload.kept_score, not upload.files
            taken[entry.folder] = upload
        self.entries = [*by_key.values()]
        return taken

    def _retire(self, uploads: list[Upload], round: Round) -> None:
        """A path that was read as one upload has turned out to be a class, or the reverse."""
        paths = {*map(Path, round.paths)}
        plain = {Path(*upload.trail) for upload in uploads if not upload.key}
        holders = {above for upload in uploads for above in Path(*upload.trail).parents}
        pieces = {path for upload in uploads if upload.key for path in upload.files.values()}
        split = paths & (holders | pieces) - plain
        split |= {each.origin for each in self.entries if each.is_unclear} & holders
        self.entries = [
            entry
            for entry in self.entries
            if not (entry.key.startswith("plain ") and entry.origin in split)
            if not (round.whole and plain.intersection(entry.origin.parents))
        ]

    def _names(self, uploads: list[Upload]) -> dict[tuple[str, ...], str]:
        """Once two students have had one name, their parent folders tell all of that name apart."""
        plain = [entry for entry in self.entries if entry.key.startswith("plain ")]
        known = {(*entry.trail,): entry for entry in plain}
        counts = Counter(upload.name for upload in uploads)
        shared = {name for name, count in counts.items() if count > 1}
        shared |= {entry.authors[0].name for entry in plain if entry.name != entry.authors[0].name}
        for entry in plain:
            if entry.name in shared:
                entry.name = _label((*entry.trail,), entry.name, 2)
                entry.key = f"plain {entry.name}"
        names = {trail: entry.name for trail, entry in known.items()}
        names |= {upload.trail: upload.name for upload in uploads if upload.name not in shared}
        for name in shared:
            trails = [upload.trail for upload in uploads if upload.name == name]
            waiting = [trail for trail in trails if trail not in known]
            for depth in range(2, max(map(len, waiting), default=0) + 1):
                held = [names.get(trail) or _label(trail, name, depth) for trail in trails]
                longer = [entry.name for entry in plain if entry.name.count("/") >= depth]
                for trail in [trail for trail in waiting if trail not in names]:
                    label = _label(trail, name, depth)
                    if held.count(label) == 1 and not any(n.endswith(f"/{label}") for n in longer):
                        names[trail] = label
            # A folder and a zip of one name may lie side by side.
            names |= {trail: "/".join(trail[-2:]) for trail in waiting if trail not in names}
        return names


def _label(trail: tuple[str, ...], name: str, depth: int) -> str:
    return "/".join([*map(_unpacked, trail[-depth:-1]), name])


def _unpacked(part: str) -> str:
    return stem_of(part) if is_archive(part) else part


def _free_folder(name: str, taken: set[str]) -> str:
    """Adds it to `taken`. It is safe on any system, and none of the book's own files."""
    safe = re.sub(r'[/\\:*?"<>|\s](?<! )|^\.|\.(?=csv$|html$)', "-", printable(name), flags=re.I)
    safe = safe.encode()[:120].decode(errors="ignore").rstrip(". ") or "unnamed"
    numbered = (f"{safe}-{number}" for number in itertools.count(2))
    folder = next(each for each in itertools.chain([safe], numbered) if each.lower() not in taken)
    taken.add(folder.lower())
    return folder


def stored_book(out: Path) -> dict[str, Any]:
    """Empty if there is none."""
    try:
        stored: dict[str, Any] = json.loads((out / FILE).read_bytes())
        version, _ = stored["format"], stored["assignment"]
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError, KeyError) as error:
        raise GraderFault(f"{out / FILE} is damaged. Delete it, and name every upload.") from error
    if version not in (1, FORMAT):
        raise GraderFault(f"{out} is a grade book of format {version}. Use a newer captionlab.")
    return stored
