"""A speed-up for any model: an image's keys and values are computed once for all its captions.

Cross-attention treats each token by itself, so the captions can be laid end to end as one.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import tensorflow as tf

from src.models.cross_attention import MultiHeadCrossAttention


@contextmanager
def sharing_regions(model: Any, captions: int) -> Iterator[None]:
    """Within this, each run of `captions` rows in a batch must belong to one image."""
    layers = [part for part in model._flatten_layers() if type(part) is MultiHeadCrossAttention]
    for layer in layers:
        vars(layer)["call"] = functools.partial(_call_by_image, layer.call, captions)
    try:
        yield
    finally:
        for layer in layers:
            del vars(layer)["call"]


def _call_by_image(
    call: Callable,
    captions: int,
    decoder_input: Any,
    encoder_output: Any,
    *more: Any,
    **extras: Any,
) -> Any:
    if more or extras.keys() - {"training"}:  # a solution's own options may need the true rows
        return call(decoder_input, encoder_output, *more, **extras)
    rows, length, size = decoder_input.shape
    end_to_end = tf.reshape(decoder_input, [rows // captions, captions * length, size])
    output = call(end_to_end, encoder_output[::captions], **extras)
    return tf.reshape(output, [rows, length, size])
