"""Part 1: the tokenizer."""

import numpy as np
from gradescope_utils.autograder_utils.decorators import tags, weight
from hypothesis import strategies as st

from autograder.checks import Probe
from tests.transformer import ideas_tokenizer as ideas
from tests.transformer.ideas_tokenizer import SPECIALS, WORDS

ODD_WORDS = ["café", "2", "1st", "s", "end", "pad", "start", "unk"]  # `clean_text` lets these by
UNCLEAN_WORDS = ["Dog", "DOG", "dog.", "it's", "t-shirt"]
LEAKS = "One call changes the tokenizer, or the result of an earlier call."

signature = Probe("autograder.probes.functions.signature")
fit = Probe("tokenizer.fit")


def fitted(probe, **settings):
    return Probe(f"tokenizer.{probe}", uses=("1.1",), **settings)


encode, decode, pad = map(fitted, ("encode", "decode", "pad"))

gaps = st.sampled_from([" ", "  ", "\t", " \n"])


@st.composite
def corpora(draw, counts, words=WORDS, gap=st.just(" "), **limits):  # noqa: B008
    """Captions in which different words occur as often as `counts` says, in any arrangement."""
    counted = zip(draw(st.permutations(words)), draw(counts), strict=False)
    text = draw(st.permutations([word for word, count in counted for _ in range(count)]))
    captions = {}
    while text:
        length, image = draw(st.integers(1, 6)), draw(st.integers(1, 3))
        captions.setdefault(f"{image}.jpg", []).append(draw(gap).join(text[:length]))
        text = text[length:]
    return {"captions": captions} | {name: draw(limit) for name, limit in limits.items()}


def different_counts(lowest, highest, words=2):
    return st.lists(st.integers(lowest, highest), min_size=words, max_size=5, unique=True)


def counts_by_id(case, tables):
    """Words of equal count may come in any order, so compare their counts instead."""
    text = [word for captions in case["captions"].values() for c in captions for word in c.split()]
    word2idx = tables["word2idx"]
    return {
        "the special tokens' ids": {token: word2idx.get(token) for token in SPECIALS},
        "how often each id's word occurs": {
            index: text.count(word) for word, index in word2idx.items() if word not in SPECIALS
        },
        "whether `idx2word` is the reverse of `word2idx`": tables["idx2word"]
        == dict(map(reversed, word2idx.items())),
        "its `vocab_size`": tables["vocab_size"],
    }


def corpus(*captions, **limits):
    return {"captions": {f"{n}.jpg": each for n, each in enumerate(captions, 1)}, **limits}


@tags("task-1.1")
class TestFit:
    """Tokenizer: fit"""

    @weight(1.5)
    def test_values(self, student):
        """The vocabulary is exactly the task's."""
        student.matches(
            fit,
            corpus(["a a dog"], min_word_freq=2),
            corpus(["a", "a dog"], ["a", "a"], min_word_freq=4),
            corpus(["a dog"] * 4 + ["a"]),
            corpus(["a dog"], min_word_freq=3),
            corpus([" a  café a"] * 6),
            drawn=corpora(different_counts(1, 6, words=3), min_word_freq=st.integers(1, 6))
            | corpora(different_counts(6, 9), words=ODD_WORDS + WORDS[:3], gap=gaps),
        )
        limits = {"min_word_freq": st.integers(1, 3), "max_vocab_size": st.integers(5, 10)}
        student.matches(
            fit,
            corpus(["a dog"], min_word_freq=1),
            *(corpus(["a a dog dog dog"], max_vocab_size=n, min_word_freq=1) for n in (4, 5)),
            corpus(["a dog dog dog"], max_vocab_size=6, min_word_freq=2),
            drawn=corpora(st.lists(st.integers(2, 5), min_size=4, max_size=8), **limits),
            view=counts_by_id,
        )
        student.matches(
            Probe("tokenizer.fit_many"),
            {"images": 1300, "captions_each": 1, "words_each": 4},
            {"images": 1, "captions_each": 12, "words_each": 110},
            cause=ideas.CAPPED,
        )
        unsaved = "The provided `save` and `load` do not give back the vocabulary that `fit` makes."
        student.matches(Probe("tokenizer.reloaded"), corpus(["a a dog"] * 5), cause=unsaved)

    @weight(0.75)
    def test_words(self, student):
        """Words are what whitespace separates, whatever they are made of."""
        student.shows(fit, ideas.splitting)

    @weight(0.75)
    def test_counting(self, student):
        """Every occurrence counts, in all captions together."""
        student.shows(fit, ideas.counting)

    @weight(1)
    def test_threshold(self, student):
        """A word stays if it occurs at least `min_word_freq` times."""
        student.shows(fit, ideas.threshold)

    @weight(1)
    def test_cap(self, student):
        """The whole vocabulary has at most `max_vocab_size` tokens: the commonest."""
        student.shows(fit, ideas.cap)

    @weight(1)
    def test_ids(self, student):
        """The special tokens take ids 0 to 3, and the commonest word takes 4."""
        student.shows(fit, ideas.ids)

    @weight(0.75)
    def test_tables(self, student):
        """`idx2word` and `vocab_size` describe the same vocabulary as `word2idx`."""
        student.shows(fit, ideas.tables)

    @weight(0.25)
    def test_interface(self, student):
        """It leaves the captions as they were, and keeps its signature."""
        student.keeps_arguments(fit, corpus(["a  dog", "a"] * 5, ["the cat"]))
        student.keeps_signatures(signature, "CaptionTokenizer.fit", "load_captions")


