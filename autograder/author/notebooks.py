"""Make `<name>.ipynb` from the script `reference/notebooks/<name>.py` and the reference's modules.

A script is in jupytext's percent format. A `# %% [task]` cell imports one definition, and is
replaced by that definition's source.
"""

import ast
import json
import re
import symtable
from functools import cache
from pathlib import Path
from typing import Any

from autograder.author.markers import SOLUTION, owner_of, place_in
from autograder.course import Assignment
from autograder.errors import GraderFault
from autograder.settings import line_of

TASK = re.compile(r"^# %% \[task\]\s+from (\S+) import (\w+) *$", re.MULTILINE)
KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}


def script_of(assignment: Assignment) -> Path:
    return assignment.reference / "notebooks" / f"{Path(assignment.notebook).stem}.py"


def embedded_definitions(script: Path) -> dict[str, str]:
    """The file of each definition that the notebook holds."""
    found = TASK.findall(script.read_text("utf-8-sig"))
    return {name: module.replace(".", "/") + ".py" for module, name in found}


def build_notebook(script: Path, files: dict[str, str]) -> str:
    """With the definitions as `files` has them: solved, stubbed or edited."""
    homes, cells = embedded_definitions(script), list[dict[str, Any]]()
    for cell in _cells(script.read_text("utf-8-sig")):
        text, metadata = cell["source"], {k: v for k, v in cell["metadata"].items() if k == "tags"}
        if cell["metadata"].get("title") == "[task]":
            source = files.get(homes.get(name := ["", *text.split()][-1], ""), "")
            if not (span := definition_span(source, name)) or "\n" in text.strip():
                raise GraderFault(
                    f"{line_of(script, text.strip())}: a [task] cell is one line, which imports "
                    "one function or class from a module of the reference."
                )
            text = source[slice(*span)]
        elif cell["cell_type"] == "code":
            text = re.sub(r"(?m)^# (?=[!%])", "", text)  # jupytext knows only the common magics
        lines = text.strip("\n").splitlines(keepends=True)
        cells.append(cell | {"id": f"cell-{len(cells) + 1}", "metadata": metadata, "source": lines})
    metadata = {"kernelspec": KERNEL, "language_info": {"name": "python"}}
    notebook = {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(notebook, indent=1, sort_keys=True, ensure_ascii=False) + "\n"


@cache
def _cells(script: str) -> list[dict[str, Any]]:
    """What stands before the first cell is for staff."""
    import jupytext  # slow, and most assignments have no notebook

    cells = re.sub(r"(?ms)\A.*?^(?=# %%)", "", script)
    return [*map(dict, jupytext.reads(cells, "py:percent").cells)]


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


def refuse_gaps(script: Path, modules: dict[Path, str]) -> None:
    """Each of the `modules`' tasks needs a cell, and what it uses of its module needs one too."""
    homes, problems = embedded_definitions(script), []
    own = re.findall(r"\w+", re.sub(r"(?m)^#.*", "", script.read_text("utf-8-sig")))
    for path, text in modules.items():
        for block in SOLUTION.finditer(text):
            if not path.match(homes.get(owner_of(block)[0], "no file")):
                where = place_in(path, block)
                problems.append(
                    f"{where}: task {block['task']} is in no [task] cell of {script.name}."
                )
        symbols = symtable.symtable(text, path.name, "exec").get_symbols()
        lacking = {each.get_name() for each in symbols if each.is_local()} - {*own}
        for definition in ast.parse(text).body:
            nodes = ast.walk(definition) if getattr(definition, "name", "") in homes else ()
            for name in sorted({getattr(node, "id", "") for node in nodes} & lacking):
                where = line_of(script, f"import {getattr(definition, 'name', '')}")
                problems.append(
                    f"{where}: this task uses `{name}` of its module, which a [task] cell leaves "
                    "behind. Import or define it in a cell above."
                )
    if problems:
        raise GraderFault("\n".join(problems))
