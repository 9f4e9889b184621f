"""The scores that papers report, beside those that the tasks compute."""

import numpy as np
import tensorflow as tf
from sacrebleu.metrics import BLEU

_SENTENCE_BLEU = BLEU(tokenize="none", effective_order=True)


def sentence_bleu(caption: str, references: list[str]) -> float:
    """Return one caption's smoothed BLEU-4, from 0 to 1."""
    return _SENTENCE_BLEU.sentence_score(caption, references).score / 100


def recall_at(similarities: np.ndarray, owners: np.ndarray, k: int) -> tuple[float, float]:
    """Return the percentage of queries with a true match among their first `k` results.

    similarities: [images, sentences]
    owners:       [sentences], the image that each describes
    returns:      (for images that look for sentences, for sentences that look for images)
    """
    k = min(k, len(similarities))
    sentences = tf.math.top_k(similarities, k).indices.numpy()  # [images, k]
    images = tf.math.top_k(similarities.T, k).indices.numpy()  # [sentences, k]
    found_sentence = (owners[sentences] == np.arange(len(similarities))[:, None]).any(axis=1)
    found_image = (images == owners[:, None]).any(axis=1)
    return 100 * float(found_sentence.mean()), 100 * float(found_image.mean())
