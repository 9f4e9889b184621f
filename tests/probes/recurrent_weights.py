"""Load fixture weights into the recurrent assignment's layers, whatever their parts are called.

A layout is one way for a layer to hold its weights: a list of matrices, all of which it must have.
Biases are optional, so they are set to zero, and one golden serves layers with and without them.
"""

import numpy as np

from probes.weights import Anatomy, assign, shape_of


def as_given(fixture):
    return [list(fixture.values())]


def state_layouts(fixture):
    first, second = fixture.values()
    pairs = [[first, second], [second, first]]
    return [*pairs, *([np.hstack(pair)] for pair in pairs), [first]]


def attention_layouts(fixture):
    query, region = fixture["query"], fixture["region"]
    return [[query, region], [np.vstack([query, region])], [np.vstack([region, query])]]


def attention_decoder_layouts(fixture):
    rest = [value for name, value in fixture.items() if name not in ("words", "contexts")]
    halves = [fixture["words"], fixture["contexts"]]
    return [[np.vstack(order), *rest] for order in (halves, halves[::-1])]


LAYOUTS = {
    "InitialState": state_layouts,
    "AdditiveAttention": attention_layouts,
    "AttentionDecoder": attention_decoder_layouts,
}


def placed(kernels, layout):
    """The layout's matrices in the kernels' order, or None. A kernel may be stored transposed."""
    left, found = list(layout), []
    for kernel in kernels:
        for index, matrix in enumerate(left):
            if shape_of(kernel) in (matrix.shape, matrix.shape[::-1]):
                found.append(matrix if shape_of(kernel) == matrix.shape else matrix.T)
                del left[index]
                break
    return found if len(found) == len(kernels) and not left else None


def load(layer, name, fixture):
    """Pause once for each assignment of roles that the shapes allow."""
    parts = Anatomy(layer, called=[])
    layouts = LAYOUTS.get(name, as_given)(fixture)
    fitting = list(filter(None, (placed(parts.kernels, layout) for layout in layouts)))
    if not fitting:
        raise parts.unfit(f"weight matrices of shapes {sorted(m.shape for m in layouts[0])}")
    for matrices in fitting:
        for kernel, matrix in zip(parts.kernels, matrices, strict=True):
            assign(kernel, matrix)
        for holder in holders_of_v(parts, fixture) if "v" in fixture else [None]:
            for vector in parts.biases:
                assign(vector, fixture["v"] if vector is holder else np.zeros(vector.shape))
            yield


def holders_of_v(parts, fixture):
    """Attention's v has the shape of a bias, so each such weight gets a turn."""
    holders = [vector for vector in parts.biases if shape_of(vector) == fixture["v"].shape]
    if not holders:
        raise parts.unfit(f"a vector v of {len(fixture['v'])} weights besides the matrices")
    return sorted(holders, key=lambda vector: "bias" in vector.name)
