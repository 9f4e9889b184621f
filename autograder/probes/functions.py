"""Probes that fit any plain function."""

import copy
import inspect
from typing import Any

from autograder import wire
from autograder.worker.submission import Submission
from autograder.worker.unfit import Unwritten, called


def call(submission: Submission, function: str, **arguments: Any) -> Any:
    """What the function returns. The case's keys are its parameters' names."""
    return called(submission.get(function), **arguments)


def parameters_of(function: Any) -> list[str]:
    parameters = inspect.signature(getattr(function, "python_function", function)).parameters
    return [
        name if parameter.default is parameter.empty else f"{name}={parameter.default!r}"
        for name, parameter in parameters.items()
        # Keras passes `training` down by itself, so a layer may leave it out.
        if name not in ("self", "training")
        and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]


def signature(submission: Submission, name: str) -> list[str]:
    return parameters_of(submission.get(name))


def arguments_after(
    submission: Submission, probe: str, settings: dict[str, Any], **case: Any
) -> list[str]:
    """The names of the arguments that another probe's call changes."""
    before = copy.deepcopy(case)
    try:
        submission.probe(probe)(submission, **settings, **case)
    except (Unwritten, NotImplementedError, SyntaxError):
        raise
    except Exception:  # other checks report that
        pass
    now, then = ({k: wire.dumps(wire.plain(v)) for k, v in c.items()} for c in (case, before))
    return [name for name in case if now[name] != then[name]]
