"""Probes that fit any plain function."""

import inspect
from contextlib import suppress

from autograder.worker.unfit import written


def call(tree, function, **arguments):
    """What the function returns. The case's keys are its parameters' names."""
    return written(tree.get(function)(**arguments))


def parameters_of(function):
    parameters = inspect.signature(getattr(function, "python_function", function)).parameters
    return [
        name if parameter.default is parameter.empty else f"{name}={parameter.default!r}"
        for name, parameter in parameters.items()
        # Keras passes `training` down by itself, so a layer may leave it out.
        if name not in ("self", "training")
        and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]


def signature(tree, name):
    return parameters_of(tree.get(name))


def arguments_after(probe):
    """A probe that runs `probe`, and returns the arguments as the call left them."""

    def run(tree, **arguments):
        with suppress(Exception):  # other checks report that
            probe(tree, **arguments)
        return arguments

    return run
