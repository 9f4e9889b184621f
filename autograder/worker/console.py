"""What a submission sees of a terminal: rationed printing, and a keyboard only when debugging."""

import builtins
import io
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from autograder import limits, wire


class Console:
    def __init__(self, requests: IO[bytes], replies: IO[bytes], interactive: bool) -> None:
        self.interactive = interactive
        self.allowance = 0
        self.debugged = False
        self.output = _Output(self)
        self.keyboard = _Keyboard(requests, replies) if interactive else _NoKeyboard()
        self.real_print = builtins.print
        builtins.print = self.print
        sys.breakpointhook = _breakpoint if interactive else _refuse_breakpoint

    def renew(self) -> None:
        """Called before each request."""
        self.allowance = sys.maxsize if self.interactive else limits.PRINTED_CHARACTERS + 1
        self.debugged = False
        self.output = _Output(self)  # code that wrapped the last one may have closed it
        sys.stdin, sys.stdout, sys.stderr = self.keyboard, self.output, self.output

    def print(self, *values: Any, file: Any = None, **options: Any) -> None:
        # Formatting a tensor takes longer than computing it, so lines past the cut are skipped.
        if self.allowance > 0 or (file or sys.stdout) is not self.output:
            self.real_print(*values, file=file, **options)

    @contextmanager
    def hushed(self, is_hushed: bool) -> Iterator[None]:
        held_back = 0 if self.interactive or not is_hushed else self.allowance
        self.allowance -= held_back
        try:
            yield
        finally:
            self.allowance += held_back

    def post_mortem(self, error: BaseException, root: Path) -> None:
        """Open the debugger in the innermost frame of the student's own, once for each request."""
        import pdb

        last, link = None, error.__traceback__
        for frame, _ in traceback.walk_tb(link):
            assert link is not None
            if Path(frame.f_code.co_filename).is_relative_to(root):
                last = link
            link = link.tb_next
        if last and not self.debugged:
            self.debugged = True
            last.tb_next = None
            print(f"\n{type(error).__name__}: {error}")
            pdb.post_mortem(error.__traceback__)


class _Output(io.TextIOWrapper):
    def __init__(self, console: Console) -> None:
        stream = io.FileIO(1, "w", closefd=False)
        super().__init__(stream, "utf-8", "backslashreplace", write_through=True)
        self.console = console

    def write(self, text: str) -> int:
        if self.console.allowance > 0:
            with suppress(OSError):  # a print that is lost costs no points
                self.console.allowance -= super().write(text[: self.console.allowance])
        return len(text)


class _Keyboard(io.StringIO):
    """Reads lines from the judge's terminal."""

    def __init__(self, requests: IO[bytes], replies: IO[bytes]) -> None:
        super().__init__()
        self.requests, self.replies = requests, replies

    def readline(self, size: int = -1) -> str:  # type: ignore[override]
        wire.send(self.replies, {"read a line": True})
        return str(wire.receive(self.requests))


class _NoKeyboard(io.StringIO):
    def readline(self, size: int = -1) -> str:  # type: ignore[override]
        raise RuntimeError("input() or a debugger is waiting for a keyboard, and there is none")


def _breakpoint() -> None:
    """From Python 3.14, quitting the usual one looks like the student's own call of sys.exit."""
    import pdb

    pdb.Pdb().set_trace(sys._getframe(1))


def _refuse_breakpoint(*_: Any, **__: Any) -> None:
    raise RuntimeError("breakpoint() was reached. Remove it, or run pytest with -s to stop there")
