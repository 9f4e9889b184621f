"""Probes of beam search."""

import numpy as np
import tensorflow as tf

from autograder.probes.compiling import decorators_off, note_decorators
from autograder.probes.functions import parameters_of
from autograder.probes.libraries import forbid
from autograder.wire import plain
from autograder.worker.unfit import called
from probes import scripted

STAND_INS = {"CaptionTokenizer": scripted.Tokenizer, "ImageCaptioningModel": scripted.Model}
MODEL_OPTIONS = ("script", "eagerness_to_end", "has_dropout")


def get(submission, name):
    forbid()
    note_decorators(submission)
    return submission.get(name, **STAND_INS)


def make(submission, options):
    model = scripted.Model(
        submission, **{key: options.pop(key) for key in MODEL_OPTIONS if key in options}
    )
    tokenizer = scripted.Tokenizer(submission, options.pop("own_tokenizer", False))
    searcher = get(submission, "BeamSearchDecoder")(model, tokenizer, **options)
    if submission.stand_in:
        searcher._get_next_tokens = model.from_the_script
    return model, searcher


def signature(submission, name):
    return parameters_of(get(submission, name))


def next_tokens(submission, sequences, k, image, after_image=None, **options):
    return _next_tokens(make(submission, options)[1], sequences, k, after_image, image)


def _next_tokens(searcher, sequences, k, *images):
    for number in filter(None, images):
        features = scripted.image(number, scripted.EMBED_SIZE)
        result = called(searcher._get_next_tokens, tf.constant(sequences), features, k)
    return result


def decode(submission, image=1, after_image=None, **options):
    return _decode(make(submission, options)[1], after_image, image)


def _decode(searcher, *images):
    for number in filter(None, images):
        result = plain(called(searcher.decode, scripted.image(number, scripted.FEATURE_SIZE)))
    return result


def steps_after_end(submission, **options):
    model, searcher = make(submission, options)
    with decorators_off():  # as `generate_caption` runs it
        searcher.decode(scripted.image(1, scripted.FEATURE_SIZE))
    return {"whether the decoder is asked to extend only finished beams": model.steps_after_end > 0}


def next_tokens_followed(submission, sequences, k, image, after_image=None, **options):
    """The result, with what the decoder was asked and what it answered."""
    model, searcher = make(submission, options)
    model.followed = True
    with decorators_off():
        result = _next_tokens(searcher, sequences, k, after_image, image)
    return {"result": result, "asked": model.asked, "logits": model.answer} | model.usage()


def decode_followed(submission, image=1, after_image=None, **options):
    """The results, with each sequence that was extended and its next words' log-probabilities."""
    model, searcher = make(submission, options)
    model.followed = True
    with decorators_off():
        results = _decode(searcher, after_image, image)
    return {
        "results": results,
        "asked": [" ".join(scripted.WORDS[i] for i in row) for row in model.asked[:200]],
        "odds": [np.log(model.after(row, model.image)) for row in model.asked[:200]],
        "words": scripted.WORDS,
    } | model.usage()
