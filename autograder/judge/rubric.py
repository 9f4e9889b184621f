"""Read a check's points, number, tags and visibility from gradescope-utils' decorators."""

import inspect
import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

import pytest

from autograder.errors import GraderFault
from autograder.judge.results import CheckResult
from autograder.settings import line_of


def setting(item: pytest.Function, name: str, default: Any = None) -> Any:
    """What a decorator set on the check or, failing that, on its class."""
    holders = [*_wrappers(item.function), item.cls]
    return next((vars(h)[name] for h in holders if h and name in vars(h)), default)


def forget_reports(item: pytest.Function) -> None:
    """`partial_credit` and `leaderboard` keep their values on the function, across submissions."""
    for wrapper in _wrappers(item.function):
        for name in ("__score__", "__leaderboard_value__"):
            vars(wrapper).pop(name, None)


def _wrappers(function: Any) -> Iterator[Any]:
    while function:
        yield function
        function = getattr(function, "__wrapped__", None)


def place_of(item: pytest.Function) -> str:
    """The file and line of a check or, if it is inherited, of its class; and then its name."""
    owner = [f"class {item.cls.__name__}"] if item.cls else []
    own = not item.cls or inspect.getsourcefile([*_wrappers(item.function)][-1]) == str(item.path)
    where = line_of(item.path, *owner, *[f"def {item.originalname}"] * own)
    return f"{where}: {item.nodeid.partition('::')[2]}"


def read_rubric(
    items: list[pytest.Function], task_files: dict[str, str], numbers: dict[str, str]
) -> dict[pytest.Item, CheckResult]:
    """A blank result for each check. `numbers` are those that checks have when all are present."""
    rubric: dict[pytest.Item, CheckResult] = {}
    seen: Counter[tuple[str, ...]] = Counter()
    task_titles: dict[tuple[str, ...], str] = {}
    for item in items:
        tags = list(setting(item, "__tags__", ()))
        tasks = tuple(tag.removeprefix("task-") for tag in tags if tag.startswith("task-"))
        if not tasks:
            raise GraderFault(
                f'{place_of(item)} names no task. Give it @tags("task-1.1") or the like.'
            )
        if unknown := [task for task in tasks if task not in task_files]:
            raise GraderFault(
                f"{place_of(item)} is for task {unknown[0]}, which has no solution markers in the "
                "assignment's `task_files`. Mark its solution, and run `captionlab update`."
            )
        points = setting(item, "__weight__")
        if not isinstance(points, int | float) or not 0 <= points < math.inf:
            raise GraderFault(f"{place_of(item)} has no points. Give it @weight(...).")
        seen[tasks] += 1
        title = _first_line(item.function) or item.name
        key = ".".join([item.path.stem, *item.nodeid.split("::")[1:]]).replace("/", "_")
        rubric[item] = CheckResult(
            key=key,
            number=setting(item, "__number__", numbers.get(key, f"{tasks[-1]}.{seen[tasks]}")),
            title=title,
            tasks=tasks,
            task_title=task_titles.setdefault(tasks, _first_line(item.cls) or title),
            file=task_files[tasks[0]],
            tags=tags,
            points=points,
            visibility=setting(item, "__visibility__", "visible"),
            ready_made=setting(item, "__ready_made__", False),
            group=f"{tasks} {item.cls and item.cls.__name__}",
        )
    return rubric


def _first_line(documented: Any) -> str:
    return ((documented and inspect.getdoc(documented)) or "").partition("\n")[0].rstrip(".")
