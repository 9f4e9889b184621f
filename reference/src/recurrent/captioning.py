"""The tasks of Part 1. Students get them as cells of the notebook."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from src.recurrent.vocabulary import END, PAD, START, WORD_INITIALIZER


class InitialState(keras.layers.Layer):
    """Turns an image into the state from which an LSTM starts to write."""

    def __init__(self, state_size: int, **kwargs: Any) -> None:
        """Task 1.2: make linear maps from the image's features to `state_size`.

        The hidden state and the cell state may have one each, or share one. Biases are optional.
        """
        super().__init__(**kwargs)
        self.state_size = state_size
        # BEGIN SOLUTION 1.2
        self.to_hidden = keras.layers.Dense(state_size)
        self.to_cell = keras.layers.Dense(state_size)
        # END SOLUTION

    def call(self, features: tf.Tensor) -> list[tf.Tensor]:
        """Task 1.2: project the image to both halves of the state, with no activation.

        features: [batch, feature_size], which is 4096 for VGG-16's fc2
        returns:  [hidden, cell], each [batch, state_size]
        """
        # BEGIN SOLUTION 1.2
        return [self.to_hidden(features), self.to_cell(features)]
        # END SOLUTION


class LSTMDecoder(keras.layers.Layer):
    """Reads the words so far, and scores every word as the next one."""

    def __init__(self, vocab_size: int, embed_size: int, state_size: int, **kwargs: Any) -> None:
        """Task 1.2: make a word embedding, one LSTM and a linear map to the vocabulary.

        Use Keras' `LSTM` or `LSTMCell`, with its usual activations. Two things help it learn, and
        are optional: dropout, and `embeddings_initializer=WORD_INITIALIZER`.
        """
        super().__init__(**kwargs)
        self.vocab_size = vocab_size
        self.embed_size = embed_size
        self.state_size = state_size
        # BEGIN SOLUTION 1.2
        self.embedding = keras.layers.Embedding(vocab_size, embed_size, WORD_INITIALIZER)
        self.lstm = keras.layers.LSTM(state_size, return_sequences=True, return_state=True)
        self.dropout = keras.layers.Dropout(0.4)
        self.to_logits = keras.layers.Dense(vocab_size)
        # END SOLUTION

    def call(
        self, tokens: tf.Tensor, state: list[tf.Tensor], training: bool = False
    ) -> tuple[tf.Tensor, list[tf.Tensor]]:
        """Task 1.2: run the LSTM over the embedded tokens, starting from `state`.

        tokens:  [batch, length]; training passes whole captions, and generation one token
        state:   [hidden, cell], each [batch, state_size]
        returns: (logits [batch, length, vocab_size], [hidden, cell] after the last token)
        """
        # BEGIN SOLUTION 1.2
        words = self.dropout(self.embedding(tokens), training=training)
        outputs, hidden, cell = self.lstm(words, initial_state=state)
        logits = self.to_logits(self.dropout(outputs, training=training))
        return logits, [hidden, cell]
        # END SOLUTION


def caption_loss(targets: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """Task 1.2: return the mean cross-entropy of the targets that are not PAD.

    targets: [batch, length], already shifted: `logits[b, t]` predicts `targets[b, t]`
    logits:  [batch, length, vocab_size]
    returns: a scalar tensor

    Also accepted: the sum, or the mean over captions of each caption's own sum or mean.
    """
    # BEGIN SOLUTION 1.2
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(targets, logits)  # [batch, length]
    real = tf.cast(targets != PAD, losses.dtype)
    return tf.reduce_sum(losses * real) / tf.reduce_sum(real)
    # END SOLUTION


def greedy_caption(step: Callable, state: Any, max_length: int) -> list[int]:
    """Task 1.4: write one caption, taking the likeliest token each time ("MAP" decoding).

    `logits, state = step(token, state)` feeds one token id to a decoder. `logits` is a NumPy
    array [vocab_size] for the next token, and `state` is what the next call needs.

    Feed START first. Stop at END, or once the caption has `max_length` tokens. Return its
    token ids, without START and END.
    """
    # BEGIN SOLUTION 1.4
    caption: list[int] = []
    token = START
    for _ in range(max_length):
        logits, state = step(token, state)
        token = int(np.argmax(logits))
        if token == END:
            break
        caption.append(token)
    return caption
    # END SOLUTION


def sample_caption(step: Callable, state: Any, max_length: int) -> list[int]:
    """Task 1.4: write one caption, drawing each token from the softmax of its logits.

    The arguments, the stopping rule and the result are those of `greedy_caption`. Use any
    random generator. A temperature is optional; keep its default between 0.5 and 2.
    """
    # BEGIN SOLUTION 1.4
    caption: list[int] = []
    token = START
    while len(caption) < max_length:
        logits, state = step(token, state)
        odds = np.exp(logits - logits.max())  # the shift keeps exp from overflowing
        token = int(np.random.choice(len(odds), p=odds / odds.sum()))
        if token == END:
            return caption
        caption.append(token)
    return caption
    # END SOLUTION


def mean_best_bleu(
    captions: list[str], references: list[list[str]], sentence_bleu: Callable
) -> float:
    """Task 1.5: score each caption by the reference that suits it best; return their mean.

    captions:   one for each image
    references: for each image, the sentences that people wrote, usually five

    `sentence_bleu(caption, [reference, ...])` gives a score from 0 to 1. Given several
    references it pools their n-grams, which is not the same as taking the best.
    """
    # BEGIN SOLUTION 1.5
    scores = [
        max(sentence_bleu(caption, [reference]) for reference in written)
        for caption, written in zip(captions, references, strict=True)
    ]
    return float(np.mean(scores))
    # END SOLUTION


class AdditiveAttention(keras.layers.Layer):
    """Decides, for each query, how much each region of the image matters."""

    def __init__(self, attention_size: int, **kwargs: Any) -> None:
        """Task 1.6: make the weights of score(q, r) = v . tanh(W q + U r).

        W and U map a query q and a region r to `attention_size`, and v maps that to one number.
        One matrix on q and r joined is the same thing, and accepted. Biases are optional. Do
        not use a library's finished attention, such as `keras.layers.AdditiveAttention`.
        """
        super().__init__(**kwargs)
        self.attention_size = attention_size
        # BEGIN SOLUTION 1.6
        self.from_query = keras.layers.Dense(attention_size)
        self.from_region = keras.layers.Dense(attention_size, use_bias=False)
        self.to_score = keras.layers.Dense(1, use_bias=False)
        # END SOLUTION

    def call(self, queries: tf.Tensor, regions: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Task 1.6: weigh the regions by the softmax of their scores, once for each query.

        queries: [batch, length, query_size]
        regions: [batch, regions, region_size], both the keys and the values; 49 by 512 for VGG-16
        returns: (contexts [batch, length, region_size], weights [batch, length, regions])

        A context is the weighted sum of the regions as they came in.
        """
        # BEGIN SOLUTION 1.6
        asked = self.from_query(queries)[:, :, None, :]  # [batch, length, 1, attention_size]
        offered = self.from_region(regions)[:, None, :, :]  # [batch, 1, regions, attention_size]
        scores = self.to_score(tf.tanh(asked + offered))[..., 0]  # [batch, length, regions]
        weights = tf.nn.softmax(scores, axis=-1)
        return tf.matmul(weights, regions), weights
        # END SOLUTION


