"""Probes of the tokenizer. All but `fit` are handed a finished vocabulary."""

import io
import itertools
import tempfile
from contextlib import redirect_stdout, suppress

from autograder.worker.unfit import Unwritten, written
from probes.functions import arguments_after
from probes.libraries import PADDING, VOCABULARY, forbid


def with_vocabulary(tokenizer, words, fit):
    """`fit` gives the student's own attributes their values, in case the other methods use them."""
    if fit:
        with suppress(Exception), redirect_stdout(io.StringIO()):
            text = [word for rank, word in enumerate(words) for _ in range(5 + len(words) - rank)]
            tokenizer.fit({"1.jpg": [" ".join(text)]})
    tokenizer.idx2word = dict(enumerate(["<PAD>", "<START>", "<END>", "<UNK>", *words]))
    tokenizer.word2idx = dict(map(reversed, tokenizer.idx2word.items()))
    tokenizer.vocab_size = len(tokenizer.idx2word)
    return tokenizer


def make(tree, vocabulary=(), **limits):
    forbid(*VOCABULARY, *PADDING)
    tokenizer = tree.get("CaptionTokenizer")(**limits)
    return with_vocabulary(tokenizer, vocabulary, not tree.stand_in) if vocabulary else tokenizer


def tables(tokenizer):
    return {name: getattr(tokenizer, name) for name in ("word2idx", "idx2word", "vocab_size")}


def fit(tree, captions, **limits):
    tokenizer = make(tree, **limits)
    tokenizer.fit(captions)
    if not any(tables(tokenizer).values()):
        raise Unwritten("It leaves the vocabulary empty.")
    return tables(tokenizer)


def fit_many(tree, images, captions_each, words_each):
    """No word comes twice."""
    words = (f"w{number}" for number in itertools.count())
    captions = {
        f"{image}.jpg": [
            " ".join(itertools.islice(words, words_each)) for _ in range(captions_each)
        ]
        for image in range(images)
    }
    return {"vocab_size": fit(tree, captions, min_word_freq=1)["vocab_size"]}


def reloaded(tree, captions):
    """The provided `save` and `load` count on what `fit` makes."""
    (tokenizer := make(tree)).fit(captions)
    with tempfile.TemporaryDirectory() as folder:
        tokenizer.save(f"{folder}/vocab.json")
        loaded = type(tokenizer).load(f"{folder}/vocab.json")
    return {"whether `load` gives back what `save` wrote": loaded.word2idx == tokenizer.word2idx}


def encode(tree, vocabulary, caption, **option):
    return written(make(tree, vocabulary).encode(caption, *option.values()))


def decode(tree, vocabulary, indices, **option):
    return written(make(tree, vocabulary).decode(indices, *option.values()))


def pad(tree, sequences, **options):
    tokenizer = make(tree, ["dog"])
    values = [options[name] for name in ("max_length", "padding") if name in options]
    return written(tokenizer.pad_sequences(sequences, *values))


def repeat(tree, method, vocabulary, first, second):
    """Two calls on one tokenizer: what the first left shows in the second, or in the tables."""
    tokenizer = make(tree, vocabulary)
    results = [written(getattr(tokenizer, method)(argument)) for argument in (first, second)]
    return {"the first result": results[0], "the second result": results[1]} | tables(tokenizer)


fit_arguments = arguments_after(fit)
decode_arguments = arguments_after(decode)
pad_arguments = arguments_after(pad)
