"""Part 1: captioning. Each layer and function is checked without the student's others."""

import numpy as np
from gradescope_utils.autograder_utils.decorators import tags, weight

from autograder.checks import Probe
from autograder.checks.cases import example, unrounded
from autograder.checks.layers import probe
from tests.recurrent import ideas_captions as ideas
from tests.recurrent import ideas_layers
from tests.recurrent.cases import END, LANGUAGE_SIZES, CrossEntropyChecks, Layer, function, tokens

WORDS = ["a", "the", "dog", "cat", "runs", "sits", "on", "grass", "red", "ball", "in", "snow"]
STATE = ["hidden state", "cell state"]


def scripts(lengths, max_length, **options):
    """Decoders that would write captions of these lengths, and then END."""
    return lambda rng: [
        {"likeliest": [*rng.integers(4, 20, n).tolist(), END], "max_length": max_length} | options
        for n in lengths
    ]


def captioned(*reference_counts):
    def sentence(rng):
        return " ".join(rng.choice(WORDS, rng.integers(3, 7), replace=False))

    return lambda rng: [
        {
            "captions": [sentence(rng) for _ in reference_counts],
            "references": [[sentence(rng) for _ in range(n)] for n in reference_counts],
        }
        for _ in range(6)
    ]


def maps(rng):
    return [
        {"height": height, "width": width, "corners": rng.permutation([1, 2, 3, 5]).tolist()}
        for height, width in [(224, 224), (56, 84)]
    ]


@tags("task-1.2")
class TestInitialState(Layer):
    """LSTM decoder"""

    layer, points = "InitialState", 8
    sizes, inputs, outputs = {"state_size": [5, 6]}, {"features": ("batch", 13)}, STATE


@tags("task-1.2")
class TestDecoder(Layer):
    layer, points = "LSTMDecoder", 14
    sizes, steps = LANGUAGE_SIZES, "length"
    inputs = {"tokens": tokens(padded=False), "state": [("batch", "state_size")] * 2}
    outputs, trained_on = ["logits", STATE], ["logits"]

    @weight(2)
    def test_steps(self, student):
        """LSTMDecoder carries its state from each token to the next, and returns the last."""
        student.shows(probe("wiring"), ideas_layers.carrying, drawn=self.sentences)


@tags("task-1.2")
class TestLoss(CrossEntropyChecks):
    name = "caption_loss"


@tags("task-1.4")
class TestGreedy:
    """Greedy and sampled captions"""

    scripted = function("scripted_caption", "greedy_caption")
    followed = function("followed_caption", "greedy_caption")

    @weight(2)
    def test_values(self, student):
        """greedy_caption writes exactly the task's captions."""
        student.matches(self.scripted, drawn=scripts([3, 0, 6], 9, lead=0.5, offset=-4.0))
        student.matches(self.scripted, example(scripts([70], 60)), drawn=scripts([4, 7], 4))

    @weight(2)
    def test_choice(self, student):
        """greedy_caption takes the likeliest token."""
        student.shows(self.followed, ideas.of("greedy_caption", ideas.likeliest))

    @weight(2)
    def test_feeding(self, student):
        """greedy_caption feeds START, and then each token and state back."""
        student.shows(self.followed, ideas.of("greedy_caption", ideas.feeding))

    @weight(2)
    def test_stopping(self, student):
        """greedy_caption stops at END, and returns the words alone."""
        student.shows(self.followed, ideas.of("greedy_caption", ideas.stopping))

    @weight(1)
    def test_length(self, student):
        """greedy_caption stops at max_length tokens."""
        student.shows(self.followed, ideas.of("greedy_caption", ideas.limit))


@tags("task-1.4")
class TestSampling:
    scripted = function("scripted_caption", "sample_caption")
    followed = function("followed_caption", "sample_caption")

    @weight(2)
    def test_values(self, student):
        """Where one token is certain, sample_caption writes exactly the task's captions."""
        student.matches(self.scripted, drawn=scripts([3, 0, 6], 9))
        student.matches(self.scripted, drawn=scripts([4, 7], 4))

    @weight(2)
    def test_feeding(self, student):
        """sample_caption feeds START, and then each token and state back."""
        student.shows(self.followed, ideas.of("sample_caption", ideas.feeding))

    @weight(2)
    def test_stopping(self, student):
        """sample_caption stops at END, and returns the words alone."""
        student.shows(self.followed, ideas.of("sample_caption", ideas.stopping))

    @weight(1)
    def test_length(self, student):
        """sample_caption stops at max_length tokens."""
        student.shows(self.followed, ideas.of("sample_caption", ideas.limit))

    @weight(4)
    def test_distribution(self, student):
        """sample_caption draws from the softmax of the logits."""
        student.shows(self.followed, ideas.of("sample_caption", ideas.distribution), always=True)


