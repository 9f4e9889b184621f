"""`pytest tests/ --watch`: check each file again when it is saved, with TensorFlow kept loaded."""

import sys
import time
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import watchfiles

from autograder.commands.reproduce import command_for
from autograder.commands.versions import too_new
from autograder.course import Assignment
from autograder.errors import GraderFault
from autograder.goldens import open_layout
from autograder.judge.grade import grade_upload
from autograder.judge.results import CheckResult
from autograder.report.policy import load_policy
from autograder.report.table import coloured, details
from autograder.upload.read import read_upload

CLEAR_SCREEN = "\x1b[2J\x1b[H"


def watch(assignment: Assignment, upload: Path, unconfined: bool, terminal: Any) -> int:
    """Returns pytest's exit status, once the student presses Ctrl-C."""
    latest: dict[str, CheckResult] = {}
    reproducer = command_for(assignment, upload)

    def check(files: Collection[str] | None) -> None:
        started, only = time.monotonic(), (lambda check: check.file in files) if files else None
        fresh = grade_upload(assignment, upload, unconfined, only=only, staff_inputs=False)
        fresh = policy.rescaled(fresh)
        if not fresh.refusal:
            fresh.warnings = too_new(read_upload(upload, layout), layout)
        latest.update((result.key, result) for result in fresh.checks)
        whole = replace(fresh, checks=list(latest.values()), reproducer=reproducer)
        took = time.monotonic() - started
        terminal.write(CLEAR_SCREEN * sys.stdout.isatty())
        if said := details(fresh):
            terminal.line(f"{said}\n")
        for line, markup in coloured(whole):
            terminal.line(line, **markup)
        terminal.line(
            f"\nChecked {', '.join(files or ['everything'])} in {took:.1f} s. "
            "Save a file to check it again, or press Ctrl-C."
        )
        terminal.flush()

    sources = watchfiles.PythonFilter(extra_extensions=[".ipynb"])
    # It yields once with no changes when it is listening, so no save during the first run is lost.
    saves = watchfiles.watch(upload, watch_filter=sources, rust_timeout=100, yield_on_timeout=True)
    try:
        policy, layout = load_policy(assignment), open_layout(assignment)
        by_name = {Path(file).name: file for file in layout.files}
        for changes in saves:
            names = {Path(path).name for _, path in changes}
            if not latest or names - by_name.keys():  # any task may use a helper
                check(None)
            elif names:
                check(sorted(by_name[name] for name in names))
    except KeyboardInterrupt:
        return 0
    except GraderFault as fault:
        print(fault, file=sys.stderr)
    return 3
