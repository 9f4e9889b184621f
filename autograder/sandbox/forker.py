"""Start workers. TensorFlow is imported once, and each worker is a fork made before any op runs."""

import _thread
import ctypes
import gc
import mmap
import os
import re
import selectors
import shutil
import signal
import socket
import sys
import time
import traceback
from contextlib import suppress
from pathlib import Path

import autograder.probes.functions  # a confined worker could not read it
import autograder.probes.libraries
import autograder.probes.recording  # noqa: F401
from autograder.sandbox.serve import serve
from autograder.sandbox.users import clear_away

if sys.platform == "linux":
    from autograder.sandbox import confine

# Keras imports these when it finds them, which takes seconds and serves no check.
UNUSED_BY_CHECKS = ["matplotlib", "pandas", "scipy", "sklearn", "jax", "torch", "IPython"]


def main(tensorflow: bool, control: int | None, judge: int) -> None:
    """Fork a worker for each request on the `control` socket; without one, be the only worker."""
    gc.disable()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # or it would pass for the student's exception
    if sys.platform != "linux":
        _end_with(judge)
        if tensorflow:
            _import_tensorflow()
    elif tensorflow:
        with confine.ending_with_parent():  # a run that needs no TensorFlow leaves nothing busy
            _import_tensorflow()
        _release_library_pages()
    gc.freeze()  # or the collector would touch, and so copy, every page in every fork
    gc.enable()
    if control is None:
        serve()
    else:
        _fork_on_request(socket.socket(fileno=control))
    os._exit(0)


def _end_with(judge: int) -> None:
    """Only Linux can be asked to end a busy process when its parent is killed."""
    import psutil

    def wait(process: psutil.Process) -> None:
        while process.is_running():
            time.sleep(1)
        os._exit(1)

    # A thread of `threading` would count as one that the student left running.
    _thread.start_new_thread(wait, (psutil.Process(judge),))


def _import_tensorflow() -> None:
    sys.modules.update(dict.fromkeys(UNUSED_BY_CHECKS))  # type: ignore[arg-type]
    import autograder.probes.layers  # noqa: F401

    for name in UNUSED_BY_CHECKS:
        del sys.modules[name]


def _release_library_pages() -> None:
    """Loading TensorFlow maps 300 MB of its files, which this process never needs again.

    A worker maps the fifth of them that it uses. Pages that were written to are left alone.
    """
    untouched = r"^(\w+)-(\w+) r-[-x]p .*\.so[.\d]*\n(?:(?!Anonymous).*\n)+Anonymous: +0 kB"
    mappings = ""
    with suppress(OSError):  # not every sandbox has this file
        mappings = Path("/proc/self/smaps").read_text(errors="replace")
    for span in re.findall(untouched, mappings, re.MULTILINE):
        start, end = (int(address, 16) for address in span)
        ctypes.CDLL(None).madvise(
            ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED
        )


def _fork_on_request(control: socket.socket) -> None:
    """Each worker has a lifeline to its judge. When that closes, however, the worker ends."""
    waiting = selectors.DefaultSelector()
    waiting.register(control, selectors.EVENT_READ)
    while waiting.get_map():
        for key, _ in waiting.select():
            if key.data:
                waiting.unregister(key.fd)
                _end_worker(key.fd, *key.data)
                continue
            scratch, descriptors, _, _ = socket.recv_fds(control, 4096, 4)
            if not descriptors:
                waiting.unregister(control)
                continue
            lifeline, *streams = descriptors
            pid = _fork_worker(streams)
            waiting.register(lifeline, selectors.EVENT_READ, (pid, scratch))
            with suppress(OSError):
                os.write(lifeline, b"%d\n" % pid)


def _fork_worker(streams: list[int]) -> int:
    pid = os.fork()
    if pid == 0:
        try:
            os.setsid()
            for target, stream in enumerate(streams):
                os.dup2(stream, target)
            os.closerange(len(streams), 4096)
            serve()
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
    for stream in streams:
        os.close(stream)
    return pid


def _end_worker(lifeline: int, pid: int, scratch: bytes) -> None:
    for kill in (os.killpg, os.kill):
        with suppress(OSError):
            kill(pid, signal.SIGKILL)
    clear_away(pid)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    with suppress(RecursionError):
        shutil.rmtree(scratch, ignore_errors=True)
    with suppress(OSError):
        os.write(lifeline, b"%d\n" % status)
    os.close(lifeline)
