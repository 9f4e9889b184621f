# STAFF ONLY
"""Beam search for many images at once, compiled by XLA, with the captions of `BeamSearchDecoder`.

Each step computes only the newest tokens. An image keeps the keys and values of every token that
any of its beams has had, and a beam attends to its own ancestors among them, so no key is ever
copied. It reads the reference solution's layers by name, so it serves no other solution.
"""

import math
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow.compiler.tf2xla.python.xla import dynamic_update_slice

from src.generation.beam_search import BeamSearchDecoder
from src.models.decoder import DecoderBlock

IMPOSSIBLE = -1e30  # the score of a slot that holds no beam
IMAGES_AT_ONCE = 16  # XLA runs small operations on one core, so each core gets a search of its own
KeysAndValues = tuple[tf.Tensor, tf.Tensor]  # each [images, heads, tokens or regions, size]


class _Beams(NamedTuple):
    """Each has a row for each beam of each image."""

    tokens: tf.Tensor  # the newest token fills the rest of its row
    scores: tf.Tensor
    sight: tf.Tensor  # over the image's slots for keys: 0 at the beam's ancestors, else IMPOSSIBLE


class CachedBeamSearch(BeamSearchDecoder):
    """Copies the model's weights as they are now."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        decoder, scale = self.model.decoder, self.model.embed_size**0.5
        self.max_length = min(self.max_length, decoder.max_length)
        self.start = self.tokenizer.word2idx[self.tokenizer.START_TOKEN]
        self.end = self.tokenizer.word2idx[self.tokenizer.END_TOKEN]
        self._blocks = [_CachedBlock(block) for block in decoder.blocks]
        (words,) = decoder.token_embedding.get_weights()
        (positions,) = decoder.position_embedding.get_weights()
        self._words, self._positions = tf.constant(words * scale), tf.constant(positions * scale)
        self._classifier = [words.T, decoder.word_bias.numpy()]
        self._search = tf.function(self._run, autograph=False, jit_compile=True)

    def decode_all(self, image_features: np.ndarray) -> list[list[tuple[str, float]]]:
        """Map [images, regions, feature_dim] to each image's [(text, score), ...], best first."""
        if len(image_features) <= IMAGES_AT_ONCE:  # each such number is compiled anew
            return self._decode_group(image_features)
        shape = (math.ceil(len(image_features) / IMAGES_AT_ONCE), IMAGES_AT_ONCE)
        groups = np.resize(range(len(image_features)), shape)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            found = pool.map(lambda rows: self._decode_group(image_features[rows]), groups)
        return [beams for group in found for beams in group][: len(image_features)]

    def _decode_group(self, image_features: np.ndarray) -> list[list[tuple[str, float]]]:
        tokens, scores = self._search(tf.cast(image_features, tf.float32))
        results = []
        for beams in zip(tokens.numpy().tolist(), scores.numpy().tolist(), strict=True):
            ranked = [self._finish(*beam) for beam in zip(*beams, strict=True)]
            results.append(sorted(ranked, key=lambda result: result[1], reverse=True))
        return results

    def _finish(self, ids: list[int], score: float) -> tuple[str, float]:
        if self.end in ids:
            ids = ids[: ids.index(self.end) + 1]
        return self.tokenizer.decode(ids), score / len(ids) ** self.length_penalty

    def _run(self, features: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Return tokens [images, beams, length] and summed log-probabilities [images, beams]."""
        images, width, length = features.shape[0], self.beam_width, self.max_length
        regions = self.model.image_projection(features, training=False)
        seen = [block.look_at(regions) for block in self._blocks]

        def unfinished(time: tf.Tensor, beams: _Beams, pasts: Any) -> tf.Tensor:
            return (time < length) & tf.reduce_any(beams.tokens[:, -1] != self.end)

        def step(time: tf.Tensor, beams: _Beams, pasts: list[KeysAndValues]) -> tuple:
            own_slot = time * width + tf.tile(tf.range(width), [images])
            sight = tf.where(own_slot[:, None] == tf.range(length * width), 0.0, beams.sight)
            mask = tf.reshape(sight, [images, 1, width, -1])
            x = tf.gather(self._words, beams.tokens[:, -1]) + tf.gather(self._positions, time)
            presents = []
            for block, past, image in zip(self._blocks, pasts, seen, strict=True):
                x, present = block.step(x, past, time * width, mask, image)
                presents.append(present)
            parents, words, scores = self._choose(_dense(x, self._classifier), beams)
            later = tf.range(length + 1) > time
            tokens = tf.where(later, words[:, None], tf.gather(beams.tokens, parents))
            return time + 1, _Beams(tokens, scores, tf.gather(sight, parents)), presents

        first = _Beams(
            tf.fill([images * width, length + 1], self.start),
            tf.tile([0.0] + [IMPOSSIBLE] * (width - 1), [images]),  # one beam to start with
            tf.fill([images * width, length * width], IMPOSSIBLE),
        )
        pasts = [block.empty_past(images, length * width) for block in self._blocks]
        _, (tokens, scores, _), _ = tf.while_loop(unfinished, step, (0, first, pasts))
        return tf.reshape(tokens, [images, width, -1]), tf.reshape(scores, [images, width])

    def _choose(self, logits: tf.Tensor, beams: _Beams) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Return the parent's row, the new word and the score of each beam that survives."""
        width = self.beam_width
        top, words = tf.nn.top_k(logits, width)  # were `top` sliced, XLA would sort every row
        log_probs = top - tf.reduce_logsumexp(logits, 1, keepdims=True)
        finished = beams.tokens[:, -1:] == self.end  # such a beam has one child: END, for free
        log_probs = tf.where(finished, [0.0] + [IMPOSSIBLE] * (width - 1), log_probs)
        words = tf.where(finished, self.end, words)

        candidates = tf.reshape(beams.scores[:, None] + log_probs, [-1, width**2])
        scores, best = tf.nn.top_k(candidates, width)
        best = tf.reshape(best + tf.range(best.shape[0])[:, None] * width**2, [-1])
        return best // width, tf.gather(tf.reshape(words, [-1]), best), tf.reshape(scores, [-1])


class _CachedBlock:
    """A `DecoderBlock` for one new token of each beam. Its rows are [images * beams]."""

    def __init__(self, block: DecoderBlock) -> None:
        self.heads, self.size = block.num_heads, block.embed_size // block.num_heads
        self.fused = block.self_attention.fused_projection.get_weights()
        self.self_output = block.self_attention.output_projection.get_weights()
        self.query, self.key, self.value = (
            np.hstack(
                [getattr(head, role).get_weights()[0] for head in block.cross_attention.heads]
            )
            for role in ("query", "key", "value")
        )
        self.cross_output = block.cross_attention.output_projection.get_weights()
        self.expand, self.compress = block.expand.get_weights(), block.compress.get_weights()
        norms = (block.norm1, block.norm2, block.norm3)
        self.norms = [(*norm.get_weights(), norm.epsilon) for norm in norms]

    def empty_past(self, images: int, tokens: int) -> KeysAndValues:
        nothing = tf.zeros([images, self.heads, tokens, self.size])
        return nothing, nothing

    def look_at(self, regions: tf.Tensor) -> KeysAndValues:
        images, rows = regions.shape[0], tf.reshape(regions, [-1, regions.shape[-1]])
        return self._split(rows @ self.key, images), self._split(rows @ self.value, images)

    def step(
        self,
        x: tf.Tensor,
        past: KeysAndValues,
        slot: tf.Tensor,
        mask: tf.Tensor,
        image: KeysAndValues,
    ) -> tuple[tf.Tensor, KeysAndValues]:
        images = image[0].shape[0]
        query, *new = tf.split(_dense(x, self.fused), 3, axis=1)
        keys, values = (
            dynamic_update_slice(old, self._split(part, images), [0, 0, slot, 0])
            for old, part in zip(past, new, strict=True)
        )
        attended = self._attend(query, keys, values, mask)
        x = _normalise(x + _dense(attended, self.self_output), *self.norms[0])
        seen = self._attend(x @ self.query, *image)
        x = _normalise(x + _dense(seen, self.cross_output), *self.norms[1])
        transformed = _dense(tf.nn.relu(_dense(x, self.expand)), self.compress)
        return _normalise(x + transformed, *self.norms[2]), (keys, values)

    def _split(self, x: tf.Tensor, images: int) -> tf.Tensor:
        return tf.transpose(tf.reshape(x, [images, -1, self.heads, self.size]), [0, 2, 1, 3])

    def _attend(
        self, x: tf.Tensor, keys: tf.Tensor, values: tf.Tensor, mask: Any = 0.0
    ) -> tf.Tensor:
        """An image's beams are the queries of one sequence."""
        queries = self._split(x * self.size**-0.5, keys.shape[0])
        weights = tf.nn.softmax(tf.matmul(queries, keys, transpose_b=True) + mask)
        return tf.reshape(tf.transpose(weights @ values, [0, 2, 1, 3]), x.shape)


def _dense(x: tf.Tensor, weights: list[np.ndarray]) -> tf.Tensor:
    kernel, bias = weights
    return tf.nn.bias_add(x @ kernel, bias)


def _normalise(x: tf.Tensor, gain: np.ndarray, shift: np.ndarray, epsilon: float) -> tf.Tensor:
    centred = x - tf.reduce_mean(x, axis=-1, keepdims=True)
    variance = tf.reduce_mean(tf.square(centred), axis=-1, keepdims=True)
    return centred * tf.math.rsqrt(variance + epsilon) * gain + shift
