"""Part 3: the metrics."""

from gradescope_utils.autograder_utils.decorators import tags, weight
from hypothesis import strategies as st

from autograder.checks import Probe
from tests.probes.cases import unrounded

WORDS = ["a", "the", "dog", "cat", "runs", "sits", "on", "grass", "red", "ball", "in", "snow"]
OTHER_WORDS = ["kite", "blue", "two", "2", "dogs", "café"]
MANY_WORDS = [f"w{number}" for number in range(300)]

signature = Probe("functions.signature")
ngrams = Probe("metrics.ngrams")
bleu = Probe("metrics.bleu", uses=("3.1",))
f1 = Probe("metrics.f1", uses=("3.1",))


def tokens(shortest, longest, words=WORDS, unique=False):
    return st.lists(st.sampled_from(words), min_size=shortest, max_size=longest, unique=unique)


def cases(**parts):
    return st.fixed_dictionaries(parts).map(lambda case: {name: case[name] for name in parts})


def pair(reference, candidate, **options):
    return {"reference": reference.split(), "candidate": candidate.split(), **options}


@st.composite
def pairs(draw, lengths=st.just(0), changes=0, words=WORDS, unique=True, **options):  # noqa: B008
    """A reference, and a candidate that is `lengths` longer and has up to `changes` other words."""
    reference = draw(tokens(7, 10, words, unique))
    change = draw(lengths)
    candidate = (reference + OTHER_WORDS)[: len(reference) + change]
    for position in draw(st.lists(st.integers(0, len(candidate) - 1), max_size=changes)):
        candidate[position] = draw(st.sampled_from(OTHER_WORDS if unique else words))
    chosen = {name: draw(option) for name, option in options.items()}
    return {"reference": reference, "candidate": candidate, **chosen}


def counts_add_up(case, counts, accepted):
    windows = max(0, len(case["tokens"]) - case["n"] + 1)
    if sum(counts.values()) != windows:
        return f"The counts should add up to the number of places for an n-gram, {windows}."
    return None


@tags("task-3.1")
class TestNgrams:
    """N-grams"""

    @weight(1)
    def test_keys(self, student):
        """Each run of n tokens is a key, with spaces between its tokens."""
        student.matches(
            ngrams,
            {"tokens": ["2", "dogs"], "n": 2},
            {"tokens": ["start", "a", "café", "end"], "n": 4},
            drawn=cases(tokens=tokens(5, 8, unique=True), n=st.integers(1, 5)),
        )

    @weight(1)
    def test_counts(self, student):
        """Repeats are counted, overlapping ones too, and too few tokens give no n-gram."""
        short = cases(tokens=tokens(0, 3), n=st.integers(1, 4))
        repetitive = cases(tokens=tokens(3, 9, WORDS[:2]), n=st.integers(1, 3))
        examples = [
            {"tokens": ["a"] * length, "n": n}
            for length, n in [(0, 1), (1, 2), (2, 4), (3, 2), (300, 6)]
        ]
        student.obeys(ngrams, counts_add_up, *examples, drawn=short | repetitive)
        student.matches(ngrams, drawn=repetitive, view=lambda case, counts: sorted(counts.values()))

    @weight(1)
    def test_interface(self, student):
        """It returns a Counter, keeps its signature and leaves the tokens as they were."""
        drawn = cases(tokens=tokens(3, 6, unique=True), n=st.integers(1, 3))
        student.matches(Probe("metrics.ngrams_type"), {"tokens": ["a"], "n": 2}, drawn=drawn)
        student.obeys(
            ngrams, lambda case, counts, _: None if counts else "It is empty.", drawn=drawn
        )
        student.keeps_signatures(signature, "compute_ngrams")
        student.matches(Probe("metrics.ngrams_arguments"), drawn=drawn)


