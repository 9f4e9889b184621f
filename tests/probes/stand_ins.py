"""Stand-ins for a layer's parts, so that each layer is checked alone.

They compute nonsense of the right shape, which depends on every input in its proper place.
"""

from functools import cache

import keras
import numpy as np
import tensorflow as tf

from probes.libraries import ATTENTION, forbid
from probes.quick_build import build_eagerly, note_decorators

called = []  # stand-ins and norms, in the order of their first calls
dropout_rates = []  # of each dropout that has acted
tree = None  # the submission, once a probe has run
made_with, real_layers = {}, {}  # by a stand-in's id: as attributes, Keras would track them


@cache
def pattern(*shape, salt=0):
    """Fixed numbers with no symmetry."""
    steps = np.arange(1, np.prod(shape) + 1).reshape(shape)
    return np.sin(steps**2 * 0.731 + salt * steps * 1.37).astype(np.float32)


def note_call(layer):
    if not any(layer is other for other in called):
        called.append(layer)


def mix(x, size, salt):
    return tf.matmul(x, pattern(x.shape[-1], size, salt=salt) / x.shape[-1] ** 0.5)


def summarise(regions, size, salt):
    """One vector for each image, to which each region adds something else."""
    return tf.reduce_mean(tf.sin(tf.cumsum(mix(regions, size, salt), axis=1)), 1, keepdims=True)


class StandIn(keras.layers.Layer):
    """Has one weight, which shows whether it is tracked and gets a gradient.

    What a student has added to the layer that it stands for is looked up on the real one.
    """

    stands_for = ""

    def __init__(self, arguments, *more, name=None, **extras):
        super().__init__(name=name)
        made_with[id(self)] = [*arguments.values(), *more], extras
        if self.stands_for and any(isinstance(size, float) for size in arguments.values()):
            self.real()  # whether a float will do is up to the student's own layer
        sizes = {key: int(size) for key, size in arguments.items()}
        self.described = repr(sizes)
        for key, size in sizes.items():
            setattr(self, key, size)

    def build(self, input_shape=None, *more, **extras):
        if "gain" not in vars(self):
            self.gain = self.add_weight(name="gain", shape=(), initializer="ones")

    def compute_output_shape(self, input_shape, *more, **extras):
        return (*input_shape[:-1], vars(self).get("head_size") or self.embed_size)

    def answer(self, output, *inputs, training=None, mask=None, **extras):
        """`output`, followed by whatever else the student's own parameters ask for."""
        note_call(self)
        StandIn.build(self)  # `call` may have been called directly
        whole = self.real()(*inputs, **extras) if extras or inputs[2:] else None
        several = isinstance(whole, tuple | list)
        return (self.gain * output, *whole[1:]) if several else self.gain * output

    def real(self):
        if id(self) not in real_layers:
            arguments, extras = made_with[id(self)]
            real_layers[id(self)] = (
                self,
                tree.original(tree.file, self.stands_for)(*arguments, **extras),
            )
        return real_layers[id(self)][1]

    def __getattr__(self, name):
        if not (self.stands_for and tree.called_by_student()):
            raise AttributeError(name)
        return getattr(self.real(), name)


class Head(StandIn):
    stands_for = "CrossAttentionHead"

    def __init__(self, embed_size, head_size, *more, **extras):
        super().__init__({"embed_size": embed_size, "head_size": head_size}, *more, **extras)

    def call(self, decoder_input, encoder_output, *more, **extras):
        note_call(self)
        salt = [id(layer) for layer in called if isinstance(layer, Head)].index(id(self))
        seen = summarise(encoder_output, self.head_size, 2 * salt + 1)
        output = mix(decoder_input, self.head_size, 2 * salt) + seen
        return self.answer(output, decoder_input, encoder_output, *more, **extras)


class CrossAttention(StandIn):
    stands_for = "MultiHeadCrossAttention"

    def __init__(self, embed_size, num_heads, *more, **extras):
        super().__init__({"embed_size": embed_size, "num_heads": num_heads}, *more, **extras)

    def call(self, decoder_input, encoder_output, *more, **extras):
        size = self.embed_size
        output = mix(decoder_input, size, 1) + 2 * summarise(encoder_output, size, 2)
        return self.answer(output, decoder_input, encoder_output, *more, **extras)


class SelfAttention(StandIn):
    def __init__(self, embed_size, num_heads, **extras):
        super().__init__({"embed_size": embed_size, "num_heads": num_heads}, **extras)

    def call(self, x):
        return self.answer(tf.sin(tf.cumsum(mix(x, self.embed_size, 3), axis=1)))


class Decoder(StandIn):
    def __init__(
        self,
        vocab_size,
        embed_size,
        num_heads,
        num_layers,
        ff_dim,
        max_length,
        dropout_rate,
        **extras,
    ):
        super().__init__({"vocab_size": vocab_size, "embed_size": embed_size}, **extras)

    def call(self, caption_tokens, encoder_output, training=False, **extras):
        words = tf.gather(pattern(self.vocab_size, self.vocab_size), caption_tokens)
        logits = tf.cumsum(words, axis=1) + 3 * summarise(encoder_output, self.vocab_size, 4)
        return self.answer(scramble(logits, 0.4) if training else logits)

    def compute_output_shape(self, input_shape, *more, **extras):
        return (*input_shape, self.vocab_size)


STAND_INS = {
    "CrossAttentionHead": Head,
    "MultiHeadCrossAttention": CrossAttention,
    "MultiHeadSelfAttention": SelfAttention,
    "DecoderBlock": StandIn,
    "CaptionDecoder": Decoder,
}


def scramble(x, rate, noise_shape=None, *more, **extras):
    """Stands in for dropout. Being fixed, it shows exactly where dropout acts, and at what rate."""
    dropout_rates.append(rate)
    return x * (1 + 2 * rate * pattern(x.shape[-1], salt=5 + (noise_shape is not None)))


def take_over_keras(submission):
    """Called before a student's layer is made."""
    global tree
    tree = submission
    forbid(*ATTENTION)
    note_decorators(tree)
    build_eagerly()
    fix_dropout_and_norms()


@cache
def fix_dropout_and_norms():
    def dropout(self, inputs, training=None):
        return scramble(inputs, self.rate, self.noise_shape) if training else inputs

    def normalise(self, *args, **kwargs):
        # The accepted epsilons alone move an output by 1e-3, so each is noted and then fixed.
        note_call(self)
        vars(self).setdefault("chosen_epsilon", self.epsilon)
        self.epsilon = 1e-4
        return keras.layers.Layer.__call__(self, *args, **kwargs)

    keras.layers.Dropout.call = dropout
    keras.layers.LayerNormalization.__call__ = normalise
    tf.nn.dropout = scramble
    if hasattr(keras, "random"):
        keras.random.dropout = scramble
