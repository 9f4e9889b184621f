"""Part 2: the model. Each layer is checked alone, with stand-ins for its parts."""

import numpy as np
from gradescope_utils.autograder_utils.decorators import tags, weight

from autograder.checks import Probe
from tests.probes.cases import each, example, first, kernel, normal, pick

MOVED = 1e-5
signature = Probe("layers.signature")


def norms(rng, size, count):
    """Gains and shifts that are far from neutral, so that a missing or shared norm shows."""
    return [
        [normal(rng, size, scale=0.3, mean=1), normal(rng, size, scale=0.3)] for _ in range(count)
    ]


def cases_of(rng, sizes, fixture, shapes=((2, 7, 8), (4, 8, 7), (1, 7, 7), (1, 1, 53))):
    """Inputs of several (batch, length, regions). No layer's own size is among those numbers."""
    width = sizes["embed_size"]
    return [
        {
            "sizes": sizes,
            "inputs": {
                "caption": normal(rng, batch, length, width),
                "image": normal(rng, batch, regions, width),
            },
            "fixture": fixture,
        }
        for batch, length, regions in shapes
    ]


def heads(rng):
    embed_size, head_size = pick(rng, 11, 13, 17), pick(rng, 3, 5, 6)
    maps = [kernel(rng, embed_size, head_size) for _ in range(3)]
    return cases_of(rng, {"embed_size": embed_size, "head_size": head_size}, {"maps": maps})


def multi_heads(rng):
    found = []
    for embed_size, num_heads in [
        pick(rng, (15, 5), (18, 6)),
        pick(rng, (10, 2), (12, 2), (15, 3)),
    ]:
        sizes = {"embed_size": embed_size, "num_heads": num_heads}
        found += cases_of(rng, sizes, {"mixer": kernel(rng, embed_size, embed_size)})
    return [found[0], found[6], found[5], found[7]]


def one_head(rng):
    return cases_of(rng, {"embed_size": 9, "num_heads": 1}, {"mixer": kernel(rng, 9, 9)})[:1]


def blocks(rng):
    (embed_size, num_heads), ff_dim = pick(rng, (15, 3), (15, 5), (18, 3)), pick(rng, 19, 22, 23)
    sizes = {
        "embed_size": embed_size,
        "num_heads": num_heads,
        "ff_dim": ff_dim,
        "dropout_rate": pick(rng, 0.25, 0.3, 0.35),
    }
    dense = [kernel(rng, embed_size, ff_dim), kernel(rng, ff_dim, embed_size)]
    dense += [normal(rng, ff_dim, scale=0.3), normal(rng, embed_size, scale=0.3)]
    dense[2][0] += 8  # past where a capped ReLU stops
    return cases_of(rng, sizes, {"dense": dense, "norms": norms(rng, embed_size, 3)})


def models(rng):
    embed_size, feature_size, vocab_size = pick(rng, 10, 12), pick(rng, 17, 19), pick(rng, 13, 14)
    sizes = {
        "vocab_size": vocab_size,
        "embed_size": embed_size,
        "num_heads": 1,
        "num_layers": 1,
        "ff_dim": 9,
        "image_feature_dim": feature_size,
        "max_length": 11,
        "dropout_rate": pick(rng, 0.25, 0.3, 0.35),
    }
    dense = [kernel(rng, feature_size, embed_size), normal(rng, embed_size, scale=0.3)]
    fixture = {"dense": dense, "norms": norms(rng, embed_size, 1)}
    found = []
    for batch, length in [(2, 5), (3, 11), (1, 1)]:
        tokens = rng.integers(2, vocab_size, (batch, length), dtype=np.int32)
        tokens[1:, -2:] = 0  # padding
        inputs = {"caption": tokens, "image": normal(rng, batch, 7, feature_size)}
        found.append({"sizes": sizes, "inputs": inputs, "fixture": fixture})
    return found


