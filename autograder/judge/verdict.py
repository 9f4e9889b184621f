"""What the judge finds, as data. Only the report puts it into words."""

from dataclasses import dataclass, field
from enum import Enum
from typing import Any

Case = dict[str, Any]

Kind = Enum(
    "Kind",
    """SAID CRASH SIGNATURE CHANGES_ARGUMENT UNSTEADY
    WRONG_TYPE WRONG_SHAPE NOT_FINITE ROUNDED SCALED SHIFTED ONLY_SMALL
    MISSING UNUSED IDLE EXTRA REPLACED COUNT MOVED ORDER SETTING SHARED MADE_ANEW WEIGHT_COUNT
    UNTRACKED MIXES_EXAMPLES GATING GATE_UNUSED GATE_EXTRA ODD_ARITHMETIC NO_GRADIENT START
    NO_RESIDUAL WRONG_RESIDUAL WRONG_INPUT LEFT_OUT ADDED SWAPPED FACTOR JOINED
    UNREADABLE IGNORES ALWAYS_TRAINING TRAINS_BY_DEFAULT
    NO_WEIGHTS FROZEN CUT_OFF IDLE_WEIGHTS STUCK INPUT_CUT_OFF WRONG_GRADIENT DECORATOR""",
)
# Why a check failed, or is still to do, where that is no mistake in the code.
Remark = Enum("Remark", "ONLY_PUBLIC MIXED_READINGS TIMED_OUT TOO_LARGE UNMEASURED PARTLY_RIGHT")
Route = Enum("Route", "DIRECT MAPPED GATED_THEN_MAPPED MAPPED_THEN_GATED")


@dataclass(frozen=True)
class Place:
    """A layer's part, input or output. `number` counts from 1, if its kind has several."""

    kind: str
    number: int = 0
    slot: str = ""  # an input's or output's name; or which of a part's several tensors
    terms: tuple["Place", ...] = ()  # of a "sum" or a "join"


@dataclass(frozen=True)
class Use:
    """How a layer with gates takes in one tensor: by each route, with its gate and its factor."""

    source: Place
    ways: tuple[tuple[Any, Place | None, float], ...]


@dataclass(frozen=True)
class Cause:
    """One thing that the code does in place of what the task asks.

    A `tentative` one may be a mere symptom, so it counts only if nothing surer is found.
    """

    kind: Any  # of Kind
    facts: dict[str, Any] = field(default_factory=dict)
    tentative: bool = False


@dataclass(frozen=True)
class Fault:
    """A case in which the result is wrong."""

    case: Case
    outcome: Any
    expected: Any = None
    complaint: Cause | None = None  # a rule's, where there is no one expected value


@dataclass(frozen=True)
class Verdict:
    """Why a check has not earned all of its points."""

    causes: tuple[Cause, ...] = ()
    sample: Fault | None = None  # the smallest public case that fails
    legend: str = ""
    remark: Remark | str = ""  # or the words of a check's author, or of the upload's reader
    hint: str = ""  # from a catalogued mistake that gives exactly these results
    credit: float = 0.0  # the share of the points that it earns even so


class Failed(Exception):
    def __init__(self, verdict: Verdict) -> None:
        self.verdict = verdict


class ToDo(Failed):
    """The task has not been started."""


def as_cause(found: str | Cause, tentative: bool = False) -> Cause:
    return Cause(Kind.SAID, {"text": found}, tentative) if isinstance(found, str) else found


def crash(raised: Any) -> Cause:
    """A probe's own refusal to go on may follow from a mistake that an experiment can name."""
    return Cause(Kind.CRASH, {"raised": raised}, tentative=not (raised.kind or raised.frames))
