"""Part 2: retrieval. Each layer and function is checked without the student's others."""

import numpy as np
from gradescope_utils.autograder_utils.decorators import tags, weight

from autograder.checks import Probe
from tests.probes.cases import example, first, normal, pick
from tests.probes.recurrent_cases import (
    any_reading,
    function,
    language_sizes,
    language_weights,
    layer,
    losses,
    matrix,
    tokens,
)


def embeddings(rng):
    feature_size, joint_size = pick(rng, 13, 17), pick(rng, 5, 6)
    fixture = {"projection": matrix(rng, feature_size, joint_size)}
    inputs = [[normal(rng, batch, feature_size)] for batch in (3, 1)]
    return [{"sizes": {"joint_size": joint_size}, "inputs": i, "fixture": fixture} for i in inputs]


def decoders(rng):
    sizes = language_sizes(rng)
    inputs = [tokens(rng, 3, 3), normal(rng, 2, sizes["state_size"])]
    return [{"sizes": sizes, "inputs": inputs, "fixture": language_weights(rng, **sizes)}]


def encoders(*lengths):
    def cases(rng):
        sizes = language_sizes(rng)
        fixture = language_weights(rng, **sizes, logits=False)
        return [{"sizes": sizes, "inputs": [tokens(rng, *lengths)], "fixture": fixture}]

    return cases


def vectors(unit):
    def rows(rng, count):
        drawn = normal(rng, count, 5, scale=3)
        return drawn / np.linalg.norm(drawn, axis=1, keepdims=True) if unit else drawn

    counts = [(2, 3), (5, 5), (1, 1)]
    return lambda rng: [{"first": rows(rng, n), "second": rows(rng, m)} for n, m in counts]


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
class TestImageEmbedding:
    """Image embedding"""

    @weight(4)
    def test_parts(self, student):
        """It has one linear map, and gives [batch, joint_size]."""
        student.matches(layer("parts", "ImageEmbedding"), drawn=first(embeddings))

    @weight(4)
    def test_values(self, student):
        """It projects the features, and does nothing else."""
        student.matches(layer("values", "ImageEmbedding", of=["vectors"]), drawn=embeddings)

    @weight(2)
    def test_trains(self, student):
        """Every weight gets a gradient, and it runs under tf.function."""
        student.matches(layer("training", "ImageEmbedding"), example(embeddings))
        student.matches(layer("gradients", "ImageEmbedding"), example(embeddings))


@tags("task-2.3")
class TestAutoencoder:
    """The autoencoder's decoder and loss"""

    loss = function("on_tensors", "reconstruction_loss")

    @weight(4)
    def test_parts(self, student):
        """SentenceDecoder has an embedding, an LSTM and a linear map, and gives logits."""
        student.matches(layer("parts", "SentenceDecoder"), example(decoders))

    @weight(6)
    def test_logits(self, student):
        """The logits follow from the tokens and from the sentence's vector."""
        student.matches(layer("values", "SentenceDecoder", of=["logits"]), drawn=decoders)

    @weight(3)
    def test_loss(self, student):
        """reconstruction_loss is the cross-entropy of the targets."""
        student.obeys(self.loss, any_reading, drawn=losses(4, 4, 4))

    @weight(4)
    def test_loss_padding(self, student):
        """Padding adds nothing to the loss, and does not dilute it."""
        student.obeys(self.loss, any_reading, drawn=losses(5, 2, 4))

    @weight(3)
    def test_trains(self, student):
        """Both pass gradients on, and run under tf.function."""
        student.matches(layer("training", "SentenceDecoder"), example(decoders))
        student.matches(layer("gradients", "SentenceDecoder"), example(decoders))
        student.matches(function("training", "reconstruction_loss"), example(losses(3, 2)))


