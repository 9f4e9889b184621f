"""The one training loop that every model of this assignment uses."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tqdm import tqdm

from src.eager import eagerly
from src.recurrent.data import Dataset, Split
from src.recurrent.vocabulary import END, UNKNOWN

# (split, tokens, images) -> the tensors that the loss takes
Inputs = Callable[[Split, np.ndarray, np.ndarray], tuple[tf.Tensor, ...]]


@dataclass(frozen=True)
class Schedule:
    """How long and how fast to learn. The rate falls along a cosine, to zero at the end."""

    epochs: int
    batch_size: int = 64
    learning_rate: float = 2e-3
    weight_decay: float = 0.1
    feature_dropout: float = 0.5  # the share of fc2 that is hidden in each training step
    word_dropout: float = 0.0  # the share of the input words that become UNKNOWN
    region_dropout: float = 0.0  # the share of an image's regions, and of their features, hidden
    lstm_rate: float = 1.0  # the share of the learning rate that an LSTM's own weights get

    def optimizer(self, steps: int, share: float) -> keras.optimizers.Optimizer:
        rate = keras.optimizers.schedules.CosineDecay(share * self.learning_rate, steps)
        return keras.optimizers.AdamW(rate, self.weight_decay, global_clipnorm=5.0)

    def hide_words(self, tokens: tf.Tensor) -> tf.Tensor:
        hidden = tf.random.uniform(tf.shape(tokens)) < self.word_dropout
        return tf.where(hidden & (tokens > END), UNKNOWN, tokens)

    def hide_regions(self, regions: tf.Tensor) -> tf.Tensor:
        _, count, size = regions.shape
        kept = tf.random.shuffle(tf.range(count))[: round(count * (1 - self.region_dropout))]
        shared_by_regions = [tf.shape(regions)[0], 1, size]
        return tf.nn.dropout(
            tf.gather(regions, kept, axis=1), self.region_dropout, shared_by_regions
        )


def lstm_cells(layers: list[Any]) -> list[keras.layers.LSTMCell]:
    inner = (each for layer in layers for each in layer._flatten_layers())  # no public walk exists
    return [each for each in inner if isinstance(each, keras.layers.LSTMCell)]


def fit(
    loss: Callable[..., tf.Tensor],
    inputs: Inputs,
    layers: list[Any],
    data: Dataset,
    schedule: Schedule,
) -> list[tuple[float, float]]:
    """Minimise `loss(*inputs(...), training=True)` by changing `layers`; all else stays frozen.

    Leaves the weights of the epoch with the lowest loss on dev. Returns each epoch's
    (training loss, dev loss).
    """
    # One eager call creates the weights, and gives readable errors.
    example = inputs(data.train, *next(data.train.batches(2)))
    with eagerly(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*unbuilt state")  # this call is what builds it
        loss(*example, training=False)
    weights = [weight for layer in layers for weight in layer.trainable_weights]
    steps = math.ceil(len(data.train.tokens) / schedule.batch_size)
    of_lstms = {id(weight) for cell in lstm_cells(layers) for weight in cell.weights}
    shares = [schedule.lstm_rate if id(weight) in of_lstms else 1.0 for weight in weights]
    optimizers = {share: schedule.optimizer(schedule.epochs * steps, share) for share in {*shares}}
    for share, optimizer in optimizers.items():
        optimizer.build([w for w, its in zip(weights, shares, strict=True) if its == share])

    def learn(*batch: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            value = loss(*batch, training=True)
        gradients = map(tf.convert_to_tensor, tape.gradient(value, weights))
        updates = [*zip(gradients, weights, shares, strict=True)]
        for share, optimizer in optimizers.items():
            optimizer.apply_gradients([(g, w) for g, w, its in updates if its == share])
        return value

    train_step = _compile(learn, example)
    dev_step = _compile(lambda *batch: loss(*batch, training=False), example)

    def mean_loss(step: Callable, split: Split, batches: Any) -> float:
        return float(np.mean([step(*inputs(split, *batch)) for batch in batches]))

    history: list[tuple[float, float]] = []
    for epoch in range(1, schedule.epochs + 1):
        batches = tqdm(
            data.train.batches(schedule.batch_size, epoch),
            total=steps,
            leave=False,
            delay=5,
            mininterval=2,
        )
        train_loss = mean_loss(train_step, data.train, batches)
        dev_loss = mean_loss(dev_step, data.dev, data.dev.batches(schedule.batch_size))
        print(f"epoch {epoch}: loss {train_loss:.3f}, on dev {dev_loss:.3f}", flush=True)
        if not math.isfinite(dev_loss):
            raise FloatingPointError(f"the loss is {dev_loss}: is there a division by zero?")
        if all(dev_loss < earlier for _, earlier in history):
            best = [weight.numpy() for weight in weights]
        history.append((train_loss, dev_loss))
    for weight, value in zip(weights, best, strict=True):
        weight.assign(value)
    return history


def _compile(step: Callable, example: tuple[tf.Tensor, ...]) -> Callable:
    """Trace `step` once for all batch sizes and lengths if it allows that, or else for each."""
    tokens, *others = example
    signature = [tf.TensorSpec([None, None], tokens.dtype)]
    signature += [tf.TensorSpec([None, *other.shape[1:]], other.dtype) for other in others]
    try:
        return tf.function(step).get_concrete_function(*signature)
    except Exception:  # such as from a Python loop over the length; any other error comes again
        return tf.function(step)
