"""Start and end worker processes: forked on Linux, spawned where forking is unsafe."""

import atexit
import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO

from autograder.course import PACKAGE, assignment_names
from autograder.errors import GraderFault
from autograder.sandbox.users import clear_away
from autograder.text import last_error

FORKS = sys.platform == "linux" and os.environ.get("CAPTIONLAB_START") != "spawn"
INHERITED = """PATH LD_LIBRARY_PATH PYTHONHOME PYTHONUSERBASE PYTHONPYCACHEPREFIX HOME SYSTEMROOT
    USERPROFILE APPDATA TEMP TMP"""
# With one thread, one CPU and a fixed hash seed, a submission always gives the same values.
SETTINGS = {
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONUTF8": "1",
    "CUDA_VISIBLE_DEVICES": "-1",
    "KERAS_BACKEND": "tensorflow",
    "KERAS_HOME": os.devnull,
    "MPLBACKEND": "Agg",
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "TF_ENABLE_ONEDNN_OPTS": "0",
    "TF_NUM_INTRAOP_THREADS": "1",
    "TF_NUM_INTEROP_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}
BOOT = (
    "import sys; sys.path[0] = {root!r}; from autograder.sandbox.forker import main; "
    "del sys.path[0]; main({tensorflow}, {control}, {judge})"
)


@dataclass
class Process:
    requests: IO[bytes]
    replies: IO[bytes]
    output: IO[bytes]  # what it prints
    end: Callable[[], int]  # kills it and all that it started; returns its exit status

    def close(self) -> None:
        for stream in (self.requests, self.replies, self.output):
            with suppress(OSError):
                stream.close()


# Where workers are spawned, the next of each kind does its imports before it is needed.
_standby: dict[tuple[bool, int], tuple[subprocess.Popen[bytes], Process]] = {}


def warm_up(tensorflow: bool) -> None:
    """Begin the imports now, so that they run while the judge does something else."""
    if FORKS:
        _forker(tensorflow, 0)
    elif (tensorflow, 0) not in _standby:
        _standby[tensorflow, 0] = _spawn(tensorflow, 0)


def warm_up_for(course: Path, name: str | None = None) -> None:
    """Without TensorFlow, if the named assignment, or else every one, is known to need none."""
    needs = True
    with suppress(OSError, ValueError, LookupError):
        names = [name] if name else assignment_names(course)
        layouts = (course / "tests" / each / "stencil.json" for each in names)
        needs = any(json.loads(path.read_bytes())["needs_tensorflow"] for path in layouts)
    warm_up(needs)


def launch(tensorflow: bool, hash_seed: int, scratch: Path) -> Process:
    if FORKS:
        return _fork(tensorflow, hash_seed, scratch)
    kind = tensorflow, hash_seed
    if kind in _standby and _standby[kind][0].poll() is not None:  # it was killed while it waited
        _standby.pop(kind)[1].close()
    _, process = _standby.pop(kind) if kind in _standby else _spawn(*kind)
    with suppress(OSError):  # the next launch tries again
        _standby[kind] = _spawn(*kind)
    return process


@atexit.register
def _dismiss_standbys() -> None:
    while _standby:
        _, process = _standby.popitem()[1]
        process.end()
        process.close()


@contextmanager
def _output_file() -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """A worker's end, and the judge's. The file goes with the last, so a kill leaves nothing."""

    def shared(name: str, flags: int) -> int:
        return os.open(name, flags | getattr(os, "O_TEMPORARY", 0))

    with (
        tempfile.NamedTemporaryFile(prefix="captionlab-") as file,
        open(file.name, "ab", opener=shared) as theirs,
    ):
        ours = open(file.name, "rb", opener=shared)  # noqa: SIM115
        file.close()
        yield theirs, ours


def _python(
    tensorflow: bool, hash_seed: int, output: IO[bytes], control: int | None = None
) -> subprocess.Popen[bytes]:
    root = str(PACKAGE.parent)
    boot = BOOT.format(root=root, tensorflow=tensorflow, control=control, judge=os.getpid())
    inherited = {name: os.environ[name] for name in INHERITED.split() if name in os.environ}
    stream = subprocess.PIPE if control is None else subprocess.DEVNULL
    return subprocess.Popen(
        [sys.executable, "-c", boot],
        env=inherited | SETTINGS | {"PYTHONHASHSEED": str(hash_seed)},
        stdin=stream,
        stdout=stream,
        stderr=output,
        pass_fds=[] if control is None else [control],
        start_new_session=True,
    )


@cache
def _forker(
    tensorflow: bool, hash_seed: int
) -> tuple[socket.socket, IO[bytes], subprocess.Popen[bytes]]:
    """The process that workers are forked from. It ends when the last judge that knows it does."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    log = tempfile.TemporaryFile()  # noqa: SIM115
    with theirs:
        return ours, log, _python(tensorflow, hash_seed, log, theirs.fileno())


def _fork(tensorflow: bool, hash_seed: int, scratch: Path) -> Process:
    control, log, _ = _forker(tensorflow, hash_seed)
    lifeline, far_end = socket.socketpair()
    their_requests, requests = os.pipe()
    replies, their_replies = os.pipe()
    descriptors = [far_end.detach(), their_requests, their_replies]
    try:
        # If it has ended, `hear` will say so.
        with _output_file() as (printed, output), suppress(ConnectionError):
            socket.send_fds(control, [bytes(scratch)], [*descriptors, printed.fileno()])
    finally:
        for descriptor in descriptors:
            os.close(descriptor)

    def hear() -> int:
        with suppress(OSError, ValueError):
            return int(lifeline.recv(32))
        log.seek(0)
        error = last_error(log.read().decode(errors="replace"))
        reason = error or "Was it killed, or is the machine out of memory?"
        raise GraderFault(f"The process that starts workers has ended. {reason}")

    def end() -> int:
        with lifeline:
            lifeline.shutdown(socket.SHUT_WR)
            return hear()

    hear()  # that it has begun
    return Process(os.fdopen(requests, "wb"), os.fdopen(replies, "rb"), output, end)


def _spawn(tensorflow: bool, hash_seed: int) -> tuple[subprocess.Popen[bytes], Process]:
    with _output_file() as (printed, output):
        child = _python(tensorflow, hash_seed, printed)
    assert child.stdin is not None and child.stdout is not None
    import psutil  # only now, so that the child has a head start

    def end() -> int:
        descendants = []
        with suppress(psutil.Error):
            descendants = psutil.Process(child.pid).children(recursive=True)
        for process in [*descendants, child]:
            with suppress(psutil.Error):
                process.kill()
        clear_away(child.pid)
        psutil.wait_procs(descendants, timeout=1)  # Windows removes no folder that is in use
        return child.wait()

    return child, Process(child.stdin, child.stdout, output, end)
