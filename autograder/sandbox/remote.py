"""The judge's end of one worker. Whatever it does, asking it ends in values or `Stopped`."""

import errno
import os
import random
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

import psutil

from autograder import limits, wire
from autograder.errors import GraderFault, cause_of
from autograder.sandbox import launch
from autograder.sandbox.users import has_landlock
from autograder.sandbox.watchdog import Clock, Complaint, Watchdog
from autograder.text import last_error, printable

WATCH_EVERY_SECONDS = (0.05, 0.15)  # at random, so that no code can be awake just when it is seen
STACK_DUMP = re.compile(
    r"^(Fatal Python error|Windows fatal exception|Stack \(most recent call first\))", re.MULTILINE
)
STUDENT_FRAME = re.compile(r'File ".*?[/\\]tree[/\\](.+?)", line (\d+)')


@dataclass(frozen=True)
class Terms:
    """The conditions under which a submission runs."""

    secrets: list[Path]  # resolved
    may_run_unconfined: bool = False
    interactive: bool = False
    post_mortem: bool = False
    hash_seed: int = 0

    @property
    def unattended(self) -> "Terms":
        return Terms(self.secrets, self.may_run_unconfined)


@dataclass(eq=False)
class Stopped(Exception):
    """The worker crashed, or broke a limit, and is gone."""

    raised: wire.Raised
    slow: bool = False
    status: int | None = None  # its exit status, if it was not the judge that ended it
    place: str = ""  # the top-level statement that was running, if any


class WantsTensorFlow(Exception):
    """The file being checked imports TensorFlow, and this worker has none."""