@tags("task-3.2")
class TestBleu:
    """BLEU"""

    one = st.just(1)

    @weight(1)
    def test_interface(self, student):
        """A copy of the reference scores 1; the signature and the arguments are kept."""
        student.matches(bleu, drawn=pairs())
        student.keeps_signatures(signature, "compute_bleu_score")
        student.matches(Probe("metrics.bleu_arguments", uses=("3.1",)), drawn=pairs(changes=2))

    @weight(1)
    def test_precision(self, student):
        """Precision is the share of the candidate's n-grams that match."""
        student.matches(
            bleu,
            pair("a dog", "a cat", max_n=1),
            pair("the dog", "the dogs", max_n=1),
            {"reference": MANY_WORDS[:280], "candidate": MANY_WORDS, "max_n": 1},
            drawn=pairs(st.integers(0, 3), changes=4, max_n=self.one),
        )

    @weight(1.5)
    def test_clipping(self, student):
        """A repeated n-gram counts no more often than the reference has it."""
        student.matches(
            bleu,
            pair("a dog runs", "a a a", max_n=1),
            pair("a a dog", "a cat cat", max_n=1),
            pair("a a dog", "a a a", max_n=1),
            pair("a dog a dog a cat", "a dog a dog a dog", max_n=2),
            pair("a dog a dog a dog sits on", "a dog a dog a dog a dog"),
            drawn=pairs(changes=5, words=WORDS[:3], unique=False, max_n=st.integers(1, 2)),
        )

    @weight(1.5)
    def test_brevity(self, student):
        """A short candidate is penalised, and a long one gets no bonus."""
        student.matches(
            bleu,
            pair("a dog runs", "a dog", max_n=1),
            pair("a dog", "a dog runs", max_n=1),
            pair("a a a a dog", "a a", max_n=1),
            pair("a dog", "dog", max_n=1),
            drawn=pairs(st.integers(-3, -1)),
        )
        student.obeys(bleu, unrounded, pair("a dog runs on the red grass", "dog", max_n=1))

    @weight(1.5)
    def test_mean(self, student):
        """The precisions up to `max_n` enter a geometric mean, with equal weights."""
        student.matches(
            bleu,
            pair("a dog runs", "a dog sits", max_n=2),
            pair("a dog runs on grass", "a dog runs on snow"),
            pair("a dog runs on red grass", "a dog runs on red snow", max_n=5),
            pair("a dog runs on red grass", "a dog runs in", max_n=3),
            drawn=pairs(st.integers(1, 3), max_n=st.integers(2, 4)),
        )

    @weight(1.5)
    def test_zeros(self, student):
        """One precision of 0 makes the score 0, as do empty and too-short candidates."""
        student.matches(
            bleu,
            pair("a dog", ""),
            pair("", "a dog"),
            pair("", ""),
            pair("a dog", "the cat", max_n=1),
            pair("a dog runs", "a dog runs"),
            pair("a dog", "dog a", max_n=2),
            pair("a dog", "a dog runs on grass"),
            pair("a dog runs on grass", "a dog runs in grass"),
            drawn=pairs() | cases(reference=tokens(0, 6), candidate=tokens(0, 3)),
        )


def is_symmetric(case, scores, accepted):
    if not 0 <= min(scores) <= max(scores) <= 1 + 1e-6 or abs(scores[0] - scores[1]) > 1e-6:
        return "F1 lies from 0 to 1, and stays the same when its arguments change places."
    return None


@tags("task-3.3")
class TestF1:
    """F1"""

    repetitive = cases(reference=tokens(1, 7, WORDS[:4]), candidate=tokens(1, 7, WORDS[:4]))

    @weight(1)
    def test_overlap(self, student):
        """F1 is the harmonic mean of precision and recall, whatever the words' order."""
        student.matches(
            f1,
            pair("a dog", "dog"),
            pair("a dog runs", "runs a cat sits"),
            pair("the dog", "the dogs"),
            {"reference": MANY_WORDS[:280], "candidate": MANY_WORDS[::-1]},
            drawn=pairs(st.integers(-4, 3), changes=3),
        )
        student.obeys(f1, unrounded, {"reference": MANY_WORDS[:60], "candidate": MANY_WORDS[:1]})

    @weight(1)
    def test_edges(self, student):
        """Two empty lists score 1. One empty list, or no common word, scores 0."""
        disjoint = cases(reference=tokens(0, 4), candidate=tokens(0, 4, OTHER_WORDS))
        examples = [pair("", ""), pair("a", ""), pair("", "a"), pair("a", "the")]
        student.matches(f1, *examples, drawn=disjoint | pairs())

    @weight(1)
    def test_repeats(self, student):
        """Repeated words are treated in one of the accepted ways, throughout."""
        examples = [pair("a dog", "a a a"), pair("a a a dog", "a a cat"), pair("a a", "a a")]
        student.matches(f1, *examples, drawn=self.repetitive)
        student.obeys(
            Probe("metrics.f1_both_ways", uses=("3.1",)), is_symmetric, drawn=self.repetitive
        )

    @weight(1)
    def test_interface(self, student):
        """A copy of the reference scores 1; the signature and the arguments are kept."""
        student.matches(f1, drawn=pairs())
        student.keeps_signatures(signature, "compute_f1_score")
        student.matches(Probe("metrics.f1_arguments", uses=("3.1",)), drawn=self.repetitive)
