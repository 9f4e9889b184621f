"""Masked cross-entropy, with label smoothing."""

from collections.abc import Callable

import tensorflow as tf


def compute_loss(
    targets: tf.Tensor, logits: tf.Tensor, mask: tf.Tensor, smoothing: float = 0.0
) -> tf.Tensor:
    """Sum each token's loss times its entry in `mask`, which is 0 for padding.

    targets, mask: [tokens]
    logits:        [tokens, vocab_size]
    `smoothing` is the share of each target that moves from the true word to all words alike.
    """
    true_words = tf.stack([tf.range(tf.size(targets)), targets], axis=1)

    # The logits are by far the largest tensor of a step. With its gradient written out
    # (predicted minus wanted probabilities), this takes half the passes over them.
    @tf.custom_gradient
    def loss(logits: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
        predicted = tf.nn.softmax(logits)
        log_total = tf.reduce_max(logits, axis=1) - tf.math.log(tf.reduce_max(predicted, axis=1))
        wanted_logit = (1 - smoothing) * tf.gather_nd(logits, true_words)
        wanted_logit += smoothing * tf.reduce_mean(logits, axis=1)

        def gradient(upstream: tf.Tensor) -> tf.Tensor:
            weights = upstream * mask
            spread = (predicted - smoothing / logits.shape[1]) * weights[:, None]
            return tf.tensor_scatter_nd_sub(spread, true_words, (1 - smoothing) * weights)

        return tf.reduce_sum((log_total - wanted_logit) * mask), gradient

    return loss(logits)
