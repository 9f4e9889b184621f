"""The names that course platforms give to what students hand in."""

import math
import re
import statistics
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import yaml

from autograder.errors import GraderFault
from autograder.gradebook.downloads import METADATA, is_archive
from autograder.gradebook.uploads import Author, Upload

ID = r"[1-9]\d*"
CANVAS_IDS = re.compile(rf"(?=_({ID})_({ID})_(.+))")
CANVAS_TYPED = re.compile(rf"(\w*)_({ID})_(?:text|link)\.html")
CANVAS_ANONYMOUS = re.compile(rf"(?i:(late)_)?anon_([^\W_]+)_(?:{ID}_(.+)|(?:text|link)\.html)")
# Canvas puts a count, or a UUID, after a file's name that the student has used before.
RENAMED = re.compile(r"-(\d+|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})(?=(\.\w+)?$)")
MOODLE = re.compile(r"([^_]+)(?:_(\d+))?_+assignsubmission_[a-z]+_?(.*)")
BRIGHTSPACE = re.compile(r"(\d+)-\d+ - (.+) - (\w{3} \d+, \d{4}) (\d+)(\d\d) ([AP]M)")
BLACKBOARD = re.compile(r".+_([^_]+)_attempt_(\d{4}(?:-\d\d){5})(?:_(.+)|\.txt)")


@dataclass(frozen=True)
class Piece:
    """One file or folder of a download."""

    author: Author
    key: str
    file: str  # its name as it was handed in; empty for a folder of such files
    is_late: bool = False
    attempt: Any = ""  # only the pieces of a student's latest count
    order: int = 0  # higher for a file that was handed in later


def _canvas(names: Collection[str], known_ids: Collection[str]) -> dict[str, Piece]:
    """A team's name may end in a number, and a file's may start with one."""
    ways = {name: [*_canvas_readings(name)] for name in names}
    ways = {name: found for name, found in ways.items() if found}
    sure = {found[0][0].key for found in ways.values() if len(found) == 1}
    numbers = [max(number for _, number in found) for found in ways.values()]
    usual = statistics.median_high([*filter(None, numbers)] or [1])

    def claim(way: tuple[Piece, int]) -> tuple[Any, ...]:
        piece, attachment = way
        nearness = -abs(math.log((attachment or usual) / usual))
        return piece.author.canvas_id in known_ids, piece.key in sure, nearness

    best = {name: max(found, key=claim) for name, found in ways.items()}
    pieces = {name: replace(piece, order=number) for name, (piece, number) in best.items()}
    owners = {(piece.author.canvas_id, piece.key) for piece in pieces.values()}
    ids = [number for number, _ in owners if number]
    return pieces if len(ids) == len({*ids}) else {}  # or the numbers are dates, or the like


def _canvas_readings(entry: str) -> Iterator[tuple[Piece, int]]:
    def piece(who: str, user: str, file: str) -> Piece:
        name = re.sub(r"(?i)_late$", "", who)
        return Piece(Author(name, canvas_id=user), f"canvas {name}_{user}", file, name != who)

    if found := CANVAS_ANONYMOUS.fullmatch(entry):
        name = f"anon_{found[2]}"
        yield Piece(Author(name), f"canvas {name}", found[3] or entry, bool(found[1])), 0
    elif found := CANVAS_TYPED.fullmatch(entry):
        yield piece(found[1], found[2], entry), 0
    else:
        for found in CANVAS_IDS.finditer(entry):
            who = entry[: found.start()]
            if re.fullmatch(r"\w*", who) and not re.search(
                r"_\d+_", re.sub(r"(?i)_late$", "", who)
            ):
                yield piece(who, found[1], found[3]), int(found[2])


def _moodle(entry: str) -> Piece | None:
    if not (found := MOODLE.fullmatch(entry)):
        return None
    name, number = found[1], found[2] or ""
    return Piece(Author(name, moodle_id=number), f"moodle {name}_{number}".rstrip("_"), found[3])


