"""Task 1.3: the Huber loss."""

import tensorflow as tf


def huber_loss(y_true: tf.Tensor, y_pred: tf.Tensor, delta: float = 1.0) -> tf.Tensor:
    """Task 1.3: return the mean Huber loss of all elements, as a scalar.

    Both tensors are [batch, outputs]. An error e = y_pred - y_true costs 0.5 * e**2 if
    |e| <= delta, and delta * (|e| - 0.5 * delta) if not. Do not use Keras' Huber loss.
    """
    # BEGIN SOLUTION 1.3
    error = tf.abs(y_pred - y_true)
    quadratic = 0.5 * tf.square(error)
    linear = delta * (error - 0.5 * delta)
    return tf.reduce_mean(tf.where(error <= delta, quadratic, linear))
    # END SOLUTION
