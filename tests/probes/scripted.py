"""A model and a tokenizer that follow a script, so that beam search is checked alone."""

import hashlib
from functools import cache

import numpy as np
import tensorflow as tf

from autograder.worker.unfit import Unfit
from probes.tokenizer import with_vocabulary

WORDS = ["<PAD>", "<START>", "<END>", "<UNK>", "a", "the", "dog", "cat", "runs", "sits", "fast"]
START, END, UNK = 1, 2, 3
REGIONS, FEATURE_SIZE, EMBED_SIZE = 3, 8, 6


@cache
def noise(*key):
    """A number from 0 to 1 for each word, which only the key decides."""
    return (
        np.frombuffer(hashlib.shake_128(repr(key).encode()).digest(2 * len(WORDS)), "<u2") / 2**16
    )


def image(number, size):
    return tf.fill([1, REGIONS, size], float(number))


class Tokenizer:
    PAD_TOKEN, START_TOKEN, END_TOKEN, UNK_TOKEN = WORDS[:4]

    def __init__(self, tree):
        self.tree = tree
        self.idx2word = dict(enumerate(WORDS))
        self.word2idx = dict(map(reversed, self.idx2word.items()))
        self.vocab_size = len(WORDS)

    def __getattr__(self, name):
        """Anything else is asked of the student's own tokenizer, with the same words."""
        if name.startswith("__"):
            raise AttributeError(name)
        real = self.tree.original("src/preprocessing/preprocess.py", "CaptionTokenizer")()
        return getattr(with_vocabulary(real, WORDS[4:], fit=True), name)

    def encode(self, caption, add_special_tokens=True):
        marked = f"<START> {caption} <END>" if add_special_tokens else caption
        return [*map(WORDS.index, marked.split())]

    def decode(self, indices, skip_special_tokens=True):
        spelling = [f"{word} " * (word[0] != "<" or not skip_special_tokens) for word in WORDS]
        return "".join(np.take(spelling, np.asarray(indices, int))).strip()


class Model:
    """`script` maps a caption so far to the probabilities of its next words.

    Where the script is silent the caption ends. With no script, probabilities are made up from
    the image's number and the caption so far, and END's logit is raised by `eagerness_to_end`.
    """

    vocab_size, embed_size, image_feature_dim, max_length = len(WORDS), EMBED_SIZE, FEATURE_SIZE, 40

    def __init__(self, tree, script=None, eagerness_to_end=0.0, has_dropout=False):
        self.script, self.eagerness_to_end, self.has_dropout = script, eagerness_to_end, has_dropout
        self.tree, self.steps_after_end = tree, 0

    def __getattr__(self, name):
        """A method that the student has added to the model runs on this one."""
        if name.startswith("_") and not self.tree.called_by_student():
            raise AttributeError(name)
        added = vars(self.tree.original("src/models/model.py", "ImageCaptioningModel"))
        if name not in added:
            raise AttributeError(f"The model has no `{name}`.")
        return added[name].__get__(self) if hasattr(added[name], "__get__") else added[name]

    def __call__(self, inputs, training=False):
        features, tokens = inputs
        return self.decoder(tokens, self.image_projection(features, training), training)

    def image_projection(self, inputs, training=False):
        if tuple(inputs.shape[1:]) != (REGIONS, FEATURE_SIZE):
            raise Unfit(
                "`image_projection` got features that are not raw. Are they projected twice?"
            )
        return tf.convert_to_tensor(inputs)[..., :EMBED_SIZE] + 0.5 * bool(
            training and self.has_dropout
        )

    def decoder(self, caption_tokens, encoder_output, training=False):
        tokens, features = map(tf.convert_to_tensor, (caption_tokens, encoder_output))
        if tokens.shape.rank != 2 or features.shape.rank != 3:
            raise Unfit(
                "The decoder takes tokens [beams, length], then features [1, regions, embed_size], "
                f"but got shapes {tuple(tokens.shape)} and {tuple(features.shape)}."
            )
        if features.shape[-1] != EMBED_SIZE:
            raise Unfit("The decoder got raw features. Which layer brings them to its width?")
        noisy = bool(training and self.has_dropout)
        if tf.executing_eagerly():
            return tf.constant(self.logits(tokens.numpy(), features.numpy(), noisy))
        logits = tf.numpy_function(self.logits, [tokens, features, noisy], tf.float32)
        return tf.ensure_shape(logits, [*tokens.shape, len(WORDS)])

    def logits(self, tokens, features, noisy):
        if len(features) not in (1, len(tokens)) or features.shape[1] != REGIONS:
            raise Unfit(
                f"The decoder got {len(tokens)} beams but features of shape {features.shape}."
            )
        rows, number = tokens.astype(int).tolist(), float(features.max()) + 0.25 * bool(noisy)
        self.steps_after_end += all(END in row for row in rows)
        logits = [
            [self.after(tuple(row[: i + 1]), number) for i in range(len(row))] for row in rows
        ]
        return np.array(logits, np.float32)

    def after(self, prefix, number):
        if self.script is None or END in prefix or prefix[0] != START:
            logits = 4 * noise(number, prefix)
            logits[END] += self.eagerness_to_end
            logits[UNK] = -32
        else:
            odds = 1e-4 * (1 + noise(prefix))
            odds[UNK] = 1e-15
            so_far = " ".join(WORDS[token] for token in prefix[1:])
            for word, probability in self.script.get(so_far, {"<END>": 1.0}).items():
                odds[WORDS.index(word)] = probability
            logits = np.log(odds) + 1 + noise(prefix)[0]
        logits[[0, 1]] = [-30, -31]
        return logits

    def ranking(self, sequences, image_features, k, *more, **extras):
        """Stands in for `_get_next_tokens`."""
        odds = np.exp(self.decoder(sequences, image_features).numpy()[:, -1].astype(float))
        ranks = np.argsort(-odds)[:, :k]
        shares = np.take_along_axis(odds, ranks, 1) / odds.sum(1, keepdims=True)
        return tf.constant(ranks, tf.int32), tf.constant(np.log(shares), tf.float32)
