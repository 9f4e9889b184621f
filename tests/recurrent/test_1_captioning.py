"""Part 1: captioning. Each layer and function is checked without the student's others."""

from gradescope_utils.autograder_utils.decorators import tags, weight

from autograder.checks import Probe
from tests.probes.cases import example, first, normal, pick, unrounded
from tests.probes.recurrent_cases import (
    END,
    any_reading,
    function,
    language_sizes,
    language_weights,
    layer,
    losses,
    matrix,
    tokens,
)

WORDS = ["a", "the", "dog", "cat", "runs", "sits", "on", "grass", "red", "ball", "in", "snow"]


def states(rng):
    feature_size, state_size = pick(rng, 13, 17), pick(rng, 5, 6)
    fixture = {half: matrix(rng, feature_size, state_size) for half in ("hidden", "cell")}
    sizes = {"state_size": state_size}
    inputs = [[normal(rng, batch, feature_size)] for batch in (3, 1)]
    return [{"sizes": sizes, "inputs": given, "fixture": fixture} for given in inputs]


def decoders(rng):
    """Whole captions, as in training, then one token, as in generation."""
    sizes = language_sizes(rng)
    fixture = language_weights(rng, **sizes)
    inputs = [
        [tokens(rng, *lengths), [normal(rng, len(lengths), sizes["state_size"]) for _ in "hc"]]
        for lengths in [(3, 3), (1,)]
    ]
    return [{"sizes": sizes, "inputs": given, "fixture": fixture} for given in inputs]


def attentions(rng):
    query_size, region_size, size = 9, pick(rng, 11, 13), pick(rng, 6, 7)
    fixture = {
        "query": matrix(rng, query_size, size),
        "region": matrix(rng, region_size, size),
        "v": normal(rng, size),
    }
    inputs = [
        [normal(rng, batch, length, query_size), normal(rng, batch, regions, region_size)]
        for batch, length, regions in [(2, 3, 5), (1, 1, 4)]
    ]
    return [{"sizes": {"attention_size": size}, "inputs": i, "fixture": fixture} for i in inputs]


def attention_decoders(rng):
    cases = decoders(rng)
    sizes = cases[0]["sizes"] | {"attention_size": 8}
    fixture = cases[0]["fixture"] | {"contexts": matrix(rng, 5, 4 * sizes["state_size"])}
    inputs = [[*case["inputs"], normal(rng, len(case["inputs"][0]), 4, 5)] for case in cases]
    return [{"sizes": sizes, "inputs": given, "fixture": fixture} for given in inputs]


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


def maps(height, width):
    return lambda rng: [
        {"height": height, "width": width, "corners": rng.permutation([1, 2, 3, 5]).tolist()}
    ]


def in_any_place(case, factors):
    return sorted(factors)


def dimmest_first(case, factors):
    return sorted(range(4), key=lambda corner: sum(factors[corner]))


@tags("task-1.2")
class TestDecoder:
    """LSTM decoder"""

    @weight(3)
    def test_state_parts(self, student):
        """InitialState gives a hidden and a cell state, from one linear map or two."""
        student.matches(layer("parts", "InitialState"), drawn=first(states))

    @weight(4)
    def test_state_values(self, student):
        """Both halves of the state are plain projections of the image."""
        student.matches(
            layer("values", "InitialState", of=["hidden state", "cell state"]), drawn=states
        )

    @weight(3)
    def test_decoder_parts(self, student):
        """LSTMDecoder has an embedding, an LSTM and a linear map, and gives logits and a state."""
        student.matches(layer("parts", "LSTMDecoder"), example(decoders))

    @weight(5)
    def test_logits(self, student):
        """The logits follow from the tokens and from the state that was passed in."""
        student.matches(layer("values", "LSTMDecoder", of=["logits"]), drawn=decoders)

    @weight(3)
    def test_next_state(self, student):
        """The state that it returns is the one after the last token."""
        probe = layer("values", "LSTMDecoder", of=["hidden state", "cell state"])
        student.matches(probe, drawn=first(decoders))

    @weight(4)
    def test_loss(self, student):
        """caption_loss is the cross-entropy of the targets."""
        student.obeys(function("on_tensors", "caption_loss"), any_reading, drawn=losses(4, 4, 4))

    @weight(4)
    def test_loss_padding(self, student):
        """Padding adds nothing to the loss, and does not dilute it."""
        student.obeys(function("on_tensors", "caption_loss"), any_reading, drawn=losses(5, 2, 4))

    @weight(4)
    def test_trains(self, student):
        """All three pass gradients on, and run under tf.function."""
        student.matches(layer("training", "InitialState"), example(states))
        student.matches(layer("training", "LSTMDecoder"), example(decoders))
        student.matches(function("training", "caption_loss"), example(losses(3, 2)))
        student.matches(layer("gradients", "InitialState"), drawn=first(states))
        student.matches(layer("gradients", "LSTMDecoder"), example(decoders))


