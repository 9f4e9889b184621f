"""A model and a tokenizer that follow a script, so that beam search is checked alone."""

import hashlib
import math
from collections import Counter
from contextlib import suppress
from functools import cache

import numpy as np
import tensorflow as tf

from autograder.worker.unfit import Unfit
from probes.tokenizer import with_vocabulary

COMMON = ["<PAD>", "<START>", "<END>", "<UNK>", "a", "the", "dog", "cat", "runs", "sits", "fast"]
# These are never likely. They are there so that a search may ask for many next tokens.
RARE = [f"word{number}" for number in range(len(COMMON), 128)]
WORDS = COMMON + RARE
START, END, UNK = 1, 2, 3
REGIONS, FEATURE_SIZE, EMBED_SIZE = 3, 8, 6


@cache
def noise(*key):
    """A number from 0 to 1 for each common word, which only the key decides."""
    digest = hashlib.shake_128(repr(key).encode()).digest(2 * len(COMMON))
    return np.frombuffer(digest, "<u2") / 2**16


def image(number, size):
    return tf.fill([1, REGIONS, size], float(number))


class Tokenizer:
    PAD_TOKEN, START_TOKEN, END_TOKEN, UNK_TOKEN = WORDS[:4]

    def __init__(self, submission, own_tokenizer=False):
        self.submission, self.own_tokenizer = submission, own_tokenizer
        self.idx2word = dict(enumerate(WORDS))
        self.word2idx = dict(map(reversed, self.idx2word.items()))
        self.vocab_size = len(WORDS)

    def __getattr__(self, name):
        """Anything else is asked of the student's own tokenizer, with the same words."""
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._real(), name)

    def _real(self):
        real = self.submission.original("src/preprocessing/preprocess.py", "CaptionTokenizer")()
        return with_vocabulary(real, WORDS[4:], fit=True)

    def _offer_to_the_real_one(self, indices):
        """Task 1.3 takes a list of ints. Whether anything else will do is up to the student's."""
        try:
            text = (real := self._real()).decode(np.asarray(indices, int).tolist())
        except Exception:  # its own checks report that
            return
        with suppress(Exception):
            if real.decode(indices) == text:
                return
        got = f"{type(indices).__name__} of {type(indices[-1]).__name__}"
        raise Unfit(f"Your tokenizer's `decode` takes a list of ints, and fails on this {got}.")

    def encode(self, caption, add_special_tokens=True):
        marked = f"<START> {caption} <END>" if add_special_tokens else caption
        return [*map(WORDS.index, marked.split())]

    def decode(self, indices, skip_special_tokens=True):
        if self.own_tokenizer and not (type(indices) is list and {*map(type, indices)} <= {int}):
            self._offer_to_the_real_one(indices)
        spelling = [f"{word} " * (word[0] != "<" or not skip_special_tokens) for word in WORDS]
        return "".join(np.take(spelling, np.asarray(indices, int))).strip()