@tags("task-2.4")
class TestEncoder:
    """Sentence encoder"""

    vectors = layer("values", "SentenceEncoder", of=["vectors"])

    @weight(4)
    def test_parts(self, student):
        """It has an embedding and an LSTM, and gives [batch, state_size]."""
        student.matches(layer("parts", "SentenceEncoder"), example(encoders(3, 3)))

    @weight(5)
    def test_values(self, student):
        """A sentence's vector is the last hidden state."""
        student.matches(self.vectors, drawn=encoders(4, 4))

    @weight(5)
    def test_padding(self, student):
        """Padding does not change it."""
        student.matches(self.vectors, drawn=encoders(4, 5, 3))

    @weight(2)
    def test_trains(self, student):
        """Every weight gets a gradient, and it runs under tf.function."""
        student.matches(layer("training", "SentenceEncoder"), example(encoders(3, 2)))


@tags("task-2.5")
class TestSimilarity:
    """Cosine similarity"""

    cosine = function("on_tensors", "cosine_similarity")

    @weight(5)
    def test_unit_vectors(self, student):
        """It compares every row with every row, and is highest where they agree."""
        student.matches(self.cosine, drawn=vectors(unit=True))

    @weight(5)
    def test_any_vectors(self, student):
        """The vectors' lengths do not matter."""
        student.matches(self.cosine, drawn=vectors(unit=False))

    @weight(2)
    def test_trains(self, student):
        """Gradients reach both arguments, and it runs under tf.function."""
        student.matches(function("training", "cosine_similarity"), example(vectors(unit=False)))
        student.matches(function("slopes", "cosine_similarity"), example(vectors(unit=False)))


@tags("task-2.6")
class TestRankingLoss:
    """Ranking loss"""

    loss = function("on_tensors", "ranking_loss")

    @weight(6)
    def test_close_negatives(self, student):
        """Of two pairs, each pays for a wrong match within the margin."""
        student.matches(self.loss, drawn=two_pairs(true=(0.1, 0.5), wrong=(0.5, 0.9)))

    @weight(6)
    def test_hinge(self, student):
        """A wrong match beyond the margin costs nothing, and earns nothing."""
        student.matches(self.loss, drawn=two_pairs(true=(-0.2, 0.9), wrong=(-0.6, 0.7)))

    @weight(3)
    def test_margin(self, student):
        """The margin is the one that is passed in."""
        student.matches(self.loss, drawn=two_pairs((0.1, 0.5), (0.5, 0.9), margin=0.45))
        student.matches(self.loss, example(two_pairs((0.1, 0.4), (0.5, 0.9), margin=0.0)))

    @weight(4)
    def test_batch(self, student):
        """In a larger batch, each negative is judged by itself."""
        student.matches(Probe("recurrent_functions.negatives"), example(close_batch))

    @weight(4)
    def test_same_image(self, student):
        """Neither a pair itself nor another sentence of its image is a negative."""
        student.matches(Probe("recurrent_functions.loss_is_zero"), drawn=repeated_images)

    @weight(2)
    def test_trains(self, student):
        """A gradient reaches the similarities, and it runs under tf.function."""
        student.matches(function("training", "ranking_loss"), example(two_pairs((0, 0), (0, 1))))
        student.matches(function("slopes", "ranking_loss"), example(close_batch))


@tags("task-2.8")
class TestRanks:
    """Average rank"""

    ranks = function("on_arrays", "average_ranks")
    five_each = staticmethod(rankings((2, 5), (3, 5), (7, 5)))

    @weight(6)
    def test_sentences(self, student):
        """An image ranks all sentences from 1, and all five of its own count."""
        student.matches(self.ranks, drawn=self.five_each, view=lambda case, ranks: ranks[0])

    @weight(6)
    def test_images(self, student):
        """A sentence ranks all images from 1."""
        student.matches(self.ranks, drawn=self.five_each, view=lambda case, ranks: ranks[1])

    @weight(3)
    def test_owners(self, student):
        """`owners` says which sentences are true, in any number and order."""
        student.matches(self.ranks, drawn=rankings((3, 2), (4, 5), (5, 1), (2, 150), shuffled=True))

    @weight(2)
    def test_arguments(self, student):
        """Its arguments are left as they were."""
        probe = Probe("recurrent_functions.ranks_arguments")
        student.matches(probe, drawn=rankings((2, 5), shuffled=True))
