"""What the checks of any layer and of any function share: their making, and their inputs."""

import inspect
import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from autograder.checks.cases import Generator, normal
from autograder.errors import GraderFault
from autograder.judge.asking import Student
from autograder.settings import line_of

LARGE = 130  # more rows, or steps, than a trainer's batches have
# Of the class's points, its exact values hold this share. The others share out what is then left.
EXACT_SHARE = 0.2


class ReadyMade:
    """A subclass that names its subject gets a check for each `check_` method with a share."""

    SUBJECT: ClassVar[str]  # the setting that names what is checked
    ADVICE: ClassVar[str]  # for an author whose reference fails
    points: float  # in all, with those of the subclass's own checks

    @classmethod
    def shares(cls) -> dict[str, float]:
        raise NotImplementedError

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith("autograder."):
            return
        file = Path(inspect.stack(0)[1].filename)
        if problem := cls._problem(file.read_text("utf-8")):
            where = line_of(file, f"class {cls.__name__}", problem[0])
            raise GraderFault(f"{where}: {cls.__name__} {problem[1]}.")
        if cls.SUBJECT not in vars(cls):
            return
        own, shares = cls._own_checks(), cls.shares()
        left = cls.points * (1 - EXACT_SHARE) - sum(check.__weight__ for check in own.values())
        step = 0.25 if cls.points >= 4 else 0.05
        weights = {
            n: step * round(left * s / sum(shares.values()) / step) for n, s in shares.items()
        }
        exact = cls.points * EXACT_SHARE + left - sum(weights.values())
        made = {f"test_{n}": cls._check(n, w) for n, w in ({"values": exact} | weights).items()}
        for name in own:
            delattr(cls, name)
        for name, check in (made | own).items():  # the exact values must come first
            setattr(cls, name, check)

    @classmethod
    def _own_checks(cls) -> dict[str, Any]:
        return {name: check for name, check in vars(cls).items() if name.startswith("test")}

    @classmethod
    def _problem(cls, source: str) -> tuple[str, str] | None:
        """A setting, and what is wrong with it. A name that the file uses again is a helper."""
        settings = [name for base in cls.__mro__[1:] for name in inspect.get_annotations(base)]
        words = Counter(re.findall(r"\w+", source))
        for name, value in vars(cls).items():
            default = getattr(super(cls, cls), name, None)
            if name in settings and isinstance(default, list | dict | set | bool):
                if not isinstance(value, type(default)):
                    return name, f"needs a {type(default).__name__} for `{name}`"
            elif (
                name not in settings and words[name] == 1 and name[0] != "_" and not callable(value)
            ):
                known = ", ".join(each for each in settings if each.islower())
                return name, f"has the unknown setting `{name}`. The settings are: {known}"
        if cls.SUBJECT not in vars(cls) and not cls.__name__.startswith("Test"):
            return None  # it holds settings for others
        if not cls.__name__.startswith("Test"):
            return cls.__name__, "would never run, since its name does not start with `Test`"
        if lacking := [name for name in settings if not hasattr(cls, name)]:
            return cls.__name__, f"needs the setting `{lacking[0]}`"
        weights = {n: getattr(check, "__weight__", None) for n, check in cls._own_checks().items()}
        if unweighted := [name for name, weight in weights.items() if weight is None]:
            return unweighted[0], f"has no points for {unweighted[0]}. Give it @weight(...)"
        if sum(weights.values()) > cls.points * (1 - EXACT_SHARE):  # type: ignore[arg-type]
            return (
                "points",
                f"may give its own checks {1 - EXACT_SHARE:.0%} of its `points` at most",
            )
        return None

    @classmethod
    def _check(cls, name: str, weight: float) -> Callable[..., None]:
        def check(self: ReadyMade, student: Student) -> None:
            getattr(self, f"check_{name}")(student)

        check.__doc__ = getattr(cls, f"check_{name}").__doc__.format(getattr(cls, cls.SUBJECT))
        vars(check).update(__weight__=round(weight, 4), __ready_made__=True)
        return check


def axes_of(form: Any) -> Iterator[str | int]:
    """Those of a shape, of a function that draws a tensor, or of a list or dict of either."""
    if isinstance(form, list | dict):
        for each in form.values() if isinstance(form, dict) else form:
            yield from axes_of(each)
    else:
        yield from getattr(form, "axes", ()) if callable(form) else form


def drawn(form: Any, rng: Generator, lengths: dict[Any, int]) -> Any:
    if isinstance(form, dict):
        return {name: drawn(each, rng, lengths) for name, each in form.items()}
    if isinstance(form, list):
        return [drawn(each, rng, lengths) for each in form]
    return form(rng, lengths) if callable(form) else normal(rng, *(lengths.get(a, a) for a in form))


def ids(*axes: str | int, below: str | int, padded: bool = False) -> Callable[..., np.ndarray]:
    """An input of token ids, from 1 up to the size `below`. Later rows may end in padding, 0."""

    def draw(rng: Generator, lengths: dict[Any, int]) -> np.ndarray:
        if not isinstance(top := lengths.get(below, below), int) or top < 2:
            raise GraderFault(f"`below={below!r}` must be a number above 1, or one of the `sizes`.")
        shape: Any = [lengths.get(axis, axis) for axis in axes]
        found = rng.integers(1, top, shape, dtype=np.int32)
        for number, row in enumerate(found if padded else []):
            row[max(1, len(row) - number % 3) :] = 0
        return found

    vars(draw)["axes"] = axes
    return draw


def tensor(*axes: str | int, by: Callable[[Generator, tuple[int, ...]], Any]) -> Callable[..., Any]:
    """An input of this shape that `by(rng, shape)` draws, such as probabilities or a mask."""

    def draw(rng: Generator, lengths: dict[Any, int]) -> np.ndarray:
        return narrowed(by(rng, tuple(lengths.get(axis, axis) for axis in axes)))  # type: ignore[arg-type]

    vars(draw)["axes"] = axes
    return draw


def narrowed(values: Any) -> np.ndarray:
    """An array in 32 bits, as TensorFlow has them."""
    found = np.asarray(values)
    return found.astype({"f": "float32", "i": "int32"}.get(found.dtype.kind, found.dtype))
