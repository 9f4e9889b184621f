"""Sentences as rows of token ids, and back."""

from collections.abc import Iterable

import keras
import numpy as np

PAD, UNKNOWN, START, END = range(4)
# For an `Embedding`. Keras' own is so faint that an LSTM takes epochs to notice the words.
WORD_INITIALIZER = {"class_name": "RandomUniform", "config": {"minval": -0.4, "maxval": 0.4}}


class Vocabulary:
    """The commonest words of some clean sentences, numbered after the four special ids."""

    def __init__(self, sentences: list[str], max_words: int = 2500) -> None:
        # Keras keeps ids 0 and 1 for padding and for unknown words.
        counter = keras.layers.TextVectorization(max_tokens=max_words + 2, standardize=None)
        counter.adapt(sentences, batch_size=4096)
        words = ["<start>", "<end>", *map(str, counter.get_vocabulary()[2:])]
        self._lookup = keras.layers.TextVectorization(standardize=None, vocabulary=words)
        self.words = ["<pad>", "<unknown>", *words]

    def __len__(self) -> int:
        return len(self.words)

    def ids(self, sentences: Iterable[str]) -> np.ndarray:
        """Return [sentences, length]: START, the words, END, then PAD up to the longest."""
        marked = np.array([f"<start> {sentence} <end>" for sentence in sentences], dtype=object)
        return self._lookup(marked).numpy().astype(np.int32)

    def text(self, ids: Iterable[int]) -> str:
        """Return the words that `ids` stand for."""
        return " ".join(np.take(self.words, np.fromiter(ids, int)))
