"""Training, plainly. Read this file from top to bottom; `train.py --demo` runs it.

run.py keeps the records: it stores each epoch, resumes a stopped run, and stops one early.
"""

import math
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from src.checkpoint import save_checkpoint
from src.data.captioned import Captions
from src.data.data_loader import Dataset, Features, sample_images
from src.eager import eagerly
from src.models.model import ImageCaptioningModel
from src.preprocessing.preprocess import CaptionTokenizer
from src.training.run import Run, Settings
from src.workspace import Workspace

PAD, UNK = 0, 3  # their ids, from task 1.1


def teacher_forcing(tokens: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Given the true tokens so far, the model is asked for the next one.

    tokens    START  a    dog  END  PAD
    inputs    START  a    dog  END
    targets   a      dog  END  PAD
    mask      1      1    1    0       UNK gets 0 too, or the model would learn to write it
    """
    inputs, targets = tokens[..., :-1], tokens[..., 1:]
    return inputs, targets, tf.cast((targets != PAD) & (targets != UNK), tf.float32)


def masked_loss(model: Any, features: tf.Tensor, tokens: tf.Tensor, training: bool) -> tf.Tensor:
    """Return the mean cross-entropy of the targets that count."""
    inputs, targets, mask = teacher_forcing(tokens)
    logits = model((features, inputs), training=training)  # your `call`: [batch, length, vocab]
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(targets, logits)  # [batch, length]
    return tf.reduce_sum(losses * mask) / tf.reduce_sum(mask)


class Examples:
    """Each caption as a row of token ids, beside the name of its image."""

    def __init__(self, captions: Captions, tokenizer: CaptionTokenizer, settings: Settings) -> None:
        captions = sample_images(captions, settings.sample_ratio, settings.seed)
        self.images, encoded = [], []
        for name, texts in captions.items():
            for text in texts:
                self.images.append(name)
                encoded.append(list(tokenizer.encode(text)))
        length = min(settings.max_length, max(map(len, encoded)))
        self.tokens = np.asarray(tokenizer.pad_sequences(encoded, length))  # [captions, length]
        # `batch_size` counts images: with five captions each, 16 makes batches of 80 captions.
        self.steps = math.ceil(len(captions) / settings.batch_size)

    def batches(self, features: Features, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield an epoch: (features [batch, regions, size], tokens [batch, length])."""
        shuffled = np.random.default_rng(seed).permutation(len(self.tokens))
        size = math.ceil(len(shuffled) / self.steps)
        for rows in np.resize(shuffled, (self.steps, size)):  # a few repeats fill up the last
            yield features.stack([self.images[row] for row in rows]), self.tokens[rows]


@eagerly()  # eager.py says why
def build_model(
    settings: Settings, vocab_size: int, features: Features, precision: str = "float32"
) -> ImageCaptioningModel:
    keras.mixed_precision.set_global_policy(precision)
    regions, size = features.shape
    model = ImageCaptioningModel(vocab_size, image_feature_dim=size, **settings.model_sizes)
    model.build_from_config({"regions": regions})  # a first call, in which Keras makes the weights
    return model


def build_optimizer(model: Any, settings: Settings, steps: int) -> keras.optimizers.Optimizer:
    """Adam with weight decay. Its learning rate rises for 5% of the steps, and then falls to 0."""
    rising = max(1, round(0.05 * steps))
    rate = keras.optimizers.schedules.CosineDecay(
        initial_learning_rate=0.0,
        warmup_target=settings.learning_rate,
        warmup_steps=rising,
        decay_steps=max(1, steps - rising),
    )
    optimizer = keras.optimizers.AdamW(rate, settings.weight_decay, beta_2=0.98)
    biases_and_gains = [weight for weight in model.trainable_weights if len(weight.shape) < 2]
    optimizer.exclude_from_weight_decay(biases_and_gains)
    optimizer.build(model.trainable_weights)
    return optimizer


def train(dataset: Dataset, workspace: Workspace, settings: Settings, restart: bool = False) -> Run:
    """Train a model on `dataset`, and save that of the best epoch in `workspace`."""
    keras.utils.set_random_seed(settings.seed)
    tokenizer = CaptionTokenizer(settings.max_vocab_size, settings.min_word_freq)
    tokenizer.fit(dataset.train)  # the captions of dev and test must stay unseen
    examples, dev = (Examples(split, tokenizer, settings) for split in (dataset.train, dataset.dev))
    model = build_model(settings, tokenizer.vocab_size, dataset.features)
    optimizer = build_optimizer(model, settings, settings.epochs * examples.steps)

    @tf.function  # TensorFlow turns this into a graph, which runs many times faster
    def gradient_step(features: tf.Tensor, tokens: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = masked_loss(model, features, tokens, training=True)
        gradients = tape.gradient(loss, model.trainable_weights)
        optimizer.apply_gradients(zip(gradients, model.trainable_weights, strict=True))
        return loss

    compiled_loss = tf.function(masked_loss)

    def validation_loss(model: Any) -> float:
        batches = dev.batches(dataset.features, seed=0)
        return float(np.mean([compiled_loss(model, *batch, training=False) for batch in batches]))

    run = Run(workspace, settings, tokenizer, dataset.features.encoder, validation_loss)
    run.resume(model, optimizer, restart)
    for epoch in run.epochs():
        batches = run.progress(examples.batches(dataset.features, seed=epoch), examples.steps)
        losses = [gradient_step(features, tokens) for features, tokens in batches]
        run.record(float(np.mean(losses)), validation_loss(model))
        if run.best_epoch == epoch:  # a checkpoint, since later epochs may overfit
            save_checkpoint(model, tokenizer, dataset.features.encoder, run.place_for_model())
    return run
