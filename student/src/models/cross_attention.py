"""Tasks 2.5 to 2.8: the caption's tokens attend to the image's regions.

Name your layers as you like. Do not use a library's finished attention, such as
`keras.layers.MultiHeadAttention` or `keras.layers.Attention`.
"""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any

if __name__ == "__main__":  # so that `python FILE` finds `src`, and TensorFlow logs nothing
    sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

import keras
import numpy as np
import tensorflow as tf

from src.models.attention import AttentionMatrix


@keras.utils.register_keras_serializable("captionlab")
class CrossAttentionHead(keras.layers.Layer):
    """One way of looking at the image."""

    def __init__(self, embed_size: int, head_size: int, **kwargs: Any) -> None:
        """Task 2.5: make the head's parts.

        It needs three linear maps from `embed_size` to `head_size`, for queries, keys and
        values, and an `AttentionMatrix`. Decide whether a causal mask belongs here. The maps
        may have biases or not, and be `Dense` layers or come from `add_weight`.
        """
        super().__init__(**kwargs)
        self.embed_size = embed_size
        self.head_size = head_size
        raise NotImplementedError("Task 2.5")

    def call(self, decoder_input: tf.Tensor, encoder_output: tf.Tensor) -> tf.Tensor:
        """Task 2.6: give each token a weighted mean of the regions' values.

        decoder_input:  [batch, length, embed_size], the source of the queries Q
        encoder_output: [batch, regions, embed_size], the source of the keys K and values V
        returns:        [batch, length, head_size], softmax(Q K^T / sqrt(head_size)) V

        `AttentionMatrix` computes the softmax term. Writing it out yourself is also accepted,
        if it stays finite for large scores, as `tf.nn.softmax` does.
        """
        raise NotImplementedError("Task 2.6")


@keras.utils.register_keras_serializable("captionlab")
class MultiHeadCrossAttention(keras.layers.Layer):
    """Several heads side by side, and a layer that mixes what they found."""

    def __init__(self, embed_size: int, num_heads: int, **kwargs: Any) -> None:
        """Task 2.7: make the heads and the output projection.

        There are `num_heads` separate `CrossAttentionHead`s, which divide `embed_size` equally
        among them, and one linear map from `embed_size` to `embed_size`, with or without a bias.
        """
        super().__init__(**kwargs)
        self.embed_size = embed_size
        self.num_heads = num_heads
        raise NotImplementedError("Task 2.7")

    def call(self, decoder_input: tf.Tensor, encoder_output: tf.Tensor) -> tf.Tensor:
        """Task 2.8: run every head, join their outputs feature by feature, and project them.

        decoder_input:  [batch, length, embed_size]
        encoder_output: [batch, regions, embed_size]
        returns:        [batch, length, embed_size]
        """
        raise NotImplementedError("Task 2.8")
