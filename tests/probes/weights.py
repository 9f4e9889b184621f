"""Load fixture weights into a layer, whatever its parts are called.

Each loader is a generator. It pauses once for each assignment of roles that the shapes allow.
"""

import itertools

import keras
import numpy as np
import tensorflow as tf

from autograder.worker.unfit import Unfit
from probes.stand_ins import Head, StandIn


def shape_of(weight):
    return tuple(size for size in weight.shape if size != 1)


def assign(weight, value):
    weight.assign(np.reshape(value, weight.shape).astype(np.float32))


def unique(items):
    return list({id(item): item for item in items}.values())


class Anatomy:
    """A built layer's parts, sorted by kind. Norms and heads are in the order of their use."""

    def __init__(self, layer, called):
        self.norms = [part for part in called if isinstance(part, keras.layers.LayerNormalization)]
        self.heads = [part for part in called if isinstance(part, Head)]
        self.stand_ins = [
            p for p in layer._flatten_layers() if isinstance(p, StandIn) and p.weights
        ]
        placed = {id(w) for part in self.norms + self.stand_ins for w in part.weights}
        others = [weight for weight in unique(layer.weights) if id(weight) not in placed]
        self.kernels = [weight for weight in others if len(shape_of(weight)) > 1]
        self.biases = [weight for weight in others if len(shape_of(weight)) <= 1]
        self.loose_variables = [v for v in vars(layer).values() if isinstance(v, tf.Variable)]
        self.dense_only = not any(hasattr(w, "shape") for w in vars(layer).values())

    def unfit(self, wanted):
        if self.loose_variables and not self.kernels:
            return Unfit(
                "Keras 3, unlike Keras 2, does not track a bare tf.Variable, so it would never be "
                "trained or saved. How else can a layer make a weight?"
            )
        if not self.kernels:
            return Unfit(
                "Keras finds no weight matrix in this layer. Are its parts made once and kept as "
                "attributes, or made anew in each call?"
            )
        found = sorted(shape_of(kernel) for kernel in self.kernels)
        return Unfit(f"Expected {wanted}, but the layer's weight matrices have shapes {found}.")


def maps_in(kernel, embed_size, head_size):
    """How many [embed_size, head_size] maps a kernel holds, and how to join that many into it."""
    match shape_of(kernel):
        case (rows, columns) if rows == embed_size and columns % head_size == 0:
            return columns // head_size, np.hstack
        case (rows, columns) if columns == embed_size and rows % head_size == 0:
            return rows // head_size, lambda maps: np.hstack(maps).T
        case (count, rows, columns) if (rows, columns) == (embed_size, head_size):
            return count, np.stack
    return 99, None


def zero_biases(parts):
    """Attention's biases are optional, so one golden serves layers with and without them."""
    for bias in parts.biases:
        assign(bias, np.zeros(bias.shape))


def load_head(parts, fixture):
    embed_size, head_size = fixture["maps"][0].shape
    holders = [maps_in(kernel, embed_size, head_size) for kernel in parts.kernels]
    if sum(count for count, _ in holders) != 3:
        raise parts.unfit(f"three linear maps from {embed_size} to {head_size} features")
    zero_biases(parts)
    for order in itertools.permutations(fixture["maps"]):
        maps = iter(order)
        for kernel, (count, join) in zip(parts.kernels, holders, strict=True):
            assign(kernel, join(list(itertools.islice(maps, count))))
        yield


def load_multi_head(parts, fixture):
    mixer = fixture["mixer"]
    if not parts.heads:
        raise Unfit("It calls no CrossAttentionHead. Task 2.7 builds this layer from those.")
    # It may be stored with an axis for the heads, or as one piece for each head.
    size, count = len(mixer), len(parts.heads)
    piece, shapes = (size // count, size), [shape_of(kernel) for kernel in parts.kernels]
    if shapes not in ([mixer.shape], [(count, *piece)], [(size, count, piece[0])], [piece] * count):
        heads = f"the heads, of which the first was made with {parts.heads[0].described}"
        raise parts.unfit(f"one linear map of shape {mixer.shape} besides {heads}")
    zero_biases(parts)
    backwards = np.vstack(np.array_split(mixer, len(parts.heads))[::-1])
    plain = parts.dense_only and len(shapes[0]) == 2
    for whole in (mixer, backwards) if plain else (mixer, backwards, mixer.T):
        for kernel, rows in zip(parts.kernels, np.split(whole, len(shapes)), strict=True):
            assign(kernel, rows)
        yield


def load_dense_and_norms(parts, fixture):
    """Dense layers' weights go by shape, and norms' by the order in which they are applied."""
    by_shape = {value.shape: value for value in fixture["dense"]}
    wanted = sorted(shape for shape in by_shape if len(shape) == 2)
    if sorted(map(shape_of, parts.kernels)) != wanted:
        raise parts.unfit(f"weight matrices of shapes {wanted}")
    for weight in parts.kernels + parts.biases:
        if shape_of(weight) not in by_shape:
            raise Unfit(f"The task has no place for a weight of shape {shape_of(weight)}.")
        assign(weight, by_shape[shape_of(weight)])
    for norm, (gain, shift) in zip(parts.norms, itertools.cycle(fixture["norms"])):
        for weight, value in ((norm.gamma, gain), (norm.beta, shift)):
            if weight is not None and shape_of(weight) != value.shape:
                raise Unfit("A norm's gain does not have embed_size entries. Which axis is it on?")
            if weight is not None:
                assign(weight, value)
    yield


LOADERS = {
    "CrossAttentionHead": load_head,
    "MultiHeadCrossAttention": load_multi_head,
    "DecoderBlock": load_dense_and_norms,
    "ImageCaptioningModel": load_dense_and_norms,
}
