"""Probes of the recurrent assignment's functions."""

import re
import zlib

import numpy as np
import tensorflow as tf

from autograder.probes.compiling import compile_for, decorators_off, note_decorators
from autograder.probes.keras_hooks import pattern
from autograder.worker.state import reseed as reseed_python
from autograder.worker.unfit import Unfit, called

START, END, VOCAB_SIZE = 2, 3, 20
MOST_STEPS = 1000


def reseed():
    reseed_python()
    tf.random.set_seed(0)


def call(submission, function, *arguments):
    note_decorators(submission)
    found = submission.get(function)
    with decorators_off():
        return called(found, *arguments)


def on_arrays(submission, function, **arguments):
    return call(submission, function, *arguments.values())


def on_tensors(submission, function, **arguments):
    tensors = [tf.constant(a) if isinstance(a, np.ndarray) else a for a in arguments.values()]
    return call(submission, function, *tensors)


def seeded(submission, function, **arguments):
    """A solution may pair the rows at random. Seeding TensorFlow is slow, so few probes do."""
    reseed()
    return on_tensors(submission, function, **arguments)


def training(submission, function, **arguments):
    """Whether a gradient reaches each float argument. Raises if the call cannot be traced."""
    tensors = {name: tf.constant(array) for name, array in arguments.items()}
    watched = {name: tensor for name, tensor in tensors.items() if tensor.dtype.is_floating}
    with tf.GradientTape() as tape:
        tape.watch(watched)
        result = tf.convert_to_tensor(call(submission, function, *tensors.values()))
    compile_for(submission.get(function), tensors.values())
    return {
        f"`{name}`": g is not None and bool(0 < np.abs(tf.convert_to_tensor(g)).sum() < np.inf)
        for name, g in tape.gradient(result, watched).items()
    }


def slopes(submission, function, **arguments):
    """Whether the gradient is the function's true slope, whichever reading the function follows."""
    name, point = next((name, a) for name, a in arguments.items() if a.dtype.kind == "f")

    def total(value):
        reseed()
        tensors = {key: tf.constant(array) for key, array in arguments.items()} | {name: value}
        result = tf.convert_to_tensor(call(submission, function, *tensors.values()))
        return tf.reduce_sum(
            tf.cast(result, tf.float32) * (1.5 + pattern(*result.shape, 1)[..., 0])
        )

    with tf.GradientTape() as tape:
        tape.watch(variable := tf.constant(point))
        value = total(variable)
    gradient = np.asarray(tape.gradient(value, variable, unconnected_gradients="zero"))
    agree = []
    for salt in (1, 2, 3):
        step = 0.01 * pattern(*point.shape, salt=salt)
        slope = float(total(variable + step) - total(variable - step)) / 2
        agree.append(abs(slope - (gradient * step).sum()) <= 0.05 * np.abs(gradient * step).sum())
    return {f"`{name}`": all(agree)}


def decoder(logits_after):
    """A `step` function. Its state is the tokens that it has been fed."""
    steps = iter(range(MOST_STEPS))

    def step(token, state):
        if next(steps, None) is None:
            raise Unfit("It goes on calling `step` far beyond `max_length`.")
        fed = (*state, int(np.asarray(token).item()))
        return logits_after(fed).astype(np.float32), fed

    return step


def scripted_caption(submission, function, likeliest, max_length, lead=60.0, offset=0.0):
    """`likeliest` is what the decoder predicts, in turn, if it is fed START and then each one."""

    def logits_after(fed):
        script, written_so_far = (START, *likeliest), len(fed)
        on_script = fed == script[:written_so_far] and written_so_far < len(script)
        token = script[written_so_far] if on_script else 4 + zlib.crc32(repr(fed).encode()) % 16
        return offset + lead * (np.arange(VOCAB_SIZE) == token)

    reseed()
    return call(submission, function, decoder(logits_after), (), max_length)


def followed_caption(submission, function, rows, max_length, times=1):
    """Captions from a decoder that gives these logits in turn, and what it was fed in each step."""
    fed, captions = [], []

    def step(token, state):
        if len(fed) > 20 * MOST_STEPS:
            raise Unfit("It goes on calling `step` far beyond `max_length`.")
        fed.append([int(np.asarray(token).item()), state])
        return np.float32(rows[min(len(fed) - start, len(rows)) - 1]), len(fed) - start

    reseed()
    for _ in range(times):
        start = len(fed)
        captions.append(call(submission, function, step, 0, max_length))
    return {"captions": captions, "fed": fed[:50]}


def shared_words(caption, references):
    """Stands in for `sentence_bleu`. Like BLEU, it pools references and is not symmetric."""
    if not isinstance(caption, str) or isinstance(references, str):
        raise Unfit("`sentence_bleu` takes one caption, then a list of references.")
    known = " ".join(references).split()
    return sum(word in known for word in caption.split()) / (len(caption.split()) + 0.5)


def best_bleu(submission, captions, references):
    return call(submission, "mean_best_bleu", captions, references, shared_words)


def scored_by_table(submission, table):
    """The result, if caption i and reference j of image k score `table[k][j]` when i is k."""
    asked = []

    def scorer(caption, references):
        asked.append([caption, references])
        texts = [caption, references]
        words = [w for t in texts for each in ([t] if isinstance(t, str) else t) for w in each]
        own = [re.findall(r"\d", text) for text in re.findall(r"r\d\d", "".join(words))]
        return max((table[int(k)][int(j)] for k, j in own), default=0.0)

    captions = [f"c{k} dog" for k in range(len(table))]
    references = [[f"r{k}{j} dog" for j in range(len(row))] for k, row in enumerate(table)]
    result = call(submission, "mean_best_bleu", captions, references, scorer)
    return {"result": result, "asked": asked}


def brightness(submission, height, width, corners):
    """The factor on each channel: at the top left, top right, bottom left and bottom right.

    `corners` fill three cells each way, so their middles are alike under any enlargement.
    """
    image = 0.5 + 0.15 * pattern(height, width, 3)
    grid = np.full((7, 7), np.mean(corners), np.float32)
    grid[:3, :3], grid[:3, 4:], grid[4:, :3], grid[4:, 4:] = corners
    arguments = image.copy(), grid.ravel() / grid.sum()
    result = np.asarray(call(submission, "attention_picture", *arguments), float)
    if result.shape != image.shape:
        raise Unfit(f"An image of shape {image.shape} gives a picture of shape {result.shape}.")
    places = [(int(y * height / 7), int(x * width / 7)) for y in (1.5, 5.5) for x in (1.5, 5.5)]
    return [np.round(result[place] / image[place], 1).tolist() for place in places]
