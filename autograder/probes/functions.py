"""Probes that fit any plain function. An underscore keeps a setting from an argument's name."""

import copy
import inspect
from typing import Any

import numpy as np

from autograder import wire
from autograder.probes.libraries import forbid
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
    submission: Submission, /, _probe: str, _settings: dict[str, Any], **case: Any
) -> list[str]:
    """The names of the arguments that another probe's call changes."""
    before = copy.deepcopy(case)
    try:
        submission.probe(_probe)(submission, **_settings, **case)
    except (Unwritten, NotImplementedError, SyntaxError):
        raise
    except Exception:  # other checks report that
        pass
    now, then = ({k: wire.dumps(wire.plain(v)) for k, v in c.items()} for c in (case, before))
    return [name for name in case if now[name] != then[name]]


def result(submission: Submission, /, _fixture: dict[str, Any], **arguments: Any) -> Any:
    """For `FunctionChecks`. If a parameter has been renamed, the arguments go in turn."""
    if _fixture["tensors"] and any(isinstance(x, np.ndarray) for x in arguments.values()):
        import tensorflow as tf

        arguments = {
            n: tf.constant(x) if isinstance(x, np.ndarray) else x for n, x in arguments.items()
        }
    forbid(*_fixture["forbidden"])
    function = submission.get(_fixture["function"])
    if arguments.keys() <= inspect.signature(function).parameters.keys():
        return called(function, **arguments)
    return called(function, *arguments.values())


def gradients(
    submission: Submission, /, _fixture: dict[str, Any], **arguments: Any
) -> dict[str, Any]:
    """By each float tensor. Raises if a trainer could not compile the call."""
    import tensorflow as tf

    from autograder.probes.compiling import compile_for
    from autograder.probes.keras_hooks import pattern

    tensors = {name: tf.constant(x) for name, x in arguments.items() if isinstance(x, np.ndarray)}
    floats = {f"the gradient by `{n}`": x for n, x in tensors.items() if x.dtype.is_floating}
    with tf.GradientTape() as tape:
        tape.watch(floats)
        results = map(
            tf.convert_to_tensor,
            tf.nest.flatten(result(submission, _fixture, **arguments | tensors)),
        )
        weighted = [
            y * pattern(y.shape.num_elements()).reshape(y.shape)
            for y in results
            if y.dtype.is_floating
        ]
    found = tape.gradient(weighted, floats) if weighted and floats else dict.fromkeys(floats)
    if any(gradient is not None for gradient in found.values()):
        compile_for(lambda given: result(submission, _fixture, **arguments | given), [tensors])
    return {name: g if g is None else tf.convert_to_tensor(g) for name, g in found.items()}
