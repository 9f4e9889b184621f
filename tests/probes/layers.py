"""Probes of the layers and the model. A case has `sizes`, `inputs` and `fixture` weights."""

from collections import Counter

import numpy as np
import tensorflow as tf

from autograder.wire import OneOf
from autograder.worker.unfit import Unfit, written
from probes import learning, stand_ins
from probes.functions import parameters_of
from probes.quick_build import decorators_off
from probes.stand_ins import STAND_INS, pattern
from probes.weights import LOADERS, Anatomy, shape_of, unique

MODEL = "ImageCaptioningModel"
specimens = {}


class Specimen:
    """One of the student's layers, built once for all the checks: building is the slow part."""

    def __init__(self, layer_class, name, sizes, inputs):
        self.name = name
        self.called = stand_ins.called = []
        with decorators_off():
            self.layer = layer_class(*sizes.values())
        self.run(inputs, training=False)
        self.parts = Anatomy(self.layer, self.called)
        self.first_weights = [(weight, weight.numpy()) for weight in unique(self.layer.weights)]

    def run(self, inputs, **options):
        stand_ins.called = self.called
        text, image = map(tf.convert_to_tensor, (inputs["caption"], inputs["image"]))
        arguments = [(image, text)] if self.name == MODEL else [text, image]
        with decorators_off():
            output = written(self.layer(*arguments, **options))
        if isinstance(output, tuple | list | dict):
            raise Unfit(f"It should return one tensor, not a {type(output).__name__}.")
        return output

    def forward(self, inputs):
        return [self.run(inputs, training=True)]

    def loaded(self, fixture):
        return LOADERS[self.name](self.parts, fixture)

    def as_made(self):
        for weight, value in self.first_weights:
            weight.assign(value)
        return self


def specimen(tree, layer, sizes, inputs, replacing=STAND_INS):
    stand_ins.take_over_keras(tree)
    layer_class = tree.get(layer, **replacing)
    key = (layer_class, *sizes.values())
    if key not in specimens:
        specimens[key] = Specimen(layer_class, layer, sizes, inputs)
    return specimens[key]


def signature(tree, name):
    stand_ins.take_over_keras(tree)
    return parameters_of(tree.get(name, **STAND_INS))


def shape(tree, layer, sizes, inputs, fixture):
    output = specimen(tree, layer, sizes, inputs).run(inputs, training=False)
    return {"the output's shape": list(output.shape), "its type": tf.as_dtype(output.dtype).name}


def described(made):
    counts = Counter(part.described for part in made.parts.stand_ins)
    return sorted(f"{count} with {sizes}" for sizes, count in counts.items())


def capacity(tree, layer, sizes):
    """At sizes too large for fixture weights."""
    image = np.ones((1, 2, sizes.get("image_feature_dim", sizes["embed_size"])), np.float32)
    caption = np.ones((1, 2), np.int32) if layer == MODEL else image
    made = specimen(tree, layer, sizes, {"caption": caption, "image": image})
    weights = sum(int(np.prod(kernel.shape)) for kernel in made.parts.kernels)
    return {"the parts it uses": described(made), "the number of weights in its matrices": weights}


def parts(tree, layer, sizes, inputs, fixture):
    made = specimen(tree, layer, sizes, inputs)
    next(made.loaded(fixture))  # refuses weights of the wrong shapes
    epsilons = [norm.chosen_epsilon for norm in made.parts.norms]
    found = {
        "the parts it uses": described(made),
        "the number of norms": len(epsilons),
        "epsilons outside 1e-6 to 1e-3": [e for e in epsilons if not 0.999e-6 < e < 1.001e-3],
    }
    if "dense" in fixture:
        found["the sizes of its biases"] = sorted(shape_of(bias) for bias in made.parts.biases)
    return found


def dropout_rates(tree, layer, sizes):
    stand_ins.take_over_keras(tree)
    made = tree.get(layer, **STAND_INS)(*sizes.values())
    rates = [
        part.rate for part in made._flatten_layers() if isinstance(part, tf.keras.layers.Dropout)
    ]
    return {"the highest rate of its dropout": float(max(rates, default=0))}


def values(tree, layer, sizes, inputs, fixture, **options):
    made = specimen(tree, layer, sizes, inputs)
    return OneOf([np.asarray(made.run(inputs, **options)) for _ in made.loaded(fixture)])


def projection(tree, layer, sizes, inputs, fixture, training):
    made = specimen(tree, layer, sizes, inputs)
    next(made.loaded(fixture))
    if not hasattr(made.layer, "image_projection"):
        raise Unfit("The model has no `image_projection`. Beam search needs it under that name.")
    with decorators_off():
        return made.layer.image_projection(tf.constant(inputs["image"]), training=training)


def modes(tree, layer, sizes, inputs, fixture):
    """How far the output moves from one call to the next, as `training` changes."""
    made = specimen(tree, layer, sizes, inputs)
    next(made.loaded(fixture))
    first = made.run(inputs, training=False)
    later = {"training": {"training": True}, "inference": {"training": False}, "default": {}}
    return {name: np.abs(made.run(inputs, **mode) - first).max() for name, mode in later.items()}


def influence(tree, layer, sizes, inputs, fixture):
    made = specimen(tree, layer, sizes, inputs)
    next(made.loaded(fixture))
    return movements(made, inputs)


def whole_model_influence(tree, layer, sizes, inputs, fixture):
    made = specimen(tree, layer, sizes, inputs, STAND_INS if tree.stand_in else {})
    moved = movements(made, inputs)
    learning.obstacles(made.layer, made.forward, inputs)  # raises if the parts do not fit together
    # The weights are the student's own random ones, so only whether it moved is repeatable.
    return {source: (amounts > 1e-5).astype(np.float32) for source, amounts in moved.items()}


def saved_sizes(tree, layer, sizes, inputs, fixture):
    """What a saved model is made from again."""
    model = specimen(tree, layer, sizes, inputs).layer
    config = model.get_config()
    with decorators_off():
        model.build_from_config({"regions": 3})
    return {"the sizes that `get_config` saves": {name: config.get(name) for name in sizes}}


def movements(made, inputs):
    """How far each position's output moves when one token, or one region, is changed."""
    length, regions = (side.shape[1] for side in inputs.values())
    text, image = (np.repeat(side[:1], 1 + length + regions, axis=0) for side in inputs.values())
    for position in range(length):
        token = text[1 + position, position]
        text[1 + position, position] = token - 1 if text.ndim == 2 else token + pattern(len(token))
    for region in range(regions):
        image[1 + length + region, region] += pattern(image.shape[-1])
    output = np.asarray(made.run({"caption": text, "image": image}, training=False))
    moved = np.abs(output[1:] - output[0]).max(axis=-1)
    return {"token": moved[:length], "region": moved[length:]}


def training(tree, layer, sizes, inputs, fixture):
    made = specimen(tree, layer, sizes, inputs).as_made()
    if not made.layer.trainable_weights:
        raise made.parts.unfit("weights that can be trained")
    return learning.obstacles(made.layer, made.forward, inputs)


def input_gradients(tree, layer, sizes, inputs, fixture):
    made = specimen(tree, layer, sizes, inputs)
    return OneOf([learning.by_inputs(made.forward, inputs) for _ in made.loaded(fixture)])
