"""A notebook as a lazy module: asking for a name runs only the statements that it depends on."""

import ast
import builtins
import dis
import linecache
import re
from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass
from types import CodeType
from typing import Any

from autograder.worker.notebook_cells import parse_cells
from autograder.worker.statements import (
    DEFINITIONS,
    IMPORTS,
    Statements,
    Unavailable,
    bound_names,
    compiled,
    one_import_each,
)
from autograder.worker.unfit import Unfit, Unwritten

_LOADS_OR_TRAINS = re.compile(r"fit|train.*|load(?!s$).*|.*download.*|get_file|urlretrieve|system")


@dataclass(eq=False)
class _Statement:
    cell: str
    tree: ast.stmt
    started: bool = False
    error: BaseException | None = None


class LazyNotebook:
    """Fills `namespace`, a module's globals, on demand. `get` serves as its `__getattr__`."""

    def __init__(
        self, namespace: dict[str, Any], cells: list[tuple[int, str]], path: str, runner: Statements
    ) -> None:
        code = parse_cells(cells, path)
        for cell, source in code.sources.items():
            linecache.cache[cell] = (len(source), None, source.splitlines(keepends=True), cell)
        self._namespace, self._runner = namespace, runner
        namespace["__name__"] = "__main__"  # as in Jupyter
        self._defined = {tree.name for _, tree in code.statements if isinstance(tree, DEFINITIONS)}
        self._broken = code.broken
        self._failed: dict[str, BaseException] = {}
        self._seen: set[str] = set()
        self._binders: dict[str, list[_Statement]] = defaultdict(list)
        for cell, whole in code.statements:
            for tree in _independent_parts(whole):
                statement = _Statement(cell, tree)
                for name in set(bound_names(tree)):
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
            statement.error = self._execute(statement)
        return statement.error

    def _execute(self, statement: _Statement) -> BaseException | None:
        if _does_heavy_work(statement.tree, self._defined):
            return Unfit(
                f"It uses a variable from {statement.cell}, which loads data or trains. "
                "The checks do not run such code. Can the task's arguments serve instead?"
            )
        try:
            code = compiled(statement.tree, statement.cell)
        except SyntaxError as error:
            return error
        for name in dict.fromkeys(_used_globals(code)):
            self._define(name)
            if name in self._failed:
                self._namespace.setdefault(name, Unavailable(self._failed[name]))
        # A loop's variable must not take the place of a definition of the same name.
        others = {
            n for n in bound_names(statement.tree) if statement not in _choose(self._binders[n])
        }
        kept = {name: self._namespace[name] for name in others & self._namespace.keys()}
        failure = self._runner.run(statement.tree, statement.cell, self._namespace)
        for name in others:
            self._namespace.pop(name, None)
        self._namespace.update(kept)
        return failure


def _choose(binders: list[_Statement]) -> list[_Statement]:
    """Pick the statements that make a name what it is, whatever the order of the cells.

    The last finished definition wins over a stub, and over a variable that reuses its name.
    """
    definitions = [s for s in binders if isinstance(s.tree, DEFINITIONS)]
    imports = [s for s in binders if isinstance(s.tree, IMPORTS)]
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


def _independent_parts(tree: ast.stmt) -> Iterator[ast.stmt]:
    """Cut a statement up, so that a constant can be had without the data loaded beside it."""
    bound = set(bound_names(tree))

    def reads_what_it_binds(node: ast.AST) -> bool:
        return any(isinstance(name, ast.Name) and name.id in bound for name in ast.walk(node))

    match tree:
        case ast.If(test, body, orelse) if not reads_what_it_binds(test):
            for inner in [*body, *orelse]:
                for part in _independent_parts(inner):
                    nothing: ast.stmt = ast.copy_location(ast.Pass(), part)
                    first, second = (part, nothing) if inner in body else (nothing, part)
                    yield ast.copy_location(ast.If(test, [first], [second]), part)
        case ast.Try(body, _, orelse, last) if _does_heavy_work(tree, own=()):  # as if it worked
            for inner in [*body, *orelse, *last]:
                yield from _independent_parts(inner)
        case ast.With(items, body) if not any(item.optional_vars for item in items):
            for part in (part for inner in body for part in _independent_parts(inner)):
                yield ast.copy_location(ast.With(items, [part]), part)
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values) as right) if (
            len(targets) == len(values)
            and not reads_what_it_binds(right)
            and not any(isinstance(side, ast.Starred) for side in [*targets, *values])
        ):
            for target, value in zip(targets, values, strict=True):
                yield ast.copy_location(ast.Assign([target], value), target)
        case _:
            yield from one_import_each(tree)


def _does_heavy_work(node: ast.AST, own: Container[str]) -> bool:
    """A function of the notebook's `own` is run, whatever its name: it cannot get at the data."""
    if isinstance(node, (*DEFINITIONS, ast.Lambda)):
        return False
    if isinstance(node, ast.Call):
        called = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
        if _LOADS_OR_TRAINS.fullmatch(called) and getattr(node.func, "id", "") not in own:
            return True
    return any(_does_heavy_work(child, own) for child in ast.iter_child_nodes(node))


def _used_globals(code: CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield instruction.argval
        elif isinstance(instruction.argval, CodeType):
            yield from _used_globals(instruction.argval)
