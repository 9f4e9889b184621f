"""An exception as plain data, with the student's frames and none of ours."""

import linecache
import re
import traceback
from pathlib import Path

from autograder.wire import Raised, WireError
from autograder.worker.unfit import NoReturn, Unfit, Unwritten

MAX_FRAMES = 6


def described(error: BaseException, root: Path, file: str) -> Raised:
    """`root` holds the submission, and `file` is the one that is being checked."""
    stack = traceback.extract_tb(error.__traceback__)
    places = [(frame.filename, frame.lineno, frame.line) for frame in stack]
    # TensorFlow raises NotImplementedError too, so only the student's own counts as a stub.
    stub = isinstance(error, NotImplementedError) and Path(places[-1][0]).is_relative_to(root)
    try:
        text = str(error)
    except BaseException:
        text = "(its text cannot be shown)"
    if isinstance(error, SyntaxError):
        text = str(error.msg)
        places.append((error.filename or str(root / file), error.lineno, error.text))
    if compiled := vars(error).get("ag_error_metadata"):  # AutoGraph buries the line and the reason
        text = compiled.cause_message.partition(": ")[2]
        places += [(f.filename, f.lineno, f.code) for f in reversed(compiled.translated_stack)]
    if isinstance(error, NoReturn):  # its function has ended, so no frame shows it
        name, line = error.code.co_filename, error.code.co_firstlineno
        places.append((name, line, linecache.getline(name, line)))
    for event in vars(error).get("preceded_by", ()):
        text = f"after {event}: {text}"
    own = [
        (Path(name), n or 1, code) for name, n, code in places if Path(name).is_relative_to(root)
    ]
    frames = [
        f"{path.relative_to(root).as_posix()}, line {line}: {(code or '').strip()[:120]}"
        for path, line, code in own
    ]
    return Raised(
        "" if isinstance(error, Unfit | WireError) else type(error).__name__,
        text[:2000].replace(f"{root}/", ""),
        list(dict.fromkeys(frames))[-MAX_FRAMES:],
        unwritten=stub or isinstance(error, Unwritten),
        task=_task_at(*own[-1][:2]) if own else "",
    )


def _task_at(path: Path, line: int) -> str:
    """The one that the nearest docstring above names, or the one just below a `def`."""
    lines = linecache.getlines(str(path))
    below = lines[line : line + 4] if "def " in "".join(lines[line - 1 : line]) else []
    return ["", *re.findall(r'"""Task ([\w.]+):', "".join(lines[:line] + below))][-1]
