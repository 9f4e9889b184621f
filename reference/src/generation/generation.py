"""From an image's features to a caption. Task 4.1 is to read `greedy_decode`."""

from typing import Any

import numpy as np
import tensorflow as tf

from src import hyperparameters as hp
from src.eager import eagerly
from src.generation.beam_search import BeamSearchDecoder
from src.preprocessing.preprocess import CaptionTokenizer
from src.tuned.compiled import compiled


def greedy_decode(
    model: Any, image_features: tf.Tensor, tokenizer: CaptionTokenizer, max_length: int = 40
) -> str:
    """Write a caption by always taking the likeliest next word.

    image_features: [1, regions, image_feature_dim], or one image's [regions, image_feature_dim]
    """
    end = tokenizer.word2idx[tokenizer.END_TOKEN]
    projected = model.image_projection(as_batch(image_features), training=False)

    ids = [tokenizer.word2idx[tokenizer.START_TOKEN]]
    for _ in range(max_length):
        logits = model.decoder(tf.constant([ids]), projected, training=False)  # [1, length, vocab]
        likeliest = int(np.argmax(logits[0, -1]))  # the last position predicts the next word
        if likeliest == end:
            break
        ids.append(likeliest)
    return tokenizer.decode(ids)


@eagerly()
def generate_caption(
    model: Any,
    image_features: tf.Tensor,
    tokenizer: CaptionTokenizer,
    method: str = "beam",
    beam_width: int = hp.BEAM_WIDTH,
    max_length: int = hp.MAX_LENGTH,
    length_penalty: float = hp.LENGTH_PENALTY,
) -> str:
    """Return one image's caption, by "greedy" decoding or by your "beam" search."""
    if method == "greedy":
        return greedy_decode(compiled(model), image_features, tokenizer, max_length)
    if method == "beam":
        search = BeamSearchDecoder(
            compiled(model), tokenizer, beam_width, max_length, length_penalty
        )
        return search.decode(as_batch(image_features))[0][0]
    raise ValueError(f"method must be 'greedy' or 'beam', not {method!r}")


@eagerly()
def compare_decoding_methods(
    model: Any,
    image_features: tf.Tensor,
    tokenizer: CaptionTokenizer,
    beam_width: int = hp.BEAM_WIDTH,
    max_length: int = hp.MAX_LENGTH,
    length_penalty: float = hp.LENGTH_PENALTY,
) -> dict[str, Any]:
    """Return {"greedy": caption, "beam": [(caption, score), ...]} for one image."""
    search = BeamSearchDecoder(compiled(model), tokenizer, beam_width, max_length, length_penalty)
    return {
        "greedy": greedy_decode(compiled(model), image_features, tokenizer, max_length),
        "beam": [(text, float(score)) for text, score in search.decode(as_batch(image_features))],
    }


def as_batch(image_features: tf.Tensor) -> tf.Tensor:
    """Return one image's features as float32 [1, regions, image_feature_dim]."""
    features = np.asarray(image_features, np.float32)
    if features.ndim < 2 or features.shape[:-2] not in ((), (1,)):
        raise ValueError(f"expected one image's [regions, features], not shape {features.shape}")
    return tf.constant(features.reshape(1, *features.shape[-2:]))
