"""Makes any model faster, with the same results: as a TensorFlow graph, and with flat layers.

Run eagerly, a decoder call is hundreds of small Python steps, and they take nearly all the time.
"""

import functools
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from src.eager import eagerly

# Tokens are padded to multiples of these. A graph is traced for each shape, so there are few
# graphs, and each has fixed sizes, which layers that use `x.shape` need.
ROW_STEP, LENGTH_STEP = 5, 8


class CompiledModel:
    """Stands in for `model` in generation. It reads the model's weights as they change."""

    def __init__(self, model: Any) -> None:
        flatten_dense_layers(model)
        self._model = model
        self._project = tf.function(lambda x: model.image_projection(x, training=False))
        self._decode = tf.function(lambda x, regions: model.decoder(x, regions, training=False))
        self._graphs: dict[tuple, Any] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def __call__(self, inputs: tuple[tf.Tensor, tf.Tensor], training: bool = False) -> tf.Tensor:
        image_features, caption_tokens = inputs
        return self.decoder(caption_tokens, self.image_projection(image_features))

    @eagerly(False)
    def image_projection(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self._project(tf.cast(inputs, tf.float32))

    @eagerly(False)
    def decoder(
        self, caption_tokens: tf.Tensor, encoder_output: tf.Tensor, training: bool = False
    ) -> tf.Tensor:
        if tf.inside_function():  # the caller is being compiled, and takes the decoder with it
            return self._model.decoder(caption_tokens, encoder_output, training=False)

        # Padding changes nothing: no token sees a later one, and no row sees another.
        rows, length = np.shape(caption_tokens)
        padded_rows = 1 if rows == 1 else rows + -rows % ROW_STEP
        tokens = np.zeros((padded_rows, length + -length % LENGTH_STEP), np.int32)
        tokens[:rows, :length] = caption_tokens
        regions = np.asarray(encoder_output, np.float32)
        if len(regions) > 1:
            regions = np.resize(regions, (padded_rows, *regions.shape[1:]))

        arguments = tf.constant(tokens), tf.constant(regions)
        shapes = tokens.shape, regions.shape
        if shapes not in self._graphs:
            self._graphs[shapes] = self._decode.get_concrete_function(*arguments)
        return self._graphs[shapes](*arguments)[:rows, :length]


@functools.lru_cache(maxsize=2)
def compiled(model: Any) -> CompiledModel:
    """Return the same stand-in for the same model each time, so that its graphs are reused."""
    return CompiledModel(model)


def flatten_dense_layers(model: Any) -> None:
    """Make each `Dense` layer inside `model` treat its input as one matrix.

    Given [batch, length, size], Keras 3's multiplies each sequence on its own, and makes a
    gradient of the kernel for each. On a CPU that is several times slower than one product.
    """
    if not isinstance(model, keras.layers.Layer):
        return
    for layer in model._flatten_layers():  # Keras has no public walk over nested layers
        if type(layer) is keras.layers.Dense:
            layer.call = functools.partial(_call_on_rows, layer)


def _call_on_rows(layer: keras.layers.Dense, inputs: tf.Tensor, training: Any = None) -> tf.Tensor:
    outputs = keras.layers.Dense.call(layer, tf.reshape(inputs, [-1, layer.kernel.shape[0]]))
    outputs = tf.reshape(outputs, tf.concat([tf.shape(inputs)[:-1], [layer.units]], axis=0))
    return tf.ensure_shape(outputs, [*inputs.shape[:-1], layer.units])
