"""The tasks of Part 2. Students get them as cells of the notebook."""

from __future__ import annotations

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from src.recurrent.vocabulary import PAD, WORD_INITIALIZER


class ImageEmbedding(keras.layers.Layer):
    """Places an image in the space that it shares with sentences."""

    def __init__(self, joint_size: int, **kwargs: Any) -> None:
        """Task 2.2: make one linear map to `joint_size`, with or without a bias."""
        super().__init__(**kwargs)
        self.joint_size = joint_size
        # BEGIN SOLUTION 2.2
        self.projection = keras.layers.Dense(joint_size, use_bias=False)
        # END SOLUTION

    def call(self, features: tf.Tensor) -> tf.Tensor:
        """Task 2.2: project the features, with no activation and no normalisation.

        features: [batch, feature_size], which is 4096 for VGG-16's fc2
        returns:  [batch, joint_size]
        """
        # BEGIN SOLUTION 2.2
        return self.projection(features)
        # END SOLUTION


class SentenceDecoder(keras.layers.Layer):
    """The autoencoder's second half: writes a sentence out again from its vector."""

    def __init__(self, vocab_size: int, embed_size: int, state_size: int, **kwargs: Any) -> None:
        """Task 2.3: make a word embedding, one LSTM and a linear map to the vocabulary.

        Use Keras' `LSTM` or `LSTMCell`, with its usual activations. Dropout is optional.
        So is `embeddings_initializer=WORD_INITIALIZER`, but without it learning is slow.
        """
        super().__init__(**kwargs)
        self.vocab_size = vocab_size
        self.embed_size = embed_size
        self.state_size = state_size
        # BEGIN SOLUTION 2.3
        self.embedding = keras.layers.Embedding(vocab_size, embed_size, WORD_INITIALIZER)
        self.lstm = keras.layers.LSTM(state_size, return_sequences=True)
        self.to_logits = keras.layers.Dense(vocab_size)
        # END SOLUTION

    def call(self, tokens: tf.Tensor, vectors: tf.Tensor, training: bool = False) -> tf.Tensor:
        """Task 2.3: run the LSTM over the embedded tokens, starting from the sentence's vector.

        tokens:  [batch, length]
        vectors: [batch, state_size], from the encoder
        returns: logits [batch, length, vocab_size], each for the token that comes next

        The vector is the first hidden state, and the first cell state too. A cell state of zero
        is also accepted, but takes far longer to learn.
        """
        # BEGIN SOLUTION 2.3
        outputs = self.lstm(self.embedding(tokens), initial_state=[vectors, vectors])
        return self.to_logits(outputs)
        # END SOLUTION