def large(cases):
    """Fixed cases with more rows, tokens and regions than the trainer's batches have."""
    case, rng = example(cases), np.random.default_rng(0)
    caption, image = case["inputs"].values()

    def inputs(batch, length, regions):
        return {
            "caption": np.resize(caption, (batch, length, *caption.shape[2:])),
            "image": normal(rng, batch, regions, image.shape[-1]),
        }

    longest = case["sizes"].get("max_length", 70)
    return [case | {"inputs": inputs(*shape)} for shape in [(1, longest, 200), (130, 1, 2)]]


def magnified(case):
    return case | {"inputs": {name: 30 * side for name, side in case["inputs"].items()}}


def stays_finite(case, outputs, accepted):
    if not all(np.isfinite(output).all() for output in outputs.options):
        return "Large scores give NaN or infinity. What does exp do to a score of 100, in float32?"
    return None


def without_dropout(cases):
    return lambda rng: [{"sizes": cases(rng)[0]["sizes"] | {"dropout_rate": 0.0}}]


def sees_every_region(case, moved, accepted):
    if not (moved["region"] > MOVED).all():
        region, position = np.argwhere(~(moved["region"] > MOVED))[0]
        return f"Changing region {region} does not change the output at position {position}."
    return sees_no_future(case, moved, accepted)


def sees_no_future(case, moved, accepted):
    for token, position in np.argwhere(~(moved["token"] <= MOVED)):
        if position < token:
            return f"Changing token {token} changes the output at the earlier position {position}."
    if not (np.diagonal(moved["token"]) > MOVED).all():
        return "Changing a token does not change the output at its own position."
    return None


def drops_in_training_only(case, moved, accepted):
    if not moved["inference"] <= MOVED:
        return "Two calls with training=False give different outputs."
    if not moved["default"] <= MOVED:
        return "Leaving out `training` is not the same as training=False."
    if not moved["training"] > MOVED:
        return "training=True gives the same output as training=False."
    return None


class Layer:
    """The probes of one layer, as attributes: `head.values` is `layers.values` on a head."""

    def __init__(self, name):
        self.name = name

    def __getattr__(self, probe):
        return Probe(f"layers.{probe}", layer=self.name)

    def check_interface(self, student, cases):
        student.matches(self.shape, drawn=cases)
        student.keeps_signatures(signature, f"{self.name}.__init__", f"{self.name}.call")


head, multi_head = Layer("CrossAttentionHead"), Layer("MultiHeadCrossAttention")
block, model = Layer("DecoderBlock"), Layer("ImageCaptioningModel")


@tags("task-2.5", "task-2.6")
class TestHead:
    """Cross-attention head"""

    @weight(2)
    def test_shape(self, student):
        """It keeps its signatures, and gives [batch, length, head_size] for any sizes."""
        head.check_interface(student, heads)

    @weight(1.5)
    def test_parts(self, student):
        """It has three linear maps from embed_size to head_size."""
        student.matches(head.parts, drawn=first(heads))
        student.matches(head.capacity, {"sizes": {"embed_size": 520, "head_size": 130}})

    @weight(1.5)
    def test_sees_every_region(self, student):
        """Every token sees every region of the image."""
        student.obeys(head.influence, sees_every_region, drawn=first(heads))

    @weight(4)
    def test_values(self, student):
        """Its values, and the gradients through it, follow the formula."""
        student.matches(head.values, drawn=each(heads, training=True))
        student.matches(head.input_gradients, drawn=first(heads))
        student.matches(head.values, *large(heads))
        student.obeys(head.values, stays_finite, magnified(example(heads)))

    @weight(2)
    def test_trains(self, student):
        """Every weight gets a gradient, and it runs under tf.function."""
        student.matches(head.training, example(heads))


