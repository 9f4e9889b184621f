"""Tasks 4.2 and 4.3: beam search. Read `greedy_decode` in generation.py first."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any

if __name__ == "__main__":  # so that `python FILE` finds `src`, and TensorFlow logs nothing
    sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

import keras
import numpy as np
import tensorflow as tf


class BeamSearchDecoder:
    """Follows the `beam_width` likeliest captions at once, where greedy decoding follows one.

    `model` has `image_projection` and `decoder`. `tokenizer` is a fitted `CaptionTokenizer`.
    """

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        beam_width: int = 5,
        max_length: int = 40,
        length_penalty: float = 0.7,
    ) -> None:
        self.model = model
        self.tokenizer = tokenizer
        self.beam_width = beam_width
        self.max_length = max_length
        self.length_penalty = length_penalty

    def _get_next_tokens(
        self, sequences: tf.Tensor, image_features: tf.Tensor, k: int
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Task 4.2: return the `k` likeliest next tokens of each sequence, the likeliest first.

        sequences:      [beams, length], token ids
        image_features: [1, regions, embed_size], already projected
        returns:        (tokens [beams, k], their log-probabilities [beams, k]), in this order

        Ask `self.model.decoder`, with `training=False`. It shares one image among all the
        beams; tiling the features yourself is also accepted.
        """
        raise NotImplementedError("Task 4.2")

    def decode(self, image_features: tf.Tensor) -> list[tuple[str, float]]:
        """Task 4.3: return [(text, score), ...] for one image, the best caption first.

        image_features: [1, regions, image_feature_dim], not yet projected

        1. Apply `self.model.image_projection`, once, with `training=False`.
        2. Start with ONE beam, which holds START and scores 0. Copies of it would all make the
           same choices.
        3. In each step, extend every unfinished beam by its `beam_width` likeliest tokens. A
           beam's score is the sum of its tokens' log-probabilities. A beam that ends in END is
           finished: carry it forward as it is. Keep the `beam_width` best, by that plain sum.
        4. Stop when all beams are finished, or after `max_length` steps. Those that are then
           unfinished are results too.
        5. Divide each score by length ** `length_penalty`, where the length counts START and
           END. Sort by the result. The text is what `self.tokenizer.decode` makes of the ids.

        Also accepted: moving finished beams to a pool of their own, asking for more than
        `beam_width` next tokens, and counting START towards `max_length`.
        """
        raise NotImplementedError("Task 4.3")
