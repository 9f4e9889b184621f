"""Task 1.2."""

import os
import sys
from pathlib import Path

if __name__ == "__main__":  # so that `python FILE` finds `src`, and TensorFlow logs nothing
    sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

import keras
import tensorflow as tf


class FeedForward(keras.layers.Layer):
    """Two Dense layers, with a residual connection round them."""

    def __init__(self, width: int, hidden: int) -> None:
        """Task 1.2: make a Dense layer to `hidden` with a ReLU, and a plain one back to `width`."""
        super().__init__()
        # BEGIN SOLUTION 1.2
        self.expand = keras.layers.Dense(hidden, activation="relu")
        self.compress = keras.layers.Dense(width)
        # END SOLUTION

    def call(self, x: tf.Tensor) -> tf.Tensor:
        """Task 1.2: send `x`, [batch, length, width], through both, and add it to the result."""
        # BEGIN SOLUTION 1.2
        return x + self.compress(self.expand(x))
        # END SOLUTION
