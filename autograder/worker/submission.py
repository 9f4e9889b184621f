"""Import a submission's files one at a time, so that a broken file costs only its own tasks."""

import builtins
import importlib
import importlib.util
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from importlib.machinery import FileFinder, ModuleSpec, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from autograder.errors import is_accident
from autograder.wire import Raised
from autograder.worker.exceptions import described
from autograder.worker.notebook import LazyNotebook
from autograder.worker.statements import Statements, Unavailable
from autograder.worker.unfit import NeedsTensorFlow, PassedOver, Unfit


class Submission:
    """The submission, as probes see it. `get` takes a name from the file that is being checked."""

    def __init__(
        self,
        scratch: Path,
        sources: dict[str, str],
        probes: dict[str, str],
        known: list[str],
        packages: list[str],
        fatal: dict[str, Raised],
        notebook: str,
        cells: list[tuple[int, str]] | None,
        tell: Callable[[dict[str, Any]], None] = lambda message: None,
        root: Path | None = None,
    ) -> None:
        """The sources are written out in `scratch`, and run from there or from `root`."""
        self.root = root or scratch / "tree"
        self.file = ""
        self.stand_in = False  # whether the student's other tasks are known to be wrong
        self.loading: Callable[[str], AbstractContextManager[Any]] = nullcontext
        self._paths = list(sources)
        self.passed_over: dict[str, Raised] = {}  # top-level statements, by file and line
        self._statements = Statements(self.root, fatal, tell)
        self._notebook, self._cells = str(self.root / notebook), cells
        self._described: tuple[BaseException, Raised] | None = None
        self._stand_ins: dict[str, Any] = {}
        self._loaded: dict[tuple[str, frozenset[str]], ModuleType | BaseException] = {}
        for path in known:  # a notebook's tasks have no file, and their package may have no other
            (scratch / "tree" / path).parent.mkdir(parents=True, exist_ok=True)
        _write(scratch / "tree", sources)
        self._probes = {"__init__.py": ""} | probes
        _write(scratch / "checks" / "probes", self._probes)
        # Last on the path, so that a stray numpy.py shadows nothing.
        sys.path += [str(scratch / "checks"), str(self.root), str(scratch / "tree")]
        sys.path_hooks.insert(0, self._finder)
        sys.meta_path.insert(0, _Gate(self, {*packages, *sys.stdlib_module_names}))
        sys.meta_path.append(_MovedHelpers(self))
        self._unregistered = known

    def focus(self, file: str, stand_in: bool) -> None:
        """No code of the submission's runs before the first call of this."""
        self.file, self.stand_in = file, stand_in
        paths, self._unregistered = self._unregistered, []
        for path in paths:
            if not path.endswith("__init__.py"):
                package, _, name = _module_name(path).rpartition(".")
                sys.modules[_module_name(path)] = facade = _Facade(self, path)
                if package:
                    setattr(importlib.import_module(package), name, facade)

    def probe(self, name: str) -> Any:
        """The course's function of this name, such as "functions.call", or else the grader's."""
        module, _, function = name.rpartition(".")
        if "." not in module:
            module = (
                "probes." if f"{module}.py" in self._probes else "autograder.probes."
            ) + module
        return getattr(importlib.import_module(module), function)

    def get(self, name: str, /, **stand_ins: Any) -> Any:
        """The file's `name`, such as "Class.method". Wherever the file would use one of the names
        in `stand_ins`, its own or imported, it gets the stand-in."""
        stand_ins.pop(name.split(".")[0], None)
        self._stand_ins = stand_ins
        found = self._load(self.file)
        for part in name.split("."):
            if not hasattr(found, part):
                raise Unfit(f"{self.file} has no `{name}`. Was it renamed or removed?")
            if isinstance(found := getattr(found, part), Unavailable):
                found.fail()
        return found

    def original(self, path: str, name: str) -> Any:
        """The student's own `name`, for what a stand-in lacks, such as an added method."""
        stand_ins, self._stand_ins = self._stand_ins, {}
        try:
            return getattr(self._load(path), name)
        finally:
            self._stand_ins = stand_ins

    def _load(self, path: str) -> ModuleType:
        key = (path, frozenset(self._stand_ins))
        if key not in self._loaded:
            name = _module_name(path)
            facade, module = (
                sys.modules[name],
                importlib.util.module_from_spec(self.spec(name, path)),
            )
            self._loaded[key] = sys.modules[name] = module
            vars(module)["__builtins__"] = vars(builtins) | {"__build_class__": self._build_class}
            failures = {}
            try:
                if self._cells is None or path in self._paths:
                    with self.loading(path):
                        failures = self._statements.run_file(str(module.__file__), vars(module))
                else:  # the notebook stands for each task file
                    lazy = LazyNotebook(vars(module), self._cells, self._notebook, self._statements)
                    vars(module)["__getattr__"] = lazy.get
                vars(module).update(self._stand_ins)
            except BaseException as error:
                self._loaded[key] = error
            finally:
                sys.modules[name] = facade
            if failures and self._stand_ins:  # a self-test may have failed for meeting a stand-in
                self.original(path, "__name__")
            else:
                self.note(failures)
        loaded = self._loaded[key]
        if isinstance(loaded, BaseException):
            raise loaded
        return loaded

    def note(self, failures: dict[str, BaseException]) -> None:
        for line, error in failures.items():
            known = isinstance(error, PassedOver) and error.line == line
            self.passed_over[line] = error.why if known else described(error, self.root, self.file)  # type: ignore[attr-defined]

    def spec(self, name: str, path: str) -> ModuleSpec:
        file = str(self.root / path)
        spec = importlib.util.spec_from_file_location(name, file, loader=self._loader(name, file))
        assert spec is not None
        return spec

    def _finder(self, folder: str) -> FileFinder:
        """A path hook, by which helper modules too are run a statement at a time."""
        if not Path(folder).is_relative_to(self.root):
            raise ImportError
        return FileFinder(folder, (self._loader, [".py"]))  # type: ignore[arg-type]

    def _loader(self, name: str, file: str) -> SourceFileLoader:
        def run(module: ModuleType) -> None:
            self.note(self._statements.run_file(file, vars(module)))

        loader = SourceFileLoader(name, file)
        vars(loader)["exec_module"] = run
        return loader

    def _build_class(self, body: Any, name: str, *bases: Any, **options: Any) -> Any:
        """A class is swapped as it is defined, before an alias or a default can hold on to it."""
        return self._stand_ins.get(name) or builtins.__build_class__(body, name, *bases, **options)

    def _borrow(self, path: str, name: str) -> Any:
        """What one file gets when it imports `name` from another."""
        if name in self._stand_ins:
            return self._stand_ins[name]
        try:
            module = self._load(path)
        except Exception as error:
            return list(self._stand_ins) if name == "__all__" else Unavailable(error)
        if name == "__all__":
            return [key for key in vars(module) if not key.startswith("_")]
        return getattr(module, name)

    def called_by_student(self) -> bool:
        """Whether the function that asks was itself called from the submission."""
        frame: Any = sys._getframe(2)
        while frame and "importlib" in frame.f_code.co_filename:
            frame = frame.f_back
        return bool(frame and frame.f_code.co_filename.startswith(f"{self.root}{os.sep}"))

    def describe(self, error: BaseException) -> Raised:
        """An exception as plain data, with the student's frames and none of ours."""
        # A broken file raises one exception for every case, whose traceback grows each time.
        if not self._described or self._described[0] is not error:
            self._described = error, described(error, self.root, self.file)
        return self._described[1]