@tags("task-1.5")
class TestBleu:
    """Best-of-five BLEU"""

    bleu, by_table = Probe("tasks.best_bleu"), Probe("tasks.scored_by_table")

    @weight(2)
    def test_values(self, student):
        """The score is exactly the task's."""
        alike = {"captions": ["a dog", "a dog", ""], "references": [["a dog"], ["a cat"], ["a"]]}
        last_is_best = {"captions": ["a dog"], "references": [["a cat"] * 6 + ["a dog"]]}
        student.matches(self.bleu, alike, last_is_best, drawn=captioned(5, 2, 6, 5))
        many = {"captions": ["the cat"] * 1199 + ["a"], "references": [["a dog"]] * 1200}
        student.obeys(self.bleu, unrounded, many)

    @weight(2.5)
    def test_asking(self, student):
        """Each caption is scored against each of its own references, one at a time."""
        student.shows(self.by_table, ideas.asking)

    @weight(3)
    def test_best(self, student):
        """An image's score is that of its best reference."""
        student.shows(self.by_table, ideas.best)

    @weight(2.5)
    def test_mean(self, student):
        """The result is the mean over the images."""
        student.shows(self.by_table, ideas.over_images)


@tags("task-1.6")
class TestAttention(Layer):
    """Attention"""

    layer, points = "AdditiveAttention", 15
    sizes, steps, wired = {"attention_size": [6, 7]}, "length", False
    inputs = {"queries": ("batch", "length", 9), "regions": ("batch", "regions", 11)}
    outputs, trained_on = ["contexts", "weights"], ["contexts"]

    @weight(2.5)
    def test_scores(self, student):
        """A score is additive, with a tanh."""
        student.shows(probe("values"), ideas_layers.scores, self.case())

    @weight(2.5)
    def test_weights(self, student):
        """The weights are the softmax of the scores, over the regions."""
        student.shows(probe("values"), ideas_layers.softmax, self.case())

    @weight(2.5)
    def test_contexts(self, student):
        """A context is the weighted sum of the regions."""
        student.shows(probe("values"), ideas_layers.contexts, self.case())


@tags("task-1.6")
class TestAttentionDecoder(Layer):
    layer, points = "AttentionDecoder", 15
    sizes, steps = LANGUAGE_SIZES | {"attention_size": [8]}, "length"
    inputs = TestDecoder.inputs | {"regions": ("batch", "regions", 5)}
    outputs, trained_on = ["logits", STATE, "weights"], ["logits"]
    stand_ins = {"AdditiveAttention": [("regions", 2), ("regions", 1)]}

    @weight(1.5)
    def test_steps(self, student):
        """AttentionDecoder carries its state from each token to the next, and returns the last."""
        student.shows(probe("wiring"), ideas_layers.carrying, drawn=self.sentences)

    @weight(1.5)
    def test_queries(self, student):
        """Each step has a query and a context of its own."""
        student.shows(probe("wiring"), ideas_layers.queries, drawn=self.sentences)


@tags("task-1.7")
class TestPicture:
    """Attention pictures"""

    picture = function("on_arrays", "attention_picture")

    @weight(2)
    def test_values(self, student):
        """The picture is exactly the task's, away from the cells' edges."""
        student.matches(Probe("tasks.brightness"), drawn=maps)

    @weight(2)
    def test_form(self, student):
        """The picture has the image's shape, whatever that is, and the arguments are unchanged."""
        student.shows(self.picture, ideas.picture_form)
        case = {"image": np.full((7, 7, 3), 0.5), "weights": np.linspace(0, 2 / 49, 49, dtype="f")}
        student.keeps_arguments(self.picture, case)

    @weight(3)
    def test_brightness(self, student):
        """Each channel is multiplied by the weights, with the largest weight counting as 1."""
        student.shows(self.picture, ideas.brightness)

    @weight(3)
    def test_places(self, student):
        """The weights fill the grid row after row."""
        student.shows(self.picture, ideas.places)
