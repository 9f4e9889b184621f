"""Part 2: retrieval. Each layer and function is checked without the student's others."""

import numpy as np
from gradescope_utils.autograder_utils.decorators import tags, weight

from autograder.checks.cases import example, normal
from autograder.checks.layers import probe
from tests.recurrent import ideas_layers
from tests.recurrent import ideas_losses as ideas
from tests.recurrent.cases import (
    LANGUAGE_SIZES,
    CrossEntropyChecks,
    Layer,
    check_training,
    function,
    tokens,
)


def vectors(rng):
    counts = [(2, 3), (5, 5), (1, 1)]
    return [{"first": normal(rng, n, 5, scale=3), "second": normal(rng, m, 5)} for n, m in counts]


def similarities(rng, size, true, wrong):
    """A square of similarities: those of true pairs from one range, the others from another."""
    drawn = rng.uniform(*wrong, (size, size))
    np.fill_diagonal(drawn, rng.uniform(*true, size))
    return drawn.round(2).astype(np.float32)


def two_pairs(true, wrong, **margin):
    ids = np.array([7, 4])
    return lambda rng: [
        {"similarities": similarities(rng, 2, true, wrong), "image_ids": ids, **margin}
        for _ in range(8)
    ]


def close_batch(rng):
    drawn = similarities(rng, 6, true=(0.3, 0.5), wrong=(0.5, 0.9))
    return [{"similarities": drawn, "image_ids": rng.permutation(20)[:6]}]


def repeated_images(rng):
    """Only sentences of the same image come within the margin."""
    cases = []
    for order in ([0, 0, 1, 1, 2, 3], [0, 1, 2, 0, 1, 2]):
        ids = rng.permutation(20)[order]
        drawn = similarities(rng, 6, true=(0.8, 0.9), wrong=(-0.5, 0.5))
        drawn[ids[:, None] == ids] = 0.85
        cases.append({"similarities": drawn, "image_ids": ids})
    return cases


def rankings(*shapes, shuffled=False):
    def case(rng, images, each):
        owners = np.repeat(np.arange(images), each)
        distinct = rng.permutation(images * len(owners)).reshape(images, -1)
        return {
            "similarities": (2 * distinct / distinct.size - 1).astype(np.float32),
            "owners": rng.permutation(owners) if shuffled else owners,
        }

    return lambda rng: [case(rng, *shape) for shape in shapes]


@tags("task-2.2")
class TestImageEmbedding(Layer):
    """Image embedding"""

    layer, points = "ImageEmbedding", 10
    sizes, inputs = {"joint_size": [5, 6]}, {"features": ("batch", 13)}


@tags("task-2.3")
class TestDecoder(Layer):
    """The autoencoder's decoder and loss"""

    layer, points = "SentenceDecoder", 12
    sizes, steps, outputs = LANGUAGE_SIZES, "length", "logits"
    inputs = {"tokens": tokens(padded=False), "vectors": ("batch", "state_size")}

    @weight(1)
    def test_steps(self, student):
        """SentenceDecoder carries its state from each token to the next."""
        student.shows(probe("wiring"), ideas_layers.carrying, drawn=self.sentences)


@tags("task-2.3")
class TestLoss(CrossEntropyChecks):
    name = "reconstruction_loss"


@tags("task-2.4")
class TestEncoder(Layer):
    """Sentence encoder"""

    layer, points = "SentenceEncoder", 16
    sizes, steps, inputs = LANGUAGE_SIZES, "length", {"tokens": tokens(padded=True)}

    @weight(1.5)
    def test_steps(self, student):
        """It reads the tokens from left to right."""
        student.shows(probe("wiring"), ideas_layers.carrying, drawn=self.sentences)

    @weight(3)
    def test_padding(self, student):
        """A sentence's vector is the state at its last real token."""
        student.shows(probe("wiring"), ideas_layers.last_real_token, drawn=self.sentences)


