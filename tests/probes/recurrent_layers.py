"""Probes of the recurrent assignment's layers. A case has `sizes`, `inputs` and `fixture`."""

import numpy as np
import tensorflow as tf

from autograder.wire import OneOf
from autograder.worker.tree import Unfit, written
from probes.libraries import forbid_finished_versions
from probes.quick_build import build_eagerly, trace
from probes.recurrent_weights import load
from probes.stand_ins import StandIn, mix, pattern, take_over_dropout_and_norms
from probes.weights import shape_of, unique

RESULTS = {
    "InitialState": ["hidden", "cell"],
    "LSTMDecoder": ["logits", ["hidden", "cell"]],
    "AdditiveAttention": ["contexts", "weights"],
    "AttentionDecoder": ["logits", ["hidden", "cell"], "weights"],
    "SentenceDecoder": "logits",
}
built = {}


class Attention(StandIn):
    """Nonsense of attention's shapes, which depends on each query and on each region."""

    def __init__(self, attention_size, *more, **extras):
        super().__init__({"attention_size": attention_size}, **extras)

    def compute_output_shape(self, queries_shape, regions_shape):
        return (*queries_shape[:-1], regions_shape[2]), (*queries_shape[:-1], regions_shape[1])

    def call(self, queries, regions, **extras):
        self.build()
        waves = tf.sin(3 * mix(queries, regions.shape[1], 1)) * self.gain
        summary = tf.reduce_sum(regions * pattern(*regions.shape[1:]), axis=1)
        summary = summary[:, None] if len(queries.shape) == 3 else summary
        return tf.sin(summary + mix(waves, regions.shape[2], 2)), waves


def named(form, result):
    """{name: tensor}, if the result is nested as `form` is."""
    several = isinstance(result, list | tuple)
    if isinstance(form, str) and not several:
        return {form: tf.convert_to_tensor(result)}
    if isinstance(form, list) and several and len(form) == len(result):
        return {name: t for pair in map(named, form, result) for name, t in pair.items()}
    came = f"{len(result)} items" if several else "a single one"
    raise Unfit(f"The docstring asks for {form}, but in its place came {came}.".replace("'", ""))


def run(made, layer, inputs, **options):
    result = written(made(*tf.nest.map_structure(tf.convert_to_tensor, inputs), **options))
    return named(RESULTS.get(layer, "vectors"), result)


def specimen(tree, layer, sizes, inputs):
    """The student's layer, built once for all the checks: building is the slow part."""
    forbid_finished_versions()
    build_eagerly()
    take_over_dropout_and_norms()
    layer_class = tree.get(layer, AdditiveAttention=Attention)
    widths = [x.shape[-1] for x in tf.nest.flatten(inputs) if x.dtype.kind == "f"]
    key = (layer_class, *sizes.values(), *widths)  # weights take their shapes from the inputs too
    if key not in built:
        made = layer_class(*sizes.values())
        run(made, layer, inputs)
        built[key] = made
    return built[key]


def shapes(tree, layer, sizes, inputs, fixture):
    results = run(specimen(tree, layer, sizes, inputs), layer, inputs)
    return {f"the shape of the {name}": list(result.shape) for name, result in results.items()}


def parts(tree, layer, sizes, inputs, fixture):
    next(load(specimen(tree, layer, sizes, inputs), layer, fixture))  # refuses other shapes
    return shapes(tree, layer, sizes, inputs, fixture)


def values(tree, layer, of, sizes, inputs, fixture):
    made = specimen(tree, layer, sizes, inputs)
    runs = (run(made, layer, inputs) for _ in load(made, layer, fixture))
    return OneOf([{f"the {name}": np.asarray(results[name]) for name in of} for results in runs])


def gradients(tree, layer, sizes, inputs, fixture):
    """Shows a gradient that is cut in one place only. Dropout is optional, so it is off."""
    made = specimen(tree, layer, sizes, inputs)

    def measure():
        _, by_input = backward(made, layer, inputs, training=False)
        found = [np.ravel(0.0 if g is None else g) for g in by_input]
        return {"the gradient by its inputs": np.concatenate(found)}

    return OneOf([measure() for _ in load(made, layer, fixture)])


def backward(made, layer, inputs, training):
    tensors = tf.nest.map_structure(tf.constant, inputs)
    watched = [tensor for tensor in tf.nest.flatten(tensors) if tensor.dtype.is_floating]
    with tf.GradientTape() as tape:
        tape.watch(watched)
        results = list(run(made, layer, tensors, training=training).values())
        learnt_from = results if layer == "InitialState" else results[:1]
        loss = sum(tf.reduce_sum(result * pattern(*result.shape)) for result in learnt_from)
    return tape.gradient(loss, [unique(made.trainable_weights), watched])


def training(tree, layer, sizes, inputs, fixture):
    """What would stop the trainer: a gradient that is cut off, or a call that cannot be traced."""
    made = specimen(tree, layer, sizes, inputs)
    next(load(made, layer, fixture))
    by_weight, by_input = backward(made, layer, inputs, training=True)
    trainable, tensors = unique(made.trainable_weights), tf.nest.map_structure(tf.constant, inputs)
    trace(lambda *arguments: run(made, layer, list(arguments), training=True), tensors)
    learning = {id(w) for w, g in zip(trainable, by_weight, strict=True) if g is not None}
    stuck = [weight for weight in unique(made.weights) if id(weight) not in learning]
    return {
        "the shapes of weights that get no gradient": sorted(map(shape_of, stuck)),
        "the number of inputs that no gradient reaches": sum(g is None for g in by_input),
    }
