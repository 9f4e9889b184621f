"""Answer the judge: confine this process, take the sources, then run probes on them."""

import faulthandler
import os
import signal
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path
from typing import Any

from autograder import wire
from autograder.worker import state
from autograder.worker.console import Console
from autograder.worker.submission import Submission
from autograder.worker.unfit import NeedsTensorFlow

if sys.platform == "linux":
    from autograder.sandbox.confine import confine

# A long run of cases is answered in pieces, so that the time limit is for one call.
REPLY_AFTER_SECONDS = 0.25


def serve() -> None:
    """Requests come on standard input and replies go to standard output, until the judge leaves."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    setup = wire.receive(requests)
    scratch, measures = Path(setup["scratch"]), list[str]()
    os.chdir(scratch)
    if sys.platform == "linux":
        scratch, measures = confine(scratch, [Path(path) for path in setup["secrets"]])
    _settle_in(scratch)
    console = Console(requests, replies, setup["interactive"])
    wire.send(replies, {"pid": os.getpid(), "measures": measures})

    submission = Submission(scratch, **wire.receive(requests), tell=partial(wire.send, replies))
    wire.send(replies, "ready")
    while True:
        try:
            request = wire.receive(requests)
        except EOFError:
            return
        console.renew()
        settings = state.settings()
        try:
            outcomes = _run(submission, console, setup["post_mortem"], **request)
        except NeedsTensorFlow:
            wire.send(replies, {"needs tensorflow": True})
            continue
        # A thread left running, a setting or memory left full must not cost the next task.
        spoilt = state.harm_since(settings, getattr(outcomes[-1], "kind", "")) is not None
        wire.send(
            replies, {"outcomes": outcomes, "spoilt": spoilt, "notes": submission.passed_over}
        )
        submission.passed_over = {}


def _settle_in(scratch: Path) -> None:
    os.environ.update(HOME=str(scratch), TMPDIR=str(scratch), MPLCONFIGDIR=str(scratch))
    tempfile.tempdir = str(scratch)
    warnings.simplefilter("ignore")
    state.fix_chance()
    # The judge reads these dumps to name the line of a crash or an endless loop.
    faulthandler.enable(2, all_threads=False)
    if sys.platform != "win32":
        faulthandler.register(signal.SIGUSR1, 2, all_threads=False)
    if tf := sys.modules.get("tensorflow"):
        tf.config.set_visible_devices([], "GPU")
        tf.get_logger().setLevel("CRITICAL")  # its own complaints are not the student's prints
        tf.debugging.disable_traceback_filtering()
        if config := getattr(sys.modules["keras"], "config", None):
            getattr(config, "disable_traceback_filtering", tuple)()
        tf.constant(0)  # starts the runtime, whose log lines are not the student's prints


def _run(
    submission: Submission,
    console: Console,
    post_mortem: bool,
    probe: str,
    settings: dict[str, Any],
    file: str,
    stand_in: bool,
    cases: list[dict[str, Any]],
    loads_quietly: bool = False,
) -> list[Any]:
    outcomes: list[Any] = []
    started = time.monotonic()
    submission.loading = lambda path: console.hushed(loads_quietly or path != file)
    for case in cases:
        try:
            submission.focus(file, stand_in)
            state.reseed()
            outcomes.append(wire.plain(submission.probe(probe)(submission, **settings, **case)))
        except NeedsTensorFlow:
            raise
        except BaseException as error:  # SystemExit too
            outcomes.append(raised := submission.describe(error))
            if post_mortem and raised.frames and not raised.unwritten:
                console.post_mortem(error, submission.root)
            if raised.kind == "BdbQuit":
                break
        full = getattr(outcomes[-1], "kind", "") in state.OUT_OF_MEMORY
        if full or time.monotonic() - started > REPLY_AFTER_SECONDS:
            break
    return outcomes
