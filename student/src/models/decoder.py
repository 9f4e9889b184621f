"""Tasks 2.3 and 2.4: one block of the Transformer decoder. The stack of blocks is provided."""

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

from src.models.attention import MultiHeadSelfAttention
from src.models.cross_attention import MultiHeadCrossAttention


@keras.utils.register_keras_serializable("captionlab")
class DecoderBlock(keras.layers.Layer):
    """Three sublayers: self-attention, cross-attention and a feed-forward network."""

    def __init__(
        self, embed_size: int, num_heads: int, ff_dim: int, dropout_rate: float = 0.1, **kwargs: Any
    ) -> None:
        """Task 2.3: make the block's other parts, under any names.

        - A `MultiHeadCrossAttention` with `num_heads` heads.
        - The feed-forward network: a `Dense` layer to `ff_dim` with a ReLU, then a `Dense`
          layer back to `embed_size` with no activation. Both keep their biases.
        - For each sublayer, a `LayerNormalization` of its own (epsilon 1e-6; anything up to
          1e-3 is accepted) and dropout at `dropout_rate` (one `Dropout` may serve all three).
        """
        super().__init__(**kwargs)
        self.embed_size = embed_size
        self.num_heads = num_heads
        self.ff_dim = ff_dim
        self.dropout_rate = dropout_rate
        self.self_attention = MultiHeadSelfAttention(embed_size, num_heads)
        raise NotImplementedError("Task 2.3")

    def call(
        self, decoder_input: tf.Tensor, encoder_output: tf.Tensor, training: bool = False
    ) -> tf.Tensor:
        """Task 2.4: apply self-attention, then cross-attention, then the feed-forward network.

        decoder_input:  [batch, length, embed_size], the caption so far
        encoder_output: [batch, regions, embed_size], the projected image
        returns:        [batch, length, embed_size]

        Each sublayer works on the result of the step before it. Its output goes through
        dropout (in training only), is added to that input, and the sum is normalised.
        Also accepted, if all three sublayers do the same: normalising what goes into the
        sublayer and not the sum; dropout after the sum, before or after its norm.
        """
        raise NotImplementedError("Task 2.4")


@keras.utils.register_keras_serializable("captionlab")
class CaptionDecoder(keras.layers.Layer):
    """Embeds a caption, runs it through the blocks, and scores every word as the next one."""

    def __init__(
        self,
        vocab_size: int,
        embed_size: int,
        num_heads: int,
        num_layers: int,
        ff_dim: int,
        max_length: int,
        dropout_rate: float,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.vocab_size = vocab_size
        self.embed_size = embed_size
        self.num_heads = num_heads
        self.num_layers = num_layers
        self.ff_dim = ff_dim
        self.max_length = max_length
        self.dropout_rate = dropout_rate
        self.token_embedding = keras.layers.Embedding(vocab_size, embed_size)
        self.position_embedding = keras.layers.Embedding(max_length, embed_size)
        self.dropout = keras.layers.Dropout(dropout_rate)
        self.blocks = [
            DecoderBlock(embed_size, num_heads, ff_dim, dropout_rate) for _ in range(num_layers)
        ]
        self.word_bias = self.add_weight(name="word_bias", shape=(vocab_size,), initializer="zeros")

    def call(
        self, caption_tokens: tf.Tensor, encoder_output: tf.Tensor, training: bool = False
    ) -> tf.Tensor:
        """Return logits [batch, length, vocab_size] for the token after each position.

        caption_tokens: [batch, length]
        encoder_output: [batch, regions, embed_size], or [1, ...] for one image and many captions
        """
        batch, length = tf.shape(caption_tokens)[0], tf.shape(caption_tokens)[1]
        regions = tf.broadcast_to(
            encoder_output, [batch, tf.shape(encoder_output)[1], self.embed_size]
        )
        positions = tf.minimum(tf.range(length), self.max_length - 1)  # later ones share the last
        x = self.token_embedding(caption_tokens) + self.position_embedding(positions)
        x = self.dropout(x * self.embed_size**0.5, training=training)
        for block in self.blocks:
            x = block(x, regions, training=training)

        # A word is scored by its own embedding. One table for reading and for writing words
        # learns better from a small data set than two do.
        words = tf.cast(self.token_embedding.embeddings, x.dtype)  # [vocab_size, embed_size]
        logits = tf.matmul(tf.reshape(x, [-1, self.embed_size]), words, transpose_b=True)
        logits = tf.nn.bias_add(logits, tf.cast(self.word_bias, x.dtype))
        return tf.reshape(logits, [batch, length, self.vocab_size])
