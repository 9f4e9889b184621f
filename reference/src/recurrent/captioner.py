"""Part 1's provided half: joins your layers into a captioner, trains it and lets it write."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from src.recurrent.data import Dataset, Split
from src.recurrent.training import Schedule, fit
from src.recurrent.vocabulary import PAD, START, UNKNOWN, Vocabulary

MAX_LENGTH = 20


class Captioner:
    """An `InitialState` with an `LSTMDecoder`, or with an `AttentionDecoder` if it `attends`."""

    def __init__(
        self, initial_state: Any, decoder: Any, vocabulary: Vocabulary, attends: bool = False
    ) -> None:
        self.initial_state = initial_state
        self.decoder = decoder
        self.vocabulary = vocabulary
        self.attends = attends
        self._advance = tf.function(self._decode)

    def train(
        self, caption_loss: Callable, data: Dataset, schedule: Schedule
    ) -> list[tuple[float, float]]:
        """Step 1.3: teach the decoder to predict each token from the true ones before it."""

        def loss(tokens: tf.Tensor, features: tf.Tensor, *regions: Any, training: bool) -> Any:
            words = tokens[:, :-1]
            if training:
                words = schedule.hide_words(words)
                features = tf.nn.dropout(features, schedule.feature_dropout)
                regions = tuple(map(schedule.hide_regions, regions))
            state = self.initial_state(features)
            logits = self._decode(words, state, *regions, training=training)[0]
            return caption_loss(tokens[:, 1:], logits)

        def inputs(split: Split, tokens: np.ndarray, images: np.ndarray) -> tuple:
            return tf.constant(tokens), *self._look(split, images)

        return fit(loss, inputs, [self.initial_state, self.decoder], data, schedule)

    def write(self, split: Split, image: int, strategy: Callable) -> str:
        """Caption an image, with `greedy_caption` or `sample_caption` as the strategy."""
        return self.vocabulary.text(strategy(*self.stepper(split, image), MAX_LENGTH))

    def stepper(self, split: Split, image: int) -> tuple[Callable, Any]:
        """Return the `step` function and the first state that a strategy needs."""
        features, *regions = self._look(split, np.array([image]))

        def step(token: int, state: Any) -> tuple[np.ndarray, Any]:
            outputs = self._advance(
                tf.constant([[np.asarray(token).item()]]), list(state), *regions
            )
            logits = np.array(outputs[0][0, 0])
            logits[[PAD, UNKNOWN, START]] = -1e9  # no caption is the better for these
            return logits, outputs[1]

        return step, self.initial_state(features)

    def attention(self, split: Split, image: int, caption: str) -> np.ndarray:
        """Return [words, regions]: where the decoder looked just before each word."""
        features, regions = self._look(split, np.array([image]))
        tokens = tf.constant(self.vocabulary.ids([caption])[:, :-2])
        return np.asarray(self._decode(tokens, self.initial_state(features), regions)[2][0])

    def _look(self, split: Split, images: np.ndarray) -> list[tf.Tensor]:
        """Return [features], or [features, regions] for a decoder that attends."""
        features = tf.constant(split.features[images])
        return [features, tf.constant(split.regions(images))] if self.attends else [features]

    def _decode(self, tokens: tf.Tensor, state: Any, *regions: Any, training: bool = False) -> Any:
        return self.decoder(tokens, list(state), *regions, training=training)
