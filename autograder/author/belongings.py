"""Which files of `reference/` belong to an assignment, and what students get of them."""

import ast
import json
import re
from dataclasses import asdict
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

from autograder.author.markers import SOLUTION, lines_of, owner_of, strip_solutions
from autograder.author.notebooks import build_notebook, embedded_definitions, script_of
from autograder.course import Assignment, Layout, matching
from autograder.errors import GraderFault
from autograder.settings import at, line_of

TEXT = (".py", ".md", ".txt", ".sh", ".ipynb")
# Whatever an assignment includes, students get nothing from these folders.
PRIVATE = re.compile(r"^(catalogue|notebooks|tests)/|(^|/)(\.|__pycache__/)")


def text_of(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise GraderFault(f"{at(path, line)}: this is not UTF-8. Save it as that.") from error


def is_staff_only(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(20).upper().startswith("# STAFF ONLY")


def parsed(path: Path) -> ast.Module:
    try:
        return ast.parse(text_of(path))
    except SyntaxError as error:
        raise GraderFault(f"{at(path, error.lineno or 1)}: {error.msg}.") from error


def notebooks_of(assignment: Assignment) -> dict[str, Path]:
    """The script of each notebook that is generated for it."""
    scripts = {
        f"{path.stem}.ipynb": path for path in matching(assignment.reference, "notebooks/*.py")
    }
    if assignment.notebook and assignment.notebook not in scripts:
        where = line_of(assignment.settings_file, "notebook")
        raise GraderFault(f"{where}: there is no {script_of(assignment)} to make it from.")
    wanted = [assignment.notebook, *assignment.include]
    return {name: path for name, path in scripts.items() if any(fnmatch(name, w) for w in wanted)}


def own_files(assignment: Assignment) -> list[str]:
    """Its `task_files`, those that it says to `include`, and the modules that these import."""
    root, notebooks = assignment.reference, notebooks_of(assignment)
    waiting = {name for script in notebooks.values() for name in _imported(root, script)}
    for pattern in [*assignment.task_files, *assignment.include]:
        if not (found := matching(root, pattern, f"{pattern}/**/*")) and pattern not in notebooks:
            where = line_of(assignment.settings_file, pattern)
            raise GraderFault(f"{where}: reference/ has no {pattern}.")
        waiting |= {path.relative_to(root).as_posix() for path in found}
    own, seen = list[str](), {*notebooks}
    while waiting := waiting - seen:
        seen.add(name := waiting.pop())
        if PRIVATE.search(name) or not (path := root / name).is_file():
            continue
        if not is_staff_only(path):
            own.append(name)
            waiting |= _imported(root, path) if path.suffix == ".py" else set()
    return sorted(own)


def _imported(root: Path, path: Path) -> set[str]:
    """Each file that the module's imports, or its own packages, could name."""
    package = path.relative_to(root).parent.parts
    modules = [package]
    for node in _imports(text_of(path), path):
        if isinstance(node, ast.Import):
            modules += [(*alias.name.split("."),) for alias in node.names]
        else:
            above = package[: len(package) + 1 - node.level] if node.level else ()
            stem = (*above, *(node.module.split(".") if node.module else ()))
            modules += [(*stem, alias.name) for alias in node.names]
    stems = {"/".join(module[: end + 1]) for module in modules for end in range(len(module))}
    return {stem + ending for stem in stems for ending in (".py", "/__init__.py")}


@cache
def _imports(text: str, path: Path) -> list[ast.Import | ast.ImportFrom]:
    """Not a solution's: students are not to get a module that only it imports."""
    marked = {line for block in SOLUTION.finditer(text) for line in lines_of(block)}
    found = (n for n in ast.walk(parsed(path)) if isinstance(n, ast.Import | ast.ImportFrom))
    return [node for node in found if node.lineno not in marked]


class Belongings:
    """One reading of an assignment's files. Paths are relative to `reference/`."""

    def __init__(self, assignment: Assignment) -> None:
        self.assignment, root = assignment, assignment.reference
        self.paths, self.scripts = own_files(assignment), notebooks_of(assignment)
        self.solved = {path: text_of(root / path) for path in self.paths if path.endswith(TEXT)}
        self.stubbed = {p: strip_solutions(root / p, text) for p, text in self.solved.items()}
        named = matching(root, *assignment.task_files)
        self.named = [p for p in self.solved if {*named} & {root / p, *(root / p).parents}]
        self.task_files = {
            block["task"]: path
            for path in self.named
            for block in SOLUTION.finditer(self.solved[path])
        }

    def notebooks(self, files: dict[str, str]) -> dict[str, str]:
        return {name: build_notebook(script, files) for name, script in self.scripts.items()}

    @property
    def stencil(self) -> dict[str, bytes]:
        cells = {p for s in self.scripts.values() for p in embedded_definitions(s).values()}
        texts = self.stubbed | self.notebooks(self.stubbed)
        others = {p: (self.assignment.reference / p).read_bytes() for p in {*self.paths} - {*texts}}
        return others | {path: text.encode() for path, text in texts.items() if path not in cells}

    @property
    def layout(self) -> Layout:
        notebook, files = self.assignment.notebook, sorted({*self.task_files.values()})
        uses = re.compile(r"^(import|from) (tensorflow|keras)\b", re.MULTILINE)
        owners: dict[str, list[list[str]]] = {}
        for block in (block for path in files for block in SOLUTION.finditer(self.solved[path])):
            owners.setdefault(block["task"], []).append([*owner_of(block)])
        return Layout(
            self.task_files,
            [path for path in files if uses.search(self.solved[path])],
            {p: text for p, text in self.stubbed.items() if p.endswith(".py") and p not in files},
            self.assignment.editable,
            notebook,
            [*embedded_definitions(self.scripts[notebook])] if notebook else [],
            owners,
        )

    @property
    def layout_json(self) -> bytes:
        return json.dumps(asdict(self.layout), indent=1).encode() + b"\n"
