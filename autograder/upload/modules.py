"""Work out which of an upload's files is which, and lay them out as the stencil does."""

import re
import statistics
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from autograder import limits
from autograder.course import Layout, digest
from autograder.errors import Refusal
from autograder.upload.files import File
from autograder.upload.listing import open_upload

COPY_MARKS = re.compile(r"^copy of |([ _-]*(\(\d+\)|copy( \d+)?)|[ -]\d+)+$")
DOCSTRING = re.compile(rb'""".*?"""', re.DOTALL)
DEFINITION = re.compile(rb"^(?:def|class) +(\w+)", re.MULTILINE)


@dataclass
class Sources:
    """The sources that the worker gets, under their proper paths."""

    sources: dict[str, bytes] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)  # task file -> why there is none
    notes: list[str] = field(default_factory=list)
    cells: list[tuple[int, str]] | None = None  # of a notebook, which stands for every task file


def read_submission(path: Path, layout: Layout) -> Sources:
    """Read a folder or an archive. Raises Refusal if it has nothing to grade or is past a limit."""
    with open_upload(path) as upload:
        files = upload.files
        choices = _choose(files, layout)
        if len(choices) < len(layout.files) or not any(c.begun for c in choices.values()):
            files = upload.unpacked()
            choices = _choose(files, layout)
        if not choices:
            read_sources(files)
            names = ", ".join(PurePosixPath(wanted).name for wanted in layout.files)
            empty = f"The upload is empty: it has none of {names}."
            raise Refusal(" ".join(upload.damage[:2]) or empty)
        submission = _arrange(files, choices, layout)
        submission.notes += [f"An archive was left out. {why}" for why in upload.damage[:2]]
        return submission


def read_sources(files: list[File]) -> dict[PurePosixPath, bytes]:
    if len(files) > limits.SOURCE_FILES:
        raise Refusal(f"The upload has more than {limits.SOURCE_FILES} Python files.")
    if sum(file.size for file in files) > limits.ALL_SOURCE_BYTES:
        megabytes = limits.ALL_SOURCE_BYTES // limits.MB
        raise Refusal(f"The upload's Python files are larger than {megabytes} MB in all.")
    return {file.path: file.read() for file in files}


def standing(file: File) -> tuple[int, bool]:
    """Of files with work in them, a loose one beats a packed one, and then one in `student/`."""
    return -file.packed, "student" in file.path.parts


@dataclass(frozen=True)
class Choice:
    """The files with the best claim to be one of the stencil's, and the first one's text."""

    files: list[File]
    text: bytes
    differ: bool
    begun: bool
    beaten: list[File]  # other copies in the right place, such as the untouched stencil


def _choose(files: list[File], layout: Layout) -> dict[str, Choice]:
    choices = {}
    for wanted in layout.files:
        named = _named(wanted, files)
        texts = read_sources(named)
        tasks = [task for task, path in layout.task_files.items() if path == wanted]
        stencils = [file for file in named if _is_untouched(texts[file.path], tasks)]
        names = {name for file in stencils for name in DEFINITION.findall(texts[file.path])}
        # Beside a stencil, only work on the same definitions counts: `model.py` is a common name.
        begun = [
            file
            for file in named
            if file not in stencils
            and (not stencils or names & {*DEFINITION.findall(texts[file.path])})
        ]
        if best := _best(wanted, begun or stencils):
            differ = bool(begun) and len({digest(texts[file.path]) for file in best}) > 1
            text = texts[best[0].path]
            beaten = [f for f in named if f.path.match(wanted) and texts[f.path] != text]
            choices[wanted] = Choice(best, text, differ, bool(begun), [] if differ else beaten)
    return choices


def _is_untouched(text: bytes, tasks: list[str]) -> bool:
    """Whether each task still has its stub, with no `return` in the same function."""
    functions = re.split(rb"\bdef ", DOCSTRING.sub(b"", text))
    stubs = b"".join(body for body in functions if not re.search(rb"\breturn\b", body))
    return all(f'NotImplementedError("Task {task}")'.encode() in stubs for task in tasks)


def _arrange(files: list[File], choices: dict[str, Choice], layout: Layout) -> Sources:
    submission = Sources()
    roots = {wanted: str(c.files[0].path).removesuffix(wanted) for wanted, c in choices.items()}
    usual_root = statistics.mode(roots.values())
    for wanted in layout.files:
        choice = choices.get(wanted)
        if not choice:
            submission.problems[wanted] = f"{wanted} is missing from the upload."
        elif choice.differ:
            names = " and ".join(str(file.path) for file in choice.files[:4])
            submission.problems[wanted] = (
                f"The upload has different candidates for {wanted}: {names}. Keep only one."
            )
        elif not (found := choice.files[0].path).match(wanted) or roots[wanted] != usual_root:
            submission.notes.append(f"Took {found} as {wanted}.")
    if doubled := next((choice for choice in choices.values() if choice.beaten), None):
        submission.notes.append(
            f"The upload holds more than one copy. {doubled.files[0].path} was graded, and not "
            f"{doubled.beaten[0].path}. Work always goes before an untouched stencil."
        )

    sources = _relocate(files, choices)
    for wanted in layout.editable:
        stock = layout.provided.get(wanted, "").encode()
        texts = read_sources(named := _named(wanted, files))
        edited = [file for file in named if digest(texts[file.path]) != digest(stock)]
        if digest(sources.get(wanted, stock)) == digest(stock) and edited:
            sources[wanted] = texts[_best(wanted, edited)[0].path]
    submission.notes += _restore_provided(sources, layout)
    submission.sources = {path: text for path, text in sources.items() if path not in layout.files}
    submission.sources |= {wanted: c.text for wanted, c in choices.items() if not c.differ}
    return submission


def _shared_parts(wanted: PurePosixPath, found: PurePosixPath) -> int:
    """How many folders, counted from the file upwards, the two paths have in common."""
    pairs = zip(wanted.parts[-2::-1], found.parts[-2::-1], strict=False)
    same = [ours == theirs.lower() for ours, theirs in pairs]
    return [*same, False].index(False)


def _named(wanted: str, files: list[File]) -> list[File]:
    stem = PurePosixPath(wanted).stem
    return [file for file in files if COPY_MARKS.sub("", file.path.stem.lower()) == stem]


def _best(wanted: str, files: list[File]) -> list[File]:
    """Those with the best claim to be `wanted`. One in the right folder beats a stray copy."""
    path = PurePosixPath(wanted)

    def claim(file: File) -> tuple[object, ...]:
        depth = _shared_parts(path, file.path)
        return -file.packed, depth, depth > 0 and file.path.name == path.name, standing(file)

    best = max(map(claim, files), default=None)
    return [file for file in files if claim(file) == best]


def _relocate(files: list[File], choices: dict[str, Choice]) -> dict[str, bytes]:
    """Strip the wrapper folders, so that helper modules lie where the task files expect them."""
    taken = [(c.begun, PurePosixPath(wanted), c.files[0]) for wanted, c in choices.items()]
    _, wanted, found = max(taken, key=lambda each: (each[0], _shared_parts(each[1], each[2].path)))
    depth = _shared_parts(wanted, found.path)
    theirs = found.path.parents[depth]
    ours = wanted.parents[depth] if depth else PurePosixPath()
    beside = [f for f in files if f.path.is_relative_to(theirs) and f.packed == found.packed]
    return {str(ours / at.relative_to(theirs)): text for at, text in read_sources(beside).items()}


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
