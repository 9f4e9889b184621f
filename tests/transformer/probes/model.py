"""Probes of what the provided code needs of the whole model."""

import numpy as np
import tensorflow as tf

from autograder.probes import learning
from autograder.probes.compiling import decorators_off
from autograder.probes.keras_hooks import listening, pattern
from autograder.probes.specimen import specimen
from autograder.worker.unfit import Unfit


def provided(submission, sizes, inputs, fixture):
    """Beam search calls `image_projection` by itself, and a saved model is made from its sizes."""
    made = specimen(submission, sizes, fixture).built(inputs)
    if not hasattr(made.layer, "image_projection"):
        raise Unfit("The model has no `image_projection`. Beam search needs it under that name.")
    features, agree = tf.constant(inputs["inputs"]["image_features"]), []
    for training in (False, True):
        with listening() as heard:
            made.run(inputs, training=training)
        with decorators_off():
            alone = made.layer.image_projection(features, training=training)
        given = [c.inputs["encoder_output"] for c in heard.calls if c.kind == "CaptionDecoder"]
        agree.append(any(np.shape(x) == alone.shape and np.allclose(x, alone) for x in given))
    config = made.layer.get_config()
    with decorators_off():
        made.layer.build_from_config({"regions": 3})
    return {"projects alone": agree, "saved sizes": {name: config.get(name) for name in sizes}}


def influence(submission, sizes, inputs, fixture):
    """With the student's own layers: whether a token, or a region, moves each position's logits."""
    whole = fixture if submission.stand_in else fixture | {"stand_ins": {}}
    made = specimen(submission, sizes, whole).built(inputs)
    learning.obstacles(made, inputs, inputs)  # raises if the parts do not fit together
    regions, length = (side.shape[1] for side in inputs["inputs"].values())
    image, text = (np.repeat(x[:1], 1 + length + regions, 0) for x in inputs["inputs"].values())
    for position in range(length):
        text[1 + position, position] = text[0, position] % 9 + 1
    for region in range(regions):
        image[1 + length + region, region] += pattern(image.shape[-1])
    [logits] = made.run({"inputs": {"image": image, "text": text}}, training=False).values()
    moved = (np.abs(logits[1:] - logits[0]).max(axis=-1) > 1e-5).astype(np.float32)
    return {"token": moved[:length], "region": moved[length:]}