def reconstruction_loss(targets: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """Task 2.3: return the mean cross-entropy of the targets that are not PAD.

    targets: [batch, length], already shifted: `logits[b, t]` predicts `targets[b, t]`
    logits:  [batch, length, vocab_size]
    returns: a scalar tensor

    Also accepted: the sum, or the mean over sentences of each sentence's own sum or mean.
    """
    # BEGIN SOLUTION 2.3
    surprise = tf.nn.sparse_softmax_cross_entropy_with_logits(targets, logits)  # [batch, length]
    return tf.reduce_mean(tf.boolean_mask(surprise, targets != PAD))
    # END SOLUTION


class SentenceEncoder(keras.layers.Layer):
    """The autoencoder's first half. Its result is also the sentence's place in the joint space."""

    def __init__(self, vocab_size: int, embed_size: int, state_size: int, **kwargs: Any) -> None:
        """Task 2.4: make a word embedding and one LSTM, which reads from left to right.

        Use Keras' `LSTM` or `LSTMCell`, with its usual activations. Dropout is optional.
        So is `embeddings_initializer=WORD_INITIALIZER`, but without it learning is slow.
        """
        super().__init__(**kwargs)
        self.vocab_size = vocab_size
        self.embed_size = embed_size
        self.state_size = state_size
        # BEGIN SOLUTION 2.4
        self.embedding = keras.layers.Embedding(vocab_size, embed_size, WORD_INITIALIZER)
        self.dropout = keras.layers.Dropout(0.3)
        self.lstm = keras.layers.LSTM(state_size, return_sequences=True)
        # END SOLUTION

    def call(self, tokens: tf.Tensor, training: bool = False) -> tf.Tensor:
        """Task 2.4: return the hidden state at each sentence's last real token, as it is.

        tokens:  [batch, length]; PAD fills up the shorter sentences, after their END
        returns: [batch, state_size]

        The LSTM starts from zeros. Every token but PAD is real, END too.
        """
        # BEGIN SOLUTION 2.4
        words = self.dropout(self.embedding(tokens), training=training)
        states = self.lstm(words)  # [batch, length, state_size]
        lengths = tf.math.count_nonzero(tokens != PAD, axis=1)
        return tf.gather(states, lengths - 1, batch_dims=1)
        # END SOLUTION


def cosine_similarity(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """Task 2.5: return the cosine between every row of `first` and every row of `second`.

    first:   [n, size]
    second:  [m, size]
    returns: [n, m], from -1 to 1; the higher, the more alike

    Training differentiates this, so use TensorFlow's operations. No row is all zeros.
    """
    # BEGIN SOLUTION 2.5
    first = tf.math.l2_normalize(first, axis=1)
    second = tf.math.l2_normalize(second, axis=1)
    return tf.matmul(first, second, transpose_b=True)
    # END SOLUTION


def ranking_loss(similarities: tf.Tensor, image_ids: tf.Tensor, margin: float = 0.2) -> tf.Tensor:
    """Task 2.6: penalise each wrong match that comes within `margin` of the true one.

    similarities: [batch, batch]; entry (i, j) compares pair i's image with pair j's sentence
    image_ids:    [batch]; pairs that show the same image have the same id
    returns:      a scalar tensor

    With s for the similarities, pair j is a negative for pair i if it shows another image. Then
    image i pays max(0, margin - s[i, i] + s[i, j]), and sentence i pays
    max(0, margin - s[i, i] + s[j, i]). Add all of these up. Work on whole tensors: a Python loop
    over the pairs is right too, but makes training a hundred times slower.

    Also accepted: only the images pay; a mean in place of the sum; pairs taken two at a time,
    so that each meets one other and not the whole batch.
    """
    # BEGIN SOLUTION 2.6
    true = tf.linalg.diag_part(similarities)  # [batch]
    image_costs = tf.nn.relu(margin - true[:, None] + similarities)
    sentence_costs = tf.nn.relu(margin - true[None, :] + similarities)
    negative = tf.cast(image_ids[:, None] != image_ids[None, :], similarities.dtype)
    return tf.reduce_sum((image_costs + sentence_costs) * negative)
    # END SOLUTION


def average_ranks(similarities: np.ndarray, owners: np.ndarray) -> tuple[float, float]:
    """Task 2.8: say how far down its list a true match comes, on average, in each direction.

    similarities: [images, sentences]
    owners:       [sentences], the row of the image that each sentence describes
    returns:      (mean rank of the true sentences when an image ranks all sentences,
                   mean rank of the true image when a sentence ranks all images)

    The most similar has rank 1, and ties may fall either way. Every image has equally many
    sentences, in any columns, and all of them count. With 100 images and 500 sentences, chance
    gives (250.5, 50.5) and a perfect model (3, 1). Leave both arguments as they were.
    """
    # BEGIN SOLUTION 2.8
    # Sorting gives the order; sorting the order gives each entry's place in it.
    sentence_ranks = np.argsort(np.argsort(-similarities, axis=1), axis=1) + 1
    image_ranks = np.argsort(np.argsort(-similarities, axis=0), axis=0) + 1
    true = (owners, np.arange(len(owners)))
    return float(sentence_ranks[true].mean()), float(image_ranks[true].mean())
    # END SOLUTION
