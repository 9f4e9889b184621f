"""Read every path that the book knows, and keep a copy of each upload that counts."""

from functools import partial
from pathlib import Path

from autograder.course import Layout
from autograder.errors import GraderFault, cause_of
from autograder.gradebook.book import Book, Entry
from autograder.gradebook.copies import facts_of, keep_copy, was_replaced
from autograder.gradebook.finding import Finder
from autograder.gradebook.first_format import ROW
from autograder.gradebook.uploads import Upload
from autograder.sandbox.pool import on_all_cores

Job = tuple[Path, Upload, bool]  # its folder, and whether this run names it


def take_in(book: Book, finder: Finder, named: list[Path]) -> list[str]:
    """Returns what there is to say. A path that has gone takes nothing with it."""
    jobs: dict[str, Job] = {}
    said: list[str] = []
    known = [Path(path) for each in book.rounds for path in each.paths]
    reserved = {p.relative_to(finder.out).parts[0] for p in known if finder.out in p.parents}

    def is_outdated(entry: Entry, upload: Upload) -> bool:
        """A download that has been moved, or fetched again, must not undo a resubmission."""
        is_chosen = Path(*upload.trail) in known
        return not is_chosen and was_replaced(finder.out / entry.folder, upload, finder.layout)

    for number, each in enumerate(book.rounds):
        paths, told = [*map(Path, each.paths)], len(finder.said)
        is_named = not {*paths}.isdisjoint(named)
        try:
            uploads = finder.uploads_among(paths, each.whole)
        except GraderFault as error:
            if is_named:
                raise
            said.append(f"Went on with the book's copies. {error}")
            continue
        said += finder.said[told:] * is_named
        taken = book.take(uploads, number, said, reserved, is_outdated)
        jobs |= {name: (finder.out / name, upload, is_named) for name, upload in taken.items()}
        if is_named and (passed := len(uploads) - len(taken)):
            said.append(f"Passed over {passed} of these uploads, since the book has later ones.")
    book.save(finder.out)
    entries = {entry.folder: entry for entry in book.entries}
    wanted = [job for name, job in jobs.items() if name in entries]
    for (folder, upload, is_named), (fault, remark) in on_all_cores(
        partial(_copy, finder.layout), wanted, "Copying"
    ):
        entry = entries[folder.name]
        if fault and not (is_named or entry.fault) and _has_record(folder, upload):
            fault, remark = "", f"Went on with what the book has of {entry.name}. {fault}"
        now = "" if fault else facts_of(folder).get("digest", "")
        if now and entry.digest not in ("", now):
            entry.arrived = book.runs
        entry.fault, entry.digest = fault, now or entry.digest
        said += filter(None, [remark])
    book.save(finder.out)
    return said


def _has_record(folder: Path, upload: Upload) -> bool:
    return facts_of(folder).get("trail") == [*upload.trail] or (folder / ROW).exists()


def _copy(layout: Layout, job: Job) -> tuple[str, str | None]:
    """Why there is no copy, if there is none; and any remark."""
    folder, upload, is_named = job
    try:
        return upload.fault, None if upload.fault else keep_copy(folder, upload, layout, is_named)
    except (GraderFault, OSError, MemoryError) as fault:
        return cause_of(fault), None