def _brightspace(entry: str) -> Piece | None:
    if not (found := BRIGHTSPACE.fullmatch(entry)):
        return None
    when = datetime.min  # if the month is in another language, the attempts are one upload
    with suppress(ValueError):
        when = datetime.strptime("{} {}:{} {}".format(*found.groups()[2:]), "%b %d, %Y %I:%M %p")
    return Piece(Author(found[2]), f"brightspace {found[2]}_{found[1]}", "", attempt=when)


def _blackboard(entry: str) -> Piece | None:
    if not (found := BLACKBOARD.fullmatch(entry)):
        return None
    author = Author(found[1], login=found[1])
    return Piece(author, f"blackboard {found[1]}", found[3] or entry, attempt=found[2])


def pieces_among(names: Collection[str], canvas_ids: Collection[str]) -> dict[str, Piece]:
    """Those of the names that a platform has made."""
    readers: list[Callable[[str], Piece | None]] = [_moodle, _brightspace, _blackboard]
    found = {name: piece for read in readers for name in names if (piece := read(name))}
    return found | _canvas([name for name in names if name not in found], canvas_ids)


def uploads_of(pieces: dict[Path, Piece], trail: tuple[str, ...]) -> list[Upload]:
    by_key: dict[str, dict[Path, Piece]] = defaultdict(dict)
    for path, piece in pieces.items():
        by_key[piece.key][path] = piece
    return [_upload_of(own, trail) for own in by_key.values()]


def _upload_of(pieces: dict[Path, Piece], trail: tuple[str, ...]) -> Upload:
    latest = max(piece.attempt for piece in pieces.values())
    files: dict[str, Path] = {}
    current = [(path, piece) for path, piece in pieces.items() if piece.attempt == latest]
    handed_in = {piece.file for _, piece in current}
    # A new download may lie over an old one. But part-1.zip and part-2.zip are no two versions.
    for path, kept in sorted(current, key=lambda pair: pair[1].order):
        name = RENAMED.sub("", kept.file) if kept.key.startswith("canvas") else kept.file
        is_apart = name in files and is_archive(name) and name not in handed_in
        files[(kept.file if is_apart else name) or path.name] = path
    whole = [path for name, path in files.items() if path.is_dir() or is_archive(path.name)]
    name, is_late = kept.key.partition(" ")[2], any(piece.is_late for piece in pieces.values())
    files = {"": whole[0]} if len(whole) == len(files) == 1 else files
    return Upload(name, kept.key, files, (*trail, name), [kept.author], is_late)


def read_export(folder: Path, trail: tuple[str, ...]) -> list[Upload]:
    """Gradescope's. Values are read as text, so Ruby's tags do no harm and ids keep their 0s."""
    try:
        entries = yaml.load((folder / METADATA).read_bytes(), yaml.CBaseLoader)
        unlisted = [path.name for path in sorted(folder.glob("submission_*")) if path.is_dir()]
        entries |= {name: {} for name in unlisted if name not in entries}
        return [_exported(folder, trail, name, entry) for name, entry in entries.items()]
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError) as error:
        where = Path(*trail, METADATA)
        raise GraderFault(f"{where} is not Gradescope's metadata: {error}") from error


def exported_key(name: str, authors: list[Author]) -> str:
    return " ".join(["gradescope", name, *sorted(each.email or each.name for each in authors)])


def _exported(folder: Path, trail: tuple[str, ...], name: str, entry: dict[str, Any]) -> Upload:
    if Path(name).name != name or name.startswith("."):
        raise ValueError(f"{name!r} is not a folder's name")
    authors = [
        Author(*(str(person.get(key, "")) for key in (":name", ":email", ":sid")))
        for person in entry.get(":submitters") or []
    ] or [Author(name)]
    results = entry.get(":results") or {}
    extra = results.get("extra_data") or {}
    upload = Upload(name, exported_key(name, authors), {"": folder / name}, (*trail, name), authors)
    return replace(
        upload,
        late_percent=float(extra.get("late_percent", 0)),
        kept_score=float(results["score"]) if extra.get("over_limit") else None,
        fault="" if (folder / name).exists() else f"The export has no folder {name}.",
    )
