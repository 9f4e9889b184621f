"""Probes of the recurrent assignment's functions."""

import zlib

import numpy as np
import tensorflow as tf

from autograder.worker.state import reseed as reseed_python
from autograder.worker.unfit import Unfit, written
from probes.functions import arguments_after
from probes.quick_build import trace
from probes.stand_ins import pattern

START, END, VOCAB_SIZE = 2, 3, 20
MOST_STEPS = 1000
LIKELY, UNLIKELY = [5, 9, 12, 18], [4, 6, 7, 10, 11, 14, 16, 19]


def reseed():
    reseed_python()
    tf.random.set_seed(0)


def on_arrays(tree, function, **arguments):
    return written(tree.get(function)(*arguments.values()))


def on_tensors(tree, function, **arguments):
    tensors = [tf.constant(a) if isinstance(a, np.ndarray) else a for a in arguments.values()]
    return written(tree.get(function)(*tensors))


def training(tree, function, **arguments):
    """Whether a gradient reaches each float argument. Raises if the call cannot be traced."""
    tensors = {name: tf.constant(array) for name, array in arguments.items()}
    watched = {name: tensor for name, tensor in tensors.items() if tensor.dtype.is_floating}
    with tf.GradientTape() as tape:
        tape.watch(watched)
        result = tf.convert_to_tensor(written(tree.get(function)(*tensors.values())))
    trace(tree.get(function), tensors.values())
    return {
        f"whether a finite gradient reaches `{name}`": g is not None
        and bool(0 < np.abs(tf.convert_to_tensor(g)).sum() < np.inf)
        for name, g in tape.gradient(result, watched).items()
    }


def slopes(tree, function, **arguments):
    """Whether the gradient is the function's true slope, whichever reading the function follows."""
    name, point = next((name, a) for name, a in arguments.items() if a.dtype.kind == "f")

    def total(value):
        reseed()
        tensors = {key: tf.constant(array) for key, array in arguments.items()} | {name: value}
        result = tf.convert_to_tensor(written(tree.get(function)(*tensors.values())))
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
    return {f"whether the gradient by `{name}` is the result's true slope": all(agree)}


def decoder(logits_after):
    """A `step` function. Its state is the tokens that it has been fed."""
    steps = iter(range(MOST_STEPS))

    def step(token, state):
        if next(steps, None) is None:
            raise Unfit("It goes on calling `step` far beyond `max_length`.")
        fed = (*state, int(np.asarray(token).item()))
        return logits_after(fed).astype(np.float32), fed

    return step


def scripted_caption(tree, function, likeliest, max_length, lead=60.0, offset=0.0):
    """`likeliest` is what the decoder predicts, in turn, if it is fed START and then each one."""

    def logits_after(fed):
        script, written_so_far = (START, *likeliest), len(fed)
        on_script = fed == script[:written_so_far] and written_so_far < len(script)
        token = script[written_so_far] if on_script else 4 + zlib.crc32(repr(fed).encode()) % 16
        return offset + lead * (np.arange(VOCAB_SIZE) == token)

    reseed()
    return written(tree.get(function)(decoder(logits_after), (), max_length))


def draws(tree, max_length):
    """Each finding is five standard deviations from changing, at temperatures from 0.5 to 2."""
    logits = np.zeros(VOCAB_SIZE)
    logits[LIKELY], logits[UNLIKELY] = 38, 36
    nearly_equal = np.concatenate([np.zeros(END + 1), np.linspace(38, 38.1, 120)])
    reseed()

    def draw(logits=logits):
        caption = written(tree.get("sample_caption")(decoder(lambda _: logits), (), max_length))
        return [int(np.asarray(token).item()) for token in caption]

    def is_sharper_than(temperature):
        """At this temperature, the first token comes as often as the 120 others together."""
        lead = temperature * np.log(120)
        drawn = draw(np.concatenate([np.full(END + 1, -30), [30 + lead], np.full(120, 30)]))
        return drawn.count(END + 1) > len(drawn) / 2

    drawn = draw()
    return {
        "whether a second caption is another one": draw() != drawn,
        "whether it draws tokens whose probability is next to zero": bool(
            set(drawn) - {*LIKELY, *UNLIKELY, START, END} or len(drawn) < max_length / 2
        ),
        "whether likelier tokens come more often": sum(map(drawn.count, LIKELY))
        > 0.45 * len(drawn),
        "whether less likely tokens come now and then": len(set(drawn) & set(UNLIKELY)) > 1,
        "whether its temperature is below 0.5": is_sharper_than(0.445),
        "whether its temperature is above 2": not is_sharper_than(2.25),
        "whether any of 120 nearly equal tokens can come": len(set(draw(nearly_equal))) > 80,
    }


