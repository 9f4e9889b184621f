"""Whether a layer can be trained. `forward(tensors)` runs it, and returns a list of outputs."""

import numpy as np
import tensorflow as tf

from probes.quick_build import trace
from probes.stand_ins import pattern
from probes.weights import shape_of, unique


def backward(forward, inputs, weights=()):
    """Gradients by the weights, and by those inputs that are not token ids; and those inputs."""
    tensors = tf.nest.map_structure(tf.constant, inputs)
    floats = [tensor for tensor in tf.nest.flatten(tensors) if tensor.dtype.is_floating]
    with tf.GradientTape() as tape:
        tape.watch(floats)
        outputs = map(tf.convert_to_tensor, forward(tensors))
        loss = sum(tf.reduce_mean(y * pattern(*y.shape[1:])) * y.shape[-1] for y in outputs)
    return *tape.gradient(loss, [list(weights), floats]), floats


def by_inputs(forward, inputs):
    """Shows a gradient that is cut in one place only."""
    _, gradients, floats = backward(forward, inputs)
    found = [0 * x if g is None else g for x, g in zip(floats, gradients, strict=True)]
    return {"the gradient by its inputs": np.concatenate([np.ravel(g) for g in found])}


def obstacles(layer, forward, inputs):
    """What would stop the trainer: a weight that cannot learn, or a call that cannot be traced."""
    trainable = unique(layer.trainable_weights)
    by_weight, by_input, _ = backward(forward, inputs, trainable)
    trace(forward, [tf.nest.map_structure(tf.constant, inputs)])
    frozen = [w for w in unique(layer.weights) if not any(w is other for other in trainable)]
    gradients = list(zip(map(shape_of, trainable), by_weight, strict=True))
    dense = [(s, tf.convert_to_tensor(g).numpy()) for s, g in gradients if g is not None]
    matrices = [(shape, gradient) for shape, gradient in dense if len(shape) > 1]
    return {
        "the shapes of frozen weights": sorted(map(shape_of, frozen)),
        "the shapes of weights with no gradient": sorted(s for s, g in gradients if g is None),
        "the shapes of matrices with zero gradient": sorted(
            s for s, g in matrices if not np.any(g)
        ),
        "the number of inputs that no gradient reaches": sum(g is None for g in by_input),
    }
