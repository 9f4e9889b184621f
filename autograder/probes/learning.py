"""Whether a layer can be trained."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from autograder.probes.compiling import compile_for, decorated, decorators_on
from autograder.probes.keras_hooks import (
    layers_in,
    listening,
    name_of,
    pattern,
    weights_of,
)
from autograder.probes.roles import shape_of
from autograder.probes.specimen import Specimen, Tensors, differ
from autograder.tensors import changed, leaves
from autograder.worker.unfit import Unfit


def ignores(made: Specimen, inputs: Tensors, tensor: np.ndarray, graded: bool = False) -> bool:
    def other(x: np.ndarray) -> np.ndarray:
        return x + pattern(*x.shape) if x.dtype.kind == "f" else np.where(x > 4, x - 1, x + 1)

    before = _graded(made, made.run(inputs)) if graded else made.run(inputs)
    return not differ(before, made.run(changed(inputs, other, tensor)))


def _graded(made: Specimen, results: Tensors) -> Tensors:
    return {name: results[name] for name in made.fixture["trained_on"] or results}


def backward(
    made: Specimen, inputs: Tensors, weights: Sequence[Any] = (), training: bool = True
) -> tuple[list[Any], Tensors]:
    """Gradients by the weights, and by those inputs that are not ids."""
    tensors = changed(inputs, tf.constant)
    floats = {name: x for name, x in leaves(tensors).items() if x.dtype.is_floating}
    with tf.GradientTape() as tape:
        tape.watch(floats)
        graded = _graded(made, made.run(tensors, training=training)).values()
        loss = sum(tf.reduce_mean(y * pattern(*y.shape[1:])) * y.shape[-1] for y in graded)
    return tape.gradient(loss, (list(weights), floats))


def obstacles(made: Specimen, inputs: Tensors, other_inputs: Tensors) -> dict[str, Any]:
    """What would stop a trainer. Raises if the call cannot be compiled."""
    trainable = [*{id(weight): weight for weight in made.layer.trainable_weights}.values()]
    owners = {id(w): type(each).__name__ for each in layers_in(made.layer) for w in each.weights}
    with listening() as heard:
        by_weight, by_input = backward(made, inputs, trainable)
    if any(call.part and id(call.part.weights[0]) not in owners for call in heard.calls):
        raise Unfit("Some of its weights are not the layer's own.")  # the wiring says which
    lost_to_decorator = set()
    for batch in (inputs, other_inputs) if decorated else ():  # a trainer's batches vary in shape
        with decorators_on():
            kept, _ = backward(made, batch, trainable)
        for weight, new, old in zip(trainable, kept, by_weight, strict=True):
            if new is None and old is not None:
                lost_to_decorator.add(owners[id(weight)])
    compile_for(lambda given: made.run(given, training=True), [changed(inputs, tf.constant)])

    def matters(weight: Any) -> bool:
        before, value = made.run(inputs), weight.numpy()
        weight.assign(value + pattern(*value.shape))
        after = made.run(inputs)
        weight.assign(value)
        return differ(_graded(made, before), after)

    gradients = [*zip(trainable, by_weight, strict=True)]
    without = [weight for weight, gradient in gradients if gradient is None]
    faulty = {
        "frozen": [w for w in weights_of(made.layer) if not (w.trainable or "moving" in w.name)],
        "cut off": [*filter(matters, without)],
        "idle": without,
        "stuck": [
            weight
            for weight, g in gradients
            if g is not None and len(shape_of(weight)) > 1 and not np.any(tf.convert_to_tensor(g))
        ],
    }
    return {name: sorted({owners[id(w)] for w in found}) for name, found in faulty.items()} | {
        "weights": len(trainable),
        "untracked": [name_of(variable) for variable in made.untracked],
        "lost to decorator": sorted(lost_to_decorator),
        "inputs cut off": [
            name
            for name, gradient in by_input.items()
            if gradient is None and not ignores(made, inputs, leaves(inputs)[name], graded=True)
        ],
    }