@tags("task-1.4")
class TestWriting:
    """Greedy and sampled captions"""

    greedy = function("scripted_caption", "greedy_caption")
    sample = function("scripted_caption", "sample_caption")

    @weight(6)
    def test_greedy(self, student):
        """greedy_caption takes the likeliest token each time, up to END."""
        student.matches(self.greedy, drawn=scripts([3, 0, 6], 9, lead=0.5, offset=-4.0))

    @weight(3)
    def test_greedy_length(self, student):
        """It stops at max_length tokens."""
        student.matches(self.greedy, example(scripts([70], 60)), drawn=scripts([4, 7], 4))

    @weight(4)
    def test_sample(self, student):
        """sample_caption feeds back what it draws, up to END."""
        student.matches(self.sample, drawn=scripts([3, 0, 6], 9))

    @weight(2)
    def test_sample_length(self, student):
        """It too stops at max_length tokens."""
        student.matches(self.sample, drawn=scripts([4, 7], 4))

    @weight(5)
    def test_distribution(self, student):
        """It draws from the softmax of the logits."""
        student.matches(Probe("recurrent_functions.draws"), {"max_length": 500})


@tags("task-1.5")
class TestBleu:
    """Best-of-five BLEU"""

    bleu = Probe("recurrent_functions.best_bleu")

    @weight(5)
    def test_mean(self, student):
        """It is the mean over the images, each caption against its own reference."""
        alike = {"captions": ["a dog", "a dog", ""], "references": [["a dog"], ["a cat"], ["a"]]}
        student.matches(self.bleu, alike, drawn=captioned(1, 1, 1))
        many = {"captions": ["the cat"] * 1199 + ["a"], "references": [["a dog"]] * 1200}
        student.obeys(self.bleu, unrounded, many)

    @weight(5)
    def test_best(self, student):
        """An image's score is that of its best reference, taken alone."""
        last_is_best = {"captions": ["a dog"], "references": [["a cat"] * 6 + ["a dog"]]}
        student.matches(self.bleu, last_is_best, drawn=captioned(5))
        student.matches(self.bleu, drawn=captioned(5, 2, 6, 5))


@tags("task-1.6")
class TestAttention:
    """Attention"""

    @weight(4)
    def test_parts(self, student):
        """AdditiveAttention has W, U and v, and gives contexts and weights."""
        student.matches(layer("parts", "AdditiveAttention"), drawn=first(attentions))

    @weight(5)
    def test_weights(self, student):
        """The weights are the softmax, over the regions, of the additive scores."""
        student.matches(layer("values", "AdditiveAttention", of=["weights"]), drawn=attentions)

    @weight(4)
    def test_contexts(self, student):
        """A context is the weighted sum of the regions."""
        student.matches(layer("values", "AdditiveAttention", of=["contexts"]), drawn=attentions)

    @weight(4)
    def test_decoder_parts(self, student):
        """AttentionDecoder's LSTM reads an embedding and a context side by side."""
        student.matches(layer("parts", "AttentionDecoder"), example(attention_decoders))

    @weight(6)
    def test_logits(self, student):
        """Each step has a context of its own, and the logits follow from it."""
        probe = layer("values", "AttentionDecoder", of=["logits"])
        student.matches(probe, drawn=attention_decoders)

    @weight(3)
    def test_state_and_weights(self, student):
        """It returns the state after the last token, and every step's weights."""
        probe = layer("values", "AttentionDecoder", of=["hidden state", "cell state", "weights"])
        student.matches(probe, drawn=first(attention_decoders))

    @weight(4)
    def test_trains(self, student):
        """Both layers pass gradients on, and run under tf.function."""
        student.matches(layer("training", "AdditiveAttention"), example(attentions))
        student.matches(layer("training", "AttentionDecoder"), example(attention_decoders))
        student.matches(layer("gradients", "AdditiveAttention"), drawn=first(attentions))
        student.matches(layer("gradients", "AttentionDecoder"), example(attention_decoders))


@tags("task-1.7")
class TestPicture:
    """Attention pictures"""

    brightness = Probe("recurrent_functions.brightness")

    @weight(3)
    def test_form(self, student):
        """The picture has the image's shape, whatever that is, and the arguments are unchanged."""
        student.matches(Probe("recurrent_functions.picture_form"), drawn=maps(28, 42))

    @weight(4)
    def test_brightness(self, student):
        """Each channel is multiplied by the weights, with the largest weight counting as 1."""
        student.matches(self.brightness, drawn=maps(224, 224), view=in_any_place)

    @weight(3)
    def test_places(self, student):
        """The weights fill the grid row after row."""
        student.matches(self.brightness, drawn=maps(224, 224), view=dimmest_first)
