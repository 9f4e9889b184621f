"""Switch a student's `@tf.function`s off and on.

The provided code makes a layer's weights with them switched off. Here they stay off, since tracing
is slow and hides what a layer does, except where training is checked.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import tensorflow as tf

from autograder.worker.submission import Submission

tf_function = tf.function
decorated: list[bool] = []  # not empty once the student's code has used tf.function
compiling: list[bool] = []  # not empty while they are switched on


@cache
def note_decorators(submission: Submission) -> None:
    def note(*args: Any, jit_compile: Any = None, **kwargs: Any) -> Any:
        if not submission.called_by_student():
            return tf_function(*args, jit_compile=jit_compile, **kwargs)
        decorated.append(True)
        return tf_function(*args, **kwargs)  # XLA cannot compile the stand-ins

    tf.function = note


@contextmanager
def decorators_off() -> Iterator[None]:
    before = tf.config.functions_run_eagerly()
    tf.config.run_functions_eagerly(bool(decorated) and not compiling)
    try:
        yield
    finally:
        tf.config.run_functions_eagerly(before)


@contextmanager
def decorators_on() -> Iterator[None]:
    """Overrides `decorators_off` inside it."""
    compiling.append(True)
    try:
        yield
    finally:
        compiling.pop()


def compile_for(function: Callable[..., Any], inputs: Iterable[Any]) -> None:
    """Raises if a trainer could not compile `function`."""
    inputs = list(inputs)
    with decorators_on():
        try:  # AutoGraph takes longer than all the checks, and few solutions need it
            tf_function(function, autograph=False).get_concrete_function(*inputs)
        except Exception as plain_error:
            try:
                tf_function(function).get_concrete_function(*inputs)
            except Exception as error:
                # AutoGraph may have got past the first error, as for `len`, and met the real one.
                reason = getattr(vars(error).get("ag_error_metadata"), "cause_message", "")
                is_another = reason and str(plain_error)[:30] not in reason
                raise (error if is_another else plain_error) from None
