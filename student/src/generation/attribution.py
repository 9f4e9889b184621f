"""Which regions of an image drove each word of a caption.

It shows the model random handfuls of regions, and credits each region with how much likelier
a word is when that region is among them. That needs no look inside the layers, so it works
however they are written.
"""

from typing import Any

import numpy as np
import tensorflow as tf

from src.generation.generation import as_batch
from src.preprocessing.preprocess import CaptionTokenizer
from src.tuned.compiled import compiled

TRIALS_PER_CALL = 100
SHOWN_SHARE = 1 / 6


def region_influence(
    model: Any, image_features: tf.Tensor, tokenizer: CaptionTokenizer, caption: str, calls: int = 8
) -> np.ndarray:
    """Return [words, regions]: what each region adds to the probability of each word."""
    model = compiled(model)
    regions = np.asarray(model.image_projection(as_batch(image_features)))[0]
    ids = list(tokenizer.encode(caption))
    inputs = np.tile(ids[:-2], (TRIALS_PER_CALL, 1))  # START and all the words but the last
    words = np.array(ids[1:-1])

    rng = np.random.default_rng(0)
    count = max(1, round(SHOWN_SHARE * len(regions)))
    shown, probabilities = [], []
    for _ in range(calls):
        chosen = rng.random((TRIALS_PER_CALL, len(regions))).argsort(axis=1)[:, :count]
        predicted = tf.nn.softmax(model.decoder(inputs, regions[chosen])).numpy()
        shown.append(np.eye(len(regions))[chosen].sum(axis=1))  # [trials, regions] of 0 and 1
        probabilities.append(predicted[:, np.arange(len(words)), words])  # [trials, words]

    effects = np.vstack(probabilities)
    return np.linalg.lstsq(np.vstack(shown), effects - effects.mean(axis=0), rcond=None)[0].T