def shared_words(caption, references):
    """Stands in for `sentence_bleu`. Like BLEU, it pools references and is not symmetric."""
    if not isinstance(caption, str) or isinstance(references, str):
        raise Unfit("`sentence_bleu` takes one caption, then a list of references.")
    known = " ".join(references).split()
    return sum(word in known for word in caption.split()) / (len(caption.split()) + 0.5)


def best_bleu(tree, captions, references):
    return written(tree.get("mean_best_bleu")(captions, references, shared_words))


def picture(tree, height, width, corners):
    """`corners` fill three cells each way, so their middles are alike under any enlargement."""
    image = 0.5 + 0.15 * pattern(height, width, 3)
    grid = np.full((7, 7), np.mean(corners), np.float32)
    grid[:3, :3], grid[:3, 4:], grid[4:, :3], grid[4:, 4:] = corners
    weights = grid.ravel() / grid.sum()
    arguments = [image.copy(), weights.copy()]
    result = np.asarray(written(tree.get("attention_picture")(*arguments)), float)
    return image, result, all(map(np.array_equal, arguments, [image, weights]))


def picture_form(tree, **case):
    _, result, unchanged = picture(tree, **case)
    return {"the shape": list(result.shape), "whether the arguments are unchanged": unchanged}


def brightness(tree, height, width, corners):
    """The factor on each channel: at the top left, top right, bottom left and bottom right."""
    image, result, _ = picture(tree, height, width, corners)
    if result.shape != image.shape:
        raise Unfit(f"Expected shape {image.shape}, but got {result.shape}.")
    places = [(int(y * height / 7), int(x * width / 7)) for y in (1.5, 5.5) for x in (1.5, 5.5)]
    return [np.round(result[place] / image[place], 1).tolist() for place in places]


def ranking_loss(tree, similarities, image_ids):
    reseed()  # a solution may pair the rows at random
    arguments = {"similarities": np.float32(similarities), "image_ids": image_ids}
    return float(on_tensors(tree, "ranking_loss", **arguments))


def loss_is_zero(tree, similarities, image_ids):
    return {"whether the loss is zero": abs(ranking_loss(tree, similarities, image_ids)) < 1e-6}


def negatives(tree, similarities, image_ids):
    """What holds of a batch's loss, however its pairs meet. Every negative starts out too close."""
    true = np.diag(np.diag(similarities))
    wrong = similarities - true
    mirrored = true + (1.4 - wrong) * (wrong != 0)
    even = pattern(*wrong.shape) * (wrong != 0) > 0

    def loss(changed):
        return ranking_loss(tree, changed, image_ids)

    first = loss(similarities)
    return {
        "whether close negatives cost something": first > 0,
        "whether a negative's cost is the same however close the others are": bool(
            np.isclose(first + loss(mirrored), 2 * loss((similarities + mirrored) / 2), rtol=1e-4)
        ),
        "whether negatives beyond the margin are ignored": bool(
            np.isclose(*(loss(np.where(even, far, similarities)) for far in (0, -1)), rtol=1e-4)
        ),
    }


def ranks_arguments(tree, **case):
    on_arrays(tree, "average_ranks", **{name: array.copy() for name, array in case.items()})
    return arguments_after(lambda tree, **a: on_arrays(tree, "average_ranks", **a))(tree, **case)
