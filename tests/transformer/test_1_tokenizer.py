"""Part 1: the tokenizer."""

import numpy as np
from gradescope_utils.autograder_utils.decorators import tags, weight
from hypothesis import strategies as st

from autograder.checks import Probe

WORDS = ["a", "the", "dog", "cat", "runs", "sits", "on", "grass", "red", "ball", "in", "snow"]
ODD_WORDS = ["café", "2", "1st", "s", "end", "pad", "start", "unk"]  # `clean_text` lets these by
UNCLEAN_WORDS = ["Dog", "DOG", "dog.", "it's", "t-shirt"]
SPECIALS = ["<PAD>", "<START>", "<END>", "<UNK>"]

signature = Probe("functions.signature")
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


def its_words(case, tables):
    return {"the vocabulary's words": sorted(set(tables["word2idx"]) - set(SPECIALS))}


def counts_by_id(case, tables):
    """Words of equal count may come in any order, so compare their counts instead."""
    text = [word for captions in case["captions"].values() for c in captions for word in c.split()]
    ids = {index: word for word, index in tables["word2idx"].items() if word not in SPECIALS}
    return {"how often each id's word occurs": {i: text.count(ids[i]) for i in sorted(ids)}}


def tables_agree(case, tables, accepted):
    word2idx = tables["word2idx"]
    if tables["idx2word"] != dict(map(reversed, word2idx.items())):
        return "`idx2word` is not the reverse of `word2idx`."
    if tables["vocab_size"] != len(word2idx):
        return "`vocab_size` is not the number of tokens in `word2idx`."
    return None


@tags("task-1.1")
class TestFit:
    """Tokenizer: fit"""

    frequent = corpora(different_counts(6, 10, words=1))

    @weight(1)
    def test_interface(self, student):
        """It collects the words, keeps its signature and leaves the captions as they were."""
        student.matches(
            fit, {"captions": {"1.jpg": ["dog"] * 9}}, drawn=self.frequent, view=its_words
        )
        student.keeps_signatures(signature, "CaptionTokenizer.fit", "load_captions")
        student.matches(Probe("tokenizer.fit_arguments"), drawn=self.frequent)

    @weight(1)
    def test_ids(self, student):
        """The special tokens take ids 0 to 3, and the commonest word takes 4."""
        student.matches(
            fit,
            drawn=self.frequent,
            view=lambda case, tables: {"word2idx": tables["word2idx"]},
        )

    @weight(1)
    def test_tables_agree(self, student):
        """`idx2word` and `vocab_size` describe the same vocabulary as `word2idx`."""
        limits = {"min_word_freq": st.integers(1, 4), "max_vocab_size": st.integers(5, 12)}
        student.obeys(fit, tables_agree, drawn=corpora(different_counts(1, 7), **limits))
        student.matches(fit, drawn=self.frequent, view=its_words)
        student.matches(Probe("tokenizer.reloaded"), {"captions": {"1.jpg": ["a a dog"] * 5}})

    @weight(1.5)
    def test_threshold(self, student):
        """A word stays if it occurs at least `min_word_freq` times, in all captions together."""
        student.matches(
            fit,
            {"captions": {"1.jpg": ["a a dog"]}, "min_word_freq": 2},
            {"captions": {"1.jpg": ["a", "a dog"], "2.jpg": ["a", "a"]}, "min_word_freq": 4},
            {"captions": {"1.jpg": ["a dog"] * 4 + ["a"]}},
            {"captions": {"1.jpg": ["a dog"]}, "min_word_freq": 1},
            {"captions": {"1.jpg": ["a dog"]}, "min_word_freq": 3},
            drawn=corpora(different_counts(1, 6, words=3), min_word_freq=st.integers(1, 6)),
            view=its_words,
        )

    @weight(1.5)
    def test_cap(self, student):
        """The whole vocabulary has at most `max_vocab_size` tokens: the commonest."""
        tied = st.lists(st.integers(2, 5), min_size=4, max_size=8)
        student.matches(
            fit,
            {"captions": {"1.jpg": ["a a dog dog dog"]}, "max_vocab_size": 5, "min_word_freq": 1},
            {"captions": {"1.jpg": ["a a dog dog dog"]}, "max_vocab_size": 4, "min_word_freq": 1},
            {"captions": {"1.jpg": ["a dog dog dog"]}, "max_vocab_size": 6, "min_word_freq": 2},
            drawn=corpora(tied, max_vocab_size=st.integers(5, 10), min_word_freq=st.just(1)),
            view=counts_by_id,
        )
        student.matches(
            Probe("tokenizer.fit_many"),
            {"images": 1300, "captions_each": 1, "words_each": 4},
            {"images": 1, "captions_each": 12, "words_each": 110},
        )

    @weight(1)
    def test_words(self, student):
        """Words are what whitespace separates, whatever they are made of."""
        student.matches(
            fit,
            {"captions": {"1.jpg": [" a  café "] * 6}},
            drawn=corpora(different_counts(6, 9), words=ODD_WORDS + WORDS[:3], gap=gaps),
            view=its_words,
        )


