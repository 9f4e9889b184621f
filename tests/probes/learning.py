"""Whether a layer can be trained. `forward(tensors)` runs it, and returns a list of outputs."""

import re

import numpy as np
import tensorflow as tf

from autograder.worker.unfit import Unfit
from probes.quick_build import decorated, decorators_on, trace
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


def shorter(inputs):
    """The inputs of another batch: one row fewer, and one token fewer."""
    first, *rest = (array[:-1] for array in tf.nest.flatten(inputs))
    has_length = first.ndim == 3 or first.dtype.kind == "i"
    return tf.nest.pack_sequence_as(inputs, [first[:, :-1] if has_length else first, *rest])


def hold_decorators_to(forward, inputs, weights, gradients):
    """The student's own `@tf.function` must keep the `gradients` that there are without it."""
    blame = "It works without your `@tf.function`, but with it"
    for batch in (inputs, shorter(inputs)):
        try:
            with decorators_on():
                kept, _, _ = backward(forward, batch, weights)
        except Exception as error:
            reasons = re.findall(r"\w+Error: .*", f"{type(error).__name__}: {error}") or [error]
            said = f"{blame}, it fails on the trainer's batches, whose shapes vary.\n{reasons[-1]}"
            raise Unfit(said).with_traceback(error.__traceback__) from None
        if any(new is None and old is not None for new, old in zip(kept, gradients, strict=True)):
            raise Unfit(f"{blame} some weights get no gradient.")


def obstacles(layer, forward, inputs):
    """What would stop the trainer: a weight that cannot learn, or a call that cannot be traced."""
    trainable = unique(layer.trainable_weights)
    by_weight, by_input, _ = backward(forward, inputs, trainable)
    if decorated:
        hold_decorators_to(forward, inputs, trainable, by_weight)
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
