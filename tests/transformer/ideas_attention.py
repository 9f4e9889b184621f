"""Experiments on one head of attention.

With identity maps, and one tensor as both inputs, the output is the attention matrix times that
tensor. The matrix's zeros show a mask, its sums the softmax's axis, and its log-ratios the scale.
"""

import numpy as np

from autograder.checks import maybe
from autograder.checks.cases import close, named
from autograder.checks.layers import probe

MATRICES = "the number of weights in matrices"


def attention(run, alike=True):
    """The matrix [2, tokens, regions], and the scores that go with it."""
    case = run.cases[0]
    embed_size, head_size = case["sizes"].values()
    sides = np.zeros((2, 2, 3, embed_size), np.float32)
    sides[..., :head_size] = np.eye(3, head_size) + 0.6 * run.rng.random((2, 2, 3, head_size))
    caption, image = sides[0], sides[0 if alike else 1]
    inputs = {"decoder_input": caption, "encoder_output": image}
    found = run(**case | {"inputs": inputs, "fixture": case["fixture"] | {"neutral": True}})
    [output], values = found.options[0].values(), image[..., :head_size].astype(float)
    output = output[..., :head_size]
    matrix = output @ np.linalg.pinv(values)
    assert close(matrix @ values, output)
    return matrix, np.einsum("bte,bre->btr", caption, image)


def slope(values, scores, seen, axis):
    """The one number by which `values` rise with `scores` along the axis, if there is one."""
    values, scores = (np.ma.masked_where(~seen, each) for each in (values, scores))
    values, scores = (each - each.mean(axis, keepdims=True) for each in (values, scores))
    found = float((values * scores).sum() / (scores**2).sum())
    return (
        found if np.ma.allclose(values, found * scores, atol=2e-4) and abs(found) > 1e-3 else None
    )


def reading(matrix, scores):
    """What is wrong with the weights but for their scale, by idea; and the scale."""
    seen = abs(matrix) > 1e-5
    found = {} if seen.all() else {"mask": "A causal mask hides later regions from early tokens."}
    if not (seen.all() or (seen == np.tri(3, dtype=bool)).all()):
        found = {"mask": "Some tokens give no weight at all to some regions."}
    axes = {2: "", 1: "the caption's tokens", 0: "the batch", (1, 2): "the whole matrix"}
    even = [axis for axis in axes if close(matrix.sum(axis), matrix.sum(axis).mean())]
    axis, total = (even[0], matrix.sum(even[0]).mean()) if even else (2, None)
    along, inner = (axis if isinstance(axis, int) else 2), np.log(matrix)
    if axes[axis]:
        found["softmax"] = f"The softmax is taken over {axes[axis]}, and not over the regions."
    ways = {
        "" if even else "The weights are exponentials that are not normalised to sum to 1.": inner,
        "The regions are weighted by the raw scores: there is no softmax.": matrix,
        "The weights come from a sigmoid, and not from a softmax.": inner - np.log1p(-matrix),
        "The weights go through a softmax twice.": np.log(
            inner - inner.mean(along, keepdims=True) + 1 / matrix.shape[along]
        ),
    }
    for way, values in ways.items():
        if np.isfinite(values[seen]).all() and (scale := slope(values, scores, seen, along)):
            if values is matrix and close(np.exp(matrix).sum(along), 1):
                way = "The weights are the logarithm of a softmax."
            return found | ({"softmax": way} if way else {}), scale, total if even else 1
    return found, None, total


def findings(run):
    (matrix, scores), (embed_size, head_size) = attention(run), run.cases[0]["sizes"].values()
    found, scale, total = reading(matrix, scores)
    if not scale and (again := reading(matrix - np.eye(3), scores))[1]:
        found, scale, total = again
        found["mask"] = "The head adds its queries, or its input, to the weighted mean."
    if not scale and close(matrix, matrix.mean()):
        return {"softmax": "All regions get the same weight, whatever their scores are."}
    if not scale:
        other = maybe("The weights are no softmax of the products of queries and keys.")
        return {"softmax": other, "scale": other} | found
    square = dict.fromkeys(run.cases[0]["inputs"], np.ones((1, 1, embed_size), np.float32))
    too_wide = (
        run(probe("inventory"), **run.cases[0] | {"inputs": square})[MATRICES]
        > 3 * embed_size * head_size
    )
    is_right = close(scale**-2, head_size, 0.01) or (
        too_wide and close(scale**-2, embed_size, 0.01)
    )
    if not close(total, 1):
        late = close(scale, 1) and close(total**-2, head_size, 0.01)
        found["scale"] = f"The weighted mean is multiplied by {total:.3g} after the softmax."
        if late:
            found["scale"] = "The scaling comes after the softmax, and not on the scores inside it."
    elif not is_right:
        names = {
            "are not scaled before the softmax": 1,
            "are divided by `head_size`, and not by its root, as when they are scaled twice": 1
            / head_size,
            "are multiplied by the root of `head_size`, and not divided": head_size**0.5,
            "are divided by the root of `embed_size`, and not of the head's size": embed_size**-0.5,
            "are divided by `embed_size`, and not by the root of the head's size": 1 / embed_size,
            "are divided by the root of the batch's size": 2**-0.5,
            "are divided by the root of the number of regions or tokens, and not of the head's "
            "size": 3**-0.5,
        }
        other = f"are multiplied by {scale:.3g} when `head_size` is {head_size}"
        found["scale"] = f"The scores {named(scale, names, 0.01) or other}."
    return found


def about(idea):
    def experiment(run):
        if found := findings(run).get(idea):
            yield found
        elif idea == "mask":
            yield from orientation(run)

    return experiment


def orientation(run):
    try:
        matrix, scores = attention(run, alike=False)
    except AssertionError:
        yield maybe("The output is not a weighted mean of values that come from the image.")
        return
    if not reading(matrix, scores)[1] and reading(matrix, scores.transpose(0, 2, 1))[1]:
        yield "Keys and queries are in each other's places: the weights have a row for each region."
