"""Tell a student at home where their Python and libraries are not the grader's."""

import io
import json
import re
import subprocess
import sys
import tempfile
from contextlib import redirect_stdout, suppress
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from autograder.course import Layout
from autograder.upload.modules import Sources
from autograder.writing import write_tree

GRADER_PYTHON = (3, 10)  # that of Gradescope's default image
MAGIC = re.compile(r"^[%!].*", re.MULTILINE)
TOOLS = ("ruff", "vermin")
PINNED = {"TensorFlow": ("tensorflow-cpu", "tensorflow"), "Keras": ("keras",)}


def version_notes(course: Path) -> list[str]:
    """Where this machine's TensorFlow or Keras is not the one that both zips pin."""
    pins = dict(
        line.split(";")[0].strip().split("==")
        for line in (course / "requirements" / "pins.txt").read_text().splitlines()
        if "==" in line.split(";")[0]
    )
    notes = []
    for title, names in PINNED.items():
        found = [d.version for name in names for d in metadata.distributions(name=name)]
        if found and found[0] != pins[names[0]]:
            notes.append(
                f"You have {title} {found[0]}; the grader has {pins[names[0]]}. "
                "Code that runs on only one of them is judged by the grader's."
            )
    if sys.version_info[:2] > GRADER_PYTHON and _lacks_tools():
        notes.append(
            "Your Python is newer than Gradescope's. To hear of code that would fail there, "
            f"run: pip install {' '.join(TOOLS)}"
        )
    return notes


def _lacks_tools() -> bool:
    return not all(map(find_spec, TOOLS))


def too_new(submission: Sources, layout: Layout) -> list[str]:
    """The student's lines that the grader's Python would reject, each with the reason."""
    if sys.version_info[:2] <= GRADER_PYTHON or _lacks_tools():
        return []
    provided = {text.encode() for text in layout.provided.values()}
    sources = {path: text for path, text in submission.sources.items() if text not in provided}
    sources |= {
        f"{layout.notebook}, cell {n}": MAGIC.sub("", c).encode(errors="replace")
        for n, c in submission.cells or []
    }
    version = "{}.{}".format(*GRADER_PYTHON)
    found = dict(_newer_library(sources)) | dict(_newer_syntax(sources, version))
    return [
        f"{place} will fail on Gradescope, which has Python {version}: {why}"
        for place, why in [*found.items()][:5]
    ]


def _newer_syntax(sources: dict[str, bytes], version: str) -> list[tuple[str, str]]:
    """Python's own parser cannot be set back far enough, but Ruff's can."""
    from ruff.__main__ import find_ruff_bin

    options = f"--isolated --no-cache --select=E9 --output-format=json --target-version=py{version}"
    with tempfile.TemporaryDirectory() as folder:
        write_tree(Path(folder), {f"{n}.py": text for n, text in enumerate(sources.values())})
        command = [find_ruff_bin(), "check", *options.replace(".", "").split(), folder]
        errors = json.loads(subprocess.run(command, capture_output=True).stdout or "[]")
    names = list(sources)
    return [
        (f"{names[int(Path(e['filename']).stem)]}, line {e['location']['row']}", e["message"] + ".")
        for e in errors
        if f"Python {version}" in e["message"]
    ]


def _newer_library(sources: dict[str, bytes]) -> list[tuple[str, str]]:
    import vermin

    config = vermin.Config()
    config.set_verbose(3)
    config.set_format(vermin.formats.from_name("parsable"))
    found = []
    for name, text in sources.items():
        # The checks say what is wrong with a file that it cannot parse.
        with suppress(Exception), redirect_stdout(io.StringIO()):
            for finding in vermin.visit(text, config, "-").output_text().splitlines():
                _, line, _, _, needs, what = finding.split(":", 5)
                if line and tuple(map(int, needs.split("."))) > GRADER_PYTHON:
                    found.append((f"{name}, line {line}", f"the {what} is new in {needs}."))
    return found
