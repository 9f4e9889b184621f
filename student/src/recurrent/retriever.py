"""Part 2's provided half: trains your layers, and compares images with sentences through them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from src.eager import eagerly
from src.preprocessing.preprocess import clean_text
from src.recurrent.data import Dataset, Split
from src.recurrent.training import Schedule, fit, lstm_cells
from src.recurrent.vocabulary import END, PAD, START, Vocabulary


def train_autoencoder(
    encoder: Any, decoder: Any, reconstruction_loss: Callable, data: Dataset, schedule: Schedule
) -> list[tuple[float, float]]:
    """Step 2.3: teach the decoder to repeat each sentence from the encoder's vector."""

    def loss(tokens: tf.Tensor, training: bool) -> tf.Tensor:
        logits = decoder(tokens[:, :-1], encoder(tokens, training=training), training=training)
        return reconstruction_loss(tokens[:, 1:], logits)

    def inputs(split: Split, tokens: np.ndarray, images: np.ndarray) -> tuple:
        return (tf.constant(tokens),)

    return fit(loss, inputs, [encoder, decoder], data, schedule)


def reconstruction_accuracy(encoder: Any, decoder: Any, split: Split) -> float:
    """Return the share of tokens that the autoencoder gets right, given the true ones before."""
    right = []
    for tokens, _ in split.batches(256):
        logits = decoder(tf.constant(tokens[:, :-1]), encoder(tf.constant(tokens)))
        targets = tokens[:, 1:]
        right.append((np.argmax(logits, axis=-1) == targets)[targets != PAD])
    return float(np.concatenate(right).mean())


def lengthen_memory(encoder: Any) -> None:
    """Open the LSTM's forget gates, and clear the weights from one step's state to the next's.

    It then adds up a sentence's words, where a new LSTM remembers mostly the last few.
    """
    with eagerly():
        encoder(tf.constant([[START, END]]))  # which makes its weights
    for cell in lstm_cells([encoder]):
        cell.recurrent_kernel.assign(tf.zeros(cell.recurrent_kernel.shape))
        if cell.use_bias:
            bias = cell.bias.numpy()
            bias[cell.units : 2 * cell.units] = 5.0  # the second of Keras' four gates
            cell.bias.assign(bias)


class Retriever:
    """An `ImageEmbedding` and a `SentenceEncoder`, which meet in `cosine_similarity`."""

    def __init__(
        self, image_embedding: Any, encoder: Any, similarity: Callable, vocabulary: Vocabulary
    ) -> None:
        self.image_embedding = image_embedding
        self.encoder = encoder
        self.similarity = similarity
        self.vocabulary = vocabulary

    def train(
        self, ranking_loss: Callable, data: Dataset, schedule: Schedule, tune_text: bool = False
    ) -> list[tuple[float, float]]:
        """Step 2.7: train the image embedding, and with `tune_text` the sentence encoder too."""

        def loss(tokens: tf.Tensor, features: tf.Tensor, ids: tf.Tensor, training: bool) -> Any:
            if training:
                features = tf.nn.dropout(features, schedule.feature_dropout)
                tokens = schedule.hide_words(tokens)
            sentences = self.encoder(tokens, training=training and tune_text)
            return ranking_loss(self.similarity(self.image_embedding(features), sentences), ids)

        def inputs(split: Split, tokens: np.ndarray, images: np.ndarray) -> tuple:
            return tuple(map(tf.constant, (tokens, split.features[images], images)))

        layers = [self.image_embedding, self.encoder] if tune_text else [self.image_embedding]
        return fit(loss, inputs, layers, data, schedule)

    def compare(self, split: Split, sentences: list[str] | None = None) -> np.ndarray:
        """Return similarities [images, sentences], to the split's own sentences or to others."""
        tokens = self.vocabulary.ids(split.sentences if sentences is None else sentences)
        vectors = [
            self.encoder(tf.constant(tokens[at : at + 500])) for at in range(0, len(tokens), 500)
        ]
        images = self.image_embedding(tf.constant(split.features))
        return np.asarray(self.similarity(images, tf.concat(vectors, axis=0)))

    def find_images(self, split: Split, sentence: str, count: int = 5) -> list[int]:
        """Return the images that suit a sentence best, the best first."""
        scores = self.compare(split, [clean_text(sentence)])[:, 0]
        return _best(scores, count)

    def find_sentences(self, split: Split, image: int, count: int = 5) -> list[str]:
        """Return the split's sentences that suit one of its images best, the best first."""
        return [split.sentences[row] for row in _best(self.compare(split)[image], count)]


def _best(scores: np.ndarray, count: int) -> list[int]:
    return tf.math.top_k(scores, min(count, len(scores))).indices.numpy().tolist()
