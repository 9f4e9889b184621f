"""Probes of beam search."""

import tensorflow as tf

from autograder.wire import plain
from autograder.worker.unfit import written
from probes import scripted
from probes.functions import parameters_of
from probes.libraries import forbid
from probes.quick_build import decorators_off, note_decorators

STAND_INS = {"CaptionTokenizer": scripted.Tokenizer, "ImageCaptioningModel": scripted.Model}
MODEL_OPTIONS = ("script", "eagerness_to_end", "has_dropout")


def get(tree, name):
    forbid()
    note_decorators(tree)
    return tree.get(name, **STAND_INS)


def make(tree, options):
    model = scripted.Model(
        tree, **{key: options.pop(key) for key in MODEL_OPTIONS if key in options}
    )
    tokenizer = scripted.Tokenizer(tree, options.pop("own_tokenizer", False))
    searcher = get(tree, "BeamSearchDecoder")(model, tokenizer, **options)
    if tree.stand_in:
        searcher._get_next_tokens = model.from_the_script
    return model, searcher


def signature(tree, name):
    return parameters_of(get(tree, name))


def next_tokens(tree, sequences, k, image, after_image=None, **options):
    _, searcher = make(tree, options)
    for number in filter(None, [after_image, image]):
        features = scripted.image(number, scripted.EMBED_SIZE)
        result = written(searcher._get_next_tokens(tf.constant(sequences), features, k))
    return result


def decode(tree, image=1, after_image=None, **options):
    _, searcher = make(tree, options)
    for number in filter(None, [after_image, image]):
        result = plain(written(searcher.decode(scripted.image(number, scripted.FEATURE_SIZE))))
    return result


def steps_after_end(tree, **options):
    model, searcher = make(tree, options)
    with decorators_off():  # as `generate_caption` runs it
        searcher.decode(scripted.image(1, scripted.FEATURE_SIZE))
    return {"whether the decoder is asked to extend only finished beams": model.steps_after_end > 0}