@st.composite
def captions(draw, unknown=(), words=WORDS, gap=st.just(" "), **options):  # noqa: B008
    vocabulary = draw(st.lists(st.sampled_from(words), min_size=2, max_size=6, unique=True))
    chosen = draw(st.lists(st.sampled_from([*vocabulary, *unknown]), min_size=1, max_size=7))
    return {"vocabulary": vocabulary, "caption": draw(gap).join(chosen), **options}


@tags("task-1.2")
class TestEncode:
    """Tokenizer: encode"""

    @weight(1)
    def test_values(self, student):
        """The ids are exactly the task's."""
        student.matches(
            encode,
            {"vocabulary": ["dog"], "caption": "dog"},
            {"vocabulary": ["a"], "caption": " a  a ", "add_special_tokens": False},
            {"vocabulary": ["dog"], "caption": "Dog dog. dogs", "add_special_tokens": False},
            drawn=captions(unknown=["zebra", "kite"]) | captions(add_special_tokens=True),
        )
        odd = captions(["kite"], ODD_WORDS + UNCLEAN_WORDS, gaps, add_special_tokens=False)
        student.matches(encode, drawn=odd)
        student.matches(encode, {"vocabulary": ["a"], "caption": "a " * 300}, cause=ideas.CAPPED)
        twice = {"vocabulary": ["a", "dog"], "first": "a zebra", "second": "dog zebra"}
        student.matches(fitted("repeat", method="encode"), twice, cause=LEAKS)

    @weight(1)
    def test_words(self, student):
        """Each word, taken as it is, becomes its id."""
        student.shows(encode, ideas.word_ids)

    @weight(1)
    def test_special_tokens(self, student):
        """With `add_special_tokens`, START comes first and END last."""
        student.shows(encode, ideas.markers)

    @weight(0.75)
    def test_unknown_words(self, student):
        """An unknown word becomes UNK."""
        student.shows(encode, ideas.unknown_words)

    @weight(0.25)
    def test_interface(self, student):
        """It keeps its signature."""
        student.keeps_arguments(encode, {"vocabulary": ["a"], "caption": "a"})
        student.keeps_signatures(signature, "CaptionTokenizer.encode")


@st.composite
def id_lists(draw, specials=(), last=(), words=WORDS, **options):
    vocabulary = draw(st.lists(st.sampled_from(words), min_size=2, max_size=6, unique=True))
    ids = st.sampled_from([*range(4, 4 + len(vocabulary)), *specials])
    indices = draw(st.lists(ids, min_size=1, max_size=8))
    return {"vocabulary": vocabulary, "indices": [*indices, *last], **options}


