"""The judge's end of one worker. Whatever it does, asking it ends in values or `Stopped`."""

import os
import re
import signal
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autograder import limits, wire
from autograder.errors import GraderFault
from autograder.judge import launch
from autograder.judge.watchdog import Watchdog
from autograder.text import printable

WATCH_EVERY_SECONDS = 0.1
STACK_DUMP = re.compile(r"^(Fatal Python error|Stack \(most recent call first\))", re.MULTILINE)
STUDENT_FRAME = re.compile(r'File ".*?[/\\]tree[/\\](.+?)", line (\d+)')


@dataclass(frozen=True)
class Terms:
    """The conditions under which a submission runs."""

    secrets: list[Path]  # resolved
    may_run_unconfined: bool = False
    interactive: bool = False
    post_mortem: bool = False


class Stopped(Exception):
    """The worker crashed, or broke a limit, and is gone."""

    def __init__(self, reason: str, frames: list[str], slow: bool, importing: str) -> None:
        self.raised = wire.Raised("", reason, frames)
        self.slow = slow
        self.importing = importing  # the file whose import was under way, if any


class WantsTensorFlow(Exception):
    """The file being checked imports TensorFlow, and this worker has none."""


class Worker:
    def __init__(self, tensorflow: bool, terms: Terms, tree: dict[str, Any]) -> None:
        self.terms = terms
        self.printed = ""
        self.ended = threading.Event()
        self._ending = threading.Lock()
        self._complaint: str | None = None
        self._status = 0
        self._importing = ""
        self._files = files = ExitStack()
        folders = [tempfile.TemporaryDirectory("", "captionlab-", None, True) for _ in range(2)]
        scratch, private = (Path(files.enter_context(folder)).resolve() for folder in folders)
        self._scratch = scratch
        with (private / "output").open("ab") as output:
            self._process = launch.launch(tensorflow, scratch, output)
        self._output = files.enter_context((private / "output").open("rb"))
        try:
            self._start(scratch, tree)
        except BaseException:
            self.close()
            raise

    def _start(self, scratch: Path, tree: dict[str, Any]) -> None:
        setup = {
            "scratch": str(scratch),
            "secrets": list(map(str, self.terms.secrets)),
            "interactive": self.terms.interactive,
            "post_mortem": self.terms.post_mortem,
        }
        try:
            wire.send(self._process.requests, setup)
            # No student code has been sent yet, so this one reply can be believed.
            self.measures: list[str] = wire.receive(self._process.replies)
            confined = "own user id" in self.measures or {"Landlock", "seccomp"} <= {*self.measures}
            if not confined and not self.terms.may_run_unconfined:
                raise GraderFault(
                    "This machine cannot confine someone else's code: that takes Linux, and either "
                    "root or both Landlock and seccomp. If you trust the code, pass --unconfined."
                )
            self._output.seek(0, os.SEEK_END)
            self._watchdog = Watchdog(self._process.pid, scratch)
            wire.send(self._process.requests, tree)
        except (OSError, EOFError, wire.WireError) as error:
            log = self._output.read().decode(errors="replace")[-2000:]
            raise GraderFault(f"A worker could not start.\n{log}") from error
        threading.Thread(target=self._watch, daemon=True).start()

    def ask(self, request: dict[str, Any], deadline: float) -> list[Any]:
        """The outcomes of the request's first cases: at least one."""
        try:
            reply = self._exchange(request, deadline)
            while self.terms.interactive and isinstance(reply, dict) and "read a line" in reply:
                self._collect_output()
                reply = self._exchange(sys.stdin.readline(), deadline)
            match reply:
                case {"needs tensorflow": True}:
                    raise WantsTensorFlow
                case {"outcomes": [_, *_] as outcomes, "spoilt": bool(spoilt)}:
                    # Copying them again holds a forged reply to the limits of an honest one.
                    outcomes = [o if type(o) is wire.Raised else wire.plain(o) for o in outcomes]
                case _:
                    raise wire.WireError
        except (OSError, EOFError):
            raise self._stopped() from None
        except (wire.WireError, RecursionError):
            self._end("It disturbed the grader's connection to it.")
            raise self._stopped() from None
        if complaint := self._watchdog.disk_complaint():
            self._end(complaint)
            raise self._stopped()
        self._collect_output()
        if spoilt:
            self.close()
        return list(outcomes[: len(request["cases"])])

    def close(self) -> None:
        self._end(None)
        for stream in (self._process.requests, self._process.replies):
            with suppress(OSError):
                stream.close()
        with suppress(RecursionError):
            self._files.close()

    def _exchange(self, message: Any, deadline: float) -> Any:
        if not self.terms.interactive:
            self._watchdog.time_a_call(deadline)
        try:
            wire.send(self._process.requests, message)
            return wire.receive(self._process.replies, limits.MESSAGE_BYTES)
        finally:
            self._watchdog.rest()

    def _watch(self) -> None:
        while not self.ended.wait(WATCH_EVERY_SECONDS):
            if complaint := self._watchdog.complaint():
                self._end(complaint, dump_stack=True)

    def _end(self, complaint: str | None, dump_stack: bool = False) -> None:
        with self._ending:
            if self.ended.is_set():
                return
            self._complaint = complaint
            if dump_stack and sys.platform != "win32":
                with suppress(OSError):
                    os.kill(self._process.pid, signal.SIGUSR1)
                    time.sleep(0.05)
            with suppress(OSError):
                marks = (mark.name for mark in self._scratch.glob(f"{wire.IMPORT_MARK}*"))
                self._importing = max(marks, default="").rpartition(" ")[2]
            self.ended.set()
            self._status = self._process.end()

    def _collect_output(self) -> None:
        if self.terms.interactive:
            print(printable(self._output.read().decode(errors="replace")), end="", flush=True)
        elif len(self.printed) <= limits.PRINTED_CHARACTERS:
            self.printed += self._output.read(4 * limits.PRINTED_CHARACTERS).decode(
                errors="replace"
            )
        self._output.seek(0, os.SEEK_END)

    def _stopped(self) -> Stopped:
        self._end(None)
        output = self._output.read(limits.FILE_BYTES).decode(errors="replace")
        printed, *dump = STACK_DUMP.split(output, maxsplit=1)
        self.printed += printed[: limits.PRINTED_CHARACTERS + 1]
        places = STUDENT_FRAME.findall("".join(dump)[:20_000])
        frames = [f"{path}, line {line}" for path, line in reversed(dict.fromkeys(places[:4]))]
        self.close()
        reason = self._complaint or _death(self._status)
        importing = self._importing.replace(".", "/") + ".py"
        return Stopped(reason, frames, "timed out" in reason, importing)


def _death(status: int) -> str:
    if status >= 0:
        return f"It made Python exit, with status {status}, as os._exit() does."
    cause = signal.strsignal(-status) or "unknown"
    hint = " That is usually a lack of memory." if -status in (6, 9) else ""
    return f"It crashed Python (signal {-status}: {cause.lower()}).{hint}"