@st.composite
def captions(draw, unknown=(), words=WORDS, gap=st.just(" "), **options):  # noqa: B008
    vocabulary = draw(st.lists(st.sampled_from(words), min_size=2, max_size=6, unique=True))
    chosen = draw(st.lists(st.sampled_from([*vocabulary, *unknown]), min_size=1, max_size=7))
    return {"vocabulary": vocabulary, "caption": draw(gap).join(chosen), **options}


@tags("task-1.2")
class TestEncode:
    """Tokenizer: encode"""

    @weight(1)
    def test_ids(self, student):
        """Each word becomes its id, in order, and the signature is kept."""
        student.matches(encode, drawn=captions(add_special_tokens=False))
        student.keeps_signatures(signature, "CaptionTokenizer.encode")

    @weight(1)
    def test_special_tokens(self, student):
        """By default, START comes first and END last, however short or long the caption."""
        student.matches(
            encode,
            {"vocabulary": ["dog"], "caption": "dog"},
            {"vocabulary": ["dog"], "caption": " ".join(["dog"] * 300)},
            drawn=captions() | captions(add_special_tokens=True),
        )

    @weight(1)
    def test_unknown_words(self, student):
        """An unknown word becomes UNK, and encoding it changes nothing for the next call."""
        student.matches(encode, drawn=captions(unknown=["zebra", "kite"], add_special_tokens=False))
        student.matches(
            fitted("repeat", method="encode"),
            {"vocabulary": ["a", "dog"], "first": "a zebra", "second": "dog zebra"},
        )

    @weight(1)
    def test_words(self, student):
        """Words are what whitespace separates, taken as they are."""
        student.matches(
            encode,
            {"vocabulary": ["a"], "caption": " a  a ", "add_special_tokens": False},
            {"vocabulary": ["dog"], "caption": "Dog dog. dogs", "add_special_tokens": False},
            drawn=captions(words=ODD_WORDS + UNCLEAN_WORDS, gap=gaps, add_special_tokens=False),
        )


@st.composite
def id_lists(draw, specials=(), last=(), words=WORDS, **options):
    vocabulary = draw(st.lists(st.sampled_from(words), min_size=2, max_size=6, unique=True))
    ids = st.sampled_from([*range(4, 4 + len(vocabulary)), *specials])
    indices = draw(st.lists(ids, min_size=1, max_size=8))
    return {"vocabulary": vocabulary, "indices": [*indices, *last], **options}


