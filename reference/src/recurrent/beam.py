# STAFF ONLY
"""The first assignment's beam search as a strategy for `Captioner.write`, as papers use one."""

from collections.abc import Callable
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np
import tensorflow as tf

from src.generation.beam_search import BeamSearchDecoder
from src.recurrent.vocabulary import END, START

TOKENIZER = SimpleNamespace(
    START_TOKEN=START,
    END_TOKEN=END,
    word2idx={START: START, END: END},
    decode=lambda ids: [token for token in ids if token not in (START, END)],
)


def beam_caption(step: Callable, state: Any, max_length: int, beam_width: int = 3) -> Any:
    @cache
    def after(ids: tuple[int, ...]) -> tuple[np.ndarray, Any]:
        return step(ids[-1], after(ids[:-1])[1] if len(ids) > 1 else state)

    def decoder(sequences: tf.Tensor, features: None, training: bool) -> tf.Tensor:
        return tf.constant(np.stack([after(tuple(ids))[0] for ids in sequences.numpy()])[:, None])

    model = SimpleNamespace(image_projection=lambda features, training: None, decoder=decoder)
    return BeamSearchDecoder(model, TOKENIZER, beam_width, max_length).decode(None)[0][0]
