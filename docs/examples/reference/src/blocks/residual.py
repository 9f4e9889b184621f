"""Task 1.1: a residual block."""

import keras
import tensorflow as tf


class ResidualBlock(keras.layers.Layer):
    """The basic block of a ResNet, with a projection shortcut."""

    def __init__(self, filters: int, stride: int = 1) -> None:
        """Task 1.1: make three convolutions, and a BatchNormalization for each.

        The main path has two 3x3 convolutions, of which only the first has the given `stride`.
        The shortcut has a 1x1 convolution with that `stride`, even when it is 1. All three have
        `filters` filters and "same" padding. They need no biases. Keep the norms' defaults.
        """
        super().__init__()
        # BEGIN SOLUTION 1.1
        self.conv1 = keras.layers.Conv2D(filters, 3, strides=stride, padding="same", use_bias=False)
        self.bn1 = keras.layers.BatchNormalization()
        self.conv2 = keras.layers.Conv2D(filters, 3, padding="same", use_bias=False)
        self.bn2 = keras.layers.BatchNormalization()
        self.proj = keras.layers.Conv2D(filters, 1, strides=stride, use_bias=False)
        self.bn3 = keras.layers.BatchNormalization()
        # END SOLUTION

    def call(self, x: tf.Tensor, training: bool = False) -> tf.Tensor:
        """Task 1.1: return relu(main + shortcut), for `x` of [batch, height, width, channels].

            main     = norm(conv(relu(norm(conv(x)))))
            shortcut = norm(conv(x))

        The norms use the batch's statistics if `training`, and their moving averages if not.
        """
        # BEGIN SOLUTION 1.1
        y = tf.nn.relu(self.bn1(self.conv1(x), training=training))
        y = self.bn2(self.conv2(y), training=training)
        shortcut = self.bn3(self.proj(x), training=training)
        return tf.nn.relu(y + shortcut)
        # END SOLUTION
