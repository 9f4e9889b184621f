"""Run a layer as the provided code does, but quickly.

The provided code makes a layer's weights with the student's `@tf.function`s switched off. Here they
stay off, since tracing is slow and hides what a layer does, except where training is checked.
"""

from contextlib import contextmanager
from functools import cache

import keras
import tensorflow as tf

tf_function = tf.function
decorated = []  # not empty once the student's code has used tf.function
_compiling = []


@cache
def note_decorators(tree):
    def note(*args, jit_compile=None, **kwargs):  # XLA cannot compile the stand-ins
        if not tree.called_by_student():
            return tf_function(*args, jit_compile=jit_compile, **kwargs)
        decorated.append(True)
        return tf_function(*args, **kwargs)

    tf.function = note


@contextmanager
def decorators_off():
    before = tf.config.functions_run_eagerly()
    tf.config.run_functions_eagerly(bool(decorated) and not _compiling)
    try:
        yield
    finally:
        tf.config.run_functions_eagerly(before)


@contextmanager
def decorators_on():
    """Overrides `decorators_off` inside it."""
    _compiling.append(True)
    try:
        yield
    finally:
        _compiling.pop()


@cache
def build_eagerly():
    """Spare Keras 3 its symbolic first pass through a layer, which outlasts all the checks.

    When that pass fails, Keras lets the first eager call make the weights, and this does the same.
    """
    build_symbolically = keras.layers.Layer._maybe_build

    def maybe_build(layer, call_spec):
        has_own_build = not getattr(layer.build, "_is_default", False)
        real_inputs = all(map(tf.is_tensor, tf.nest.flatten(call_spec.tensor_arguments_dict)))
        if has_own_build or not (real_inputs or vars(layer).get("has_run")):
            build_symbolically(layer, call_spec)
        vars(layer)["has_run"] = True

    if hasattr(keras, "ops"):
        keras.layers.Layer._maybe_build = maybe_build


def trace(function, inputs):
    """Raises if the trainer could not compile `function`."""
    inputs = list(inputs)
    with decorators_on():
        try:  # AutoGraph takes longer than all the checks, and few solutions need it
            tf_function(function, autograph=False).get_concrete_function(*inputs)
        except Exception as plain_error:
            try:
                tf_function(function).get_concrete_function(*inputs)
            except Exception:
                raise plain_error from None  # AutoGraph's version has lost the student's frames
