"""A speed-up for any model: the same numbers, from fewer and larger matrix products.

Given [batch, length, size], Keras 3's `Dense` multiplies each sequence on its own, and makes a
gradient of the kernel for each. On a CPU that is several times slower than one product.
"""

import functools
from typing import Any

import keras
import tensorflow as tf


def flatten_dense_layers(model: Any) -> None:
    """Make each `Dense` layer inside `model` treat its input as one matrix."""
    if not isinstance(model, keras.layers.Layer):
        return
    for layer in model._flatten_layers():  # Keras has no public walk over nested layers
        if type(layer) is keras.layers.Dense:
            layer.call = functools.partial(_call_on_rows, layer)


def _call_on_rows(layer: keras.layers.Dense, inputs: tf.Tensor, training: Any = None) -> tf.Tensor:
    outputs = keras.layers.Dense.call(layer, tf.reshape(inputs, [-1, layer.kernel.shape[0]]))
    outputs = tf.reshape(outputs, tf.concat([tf.shape(inputs)[:-1], [layer.units]], axis=0))
    return tf.ensure_shape(outputs, [*inputs.shape[:-1], layer.units])
