"""Spare Keras 3 its symbolic first pass through a layer, which takes longer than all the checks.

When that pass fails, Keras lets the first eager call make the weights instead, and this takes the
same road. Code that uses tf.function can tell the two apart, so it gets the real thing.
"""

from functools import cache

import keras
import tensorflow as tf

tf_function = tf.function
traced = []


@cache
def build_eagerly():
    build_symbolically = keras.layers.Layer._maybe_build

    def note_tracing(*args, **kwargs):
        traced.append(True)
        return tf_function(*args, **kwargs)

    def maybe_build(layer, call_spec):
        has_own_build = not getattr(layer.build, "_is_default", False)
        real_inputs = all(map(tf.is_tensor, tf.nest.flatten(call_spec.tensor_arguments_dict)))
        if traced or has_own_build or not (real_inputs or vars(layer).get("has_run")):
            build_symbolically(layer, call_spec)
        vars(layer)["has_run"] = True

    if hasattr(keras, "ops"):
        tf.function = note_tracing
        keras.layers.Layer._maybe_build = maybe_build


def trace(function, inputs):
    """Raises if the trainer could not compile `function`."""
    inputs = list(inputs)
    try:  # AutoGraph takes longer than all the checks, and few solutions need it
        tf_function(function, autograph=False).get_concrete_function(*inputs)
    except Exception as plain_error:
        try:
            tf_function(function).get_concrete_function(*inputs)
        except Exception:
            raise plain_error from None  # AutoGraph's version has lost the student's frames
