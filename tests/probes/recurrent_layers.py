"""Probes of the recurrent assignment's layers. A case has `sizes`, `inputs` and `fixture`."""

import numpy as np
import tensorflow as tf

from autograder.wire import OneOf
from autograder.worker.unfit import Unfit, written
from probes import learning
from probes.quick_build import decorators_off
from probes.recurrent_weights import load
from probes.stand_ins import StandIn, dropout_rates, mix, pattern, take_over_keras

RESULTS = {
    "InitialState": ["hidden state", "cell state"],
    "LSTMDecoder": ["logits", ["hidden state", "cell state"]],
    "AdditiveAttention": ["contexts", "weights"],
    "AttentionDecoder": ["logits", ["hidden state", "cell state"], "weights"],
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
    with decorators_off():
        result = written(made(*tf.nest.map_structure(tf.convert_to_tensor, inputs), **options))
    return named(RESULTS.get(layer, "vectors"), result)


def specimen(tree, layer, sizes, inputs):
    """The student's layer, built once for all the checks: building is the slow part."""
    take_over_keras(tree)
    layer_class = tree.get(layer, AdditiveAttention=Attention)
    widths = [x.shape[-1] for x in tf.nest.flatten(inputs) if x.dtype.kind == "f"]
    key = (layer_class, *sizes.values(), *widths)  # weights take their shapes from the inputs too
    if key not in built:
        with decorators_off():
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
    dropout_rates.clear()
    runs = [run(made, layer, inputs) for _ in load(made, layer, fixture)]
    if any(isinstance(rate, float) and rate > 0 for rate in dropout_rates):
        raise Unfit("Dropout acts outside training. What does it get as `training`?")
    return OneOf([{f"the {name}": np.asarray(results[name]) for name in of} for results in runs])


def forward(made, layer, training):
    """Gives the results that a loss is taken of."""
    count = 2 if layer == "InitialState" else 1
    return lambda inputs: [*run(made, layer, inputs, training=training).values()][:count]


def gradients(tree, layer, sizes, inputs, fixture):
    made = specimen(tree, layer, sizes, inputs)
    inference = forward(made, layer, training=False)  # dropout is optional
    return OneOf([learning.by_inputs(inference, inputs) for _ in load(made, layer, fixture)])


def training(tree, layer, sizes, inputs, fixture):
    made = specimen(tree, layer, sizes, inputs)
    next(load(made, layer, fixture))
    return learning.obstacles(made, forward(made, layer, training=True), inputs)
