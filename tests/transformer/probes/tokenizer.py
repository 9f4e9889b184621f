"""Probes of the tokenizer. All but `fit` are handed a finished vocabulary."""

import io
import itertools
import tempfile
from contextlib import redirect_stdout, suppress

from autograder.probes.libraries import forbid
from autograder.worker.unfit import Unfit, Unwritten, called, does_something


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


def make(submission, vocabulary=(), **limits):
    forbid("TextVectorization", "Tokenizer", "pad_sequences")
    tokenizer = submission.get("CaptionTokenizer")(**limits)
    if vocabulary:
        return with_vocabulary(tokenizer, vocabulary, fit=not submission.stand_in)
    return tokenizer


def tables(tokenizer):
    return {name: getattr(tokenizer, name) for name in ("word2idx", "idx2word", "vocab_size")}


def fit(submission, captions, **limits):
    tokenizer = make(submission, **limits)
    tokenizer.fit(captions)
    if not any(tables(tokenizer).values()):
        stop = Unfit if does_something(tokenizer.fit) else Unwritten
        raise stop("`fit` leaves `self.word2idx`, `self.idx2word` and `self.vocab_size` empty.")
    return tables(tokenizer)


def fit_many(submission, images, captions_each, words_each):
    """No word comes twice."""
    words = (f"w{number}" for number in itertools.count())
    captions = {
        f"{image}.jpg": [
            " ".join(itertools.islice(words, words_each)) for _ in range(captions_each)
        ]
        for image in range(images)
    }
    return {"vocab_size": fit(submission, captions, min_word_freq=1)["vocab_size"]}


def reloaded(submission, captions):
    """The provided `save` and `load` count on what `fit` makes."""
    (tokenizer := make(submission)).fit(captions)
    with tempfile.TemporaryDirectory() as folder:
        tokenizer.save(f"{folder}/vocab.json")
        loaded = type(tokenizer).load(f"{folder}/vocab.json")
    return {"whether `load` gives back what `save` wrote": loaded.word2idx == tokenizer.word2idx}


def encode(submission, vocabulary, caption, **option):
    return called(make(submission, vocabulary).encode, caption, *option.values())


def decode(submission, vocabulary, indices, **option):
    return called(make(submission, vocabulary).decode, indices, *option.values())


def pad(submission, sequences, **options):
    values = [options[name] for name in ("max_length", "padding") if name in options]
    return called(make(submission, ["dog"]).pad_sequences, sequences, *values)


def repeat(submission, method, vocabulary, first, second):
    """Two calls on one tokenizer: what the first left shows in the second, or in the tables."""
    tokenizer = make(submission, vocabulary)
    results = [called(getattr(tokenizer, method), argument) for argument in (first, second)]
    return {"the first result": results[0], "the second result": results[1]} | tables(tokenizer)
