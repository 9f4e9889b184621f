"""Switches off every `@tf.function`, for the two jobs that one would break.

Keras 3 makes a layer's weights in a trial call. A `tf.function` would keep the graph of that call,
in which the weights are constants that never learn. And around a beam search's step, one would hide
the fixed shapes that `CompiledModel` needs.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import tensorflow as tf


@contextmanager
def eagerly(on: bool = True) -> Iterator[None]:
    before = tf.config.functions_run_eagerly()
    tf.config.run_functions_eagerly(on)
    try:
        yield
    finally:
        tf.config.run_functions_eagerly(before)
