"""Make `<name>.ipynb` from the script `reference/notebooks/<name>.py` and the reference's modules.

In a script, `# %%` starts a code cell and `# %% [markdown]` one of text. A `# %% [task]` cell
imports one definition, and is replaced by that definition's source.
"""

import ast
import json
import re
from pathlib import Path
from typing import Any

from autograder.course import matching
from autograder.errors import GraderFault

CELL = re.compile(r"^# %%(?: \[(\w+)\])?\n", re.MULTILINE)
TASK = re.compile(r"^# %% \[task\]\nfrom (\S+) import (\w+)$", re.MULTILINE)
KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}


def notebook_scripts(course: Path) -> dict[str, str]:
    """The script of each generated notebook, by the notebook's file name."""
    paths = matching(course, "reference/notebooks/*.py")
    return {f"{path.stem}.ipynb": path.read_text("utf-8-sig") for path in paths}


def embedded_definitions(script: str) -> dict[str, str]:
    """The file of each definition that the notebook holds."""
    return {name: module.replace(".", "/") + ".py" for module, name in TASK.findall(script)}


def build_notebooks(course: Path, files: dict[str, str]) -> dict[str, str]:
    """Each notebook, with the definitions as `files` has them: solved, stubbed or edited."""
    return {name: _build(script, files) for name, script in notebook_scripts(course).items()}


def definition_span(text: str, name: str) -> tuple[int, int] | None:
    """Where a top-level function or class lies in `text`, with the comments that close it."""
    tree = next((node for node in ast.parse(text).body if getattr(node, "name", "") == name), None)
    if tree is None:
        return None
    lines = text.splitlines(keepends=True)
    first = min(node.lineno for node in [tree, *getattr(tree, "decorator_list", [])]) - 1
    last = tree.end_lineno or first
    while last < len(lines) and lines[last].startswith(" "):
        last += 1
    return len("".join(lines[:first])), len("".join(lines[:last]))


def _build(script: str, files: dict[str, str]) -> str:
    homes = embedded_definitions(script)
    _, *parts = CELL.split(script)
    cells: list[dict[str, Any]] = []
    for kind, text in zip(parts[::2], parts[1::2], strict=True):
        cell: dict[str, Any] = {"cell_type": "code", "execution_count": None, "outputs": []}
        if kind == "markdown":
            cell, text = {"cell_type": "markdown"}, re.sub(r"(?m)^# ?", "", text)
        elif kind == "task":
            name = text.split()[-1]
            source = files.get(homes.get(name, ""), "")
            if not (span := definition_span(source, name)):
                raise GraderFault(f"reference/notebooks/ wants a task that is not there: {text}")
            text = source[slice(*span)]
        else:
            text = re.sub(r"(?m)^# (?=[!%])", "", text)  # magics, which a script has to hide
        lines = text.strip("\n").splitlines(keepends=True)
        cells.append(cell | {"id": f"cell-{len(cells) + 1}", "metadata": {}, "source": lines})
    metadata = {"kernelspec": KERNEL, "language_info": {"name": "python"}}
    notebook = {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(notebook, indent=1, sort_keys=True, ensure_ascii=False) + "\n"