@tags("task-1.3")
class TestDecode:
    """Tokenizer: decode"""

    @weight(1.5)
    def test_words(self, student):
        """Each id becomes its word, with single spaces between; signature and ids are kept."""
        student.matches(
            decode,
            {"vocabulary": ["2", "end", "pad"], "indices": [4, 5, 5, 6]},
            {"vocabulary": ["dog"], "indices": [4] * 300},
            drawn=id_lists(words=WORDS + ODD_WORDS),
        )
        student.keeps_signatures(signature, "CaptionTokenizer.decode")
        student.matches(fitted("decode_arguments"), drawn=id_lists(specials=range(4)))
        student.matches(
            fitted("repeat", method="decode"),
            {"vocabulary": ["a", "dog"], "first": [4, 5], "second": [5, 5]},
        )

    @weight(1.5)
    def test_skipping(self, student):
        """By default, all four special tokens are left out."""
        student.matches(
            decode,
            *({"vocabulary": ["a", "dog"], "indices": [4, special, 5]} for special in range(4)),
            {"vocabulary": ["a", "dog"], "indices": [1, 4, 5, 2, 0, 0]},
            {"vocabulary": ["a"], "indices": [1, 2]},
            {"vocabulary": ["a", "dog"], "indices": [1, 4, 5]},
            {"vocabulary": ["a", "dog"], "indices": [4, 5, 2]},
            drawn=id_lists(range(4)) | id_lists([0, 1, 3], last=[2], skip_special_tokens=True),
        )

    @weight(1)
    def test_not_skipping(self, student):
        """Without `skip_special_tokens`, they are spelt out."""
        student.matches(
            decode,
            {"vocabulary": ["a"], "indices": [0, 1, 4, 3, 2], "skip_special_tokens": False},
            drawn=id_lists([0, 1, 3], last=[2], skip_special_tokens=False),
        )


@st.composite
def batches(draw, shortest, longest, **options):
    """Sequences whose lengths are from `shortest` to `longest` more than `max_length`."""
    max_length = draw(st.integers(3, 7))
    sequence = st.lists(
        st.integers(1, 3000), min_size=max(1, max_length + shortest), max_size=max_length + longest
    )
    sequences = draw(st.lists(sequence, min_size=1, max_size=4))
    return {"sequences": sequences, "max_length": max_length, **options}


def its_rows(case, padded):
    rows = np.asarray(padded, float).tolist()
    return [[int(n) if n.is_integer() else n for n in row] for row in rows]


def its_form(case, padded):
    return {"its shape": list(np.shape(padded)), "its dtype": str(getattr(padded, "dtype", "none"))}


@tags("task-1.4")
class TestPad:
    """Tokenizer: pad_sequences"""

    @weight(1)
    def test_form(self, student):
        """The result is an int32 array [sequences, max_length], 40 wide by default."""
        student.matches(pad, {"sequences": [[5, 6], [7]]}, drawn=batches(-3, 0), view=its_form)
        student.matches(pad, drawn=batches(0, 0), view=its_rows)

    @weight(1)
    def test_post(self, student):
        """By default, PAD follows a short sequence."""
        student.matches(
            pad,
            {"sequences": [[5, 3, 70_000]], "max_length": 4},
            {"sequences": [[5] * 299], "max_length": 300},
            {"sequences": [[5]] * 1100, "max_length": 2},
            drawn=batches(-6, 0) | batches(-6, 0, padding="post"),
            view=its_rows,
        )

    @weight(1)
    def test_pre(self, student):
        """With "pre", PAD comes before it."""
        student.matches(pad, drawn=batches(-6, 0, padding="pre"), view=its_rows)

    @weight(1)
    def test_truncation(self, student):
        """A long sequence is cut to `max_length`."""
        student.matches(
            pad,
            {"sequences": [[1, 5, 6, 7, 2]], "max_length": 3, "padding": "post"},
            {"sequences": [[1, 5, 6, 7, 2]], "max_length": 3, "padding": "pre"},
            {"sequences": [[1, 5], [6]], "max_length": 1},
            drawn=batches(0, 4) | batches(0, 4, padding="pre"),
            view=its_rows,
        )

    @weight(1)
    def test_interface(self, student):
        """It keeps its signature, and changes neither its argument nor an earlier result."""
        student.matches(pad, drawn=batches(0, 0, padding="post"), view=its_rows)
        student.keeps_signatures(signature, "CaptionTokenizer.pad_sequences")
        student.matches(
            fitted("pad_arguments"), drawn=batches(-3, 3) | batches(-3, 3, padding="pre")
        )
        student.matches(
            fitted("repeat", method="pad_sequences"),
            {"vocabulary": ["a"], "first": [[5, 6, 7]], "second": [[8]]},
            view=lambda case, found: {
                name: sorted(set(np.ravel(found[name]).astype(float).tolist()) & {5, 6, 7, 8})
                for name in ("the first result", "the second result")
            },
        )