class Worker:
    """Making one runs none of the submission's code, so a failure to is the grader's fault."""

    def __init__(self, tensorflow: bool, terms: Terms, tree: dict[str, Any], clock: Clock) -> None:
        self.tensorflow, self.terms = tensorflow, terms
        self.printed = ""
        self.passed_over: dict[str, wire.Raised] = {}
        self.ended = threading.Event()
        self._ending = threading.Lock()
        self._complaint: Complaint | None = None
        self._fault: Exception | None = None
        self._status = 0
        self._place = ""
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        with ExitStack() as files:
            try:
                folder = tempfile.TemporaryDirectory("", "captionlab-", None, True)
                scratch = Path(files.enter_context(folder)).resolve()
                self._process = launch.launch(tensorflow, terms.hash_seed, scratch)
            except OSError as error:
                raise GraderFault(f"A worker could not start: {error}") from error
            self._output, self._files = self._process.output, files.pop_all()
        try:
            self._start(scratch, tree, clock)
        except BaseException:
            self.close()
            raise

    def _start(self, scratch: Path, tree: dict[str, Any], clock: Clock) -> None:
        setup = {
            "scratch": str(scratch),
            "secrets": list(map(str, self.terms.secrets)),
            "interactive": self.terms.interactive,
            "post_mortem": self.terms.post_mortem,
        }
        try:
            wire.send(self._process.requests, setup)
            # No student code has been sent yet, so this one reply can be believed.
            hello = wire.receive(self._process.replies)
            # What the judge started may be only a launcher, as in a Windows virtual environment.
            self.pid: int = hello["pid"]
            self.measures: list[str] = hello["measures"]
            confined = "own user id" in self.measures or {"Landlock", "seccomp"} <= {*self.measures}
            if not confined and not self.terms.may_run_unconfined:
                raise GraderFault(
                    "This machine cannot confine someone else's code: that takes Linux, and either "
                    "root or both Landlock and seccomp. If you trust the code, pass --unconfined."
                )
            if sys.platform == "linux" and has_landlock() and "Landlock" not in self.measures:
                raise GraderFault("A worker failed to apply Landlock, which this machine has.")
            may_fork = "own user id" in self.measures and "seccomp" not in self.measures
            wire.send(self._process.requests, tree)
            wire.receive(self._process.replies)
            self._output.seek(0, os.SEEK_END)
            self._watchdog = Watchdog(self.pid, scratch, clock, may_fork)
        except (OSError, EOFError, wire.WireError, psutil.Error) as error:
            self._end(None)
            self.printed = self._output.read().decode(errors="replace")
            why = self.last_words() if isinstance(error, EOFError | ConnectionError) else error
            raise GraderFault(f"A worker could not start. {why}") from error
        self._watcher.start()

    def last_words(self) -> str:
        """Why a worker that ran none of the submission's code has ended."""
        if error := last_error(self.printed):
            return error
        if self._status < 0:
            return f"It was killed, by signal {-self._status}. Is the machine out of memory?"
        return f"It left no word. Is the disk full, in {tempfile.gettempdir()}?"

    def ask(self, request: dict[str, Any]) -> list[Any]:
        """The outcomes of the request's first cases: at least one."""
        try:
            match self._exchange(request):
                case {"needs tensorflow": True}:
                    raise WantsTensorFlow
                case {"stop": wire.Raised() as harm}:
                    self._end(Complaint(harm.text, kind=harm.kind, place=self._place))
                    raise self._stopped()
                case {
                    "outcomes": [_, *_] as outcomes,
                    "spoilt": bool(spoilt),
                    "notes": dict(notes),
                }:
                    # Copying them again holds a forged reply to the limits of an honest one.
                    outcomes = [o if type(o) is wire.Raised else wire.plain(o) for o in outcomes]
                    self.passed_over = {
                        str(line): why for line, why in notes.items() if type(why) is wire.Raised
                    }
                case _:
                    raise wire.WireError
        except EOFError:
            raise self._stopped() from None
        except (wire.WireError, RecursionError):
            self._end(Complaint("It disturbed the grader's connection to it."))
            raise self._stopped() from None
        if not self.ended.is_set() and (complaint := self._watchdog.disk_complaint()):
            self._end(Complaint(complaint))
        # It may have been ended just as the reply came, or lost its files to a cleaner of /tmp.
        if self.ended.is_set() or not self._watchdog.scratch.exists():
            raise self._stopped()
        self._collect_output()
        if spoilt:
            self.close()
        return list(outcomes[: len(request["cases"])])

    def close(self) -> None:
        self._end(None)
        self._process.close()
        if self._watcher.is_alive():  # Windows removes no folder that it is still measuring
            self._watcher.join()
        with suppress(RecursionError):
            self._files.close()

    def _exchange(self, message: Any) -> Any:
        """Before it replies, a worker may name the statement that it is at, or ask for a line."""
        self._place = ""
        try:
            while True:
                if not self.terms.interactive:
                    self._watchdog.time_a_call(self._place)
                if message is not None:
                    self._send(message)
                match reply := wire.receive(self._process.replies, limits.MESSAGE_BYTES):
                    case {"at": str(place)}:
                        message, self._place = None, place[:500]
                    case {"read a line": True} if self.terms.interactive:
                        self._collect_output()
                        message = sys.stdin.readline()
                    case _:
                        return reply
        finally:
            self._watchdog.rest()

    def _send(self, message: Any) -> None:
        try:
            wire.send(self._process.requests, message)
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EINVAL):  # Windows has the second
                raise
            raise EOFError from error

    def _watch(self) -> None:
        try:
            while not self.ended.wait(random.SystemRandom().uniform(*WATCH_EVERY_SECONDS)):
                if complaint := self._watchdog.complaint():
                    self._end(complaint, dump_stack=True)
        except Exception as error:  # a worker that is not watched must not run
            self._fault = error
            self._end(None)

    def _end(self, complaint: Complaint | None, dump_stack: bool = False) -> None:
        with self._ending:
            if self.ended.is_set():
                return
            self._complaint = complaint
            self.ended.set()
            if dump_stack and sys.platform != "win32":
                with suppress(OSError):
                    os.kill(self.pid, signal.SIGUSR1)
                    time.sleep(0.05)
            with suppress(psutil.Error, OSError, AttributeError):  # it may have no watchdog yet
                self._watchdog.charge()
            try:
                self._status = self._process.end()
            except (GraderFault, OSError) as fault:
                self._fault = fault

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
        if self._fault:
            raise GraderFault(f"The judge lost hold of a worker. {cause_of(self._fault)}")
        output = self._output.read(limits.FILE_BYTES).decode(errors="replace")
        printed, *dump = STACK_DUMP.split(output, maxsplit=1)
        self.printed += printed[: limits.PRINTED_CHARACTERS + 1]
        places = STUDENT_FRAME.findall("".join(dump)[:20_000])
        frames = [f"{path}, line {line}" for path, line in reversed(dict.fromkeys(places[:4]))]
        self.close()
        if complaint := self._complaint:
            raised = wire.Raised(complaint.kind, complaint.text, frames)
            return Stopped(raised, slow=complaint.slow, place=complaint.place)
        raised = wire.Raised("", _death(self._status, bool(dump)), frames)
        return Stopped(raised, status=self._status, place=self._place)


def _death(status: int, dumped_stack: bool) -> str:
    if status >= 0 and dumped_stack:  # Windows has no signals to tell a crash by
        return f"It crashed Python (status {status:#x})."
    if status >= 0:
        return f"It made Python exit, with status {status}, as os._exit() does."
    cause = signal.strsignal(-status) or "unknown"
    hint = " That is usually a lack of memory." if -status in (6, 9) else ""
    return f"It crashed Python (signal {-status}: {cause.lower()}).{hint}"
