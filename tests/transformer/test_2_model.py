"""Part 2: the model. Each layer is checked alone, with stand-ins for its parts."""

import numpy as np
from gradescope_utils.autograder_utils.decorators import tags, weight

from autograder.checks import LayerChecks, ids
from autograder.checks.layers import probe
from tests.transformer.ideas_attention import about

ATTENTION = [
    *("MultiHeadAttention", "GroupQueryAttention", "GroupedQueryAttention"),
    *("Attention", "AdditiveAttention", "dot_product_attention"),
]


class CaptionAndImage(LayerChecks):
    inputs = {
        "decoder_input": ("batch", "length", "embed_size"),
        "encoder_output": ("batch", "regions", "embed_size"),
    }
    longest = {"length": 70, "regions": 200}
    forbidden = ATTENTION


def stays_finite(case, outputs, accepted):
    if not all(np.isfinite(y).all() for option in outputs.options for y in option.values()):
        return "Large scores give NaN or infinity: float32's exp is infinite at 89, and 0 at -104."
    return None


@tags("task-2.5", "task-2.6")
class TestHead(CaptionAndImage):
    """Cross-attention head"""

    layer, points = "CrossAttentionHead", 11
    sizes = {"embed_size": [11, 13, 17], "head_size": [5, 6, 7]}
    also = [{"embed_size": 520, "head_size": 130}]

    @weight(1)
    def test_regions(self, student):
        """Each token takes a weighted mean of all the regions."""
        student.shows(probe("values"), about("mask"), self.case())

    @weight(1.25)
    def test_softmax(self, student):
        """The weights are a softmax over the regions."""
        student.shows(probe("values"), about("softmax"), self.case())

    @weight(1.25)
    def test_scale(self, student):
        """The scores are scaled."""
        student.shows(probe("values"), about("scale"), self.case())

    @weight(0.5)
    def test_large_scores(self, student):
        """The output stays finite."""
        case = self.case()
        magnified = {name: 30 * side for name, side in case["inputs"].items()}
        student.obeys(probe("values"), stays_finite, case | {"inputs": magnified})


@tags("task-2.7", "task-2.8")
class TestMultiHead(CaptionAndImage):
    """Multi-head cross-attention"""

    layer, points = "MultiHeadCrossAttention", 10
    sizes = {"embed_size": [30, 42], "num_heads": [2, 3]}
    also = [{"embed_size": 272, "num_heads": 17}, {"embed_size": 9, "num_heads": 1}]
    stand_ins = {"CrossAttentionHead": ["head_size"]}


@tags("task-2.3", "task-2.4")
class TestBlock(CaptionAndImage):
    """Decoder block"""

    layer, points = "DecoderBlock", 14
    sizes = {
        "embed_size": [15, 30],
        "num_heads": [3, 5],
        "ff_dim": [19, 22, 23],
        "dropout_rate": [0.25, 0.3, 0.35],
    }
    also = [{"embed_size": 136, "num_heads": 17, "ff_dim": 2080, "dropout_rate": 0.0}]
    stand_ins = {f"MultiHead{kind}Attention": ["embed_size"] for kind in ("Self", "Cross")}
    biases = True


def sees_the_image_and_no_future(case, moved, accepted):
    if not moved["region"].all():
        return "With your own layers inside, some region of the image does not move some logits."
    if np.tril(moved["token"], -1).any() or not np.diagonal(moved["token"]).all():
        return "With your own layers inside, a position sees a later token, or misses its own."
    return None


def serves_the_provided_code(case, found, accepted):
    if not any(found["projects alone"]):
        return "What the decoder gets is not what `image_projection` gives by itself."
    if not all(found["projects alone"]):
        return "`image_projection` by itself differs from `call`'s projection in one mode."
    if found["saved sizes"] != accepted[0]["saved sizes"]:
        return "`get_config` no longer gives the sizes that the model was made with."
    return None


@tags("task-2.1", "task-2.2")
class TestModel(LayerChecks):
    """Captioning model"""

    layer, points = "ImageCaptioningModel", 10
    sizes = {
        "vocab_size": [13, 14],
        "embed_size": [10, 12],
        "num_heads": [1],
        "num_layers": [1],
        "ff_dim": [9],
        "image_feature_dim": [17, 19],
        "max_length": [11],
        "dropout_rate": [0.25, 0.3, 0.35],
    }
    inputs = {
        "inputs": {
            "image_features": ("batch", "regions", "image_feature_dim"),
            "tokens": ids("batch", "length", below="vocab_size", padded=True),
        }
    }
    longest = {"length": 11, "regions": 200}
    also = [{"embed_size": 136, "image_feature_dim": 2080, "dropout_rate": 0.0}]
    stand_ins = {"CaptionDecoder": ["vocab_size"]}
    forbidden, biases = ATTENTION, True

    @weight(1)
    def test_whole_model(self, student):
        """With your layers inside, it sees the image and no future token, trains and is saved."""
        student.obeys(probe("model.provided"), serves_the_provided_code, self.case())
        whole = probe("model.influence", uses=("2.4", "2.6", "2.8"))
        student.obeys(whole, sees_the_image_and_no_future, self.case())
