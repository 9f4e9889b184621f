"""Start and end worker processes: forked on Linux, spawned where forking is unsafe."""

import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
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
    "del sys.path[0]; main({tensorflow}, {control})"
)


@dataclass
class Process:
    pid: int
    requests: IO[bytes]
    replies: IO[bytes]
    end: Callable[[], int]  # kills it and all that it started; returns its exit status


def warm_up(tensorflow: bool) -> None:
    """Begin the imports now, so that they run while the judge does something else."""
    if FORKS:
        _forker(tensorflow, 0)


def warm_up_for(course: Path, name: str | None = None) -> None:
    """Without TensorFlow, if the named assignment, or else every one, is known to need none."""
    needs = True
    with suppress(OSError, ValueError, LookupError):
        names = [name] if name else assignment_names(course)
        layouts = (course / "tests" / each / "stencil.json" for each in names)
        needs = any(json.loads(path.read_bytes())["needs_tensorflow"] for path in layouts)
    warm_up(needs)


def launch(tensorflow: bool, hash_seed: int, scratch: Path, output: IO[bytes]) -> Process:
    return (_fork if FORKS else _spawn)(tensorflow, hash_seed, scratch, output)


def _python(
    tensorflow: bool, hash_seed: int, output: IO[bytes], control: int | None = None
) -> subprocess.Popen[bytes]:
    boot = BOOT.format(root=str(PACKAGE.parent), tensorflow=tensorflow, control=control)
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


def _fork(tensorflow: bool, hash_seed: int, scratch: Path, output: IO[bytes]) -> Process:
    control, log, _ = _forker(tensorflow, hash_seed)
    lifeline, far_end = socket.socketpair()
    their_requests, requests = os.pipe()
    replies, their_replies = os.pipe()
    descriptors = [far_end.detach(), their_requests, their_replies]
    try:
        with suppress(ConnectionError):  # it has ended, as `hear` will say
            socket.send_fds(control, [bytes(scratch)], [*descriptors, output.fileno()])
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

    return Process(hear(), os.fdopen(requests, "wb"), os.fdopen(replies, "rb"), end)


def _spawn(tensorflow: bool, hash_seed: int, scratch: Path, output: IO[bytes]) -> Process:
    import psutil

    child = _python(tensorflow, hash_seed, output)
    assert child.stdin is not None and child.stdout is not None

    def end() -> int:
        with suppress(psutil.Error):
            for descendant in psutil.Process(child.pid).children(recursive=True):
                descendant.kill()
        child.kill()
        clear_away(child.pid)
        return child.wait()

    return Process(child.pid, child.stdin, child.stdout, end)