@tags("task-2.5")
class TestSimilarity:
    """Cosine similarity"""

    cosine = function("on_tensors", "cosine_similarity")

    @weight(2.5)
    def test_values(self, student):
        """The similarities are exactly the task's."""
        student.matches(self.cosine, drawn=vectors)

    @weight(2)
    def test_pairs(self, student):
        """It compares every row with every row."""
        student.shows(self.cosine, ideas.every_pair)

    @weight(2.5)
    def test_agreement(self, student):
        """It is highest where two vectors agree."""
        student.shows(self.cosine, ideas.agreement)

    @weight(3)
    def test_lengths(self, student):
        """The vectors' lengths do not matter."""
        student.shows(self.cosine, ideas.normalising)

    @weight(2)
    def test_trains(self, student):
        """Gradients reach both arguments, and it runs under tf.function."""
        check_training(student, "cosine_similarity", example(vectors), example(vectors))


def costs_nothing(case, loss, accepted):
    return None if abs(loss) < 1e-6 else "Sentences of the same image cost something in a batch."


@tags("task-2.6")
class TestRankingLoss:
    """Ranking loss"""

    loss = function("on_tensors", "ranking_loss")

    @weight(5)
    def test_values(self, student):
        """The loss of two pairs is exactly that of an accepted reading."""
        student.matches(self.loss, drawn=two_pairs(true=(0.1, 0.5), wrong=(0.5, 0.9)))
        student.matches(self.loss, drawn=two_pairs(true=(-0.2, 0.9), wrong=(-0.6, 0.7)))
        no_margin = example(two_pairs((0.1, 0.4), (0.5, 0.9), margin=0.0))
        student.matches(self.loss, no_margin, drawn=two_pairs((0.1, 0.5), (0.5, 0.9), margin=0.45))
        student.obeys(self.loss, costs_nothing, drawn=repeated_images)

    @weight(4)
    def test_direction(self, student):
        """Each pair pays for a wrong match that comes close to the true one."""
        student.shows(self.loss, ideas.direction)

    @weight(4)
    def test_hinge(self, student):
        """A wrong match beyond the margin costs nothing, and earns nothing."""
        student.shows(self.loss, ideas.hinge)

    @weight(3)
    def test_margin(self, student):
        """The margin is the one that is passed in."""
        student.shows(self.loss, ideas.margin)

    @weight(4)
    def test_same_image(self, student):
        """Neither a pair itself nor another sentence of its image is a negative."""
        student.shows(self.loss, ideas.negatives)

    @weight(3)
    def test_batch(self, student):
        """In a larger batch, each negative is judged by itself."""
        student.shows(function("seeded", "ranking_loss"), ideas.batch, always=True)

    @weight(2)
    def test_trains(self, student):
        """A gradient reaches the similarities, and it runs under tf.function."""
        close = example(close_batch)
        check_training(student, "ranking_loss", example(two_pairs((0, 0), (0, 1))), close)


@tags("task-2.8")
class TestRanks:
    """Average rank"""

    ranks = function("on_arrays", "average_ranks")

    @weight(4)
    def test_values(self, student):
        """The ranks are exactly the task's."""
        student.matches(self.ranks, drawn=rankings((2, 5), (3, 5), (7, 5)))
        student.matches(self.ranks, drawn=rankings((3, 2), (4, 5), (5, 1), (2, 150), shuffled=True))

    @weight(3)
    def test_counting(self, student):
        """The most similar has rank 1."""
        student.shows(self.ranks, ideas.counting)

    @weight(3)
    def test_sentences(self, student):
        """An image ranks all sentences, and all of its own count."""
        student.shows(self.ranks, ideas.sentence_ranks)

    @weight(3)
    def test_images(self, student):
        """A sentence ranks all images."""
        student.shows(self.ranks, ideas.image_ranks)

    @weight(2.5)
    def test_owners(self, student):
        """`owners` says which sentences are true, in any number and order."""
        student.shows(self.ranks, ideas.owners)

    @weight(1.5)
    def test_arguments(self, student):
        """Its arguments are left as they were."""
        student.keeps_arguments(self.ranks, drawn=rankings((2, 5), shuffled=True))