def _module_name(path: str) -> str:
    return path.removesuffix(".py").replace("/", ".")


def _write(root: Path, files: dict[str, str]) -> None:
    for path, content in files.items():
        try:
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(content.encode("latin-1"))
        except (OSError, ValueError) as error:
            if is_accident(error):  # or else a name that this system refuses, and no import uses
                raise


class _Facade(ModuleType):
    """Stands for one of the stencil's files, and runs it only when something is taken from it."""

    def __init__(self, submission: Submission, path: str) -> None:
        super().__init__(_module_name(path))
        self.__submission, self.__path = submission, path

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name != "__all__":
            raise AttributeError(name)
        return self.__submission._borrow(self.__path, name)


class _Gate:
    """Lets a submission import what the grader has, whatever else this machine may have."""

    def __init__(self, submission: Submission, allowed: set[str]) -> None:
        self.submission = submission
        self.allowed = allowed | {
            part for path in submission._paths for part in Path(path[:-3]).parts
        }

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> None:
        if name in ("tensorflow", "keras"):
            raise NeedsTensorFlow
        if path is None and name not in self.allowed and self.submission.called_by_student():
            raise ModuleNotFoundError(f"No module named {name!r} in the grader")


class _MovedHelpers:
    """Finds a helper module by its name alone, for uploads that have lost their folders."""

    def __init__(self, submission: Submission) -> None:
        self.submission = submission

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: Any = None
    ) -> ModuleSpec | None:
        inside = name.startswith("src.")
        if ("." in name and not inside) or not self.submission.called_by_student():
            return None
        matches = [
            path for path in self.submission._paths if Path(path).stem == name.split(".")[-1]
        ]
        if len(matches) == 1:
            return self.submission.spec(name, matches[0])
        # The helper's folder, as in `src.utils.helpers`, is gone too.
        return ModuleSpec(name, None, is_package=True) if inside and name.count(".") == 1 else None
