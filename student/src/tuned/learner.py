"""The tuned arithmetic of training: the loss, a gradient step, and an average of the weights."""

import logging
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from src.data.data_loader import Features
from src.training.plain import build_model, build_optimizer
from src.training.run import Settings
from src.tuned.compiled import flatten_dense_layers

log = logging.getLogger(__name__)

# A graph for each of the few batch lengths is intended, and no cause for TensorFlow's warning.
tf.get_logger().addFilter(lambda record: "retracing" not in record.getMessage())


class Part(NamedTuple):
    """Some of each image's captions, from `teacher_forcing`: each [images, captions, length]."""

    inputs: np.ndarray
    targets: np.ndarray
    mask: np.ndarray


class Batch(NamedTuple):
    """An image's captions travel together, so that it is read and projected only once."""

    features: np.ndarray  # [images, regions, feature_dim]
    parts: list[Part]

    @property
    def counted(self) -> float:
        return float(sum(part.mask.sum() for part in self.parts))


def summed_loss(model: Any, batch: Batch, smoothing: float, training: bool) -> tf.Tensor:
    """Do what `model.call` does, but project each image once for all of its captions."""
    projected = model.image_projection(batch.features, training=training)
    losses = []
    for inputs, targets, mask in batch.parts:
        _, captions, length = inputs.shape
        regions = tf.repeat(projected, captions, axis=0)
        logits = model.decoder(tf.reshape(inputs, [-1, length]), regions, training=training)
        logits = tf.reshape(tf.cast(logits, tf.float32), [-1, model.vocab_size])
        targets, mask = tf.reshape(targets, [-1]), tf.reshape(mask, [-1])
        losses.append(cross_entropy(targets, logits, mask, smoothing))
    return tf.add_n(losses)


def cross_entropy(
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


class Learner:
    """Trains `model`, and keeps `average`: the model that is validated and saved."""

    def __init__(
        self,
        settings: Settings,
        vocab_size: int,
        features: Features,
        steps: int,
        strategy: tf.distribute.Strategy,
    ) -> None:
        self.settings, self.strategy = settings, strategy
        self.average = build_model(settings, vocab_size, features)
        with strategy.scope():
            self.model = self._build_trained_model(vocab_size, features)
            self.optimizer = build_optimizer(self.model, settings, steps)
        self.average.set_weights(self.model.get_weights())
        for model in (self.model, self.average):
            flatten_dense_layers(model)

    def _build_trained_model(self, vocab_size: int, features: Features) -> Any:
        if self.settings.mixed_precision:
            try:  # bfloat16 needs no loss scaling
                return build_model(self.settings, vocab_size, features, "mixed_bfloat16")
            except (TypeError, ValueError, tf.errors.InvalidArgumentError):
                # It ran in float32 as `average`, so the layers are right, and only the type is new.
                log.warning("Training in float32: a layer has a fixed type, such as tf.float32.")
            finally:
                keras.mixed_precision.set_global_policy("float32")
        return build_model(self.settings, vocab_size, features)

    def train_step(self, batch: Batch) -> float:
        """Learn from one batch, and return its mean loss per token."""

        def share(replica: tf.distribute.experimental.ValueContext) -> Batch:
            count, own = replica.num_replicas_in_sync, replica.replica_id_in_sync_group
            return tf.nest.map_structure(lambda a: tf.constant(np.split(a, count)[own]), batch)

        shares = self.strategy.experimental_distribute_values_from_function(share)
        loss, gradients = self._gradients(shares, tf.constant(batch.counted))
        self._update(gradients)  # a function of its own, so that it is compiled for one shape only
        return float(loss)

    def validation_loss(self, batches: Iterable[Batch], model: Any) -> float:
        """Return a model's mean cross-entropy per token."""
        sums = np.sum([(self._summed_loss(model, batch), batch.counted) for batch in batches], 0)
        return float(sums[0] / sums[1])

    @tf.function
    def _gradients(self, shares: Batch, count: tf.Tensor) -> tuple[tf.Tensor, list[tf.Tensor]]:
        losses, gradients = self.strategy.run(self._replica_gradients, args=(shares, count))
        return self.strategy.reduce("SUM", losses, axis=None), gradients

    def _replica_gradients(self, batch: Batch, count: tf.Tensor) -> tuple[tf.Tensor, list[Any]]:
        images, _, feature_dim = batch.features.shape
        kept = tf.nn.dropout(tf.ones([images, 1, feature_dim]), self.settings.feature_dropout)
        batch = batch._replace(features=batch.features * kept)
        with tf.GradientTape() as tape:
            loss = summed_loss(self.model, batch, self.settings.label_smoothing, True) / count
        gradients = tape.gradient(loss, self.model.trainable_weights, unconnected_gradients="zero")
        return loss, [tf.convert_to_tensor(gradient) for gradient in gradients]

    @tf.function
    def _update(self, gradients: list[tf.Tensor]) -> None:
        weights = self.model.trainable_weights

        def apply(gradients: list[tf.Tensor]) -> None:  # the optimizer sums over the replicas
            on_this_device = map(tf.identity, gradients)
            self.optimizer.apply_gradients(zip(on_this_device, weights, strict=True))

        self.strategy.run(apply, args=(gradients,))
        # Keras' own `use_ema` has one decay, at which a short run would save its first weights.
        step = tf.cast(self.optimizer.iterations, tf.float32)
        decay = tf.minimum(self.settings.average_decay, step / (step + 9))
        for average, weight in zip(self.average.trainable_weights, weights, strict=True):
            average.assign(decay * average + (1 - decay) * tf.convert_to_tensor(weight))

    @tf.function
    def _summed_loss(self, model: Any, batch: Batch) -> tf.Tensor:
        return summed_loss(model, batch, smoothing=0.0, training=False)
