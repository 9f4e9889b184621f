"""A notebook as a lazy module: asking for a name runs only the statements that it depends on."""

from __future__ import annotations
import __future__

import ast
import builtins
import dis
import linecache
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType
from typing import Any, NoReturn

from autograder.worker.notebook_cells import parse_cells
from autograder.worker.unfit import Unfit, Unwritten

_DEFINITIONS = (ast.FunctionDef, ast.ClassDef)
_IMPORTS = (ast.Import, ast.ImportFrom)
_LOADS_OR_TRAINS = re.compile(r"fit|train.*|load.*|.*download.*|get_file|urlretrieve|system")


@dataclass(eq=False)
class _Statement:
    cell: str
    tree: ast.stmt
    started: bool = False
    error: BaseException | None = None


class _Unavailable:
    """Stands for a name whose cell failed or was not run. Only using it is an error."""

    def __init__(self, error: BaseException) -> None:
        self.error = error

    def _fail(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise self.error

    __getattr__ = __call__ = __getitem__ = __iter__ = __len__ = __bool__ = __index__ = _fail
    __float__ = __eq__ = __lt__ = __gt__ = __le__ = __ge__ = __neg__ = __mro_entries__ = _fail
    __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = _fail
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = _fail


class LazyNotebook:
    """Fills `namespace`, a module's globals, on demand. `get` serves as its `__getattr__`."""

    def __init__(self, namespace: dict[str, Any], cells: list[tuple[int, str]], path: str) -> None:
        code = parse_cells(cells, path)
        for cell, source in code.sources.items():
            linecache.cache[cell] = (len(source), None, source.splitlines(keepends=True), cell)
        self._namespace = namespace
        self._broken = code.broken
        self._failed: dict[str, BaseException] = {}
        self._seen: set[str] = set()
        self._binders: dict[str, list[_Statement]] = defaultdict(list)
        for cell, whole in code.statements:
            for tree in _one_import_each(whole):
                statement = _Statement(cell, tree)
                for name in set(_bound_names(tree)):
                    self._binders[name].append(statement)

    def get(self, name: str) -> Any:
        """Return what the notebook calls `name`, or raise what went wrong in making it."""
        if name.startswith("__"):
            raise AttributeError(name)
        if name in self._binders or name in self._broken:
            self._define(name)
        if name in self._failed:
            raise self._failed[name]
        if name not in self._namespace:
            raise Unwritten(f"No cell defines `{name}`. Was it renamed or removed?")
        return self._namespace[name]

    def _define(self, name: str) -> None:
        if name in self._seen or name in self._namespace:
            return
        self._seen.add(name)
        chosen = _choose(self._binders.get(name, []))
        if name in self._broken and all(_stubs(statement.tree) for statement in chosen):
            error: BaseException | None = self._broken[name]
        elif chosen:
            errors = [self._run(statement) for statement in chosen]
            error = None if name in self._namespace else next(filter(None, errors), None)
        else:
            for statement in [] if hasattr(builtins, name) else self._binders.get("*", []):
                self._run(statement)
            return
        if error:
            self._failed[name] = error

    def _run(self, statement: _Statement) -> BaseException | None:
        if not statement.started:
            statement.started = True
            try:
                self._execute(statement)
            except Exception as error:
                statement.error = error
        return statement.error

    def _execute(self, statement: _Statement) -> None:
        if _does_heavy_work(statement.tree):
            raise Unfit(
                f"It uses a variable from {statement.cell}, which loads data, trains or loops. "
                "The checks do not run such code. Can the task's arguments serve instead?"
            )
        module = ast.Module([statement.tree], type_ignores=[])
        code = compile(module, statement.cell, "exec", __future__.annotations.compiler_flag)
        for name in dict.fromkeys(_used_globals(code)):
            self._define(name)
            if name in self._failed:
                self._namespace.setdefault(name, _Unavailable(self._failed[name]))
        exec(code, self._namespace)


def _choose(binders: list[_Statement]) -> list[_Statement]:
    """Pick the statements that make a name what it is, whatever the order of the cells.

    The last finished definition wins over a stub, and over a variable that reuses its name.
    """
    definitions = [s for s in binders if isinstance(s.tree, _DEFINITIONS)]
    imports = [s for s in binders if isinstance(s.tree, _IMPORTS)]
    amendments = [s for s in binders if _amends(s.tree)]
    if definitions:
        best = min(reversed(definitions), key=lambda statement: _stubs(statement.tree))
        if amendments or not _stubs(best.tree):
            return [best, *amendments]
    if imports:
        return imports
    return [s for s in binders if s not in definitions] or (definitions and [best])


def _stubs(tree: ast.stmt) -> int:
    raises = (node for node in ast.walk(tree) if isinstance(node, ast.Raise))
    last = ast.unparse(tree.body[-1]) if isinstance(tree, ast.FunctionDef) else ""
    emptied = last in ("pass", "...")
    return emptied + sum("NotImplementedError" in ast.unparse(node) for node in raises)


def _amends(tree: ast.stmt) -> bool:
    """Whether this is of the form `Layer.call = call`."""
    return isinstance(tree, ast.Assign) and isinstance(tree.targets[0], ast.Attribute)


def _one_import_each(tree: ast.stmt) -> list[ast.stmt]:
    """Split `import a, b`, so that an unused package need not be installed."""
    if isinstance(tree, ast.Import):
        return [ast.copy_location(ast.Import([alias]), tree) for alias in tree.names]
    return [tree]


def _bound_names(node: ast.AST) -> Iterator[str]:
    """Yield the globals that a statement sets or changes."""
    if isinstance(node, _DEFINITIONS):
        yield node.name
    elif isinstance(node, _IMPORTS):
        yield from ((alias.asname or alias.name).split(".")[0] for alias in node.names)
    elif isinstance(getattr(node, "ctx", None), ast.Store):
        while isinstance(node, ast.Attribute | ast.Subscript):
            node = node.value
        yield from (name.id for name in ast.walk(node) if isinstance(name, ast.Name))
    elif not isinstance(node, ast.comprehension):
        for child in ast.iter_child_nodes(node):
            yield from _bound_names(child)


def _does_heavy_work(node: ast.AST) -> bool:
    if isinstance(node, (*_DEFINITIONS, ast.Lambda)):
        return False
    if isinstance(node, ast.For | ast.While | ast.With):
        return True
    if isinstance(node, ast.Call):
        called = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
        if _LOADS_OR_TRAINS.fullmatch(called):
            return True
    return any(map(_does_heavy_work, ast.iter_child_nodes(node)))


def _used_globals(code: CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield instruction.argval
        elif isinstance(instruction.argval, CodeType):
            yield from _used_globals(instruction.argval)
