"""Work out which of an upload's files is which, and lay them out as the stencil does."""

import re
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from autograder import limits
from autograder.course import Layout, digest
from autograder.errors import Refusal
from autograder.upload.files import File, open_upload

COPY_MARKS = re.compile(r"^copy of |([ _-]*(\(\d+\)|copy( \d+)?)|[ -]\d+)+$")


@dataclass
class Submission:
    """The sources that the worker gets, under their proper paths."""

    sources: dict[str, bytes] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)  # task file -> why there is none
    notes: list[str] = field(default_factory=list)
    cells: list[tuple[int, str]] | None = None  # of a notebook, which stands for every task file


def read_submission(path: Path, layout: Layout) -> Submission:
    """Read a folder or a zip. Raises Refusal if it holds nothing to grade or is past a limit."""
    with open_upload(path) as files:
        return _arrange(read_sources(students_own(files)), layout)


def read_sources(files: list[File]) -> dict[PurePosixPath, bytes]:
    if len(files) > limits.SOURCE_FILES:
        raise Refusal(f"The upload has more than {limits.SOURCE_FILES} Python files.")
    if sum(file.size for file in files) > limits.ALL_SOURCE_BYTES:
        megabytes = limits.ALL_SOURCE_BYTES // limits.MB
        raise Refusal(f"The upload's Python files are larger than {megabytes} MB in all.")
    return {file.path: file.read() for file in files}


def students_own(files: list[File]) -> list[File]:
    """Of a whole repository, only `student/` is the submission."""
    trees = {
        folder.parent
        for file in files
        for folder in file.path.parents
        if folder.parts[-2:] == ("student", "src")
    }
    if len(trees) != 1:
        return files
    return [file for file in files if trees & set(file.path.parents)]


def _arrange(files: dict[PurePosixPath, bytes], layout: Layout) -> Submission:
    submission = Submission()
    task_files = layout.files
    taken: dict[str, PurePosixPath] = {}
    for wanted in task_files:
        candidates = _candidates(PurePosixPath(wanted), files)
        if not candidates:
            submission.problems[wanted] = f"{wanted} is missing from the upload."
        elif len({digest(files[candidate]) for candidate in candidates}) > 1:
            names = " and ".join(map(str, candidates[:4]))
            submission.problems[wanted] = (
                f"The upload has different candidates for {wanted}: {names}. Keep only one."
            )
        else:
            taken[wanted] = candidates[0]
            if not candidates[0].match(wanted):
                submission.notes.append(f"Took {candidates[0]} as {wanted}.")
    if all("is missing" in submission.problems.get(wanted, "") for wanted in task_files):
        names = ", ".join(PurePosixPath(wanted).name for wanted in task_files)
        raise Refusal(f"The upload is empty: it has none of {names}.")

    sources = _relocate(files, taken)
    for wanted in layout.editable:
        if candidates := _candidates(PurePosixPath(wanted), files):
            sources[wanted] = files[candidates[0]]
    submission.notes += _restore_provided(sources, layout)
    submission.sources = {path: text for path, text in sources.items() if path not in task_files}
    submission.sources.update({wanted: files[found] for wanted, found in taken.items()})
    return submission


def _shared_parts(wanted: PurePosixPath, found: PurePosixPath) -> int:
    """How many folders, counted from the file upwards, the two paths have in common."""
    pairs = zip(wanted.parts[-2::-1], found.parts[-2::-1], strict=False)
    same = [ours == theirs.lower() for ours, theirs in pairs]
    return [*same, False].index(False)


def _candidates(wanted: PurePosixPath, files: dict[PurePosixPath, bytes]) -> list[PurePosixPath]:
    """The files with the best claim to be `wanted`. One in the right folder beats a stray copy."""

    def claim(found: PurePosixPath) -> tuple[int, bool]:
        depth = _shared_parts(wanted, found)
        return depth, depth > 0 and found.name == wanted.name

    named = [found for found in files if COPY_MARKS.sub("", found.stem.lower()) == wanted.stem]
    best = max(map(claim, named), default=None)
    return [found for found in named if claim(found) == best]


def _relocate(
    files: dict[PurePosixPath, bytes], taken: dict[str, PurePosixPath]
) -> dict[str, bytes]:
    """Strip the wrapper folders, so that helper modules lie where the task files expect them."""
    if not taken:
        return {}
    wanted, found = max(
        ((PurePosixPath(wanted), found) for wanted, found in taken.items()),
        key=lambda pair: _shared_parts(*pair),
    )
    depth = _shared_parts(wanted, found)
    theirs = found.parents[depth]
    ours = wanted.parents[depth] if depth else PurePosixPath()
    return {
        str(ours / path.relative_to(theirs)): text
        for path, text in files.items()
        if path.is_relative_to(theirs)
    }


def _restore_provided(sources: dict[str, bytes], layout: Layout) -> list[str]:
    edited, missing = [], []
    for path, text in layout.provided.items():
        ours, theirs = text.encode(), sources.get(path)
        if theirs is not None and path in layout.editable:
            continue
        sources[path] = ours
        if theirs is None and ours:
            missing.append(path)
        elif theirs is not None and digest(theirs.removeprefix(b"\xef\xbb\xbf")) != digest(ours):
            edited.append(path)
    notes = [
        f"{path} is provided code and was edited; the checks use their own copy." for path in edited
    ]
    if missing:
        names = ", ".join(missing) if len(missing) <= 3 else f"{len(missing)} files"
        notes.append(f"Provided code is missing ({names}); the checks use their own copy.")
    return notes