class Model:
    """`script` maps a caption so far to the probabilities of its next words.

    Where the script is silent the caption ends. With no script, probabilities are made up from
    the image's number and the caption so far. `eagerness_to_end` is added to END's logit wherever
    a script does not give it, and a script's silences are then made up too.
    """

    vocab_size, embed_size, image_feature_dim, max_length = len(WORDS), EMBED_SIZE, FEATURE_SIZE, 40

    def __init__(self, submission, script=None, eagerness_to_end=0.0, has_dropout=False):
        self.script, self.eagerness_to_end, self.has_dropout = script, eagerness_to_end, has_dropout
        self.submission, self.steps_after_end = submission, 0
        self.after = cache(self.after)
        self.asked, self.image, self.answer = [], None, None  # sequences; the latest logits
        self.followed = False  # then a search is let run to its end, whatever it asks
        self.was_misused, self.trained = False, set()

    def complain(self, text):
        if not self.followed:
            raise Unfit(text)
        self.was_misused = True

    def in_training(self, part, training):
        self.trained |= {part} if training else set()
        return bool(training and self.has_dropout)

    def usage(self):
        return {"misused": self.was_misused, "in training": sorted(self.trained)}

    def __getattr__(self, name):
        """A method that the student has added to the model runs on this one."""
        if name.startswith("_") and not self.submission.called_by_student():
            raise AttributeError(name)
        added = vars(self.submission.original("src/models/model.py", "ImageCaptioningModel"))
        if name not in added:
            raise AttributeError(f"The model has no `{name}`.")
        return added[name].__get__(self) if hasattr(added[name], "__get__") else added[name]

    def __call__(self, inputs, training=False):
        features, tokens = inputs
        return self.decoder(tokens, self.image_projection(features, training), training)

    def image_projection(self, inputs, training=False):
        if tuple(inputs.shape[1:]) != (REGIONS, FEATURE_SIZE):
            self.complain("`image_projection` is given features that are already projected.")
        noisy = self.in_training("image_projection", training)
        return tf.convert_to_tensor(inputs)[..., :EMBED_SIZE] + 0.5 * noisy

    def decoder(self, caption_tokens, encoder_output, training=False):
        tokens, features = self.checked(caption_tokens, encoder_output)
        noisy = self.in_training("model.decoder", training)
        if tf.executing_eagerly():
            return tf.constant(self.logits(tokens.numpy(), features.numpy(), noisy))
        logits = tf.numpy_function(self.logits, [tokens, features, noisy], tf.float32)
        return tf.ensure_shape(logits, [*tokens.shape, len(WORDS)])

    def read(self, tokens, features):
        """The captions so far, and the image's number."""
        if len(features) not in (1, len(tokens)) or features.shape[1] != REGIONS:
            raise Unfit(
                f"The decoder got {len(tokens)} beams but features of shape {features.shape}."
            )
        rows = [*map(tuple, tokens.astype(int).tolist())]
        self.steps_after_end += all(END in row for row in rows)
        self.asked, self.image = self.asked + rows, float(features.max())
        return rows, self.image

    def logits(self, tokens, features, noisy):
        rows, number = self.read(tokens, features)
        prefixes = [row[: i + 1] for row in rows for i in range(len(row))]
        odds = [self.after(prefix, number + 0.25 * bool(noisy)) for prefix in prefixes]
        shifts = [2 + noise(prefix)[:1] for prefix in prefixes]  # logits are not normalised
        self.answer = (np.log(odds) + shifts).astype(np.float32).reshape(*tokens.shape, -1)
        return self.answer

    def after(self, prefix, number):
        """The probability of each word."""
        so_far = " ".join(WORDS[token] for token in prefix[1:])
        rare = np.roll(np.linspace(1, 0.2, len(RARE)), sum(prefix))
        scripted = self.script is not None and END not in prefix and prefix[0] == START
        if scripted and (so_far in self.script or not self.eagerness_to_end):
            odds = np.concatenate([1e-4 * (1 + noise(prefix)), 1e-6 * rare])
            given = self.script.get(so_far, {"<END>": 1.0})
        else:
            odds, given = np.concatenate([np.exp(4 * noise(number, prefix)), 0.05 * rare]), {}
        odds[[0, START, UNK]] = 1e-13, 1e-14, 1e-15
        odds[END] *= math.exp(self.eagerness_to_end)
        odds[[*map(WORDS.index, given)]] = [*given.values()]
        return odds / odds.sum()

    def from_the_script(self, sequences, image_features, k, *more, **extras):
        """Stands in for `_get_next_tokens`. It looks the answer up, and never sees any logits."""
        rows, number = self.read(*map(np.asarray, self.checked(sequences, image_features)))
        entries = [Counter(dict(enumerate(self.after(row, number)))) for row in rows]
        ids, shares = np.moveaxis([entry.most_common(int(k)) for entry in entries], -1, 0)
        return tf.constant(ids.astype(np.int32)), tf.constant(np.log(shares), tf.float32)

    def checked(self, caption_tokens, encoder_output):
        tokens, features = map(tf.convert_to_tensor, (caption_tokens, encoder_output))
        if tokens.shape.rank != 2 or features.shape.rank != 3:
            raise Unfit(
                "The decoder takes tokens [beams, length], then features [1, regions, embed_size], "
                f"but is given the shapes {tuple(tokens.shape)} and {tuple(features.shape)}."
            )
        if features.shape[-1] != EMBED_SIZE:
            self.complain("The decoder is given the raw features, and not their projection.")
        return tokens, features