@tags("task-2.7", "task-2.8")
class TestMultiHead:
    """Multi-head cross-attention"""

    @weight(2)
    def test_shape(self, student):
        """It keeps its signatures, and gives [batch, length, embed_size] for any sizes."""
        multi_head.check_interface(student, multi_heads)

    @weight(2)
    def test_parts(self, student):
        """It has num_heads heads that share out embed_size, and one output projection."""
        student.matches(multi_head.parts, drawn=lambda rng: multi_heads(rng)[:2])
        student.matches(multi_head.capacity, {"sizes": {"embed_size": 272, "num_heads": 17}})

    @weight(4)
    def test_values(self, student):
        """The heads' outputs are joined and projected, and gradients pass back through them."""
        student.matches(multi_head.values, drawn=each(multi_heads, training=True))
        student.matches(multi_head.values, *large(multi_heads), drawn=one_head)
        student.matches(multi_head.input_gradients, drawn=lambda rng: multi_heads(rng)[2:3])

    @weight(2)
    def test_trains(self, student):
        """Every weight gets a gradient, and it runs under tf.function."""
        student.matches(multi_head.training, example(multi_heads))


@tags("task-2.3", "task-2.4")
class TestBlock:
    """Decoder block"""

    @weight(2)
    def test_shape(self, student):
        """It keeps its signatures, and gives [batch, length, embed_size] for any sizes."""
        block.check_interface(student, blocks)

    @weight(2)
    def test_parts(self, student):
        """It has two attention layers, two Dense layers and three norms."""
        student.matches(block.parts, drawn=first(blocks))
        sizes = {"embed_size": 136, "num_heads": 17, "ff_dim": 2080, "dropout_rate": 0.1}
        student.matches(block.capacity, {"sizes": sizes})

    @weight(1.5)
    def test_masking(self, student):
        """Every token sees every region, and no later token."""
        student.obeys(block.influence, sees_every_region, drawn=first(blocks))

    @weight(3.5)
    def test_values(self, student):
        """The sublayers come in order, each with its residual connection and its norm."""
        student.matches(block.values, drawn=each(blocks, training=False))
        student.matches(block.values, *large(blocks))

    @weight(1.5)
    def test_modes(self, student):
        """Dropout acts in training, and only then."""
        student.obeys(block.modes, drops_in_training_only, example(blocks))
        student.matches(block.dropout_rates, drawn=without_dropout(blocks))

    @weight(1.5)
    def test_training_values(self, student):
        """In training, each sublayer has dropout at dropout_rate, and gradients pass through."""
        student.matches(block.values, drawn=first(blocks, training=True))
        student.matches(block.input_gradients, drawn=first(blocks))

    @weight(2)
    def test_trains(self, student):
        """Every weight gets a gradient, and it runs under tf.function."""
        student.matches(block.training, example(blocks))


@tags("task-2.1", "task-2.2")
class TestModel:
    """Captioning model"""

    @weight(1.5)
    def test_shape(self, student):
        """It keeps its signatures, and gives logits [batch, length, vocab_size]."""
        model.check_interface(student, models)

    @weight(1.5)
    def test_parts(self, student):
        """Besides the decoder, it has one Dense layer and one norm."""
        student.matches(model.parts, drawn=first(models))
        sizes = example(models)["sizes"] | {"embed_size": 136, "image_feature_dim": 2080}
        student.matches(model.capacity, {"sizes": sizes})

    @weight(2)
    def test_projection(self, student):
        """`image_projection` is a Dense layer, then dropout, then a norm."""
        student.matches(model.projection, drawn=first(models, training=False))
        student.matches(model.projection, drawn=first(models, training=True))
        student.matches(model.dropout_rates, drawn=without_dropout(models))

    @weight(1.5)
    def test_values(self, student):
        """The decoder gets the tokens and the projected image, and its logits are the result."""
        student.matches(model.values, *large(models), drawn=models)

    @weight(1)
    def test_training_values(self, student):
        """In training, dropout acts in both parts, and gradients pass through both."""
        student.matches(model.values, drawn=first(models, training=True))
        student.matches(model.input_gradients, drawn=first(models))

    @weight(1.5)
    def test_trains(self, student):
        """Every weight gets a gradient, and it runs under tf.function."""
        student.matches(model.training, example(models))

    @weight(1)
    def test_whole_model(self, student):
        """With your layers inside, it sees the image and no future token, trains and is saved."""
        whole = Probe("layers.whole_model_influence", uses=("2.4", "2.6", "2.8"), layer=model.name)
        student.obeys(whole, sees_every_region, example(models))
        student.matches(model.saved_sizes, example(models))
