"""The arithmetic of training: the loss, a gradient step, and a moving average of the weights."""

import logging
from collections.abc import Iterable, Sequence

import keras
import numpy as np
import tensorflow as tf

from src.data.data_loader import Batch
from src.eager import eagerly
from src.models.flat_dense import flatten_dense_layers
from src.models.model import ImageCaptioningModel
from src.preprocessing.preprocess import CaptionTokenizer
from src.training.loss import compute_loss
from src.training.settings import Settings

log = logging.getLogger(__name__)

WARMUP_SHARE = 0.05

# A graph for each of the few batch lengths is intended, and no cause for TensorFlow's warning.
tf.get_logger().addFilter(lambda record: "retracing" not in record.getMessage())


@eagerly()
def build_model(
    settings: Settings, vocab_size: int, feature_shape: Sequence[int]
) -> ImageCaptioningModel:
    """Return a model that has run once, and so has its weights."""
    model = ImageCaptioningModel(
        vocab_size,
        embed_size=settings.embed_size,
        num_heads=settings.num_heads,
        num_layers=settings.num_layers,
        ff_dim=settings.ff_dim,
        image_feature_dim=feature_shape[-1],
        max_length=settings.max_length,
        dropout_rate=settings.dropout_rate,
    )
    model.build_from_config({"regions": feature_shape[0]})
    flatten_dense_layers(model)
    return model


def batch_loss(
    model: ImageCaptioningModel, batch: Batch, mask: tf.Tensor, smoothing: float, training: bool
) -> tf.Tensor:
    """Do what `model.call` does, but project each image once for all of its captions."""
    _, captions, length = batch.inputs.shape
    projected = model.image_projection(batch.features, training=training)
    regions = tf.repeat(projected, captions, axis=0)
    logits = model.decoder(tf.reshape(batch.inputs, [-1, length]), regions, training=training)
    logits = tf.reshape(tf.cast(logits, tf.float32), [-1, model.vocab_size])
    return compute_loss(tf.reshape(batch.targets, [-1]), logits, tf.reshape(mask, [-1]), smoothing)


class Learner:
    """Trains `model`, and keeps `average`: the model that is validated and saved."""

    def __init__(
        self,
        settings: Settings,
        tokenizer: CaptionTokenizer,
        feature_shape: Sequence[int],
        total_steps: int,
        strategy: tf.distribute.Strategy,
    ) -> None:
        self.settings = settings
        self.strategy = strategy
        # UNK is no target either: a model that learns to say it writes captions with holes.
        self.ignored = [tokenizer.word2idx[t] for t in (tokenizer.PAD_TOKEN, tokenizer.UNK_TOKEN)]
        keras.mixed_precision.set_global_policy("float32")  # whatever an imported file has set
        self.average = build_model(settings, tokenizer.vocab_size, feature_shape)

        warmup = max(1, round(WARMUP_SHARE * total_steps))
        schedule = keras.optimizers.schedules.CosineDecay(
            0.0,
            max(1, total_steps - warmup),
            warmup_target=settings.learning_rate,
            warmup_steps=warmup,
        )
        with strategy.scope():
            self.model = self._build_trained_model(tokenizer.vocab_size, feature_shape)
            self.optimizer = keras.optimizers.AdamW(schedule, settings.weight_decay, beta_2=0.98)
            weights = self.model.trainable_weights
            self.optimizer.exclude_from_weight_decay([w for w in weights if len(w.shape) < 2])
            self.optimizer.build(weights)
        self.average.set_weights(self.model.get_weights())

    def _build_trained_model(self, vocab_size: int, shape: Sequence[int]) -> ImageCaptioningModel:
        if self.settings.mixed_precision:
            keras.mixed_precision.set_global_policy("mixed_bfloat16")  # needs no loss scaling
            try:
                return build_model(self.settings, vocab_size, shape)
            except (TypeError, ValueError, tf.errors.InvalidArgumentError):
                # It ran in float32 as `average`, so the layers are right, and only the type is new.
                log.warning("Training in float32: a layer has a fixed type, such as tf.float32.")
            finally:
                keras.mixed_precision.set_global_policy("float32")
        return build_model(self.settings, vocab_size, shape)

    @property
    def variables(self) -> list[tf.Variable]:
        """All that a run must store to go on later."""
        return [*self.model.variables, *self.average.weights, *self.optimizer.variables]

    def train_step(self, batch: Batch) -> float:
        """Learn from one batch, and return its mean loss per token."""
        mask = self._mask(batch)
        arrays = (*batch, mask / np.float32(max(1.0, mask.sum())))

        def share(replica: tf.distribute.experimental.ValueContext) -> list[tf.Tensor]:
            parts = (np.split(array, replica.num_replicas_in_sync) for array in arrays)
            return [tf.constant(part[replica.replica_id_in_sync_group]) for part in parts]

        loss, gradients = self._gradients(
            self.strategy.experimental_distribute_values_from_function(share)
        )
        self._update(gradients)  # a function of its own, so that it is compiled for one shape only
        return float(loss)

    def validation_loss(self, batches: Iterable[Batch], model: ImageCaptioningModel) -> float:
        """Return a model's mean cross-entropy per token."""
        total, tokens = 0.0, 0.0
        for batch in batches:
            mask = self._mask(batch)
            total += float(self._summed_loss(model, batch, mask))
            tokens += float(mask.sum())
        return total / tokens

    def _mask(self, batch: Batch) -> np.ndarray:
        return np.isin(batch.targets, self.ignored, invert=True).astype(np.float32)

    @tf.function
    def _gradients(self, shares: list[tf.Tensor]) -> tuple[tf.Tensor, list[tf.Tensor]]:
        losses, gradients = self.strategy.run(self._replica_gradients, args=tuple(shares))
        return self.strategy.reduce("SUM", losses, axis=None), gradients

    def _replica_gradients(
        self, features: tf.Tensor, inputs: tf.Tensor, targets: tf.Tensor, mask: tf.Tensor
    ) -> tuple[tf.Tensor, list[tf.Tensor]]:
        images, _, feature_dim = features.shape
        kept = tf.nn.dropout(tf.ones([images, 1, feature_dim]), self.settings.feature_dropout)
        batch = Batch(features * kept, inputs, targets)
        with tf.GradientTape() as tape:
            loss = batch_loss(self.model, batch, mask, self.settings.label_smoothing, training=True)
        gradients = tape.gradient(loss, self.model.trainable_weights, unconnected_gradients="zero")
        return loss, [tf.convert_to_tensor(gradient) for gradient in gradients]

    @tf.function
    def _update(self, gradients: list[tf.Tensor]) -> None:
        weights = self.model.trainable_weights

        def apply(gradients: list[tf.Tensor]) -> None:  # the optimizer sums over the replicas
            on_this_device = map(tf.identity, gradients)
            self.optimizer.apply_gradients(zip(on_this_device, weights, strict=True))

        self.strategy.run(apply, args=(gradients,))
        step = tf.cast(self.optimizer.iterations, tf.float32)
        decay = tf.minimum(self.settings.average_decay, step / (step + 9))  # forgets its start soon
        for average, weight in zip(self.average.trainable_weights, weights, strict=True):
            average.assign(decay * average + (1 - decay) * tf.convert_to_tensor(weight))

    @tf.function
    def _summed_loss(self, model: ImageCaptioningModel, batch: Batch, mask: tf.Tensor) -> tf.Tensor:
        return batch_loss(model, batch, mask, smoothing=0.0, training=False)