class AttentionDecoder(keras.layers.Layer):
    """A decoder that looks at the image again before every word."""

    def __init__(
        self, vocab_size: int, embed_size: int, state_size: int, attention_size: int, **kwargs: Any
    ) -> None:
        """Task 1.6: beside the attention, make the same three layers as in task 1.2."""
        super().__init__(**kwargs)
        self.vocab_size = vocab_size
        self.embed_size = embed_size
        self.state_size = state_size
        self.attention_size = attention_size
        self.attention = AdditiveAttention(attention_size)
        # BEGIN SOLUTION 1.6
        self.embedding = keras.layers.Embedding(vocab_size, embed_size, WORD_INITIALIZER)
        self.lstm = keras.layers.LSTMCell(state_size)
        self.dropout = keras.layers.Dropout(0.4)
        self.to_logits = keras.layers.Dense(vocab_size)
        # END SOLUTION

    def call(
        self, tokens: tf.Tensor, state: list[tf.Tensor], regions: tf.Tensor, training: bool = False
    ) -> tuple[tf.Tensor, list[tf.Tensor], tf.Tensor]:
        """Task 1.6: feed the LSTM each token's embedding joined with that step's context.

        tokens:  [batch, length]
        state:   [hidden, cell], each [batch, state_size]
        regions: [batch, regions, region_size]
        returns: (logits [batch, length, vocab_size], [hidden, cell] after the last token,
                  attention weights [batch, length, regions])

        The query of a step is the hidden state from before it, as in Show, Attend and Tell. Also
        accepted: its token's embedding, which needs no loop over the steps, and learns a little
        less. Join embedding and context in either order.
        Use `self.attention` only by calling it: the checks put a stand-in in its place.
        """

        # BEGIN SOLUTION 1.6
        def step(before: tuple, word: tf.Tensor) -> tuple:
            hidden, cell, _ = before
            context, weights = self.attention(hidden[:, None], regions)  # a sequence of one query
            inputs = tf.concat([word, context[:, 0]], axis=-1)  # [batch, embed + region_size]
            _, (hidden, cell) = self.lstm(inputs, [hidden, cell])
            return hidden, cell, weights[:, 0]

        words = self.dropout(self.embedding(tokens), training=training)
        first = (*state, tf.zeros_like(regions[..., 0]))
        # tf.scan wants the steps on the first axis, and stacks its results there.
        hiddens, cells, weights = tf.scan(step, tf.transpose(words, [1, 0, 2]), first)
        logits = self.to_logits(self.dropout(tf.transpose(hiddens, [1, 0, 2]), training=training))
        return logits, [hiddens[-1], cells[-1]], tf.transpose(weights, [1, 0, 2])
        # END SOLUTION


def attention_picture(image: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Task 1.7: darken the image wherever the decoder did not look.

    image:   [height, width, 3], floats from 0 to 1; both sides are multiples of 7
    weights: [49], one step's attention over the 7 by 7 grid, row after row
    returns: [height, width, 3]

    Divide the weights by the largest, enlarge their grid to the image's size by any method,
    and multiply each colour channel by it. Leave both arguments as they were.
    """
    # BEGIN SOLUTION 1.7
    grid = np.reshape(weights / weights.max(), (7, 7, 1))
    brightness = tf.image.resize(grid, image.shape[:2]).numpy()  # [height, width, 1]
    return image * brightness
    # END SOLUTION
