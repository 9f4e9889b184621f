"""What the checks of both parts draw their cases from. The judge imports this: no TensorFlow."""

from functools import partial

import numpy as np

from autograder.checks import Probe
from tests.probes.cases import kernel, normal, pick

PAD, UNKNOWN, START, END = range(4)
matrix = partial(kernel, gain=1.5)  # an LSTM's gates shrink what passes through them


def layer(probe, name, **settings):
    return Probe(f"recurrent_layers.{probe}", layer=name, **settings)


def function(probe, name):
    return Probe(f"recurrent_functions.{probe}", function=name)


def language_sizes(rng):
    """No two are alike, so a weight's shape tells its role."""
    choices = {"vocab_size": [17, 19], "embed_size": [9, 11], "state_size": [6, 7]}
    return {name: pick(rng, *sizes) for name, sizes in choices.items()}


def language_weights(rng, vocab_size, embed_size, state_size, logits=True):
    weights = {
        "embedding": normal(rng, vocab_size, embed_size),
        "words": matrix(rng, embed_size, 4 * state_size),
        "recurrence": matrix(rng, state_size, 4 * state_size),
    }
    return weights | ({"logits": matrix(rng, state_size, vocab_size)} if logits else {})


def tokens(rng, *lengths):
    """Rows of these lengths, padded to the longest."""
    rows = rng.integers(END + 1, 17, (len(lengths), max(lengths)), dtype=np.int32)
    for row, length in zip(rows, lengths, strict=True):
        if length > 2:
            row[[0, length - 1]] = START, END
        if length > 3:
            row[1] = UNKNOWN
        row[length:] = PAD
    return rows


def losses(*lengths):
    return lambda rng: [
        {"targets": tokens(rng, *lengths), "logits": normal(rng, len(lengths), max(lengths), 17)}
    ]


def any_reading(case, loss, accepted):
    """A loss's reading is independent of those of the layers in the same task."""
    if np.shape(loss) != ():
        return f"The loss should be one number, but has shape {np.shape(loss)}."
    if not np.isclose(loss, accepted, rtol=2e-5, atol=0).any():
        return f"Expected {accepted[0]:.6g}, or what another accepted reading gives."
    return None