@tags("task-1.3")
class TestDecode:
    """Tokenizer: decode"""

    @weight(1)
    def test_values(self, student):
        """The text is exactly the task's."""
        student.matches(
            decode,
            {"vocabulary": ["2", "end", "pad"], "indices": [4, 5, 5, 6]},
            *({"vocabulary": ["a", "dog"], "indices": [4, special, 5]} for special in range(4)),
            *(
                {"vocabulary": ["a", "dog"], "indices": each}
                for each in ([1, 4, 5], [4, 5, 2], [1, 2])
            ),
            {"vocabulary": ["a", "dog"], "indices": [1, 4, 5, 2, 0, 0]},
            drawn=id_lists(range(4), words=WORDS + ODD_WORDS)
            | id_lists([0, 1, 3], last=[2], skip_special_tokens=True),
        )
        student.matches(
            decode,
            {"vocabulary": ["a"], "indices": [0, 1, 4, 3, 2], "skip_special_tokens": False},
            drawn=id_lists([0, 1, 3], last=[2], skip_special_tokens=False),
        )
        student.matches(decode, {"vocabulary": ["dog"], "indices": [4] * 300}, cause=ideas.CAPPED)
        twice = {"vocabulary": ["a", "dog"], "first": [4, 5], "second": [5, 5]}
        student.matches(fitted("repeat", method="decode"), twice, cause=LEAKS)

    @weight(1)
    def test_words(self, student):
        """Each id becomes its word, with single spaces between."""
        student.shows(decode, ideas.joining)

    @weight(1)
    def test_skipping(self, student):
        """With `skip_special_tokens`, all four special tokens are left out."""
        student.shows(decode, ideas.skipping)

    @weight(0.75)
    def test_not_skipping(self, student):
        """Without it, they are spelt out."""
        student.shows(decode, ideas.not_skipping)

    @weight(0.25)
    def test_interface(self, student):
        """It leaves the ids as they were, and keeps its signature."""
        student.keeps_arguments(decode, {"vocabulary": ["a"], "indices": [1, 4, 3, 4, 2, 0]})
        student.keeps_signatures(signature, "CaptionTokenizer.decode")


@st.composite
def batches(draw, shortest, longest, **options):
    """Sequences whose lengths are from `shortest` to `longest` more than `max_length`."""
    max_length = draw(st.integers(3, 7))
    sequence = st.lists(
        st.integers(1, 3000), min_size=max(1, max_length + shortest), max_size=max_length + longest
    )
    sequences = draw(st.lists(sequence, min_size=1, max_size=4))
    return {"sequences": sequences, "max_length": max_length, **options}


def as_array(case, padded):
    return {"its rows": np.asarray(padded), "its dtype": str(getattr(padded, "dtype", "none"))}


@tags("task-1.4")
class TestPad:
    """Tokenizer: pad_sequences"""

    @weight(1.25)
    def test_values(self, student):
        """The array is exactly the task's."""
        student.matches(
            pad,
            {"sequences": [[5, 6], [7]]},
            {"sequences": [[1, 5], [6]], "max_length": 1},
            {"sequences": [[1, 5, 6, 7, 2]], "max_length": 3, "padding": "post"},
            drawn=batches(-6, 4) | batches(-6, 4, padding="post"),
            view=as_array,
        )
        long = {"sequences": [[1, 5, 6, 7, 2]], "max_length": 3, "padding": "pre"}
        student.matches(pad, long, drawn=batches(-6, 4, padding="pre"), view=as_array)
        student.matches(
            pad,
            {"sequences": [[5, 3, 70_000]], "max_length": 4},
            {"sequences": [[5] * 299], "max_length": 300},
            {"sequences": [[5]] * 1100, "max_length": 2},
            cause=ideas.CAPPED,
        )
        twice = {"vocabulary": ["a"], "first": [[5, 6, 7]], "second": [[8]]}
        student.matches(fitted("repeat", method="pad_sequences"), twice, cause=LEAKS)

    @weight(1)
    def test_form(self, student):
        """The result is an int32 array [sequences, max_length]."""
        student.shows(pad, ideas.array)

    @weight(1.25)
    def test_filling(self, student):
        """PAD follows a short sequence or, with "pre", comes before it."""
        student.shows(pad, ideas.filling)

    @weight(1)
    def test_truncation(self, student):
        """A long sequence is cut to `max_length`."""
        student.shows(pad, ideas.truncation)

    @weight(0.5)
    def test_interface(self, student):
        """It leaves the sequences as they were, and keeps its signature."""
        student.keeps_arguments(pad, drawn=batches(-3, 3) | batches(-3, 3, padding="pre"))
        student.keeps_signatures(signature, "CaptionTokenizer.pad_sequences")
