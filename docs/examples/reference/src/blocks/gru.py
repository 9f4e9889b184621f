"""Task 1.2: a GRU cell."""

import keras
import tensorflow as tf


class GRUStep(keras.layers.Layer):
    """One step of a gated recurrent unit."""

    def __init__(self, features: int, units: int) -> None:
        """Task 1.2: make the weights of `call`'s formulas, as Dense layers or with `add_weight`.

        Each W is [features, units], each U is [units, units] and each b is [units].
        Do not use Keras' GRU or GRUCell.
        """
        super().__init__()
        # BEGIN SOLUTION 1.2
        self.wz = keras.layers.Dense(units)
        self.uz = keras.layers.Dense(units, use_bias=False)
        self.wr = keras.layers.Dense(units)
        self.ur = keras.layers.Dense(units, use_bias=False)
        self.wc = keras.layers.Dense(units)
        self.uc = keras.layers.Dense(units, use_bias=False)
        # END SOLUTION

    def call(self, x: tf.Tensor, h: tf.Tensor) -> tf.Tensor:
        """Task 1.2: return the next state. `x` is [batch, features] and `h` is [batch, units].

        z = sigmoid(x @ Wz + h @ Uz + bz)
        r = sigmoid(x @ Wr + h @ Ur + br)
        c = tanh(x @ Wc + (r * h) @ Uc + bc)
        next state = z * h + (1 - z) * c
        """
        # BEGIN SOLUTION 1.2
        z = tf.sigmoid(self.wz(x) + self.uz(h))
        r = tf.sigmoid(self.wr(x) + self.ur(h))
        c = tf.tanh(self.wc(x) + self.uc(r * h))
        return z * h + (1 - z) * c
        # END SOLUTION
