"""Provided attention layers. The checks use their own copy of this file."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf


@keras.utils.register_keras_serializable("captionlab")
class AttentionMatrix(keras.layers.Layer):
    """How much each query attends to each key. It has no weights of its own."""

    def __init__(self, use_causal_mask: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.use_causal_mask = use_causal_mask

    def call(self, inputs: Sequence[tf.Tensor]) -> tf.Tensor:
        """Map [K, Q] to weights [batch, queries, keys], each row of which sums to 1.

        K is [batch, keys, size] and Q is [batch, queries, size]. With `use_causal_mask`,
        query i gives no weight to the keys after i.
        """
        keys, queries = inputs
        size = tf.cast(tf.shape(keys)[-1], keys.dtype)
        scores = tf.matmul(queries, keys, transpose_b=True) / tf.sqrt(size)
        if self.use_causal_mask:
            query_position = tf.range(tf.shape(queries)[-2])[:, None]
            key_position = tf.range(tf.shape(keys)[-2])[None, :]
            scores = tf.where(key_position <= query_position, scores, scores.dtype.min)
        return tf.nn.softmax(scores, axis=-1)


@keras.utils.register_keras_serializable("captionlab")
class MultiHeadSelfAttention(keras.layers.Layer):
    """Causal self-attention: each token attends to itself and to the tokens before it.

    All heads are computed at once, for speed, so this is no template for tasks 2.5 to 2.8.
    """

    def __init__(self, embed_size: int, num_heads: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if embed_size % num_heads:
            raise ValueError(f"embed_size {embed_size} is not a multiple of num_heads {num_heads}")
        self.embed_size = embed_size
        self.num_heads = num_heads
        self.fused_projection = keras.layers.Dense(3 * embed_size)
        self.attention_matrix = AttentionMatrix(use_causal_mask=True)
        self.output_projection = keras.layers.Dense(embed_size)

    def build(self, input_shape: Sequence[int | None]) -> None:
        self.fused_projection.build(input_shape)
        self.output_projection.build(input_shape)
        super().build(input_shape)

    def call(self, x: tf.Tensor) -> tf.Tensor:
        """Map [batch, length, embed_size] to the same shape."""
        batch, length = tf.shape(x)[0], tf.shape(x)[1]
        head_size = self.embed_size // self.num_heads
        fused = tf.reshape(self.fused_projection(x), [batch, length, 3, self.num_heads, head_size])
        q, k, v = tf.unstack(tf.transpose(fused, [2, 0, 3, 1, 4]))  # [batch, heads, length, size]
        mixed = tf.transpose(self.attention_matrix([k, q]) @ v, [0, 2, 1, 3])
        return self.output_projection(tf.reshape(mixed, [batch, length, self.embed_size]))
