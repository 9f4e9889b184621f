"""Run a submission's top-level statements one at a time, so that a bad one costs only its names."""

import __future__

import ast
import builtins
import copy
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType
from typing import Any, NoReturn

import numpy as np

from autograder.wire import Raised
from autograder.worker import state
from autograder.worker.scratch import excess
from autograder.worker.unfit import NeedsTensorFlow, PassedOver

TOO_QUICK_TO_FILL = 0.002  # seconds, below which a statement has written little
DEFINITIONS = (ast.FunctionDef, ast.ClassDef)
IMPORTS = (ast.Import, ast.ImportFrom)


class Unavailable:
    """Stands for a name whose statement failed or was not run. Only using it is an error."""

    def __init__(self, error: BaseException) -> None:
        self.__error, self.__traceback = error, error.__traceback__

    def fail(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise self.__error.with_traceback(self.__traceback)

    __getattr__ = __call__ = __getitem__ = __iter__ = __len__ = __bool__ = __index__ = fail
    __float__ = __eq__ = __lt__ = __gt__ = __le__ = __ge__ = __neg__ = __mro_entries__ = fail
    __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __str__ = __format__ = fail
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = __contains__ = fail


class Statements:
    """`tell` sends the judge a message. `fatal` has the places that have ended earlier workers."""

    def __init__(
        self, root: Path, fatal: dict[str, Raised], tell: Callable[[dict[str, Any]], None]
    ) -> None:
        self._root, self._fatal, self._tell = root, fatal, tell
        self._place = ""

    def run_file(self, path: str, namespace: dict[str, Any]) -> dict[str, BaseException]:
        """Returns the lines that were passed over, and why. Raises if the file does not compile."""
        module = ast.parse(Path(path).read_bytes(), path)
        compile(module, path, "exec", dont_inherit=True)
        failures = {}
        for statement in (part for whole in module.body for part in one_import_each(whole)):
            if error := self.run(statement, path, namespace):
                failures[self._line_of(statement, path)] = error
                for inner in _imports_within(statement):
                    self.run(inner, path, namespace)
                for name in {*bound_names(statement)} - vars(builtins).keys():
                    namespace.setdefault(name, Unavailable(error))
        return failures

    def run(
        self, statement: ast.stmt, file: str, namespace: dict[str, Any]
    ) -> BaseException | None:
        """Returns what it raised. If it hangs or crashes, the judge has been told where."""
        line, outer = self._line_of(statement, file), self._place
        place = f"{line}:{statement.col_offset}"
        if place in self._fatal:
            return PassedOver(line, self._fatal[place])
        self._go_to(place)
        error, settings, started = None, state.settings(), time.monotonic()
        try:
            with warnings.catch_warnings(), np.errstate(all="ignore"):
                exec(compiled(statement, file), namespace)
        except NeedsTensorFlow:
            raise
        except BaseException as raised:  # SystemExit too
            if type(raised).__name__ == "BdbQuit":
                raise
            error = raised
        harm = state.harm_since(settings, type(error).__name__)
        if time.monotonic() - started > TOO_QUICK_TO_FILL and (said := excess([self._root.parent])):
            harm = Raised("", said)
        if harm:
            self._tell({"stop": harm})  # and the judge ends this worker
        self._go_to(outer)
        return error

    def _line_of(self, statement: ast.stmt, file: str) -> str:
        return f"{Path(file).relative_to(self._root).as_posix()}, line {statement.lineno}"

    def _go_to(self, place: str) -> None:
        self._place = place
        self._tell({"at": place})


def compiled(statement: ast.stmt, file: str) -> CodeType:
    """Annotations are never evaluated, as in the newest Python."""
    module = ast.Module([statement], type_ignores=[])
    return compile(module, file, "exec", __future__.annotations.compiler_flag, dont_inherit=True)


def one_import_each(tree: ast.stmt) -> list[ast.stmt]:
    """Split `import a, b`, so that an unused name need not be there."""
    if not isinstance(tree, IMPORTS):
        return [tree]
    parts = [ast.copy_location(copy.copy(tree), alias) for alias in tree.names]
    for part, alias in zip(parts, tree.names, strict=True):
        part.names = [alias]
    return [*parts]


def _imports_within(tree: ast.AST) -> Iterator[ast.stmt]:
    """Those in a block that failed, as tasks may need the ones after the failure."""
    for child in [] if isinstance(tree, DEFINITIONS) else ast.iter_child_nodes(tree):
        yield from one_import_each(child) if isinstance(child, IMPORTS) else _imports_within(child)


def bound_names(node: ast.AST) -> Iterator[str]:
    """Yield the globals that a statement sets or changes."""
    match node:
        case ast.FunctionDef() | ast.ClassDef():
            yield node.name
        case ast.Import() | ast.ImportFrom():
            yield from ((alias.asname or alias.name).split(".")[0] for alias in node.names)
        case ast.Name(name, ast.Store()) | ast.Expr(ast.Call(ast.Attribute(ast.Name(name)))):
            yield name
        case ast.Attribute(owner, _, ast.Store()) | ast.Subscript(owner, _, ast.Store()):
            while isinstance(owner, ast.Attribute | ast.Subscript):
                owner = owner.value
            yield from (name.id for name in ast.walk(owner) if isinstance(name, ast.Name))
        case ast.comprehension():
            pass
        case _:
            for child in ast.iter_child_nodes(node):
                yield from bound_names(child)
