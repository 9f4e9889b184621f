"""The TensorFlow contestants of races.py."""

import sys
from functools import partial
from itertools import islice
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "reference"))

import src  # noqa: F401  (sets TensorFlow's CPU options, for every contestant alike)

# isort: split

import keras
import numpy as np
import races_shared as sizes
import tensorflow as tf
from races_shared import Work

from src.data.data_loader import load_dataset
from src.data.encoders import pretrained_encoder
from src.generation.beam_search import BeamSearchDecoder
from src.models.model import ImageCaptioningModel
from src.preprocessing.preprocess import CaptionTokenizer
from src.training.plain import Examples
from src.training.run import Settings
from src.tuned.cached_beam_search import CachedBeamSearch
from src.tuned.compiled import CompiledModel
from src.tuned.learner import Learner
from src.tuned.trainer import ImageBatches
from src.workspace import FLICKR8K

rng = np.random.default_rng(0)
PIXELS = rng.integers(0, 256, (32, 224, 224, 3), np.uint8)
FEATURES = rng.random((sizes.IMAGES_IN_BATCH, sizes.REGIONS, sizes.FEATURES), np.float32)
DATASET = load_dataset(FLICKR8K)
TOKENIZER = CaptionTokenizer(sizes.VOCAB, min_word_freq=1)
TOKENIZER.fit(DATASET.train)


def new_model() -> ImageCaptioningModel:
    model = ImageCaptioningModel(sizes.VOCAB, sizes.EMBED, sizes.HEADS, sizes.LAYERS, sizes.FF)
    model((tf.constant(FEATURES[:1]), tf.ones((1, 2), tf.int32)))
    return model


def endless_model() -> ImageCaptioningModel:
    model = new_model()
    model.decoder.word_bias.assign(tf.one_hot(sizes.END, sizes.VOCAB, on_value=-50.0))
    return model


def resnet() -> Work:
    encoder = pretrained_encoder("resnet50")
    encode, batches = encoder.load(), np.split(PIXELS, len(PIXELS) // encoder.batch_size)
    return lambda: sum(len(encode(batch)["grid"]) for batch in batches)


def keras_predict() -> Work:
    network = keras.applications.ResNet50(include_top=False, weights=None)
    prepare = keras.applications.resnet50.preprocess_input
    return lambda: len(network.predict(prepare(PIXELS.astype(np.float32)), verbose=0))


def trainer() -> Work:
    """Real captions, read from the disk. All 49 regions, as the others have: the default has 16."""
    settings = Settings(
        embed_size=sizes.EMBED, num_heads=sizes.HEADS, num_layers=sizes.LAYERS, ff_dim=sizes.FF
    )
    batches = ImageBatches(Examples(DATASET.train, TOKENIZER, settings), DATASET.features, 16)
    learner = Learner(settings, sizes.VOCAB, DATASET.features, 1000, tf.distribute.get_strategy())

    def epoch() -> int:
        """Its first 40 batches, which come in a random order."""
        for batch in islice(batches.shuffled(np.random.default_rng(0)), 40):
            learner.train_step(batch)
        return 40 * batches.size * batches.tokens.shape[1]

    return epoch


def handout_trainer() -> Work:
    """A compiled step on captions padded to 40, each with its own copy of the image."""
    model, optimizer = new_model(), keras.optimizers.Adam()
    features = tf.constant(FEATURES[: sizes.CAPTIONS_IN_BATCH])
    texts = [texts[0] for texts in DATASET.train.values()][: sizes.CAPTIONS_IN_BATCH]
    tokens = tf.constant(TOKENIZER.pad_sequences([TOKENIZER.encode(text) for text in texts]))

    @tf.function
    def step(features: tf.Tensor, tokens: tf.Tensor) -> int:
        mask = tf.cast(tokens[:, 1:] != sizes.PAD, tf.float32)
        with tf.GradientTape() as tape:
            logits = model((features, tokens[:, :-1]), training=True)
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(tokens[:, 1:], logits)
            loss = tf.reduce_sum(losses * mask) / tf.reduce_sum(mask)
        weights = model.trainable_weights
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
        return len(tokens)

    return lambda: int(step(features, tokens))


class BeamByBeam(BeamSearchDecoder):
    """Asks the decoder about one beam at a time, as the handout's steps do."""

    def _get_next_tokens(
        self, sequences: tf.Tensor, image_features: tf.Tensor, k: int
    ) -> tuple[np.ndarray, np.ndarray]:
        ask = super()._get_next_tokens
        answers = [ask(tf.constant([ids]), image_features, k) for ids in sequences.numpy().tolist()]
        tokens, scores = zip(*answers, strict=True)
        return np.vstack(tokens), np.vstack(scores)


def plain_search(compile_model: bool) -> Work:
    model = CompiledModel(endless_model()) if compile_model else endless_model()
    search = BeamByBeam(model, TOKENIZER, sizes.BEAMS, sizes.STEPS)
    return lambda: len([search.decode(tf.constant(FEATURES[:1]))])


def cached_search(images: int) -> Work:
    search = CachedBeamSearch(endless_model(), TOKENIZER, sizes.BEAMS, sizes.STEPS)
    return lambda: len(search.decode_all(FEATURES[:images]))


if __name__ == "__main__":
    tf.config.threading.set_intra_op_parallelism_threads(sizes.THREADS)
    tf.config.threading.set_inter_op_parallelism_threads(sizes.THREADS)
    sizes.serve(
        {
            "resnet": resnet,
            "keras_predict": keras_predict,
            "trainer": trainer,
            "handout_trainer": handout_trainer,
            "beam_by_beam_eager": partial(plain_search, False),
            "beam_by_beam_compiled": partial(plain_search, True),
            "cached_alone": partial(cached_search, 1),
            "cached_batch": partial(cached_search, sizes.IMAGES_IN_BATCH),
        }
    )
