"""Part 3: the metrics."""

from gradescope_utils.autograder_utils.decorators import tags, weight
from hypothesis import strategies as st

from autograder.checks import Probe
from autograder.checks.cases import unrounded
from tests.transformer import ideas_metrics as ideas

WORDS = ["a", "the", "dog", "cat", "runs", "sits", "on", "grass", "red", "ball", "in", "snow"]
OTHER_WORDS = ["kite", "blue", "two", "2", "dogs", "café"]
MANY_WORDS = [f"w{number}" for number in range(300)]
CAPPED = "It is right on short lists, but a fixed limit cuts long ones short."

signature = Probe("autograder.probes.functions.signature")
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


@tags("task-3.1")
class TestNgrams:
    """N-grams"""

    @weight(0.75)
    def test_values(self, student):
        """The counts are exactly the task's."""
        student.matches(
            ngrams,
            {"tokens": ["2", "dogs"], "n": 2},
            {"tokens": ["start", "a", "café", "end"], "n": 4},
            *({"tokens": ["a"] * size, "n": n} for size, n in [(0, 1), (1, 2), (2, 4), (3, 2)]),
            drawn=cases(tokens=tokens(0, 8, unique=True), n=st.integers(1, 5))
            | cases(tokens=tokens(3, 9, WORDS[:2]), n=st.integers(1, 3)),
        )
        student.matches(ngrams, {"tokens": ["a"] * 300, "n": 6}, cause=CAPPED)

    @weight(0.75)
    def test_windows(self, student):
        """Each run of n neighbouring tokens is there, and nothing else."""
        student.shows(ngrams, ideas.windows)

    @weight(0.75)
    def test_keys(self, student):
        """It is a Counter, whose keys have spaces between their tokens."""
        student.shows(ngrams, ideas.keys)

    @weight(0.5)
    def test_counts(self, student):
        """Repeats are counted."""
        student.shows(ngrams, ideas.repeats)

    @weight(0.25)
    def test_interface(self, student):
        """It leaves the tokens as they were, and keeps its signature."""
        student.keeps_arguments(ngrams, {"tokens": ["the", "dog", "a"], "n": 2})
        student.keeps_signatures(signature, "compute_ngrams")


@tags("task-3.2")
class TestBleu:
    """BLEU"""

    @weight(1.75)
    def test_values(self, student):
        """The score is exactly the task's."""
        student.matches(
            bleu,
            pair("a dog", "a cat", max_n=1),
            pair("the dog", "the dogs", max_n=1),
            pair("a dog runs", "a a a", max_n=1),
            pair("a a dog", "a cat cat", max_n=1),
            pair("a a dog", "a a a", max_n=1),
            pair("a dog a dog a cat", "a dog a dog a dog", max_n=2),
            pair("a dog a dog a dog sits on", "a dog a dog a dog a dog"),
            pair("a dog", "a dog runs", max_n=1),
            pair("a a a a dog", "a a", max_n=1),
            pair("a dog", "dog", max_n=1),
            pair("a dog runs on grass", "a dog runs on snow"),
            pair("a dog runs on red grass", "a dog runs on red snow", max_n=5),
            pair("a dog runs on red grass", "a dog runs in", max_n=3),
            drawn=pairs(st.integers(-3, 3), changes=1, max_n=st.integers(1, 4))
            | pairs(changes=5, words=WORDS[:3], unique=False, max_n=st.integers(1, 2)),
        )
        student.matches(
            bleu,
            *(pair(*texts) for texts in [("a dog", ""), ("", "a dog"), ("", "")]),
            pair("a dog", "the cat", max_n=1),
            pair("a dog runs", "a dog runs"),
            pair("a dog", "dog a", max_n=2),
            pair("a dog", "a dog runs on grass"),
            pair("a dog runs on grass", "a dog runs in grass"),
            drawn=pairs(st.integers(-3, 0)) | cases(reference=tokens(0, 6), candidate=tokens(0, 3)),
        )
        student.obeys(bleu, unrounded, pair("a dog runs on the red grass", "dog", max_n=1))
        long = {"reference": MANY_WORDS[:280], "candidate": MANY_WORDS, "max_n": 1}
        student.matches(bleu, long, cause=CAPPED)

    @weight(1.25)
    def test_precision(self, student):
        """Precision is the share of the candidate's n-grams that match."""
        student.shows(bleu, ideas.precision)

    @weight(1.25)
    def test_clipping(self, student):
        """A repeated n-gram counts no more often than the reference has it."""
        student.shows(bleu, ideas.clipping)

    @weight(1.25)
    def test_brevity(self, student):
        """A short candidate is penalised, and a long one gets no bonus."""
        student.shows(bleu, ideas.brevity)

    @weight(1.25)
    def test_mean(self, student):
        """The precisions up to `max_n` enter a geometric mean, with equal weights."""
        student.shows(bleu, ideas.mean)

    @weight(1)
    def test_zeros(self, student):
        """One precision of 0 makes the score 0, as do empty and too-short candidates."""
        student.shows(bleu, ideas.zeros)

    @weight(0.25)
    def test_interface(self, student):
        """It leaves its arguments as they were, and keeps its signature."""
        student.keeps_arguments(bleu, drawn=pairs(st.integers(-1, 1), changes=2))
        student.keeps_signatures(signature, "compute_bleu_score")


@tags("task-3.3")
class TestF1:
    """F1"""

    repetitive = cases(reference=tokens(1, 7, WORDS[:4]), candidate=tokens(1, 7, WORDS[:4]))

    @weight(0.75)
    def test_values(self, student):
        """The score is exactly that of one accepted reading."""
        student.matches(
            f1,
            *(pair(*texts) for texts in [("", ""), ("a", ""), ("", "a"), ("a", "the")]),
            pair("a dog", "dog"),
            pair("a dog runs", "runs a cat sits"),
            pair("the dog", "the dogs"),
            drawn=pairs(st.integers(-4, 3), changes=3),
        )
        examples = [pair("a dog", "a a a"), pair("a a a dog", "a a cat"), pair("a a", "a a")]
        student.matches(f1, *examples, pair("a a a", "a dog"), drawn=self.repetitive)
        student.obeys(f1, unrounded, {"reference": MANY_WORDS[:60], "candidate": MANY_WORDS[:1]})
        long = {"reference": MANY_WORDS[:280], "candidate": MANY_WORDS[::-1]}
        student.matches(f1, long, cause=CAPPED)

    @weight(1)
    def test_mean(self, student):
        """F1 is the harmonic mean of precision and recall."""
        student.shows(f1, ideas.harmonic_mean)

    @weight(0.5)
    def test_order(self, student):
        """The words' order does not matter."""
        student.shows(f1, ideas.any_order)

    @weight(0.75)
    def test_repeats(self, student):
        """Repeated words are treated in one of the accepted ways, throughout."""
        student.shows(f1, ideas.repeated_words)

    @weight(0.75)
    def test_edges(self, student):
        """Two empty lists score 1. One empty list, or no common word, scores 0."""
        student.shows(f1, ideas.edges)

    @weight(0.25)
    def test_interface(self, student):
        """It leaves its arguments as they were, and keeps its signature."""
        student.keeps_arguments(f1, drawn=self.repetitive)
        student.keeps_signatures(signature, "compute_f1_score")
