"""Answer the judge: confine this process, take the sources, then run probes on them."""

import faulthandler
import importlib
import os
import random
import signal
import sys
import tempfile
import threading
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from autograder import wire
from autograder.worker.console import Console
from autograder.worker.tree import NeedsTensorFlow, Tree

if sys.platform == "linux":
    from autograder.worker.confine import confine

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
    wire.send(replies, measures)

    tree = Tree(scratch, **wire.receive(requests))
    while True:
        try:
            request = wire.receive(requests)
        except EOFError:
            return
        console.renew()
        try:
            outcomes = _run(tree, console, setup["post_mortem"], **request)
        except NeedsTensorFlow:
            wire.send(replies, {"needs tensorflow": True})
            continue
        # A thread left running, or memory left full, must not cost the next task.
        spoilt = threading.active_count() > 1 or _out_of_memory(outcomes[-1])
        wire.send(replies, {"outcomes": outcomes, "spoilt": spoilt})


def _settle_in(scratch: Path) -> None:
    os.environ.update(HOME=str(scratch), TMPDIR=str(scratch), MPLCONFIGDIR=str(scratch))
    tempfile.tempdir = str(scratch)
    warnings.simplefilter("ignore")
    random.seed(0)
    np.random.seed(0)
    # The judge reads these dumps to name the line of a crash or an endless loop.
    faulthandler.enable(2, all_threads=False)
    if sys.platform != "win32":
        faulthandler.register(signal.SIGUSR1, 2, all_threads=False)
    if tf := sys.modules.get("tensorflow"):
        tf.config.set_visible_devices([], "GPU")
        tf.debugging.disable_traceback_filtering()
        if config := getattr(sys.modules["keras"], "config", None):
            getattr(config, "disable_traceback_filtering", tuple)()
        tf.random.set_seed(0)
        tf.constant(0)  # starts the runtime, whose log lines are not the student's prints


def _out_of_memory(outcome: Any) -> bool:
    return isinstance(outcome, wire.Raised) and outcome.kind in (
        "MemoryError",
        "ResourceExhaustedError",
    )


def _run(
    tree: Tree,
    console: Console,
    post_mortem: bool,
    probe: str,
    settings: dict[str, Any],
    file: str,
    stand_in: bool,
    cases: list[dict[str, Any]],
) -> list[Any]:
    module, _, function = f"probes.{probe}".rpartition(".")
    outcomes: list[Any] = []
    started = time.monotonic()
    for case in cases:
        try:
            tree.focus(file, stand_in)
            observe = getattr(importlib.import_module(module), function)
            outcomes.append(wire.plain(observe(tree, **settings, **case)))
        except NeedsTensorFlow:
            raise
        except BaseException as error:  # SystemExit too
            outcomes.append(raised := tree.describe(error))
            if post_mortem and raised.frames and not raised.unwritten:
                console.post_mortem(error, tree.root)
            if raised.kind == "BdbQuit":
                break
        if time.monotonic() - started > REPLY_AFTER_SECONDS or _out_of_memory(outcomes[-1]):
            break
    return outcomes
