# STAFF ONLY
"""Beam search for many images at once, in one graph, with the captions of `BeamSearchDecoder`.

Each step computes only the newest token, from the keys and values that earlier steps left.
It reads the reference solution's layers by name, so it serves no other solution.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from src.models.decoder import DecoderBlock
from src.models.model import ImageCaptioningModel
from src.preprocessing.preprocess import CaptionTokenizer

IMPOSSIBLE = -1e30  # the score of a slot that holds no beam
KeysAndValues = tuple[tf.Tensor, tf.Tensor]


class CachedBeamSearch:
    """Copies the model's weights as they are now."""

    def __init__(
        self,
        model: ImageCaptioningModel,
        tokenizer: CaptionTokenizer,
        beam_width: int = 5,
        max_length: int = 40,
        length_penalty: float = 0.7,
    ) -> None:
        self.model = model
        self.tokenizer = tokenizer
        self.beam_width = beam_width
        self.max_length = min(max_length, model.max_length)
        self.length_penalty = length_penalty
        self.start = tokenizer.word2idx[tokenizer.START_TOKEN]
        self.end = tokenizer.word2idx[tokenizer.END_TOKEN]
        self._blocks = [_CachedBlock(block) for block in model.decoder.blocks]
        (words,) = model.decoder.token_embedding.get_weights()
        (positions,) = model.decoder.position_embedding.get_weights()
        self._words = tf.constant(words * model.embed_size**0.5)
        self._positions = tf.constant(positions * model.embed_size**0.5)
        self._classifier = [words.T, model.decoder.word_bias.numpy()]
        features = tf.TensorSpec([None, None, model.image_feature_dim])
        self._search = tf.function(self._run, autograph=False).get_concrete_function(features)

    def decode(self, image_features: np.ndarray) -> list[list[tuple[str, float]]]:
        """Map [images, regions, feature_dim] to each image's [(text, score), ...], best first."""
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
        images, width = tf.shape(features)[0], self.beam_width
        regions = self.model.image_projection(features, training=False)
        seen = [block.look_at(regions) for block in self._blocks]

        def unfinished(tokens: tf.Tensor, *_: Any) -> tf.Tensor:
            return tf.reduce_any(tokens[:, -1] != self.end)

        def step(tokens: tf.Tensor, scores: tf.Tensor, pasts: list[KeysAndValues]) -> tuple:
            x = tf.gather(self._words, tokens[:, -1]) + self._positions[tf.shape(tokens)[1] - 1]
            presents = []
            for block, past, image in zip(self._blocks, pasts, seen, strict=True):
                x, present = block.step(x, past, image)
                presents.append(present)
            parents, words, scores = self._choose(_dense(x, self._classifier), tokens, scores)
            tokens = tf.concat([tf.gather(tokens, parents), words[:, None]], axis=1)
            return tokens, scores, tf.nest.map_structure(lambda c: tf.gather(c, parents), presents)

        state = (
            tf.fill([images * width, 1], self.start),
            tf.tile([0.0] + [IMPOSSIBLE] * (width - 1), [images]),  # one beam to start with
            [block.empty_past(images * width) for block in self._blocks],
        )
        tokens, scores, _ = tf.while_loop(
            unfinished,
            step,
            state,
            shape_invariants=tf.nest.map_structure(
                lambda t: tf.TensorShape([None] * t.shape.rank), state
            ),
            maximum_iterations=self.max_length,
        )
        return tf.reshape(tokens, [images, width, -1]), tf.reshape(scores, [images, width])

    def _choose(
        self, logits: tf.Tensor, tokens: tf.Tensor, scores: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Return the parent's row, the new word and the score of each beam that survives."""
        width = self.beam_width
        log_probs, words = tf.nn.top_k(tf.nn.log_softmax(logits), width)
        finished = tokens[:, -1:] == self.end  # such a beam has one child: END again, for free
        log_probs = tf.where(finished, [0.0] + [IMPOSSIBLE] * (width - 1), log_probs)
        words = tf.where(finished, self.end, words)

        scores, best = tf.nn.top_k(tf.reshape(scores[:, None] + log_probs, [-1, width**2]), width)
        best = tf.reshape(best + tf.range(tf.shape(best)[0])[:, None] * width**2, [-1])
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

    def empty_past(self, rows: tf.Tensor) -> KeysAndValues:
        nothing = tf.zeros([rows, self.heads, 0, self.size])
        return nothing, nothing

    def look_at(self, regions: tf.Tensor) -> KeysAndValues:
        """The image's keys and values, [images, heads, regions, size], which all beams share."""
        images = tf.shape(regions)[0]
        return self._split(regions @ self.key, images), self._split(regions @ self.value, images)

    def step(
        self, x: tf.Tensor, past: KeysAndValues, image: KeysAndValues
    ) -> tuple[tf.Tensor, KeysAndValues]:
        width = self.heads * self.size
        fused = tf.reshape(_dense(x, self.fused), [-1, 3, self.heads, 1, self.size])
        query, key, value = tf.unstack(fused, axis=1)
        present = tf.concat([past[0], key], axis=2), tf.concat([past[1], value], axis=2)
        attended = tf.reshape(self._attend(query, *present), [-1, width])
        x = _normalise(x + _dense(attended, self.self_output), *self.norms[0])

        # An image's beams are the queries of one sequence, so its keys are never copied.
        seen = self._attend(self._split(x @ self.query, tf.shape(image[0])[0]), *image)
        seen = tf.reshape(tf.transpose(seen, [0, 2, 1, 3]), [-1, width])
        x = _normalise(x + _dense(seen, self.cross_output), *self.norms[1])

        transformed = _dense(tf.nn.relu(_dense(x, self.expand)), self.compress)
        return _normalise(x + transformed, *self.norms[2]), present

    def _split(self, x: tf.Tensor, images: tf.Tensor) -> tf.Tensor:
        return tf.transpose(tf.reshape(x, [images, -1, self.heads, self.size]), [0, 2, 1, 3])

    def _attend(self, queries: tf.Tensor, keys: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
        return tf.nn.softmax(tf.matmul(queries * self.size**-0.5, keys, transpose_b=True)) @ values


def _dense(x: tf.Tensor, weights: list[np.ndarray]) -> tf.Tensor:
    kernel, bias = weights
    return tf.nn.bias_add(x @ kernel, bias)


def _normalise(x: tf.Tensor, gain: np.ndarray, shift: np.ndarray, epsilon: float) -> tf.Tensor:
    centred = x - tf.reduce_mean(x, axis=-1, keepdims=True)
    variance = tf.reduce_mean(tf.square(centred), axis=-1, keepdims=True)
    return centred * tf.math.rsqrt(variance + epsilon) * gain + shift
