"""Experiments on the recurrent layers over several steps, and on additive attention."""

import numpy as np

from autograder.checks import maybe
from autograder.checks.cases import close, named
from autograder.judge.compare import show


def unrolled(run):
    """The calls of the LSTM's cell, step by step; all calls; and the results."""
    trace = run(**run.cases[0], thorough=False)
    steps = [call for call in trace["calls"] if call["kind"] == "LSTM"]
    assert steps and trace["results"]
    return steps, trace["calls"], trace["results"]


def which(tensor, tensors):
    """The places in `tensors` at which the first row is that of `tensor`."""
    row = np.ravel(tensor[0])
    return [n for n, other in enumerate(tensors) if close(row, np.ravel(other[0]), 1e-5)]


def carrying(run):
    """The first sentence has no padding."""
    steps, calls, results = unrolled(run)
    length = run.cases[0]["inputs"]["tokens"].shape[1]
    if len(steps) != length:
        yield f"For sentences of {length} tokens, the LSTM takes {len(steps)} steps."
        return
    lost = [
        name
        for index, name in enumerate(["hidden state", "cell state"])
        if 1 not in which(steps[2]["inputs"][name], [step["outputs"][index] for step in steps])
    ]
    if lost and not which(steps[2]["inputs"][lost[0]], steps[1]["outputs"]):
        yield f"The LSTM is not given the {' and '.join(lost)} from its step before."
    elif lost:
        yield f"For its {' and '.join(lost)}, the LSTM is given the other half of the state before."
    if tables := [call["outputs"][0] for call in calls if call["kind"] == "Embedding"]:
        words = np.concatenate([each.reshape(len(each), -1, each.shape[-1]) for each in tables], 1)
        fed = [[np.isin(w, step["inputs"]["input"][0]).all() for w in words[0]] for step in steps]
        order = [row.index(True) for row in fed if any(row)]
        if len(order) == length == len(words[0]) and order != sorted(set(order)):
            backwards = order == sorted(set(order))[::-1]
            how = "from right to left" if backwards else f"at positions {order}"
            yield f"The LSTM reads the tokens {how}."
    for index, name in enumerate(["hidden state", "cell state"]):
        places = (
            which(results[name], [s["outputs"][index] for s in steps]) if name in results else []
        )
        if places and places[-1] != length - 1:
            yield f"The state that is returned is the one after step {places[0] + 1} of {length}."
            return


def queries(run):
    steps, calls, results = unrolled(run)
    looks = [call for call in calls if call["kind"] == "AdditiveAttention"]
    asked = [call["inputs"]["queries"] for call in looks]
    asked = np.concatenate([each.reshape(len(each), -1, each.shape[-1]) for each in asked], 1)
    contexts = np.concatenate([c["outputs"][0].reshape(len(asked), -1, 5) for c in looks], 1)[0]
    assert len(steps) > 1
    if close(asked, asked[:, :1].repeat(asked.shape[1], 1), 1e-5):
        yield "Every step has the same query, so the context never changes."
    elif np.isin(contexts[0], steps[-1]["inputs"]["input"]).all():
        yield "The LSTM gets the first step's context in every step."
    elif results["weights"].shape[1:2] == (len(steps),) and close(
        results["weights"][:, 0], results["weights"][:, -1], 1e-5
    ):
        yield "The weights that are returned are one step's, for every step."


def last_real_token(run):
    """The second sentence is padded."""
    steps, _, results = unrolled(run)
    [vectors], tokens = results.values(), run.cases[0]["inputs"]["tokens"]
    if vectors.shape[:-1] == tokens.shape:
        yield "The states of all steps are returned, and not one vector for each sentence."
        return
    assert vectors.ndim == 2
    lengths = (tokens != 0).sum(1)
    for half in (0, 1):  # the wiring says if it is the wrong half
        states = np.stack([step["outputs"][half] for step in steps], 1)
        places = [which([v], each[:, None]) for v, each in zip(vectors, states, strict=True)]
        if all(places):
            found = np.array([each[0] + 1 for each in places])
            names = {
                "": lengths,
                "after the padding, and not at the last real token": tokens.shape[1],
                "one step before the last real token": lengths - 1,
                "one step after the last real token": np.minimum(lengths + 1, tokens.shape[1]),
                "after the first token": 1,
            }
            other = f"after step {found.tolist()}, for sentences of {lengths.tolist()} tokens"
            if (name := named(found, names)) != "":
                yield f"A sentence's vector is the state {name or other}."
            return
        if name := named(vectors[0], {"mean": states[0].mean(0), "maximum": states[0].max(0)}):
            yield f"A sentence's vector is the {name} of its states, and not the last one."
            return


def attended(run):
    """With identity maps, a score is a function of one number of the query and one of the region.

    The last features of the regions are one-hot, so a context holds its own weights.
    """
    case = run.cases[0]
    queries, regions = (np.zeros((2, 3, x.shape[-1]), np.float32) for x in case["inputs"].values())
    queries[..., 0], regions[..., 0] = run.rng.uniform(-0.9, 0.9, (2, 2, 3))
    regions[..., -3:] = np.eye(3)
    inputs = {"queries": queries, "regions": regions}
    found = run(**case | {"inputs": inputs, "fixture": case["fixture"] | {"neutral": True}})
    # The maps are identities only in an arrangement in which both numbers reach the weights.
    contexts, weights = max(
        found.options,
        key=lambda each: sum(np.ptp(each["the weights"], axis).max() > 1e-5 for axis in (1, 2)),
    ).values()
    if weights.shape[-1] == regions.shape[-1]:
        contexts, weights = weights, contexts
    return queries[..., :1], regions[:, None, :, 0], contexts, weights.reshape(2, 3, 3)


def normalised(weights):
    """The axis along which they sum to 1, if any, and the scores that they come from."""
    axis = next((a for a in (2, 1, 0, (1, 2)) if close(weights.sum(a), 1)), None)
    return axis, weights if axis is None else np.log(weights)


def softmax(run):
    *_, weights = attended(run)
    axis, _ = normalised(weights)
    axes = {1: "the queries", 0: "the batch", (1, 2): "queries and regions together"}
    if close(weights, 1):
        yield "The softmax is taken over an axis of length 1, so every weight is 1."
    elif axis is None:
        yield "The returned weights do not sum to 1 over the regions: no softmax has acted."
    elif axis != 2:
        yield f"The softmax is taken over {axes[axis]}, and not over the regions."


def scores(run):
    query, region, _, weights = attended(run)
    axis, found = normalised(weights)
    if close(weights, 1):
        return
    assert np.ptp(weights)
    inner, along = query + region, 2 if axis is None else axis
    ways = {
        "": np.tanh(inner),
        "The scores are linear in the region: no tanh acts on the sum": inner,
        "The query is not inside the tanh with the region, so it moves no weight": np.tanh(query)
        + np.tanh(region),
        "The tanh is applied twice": np.tanh(np.tanh(inner)),
        "A ReLU stands in place of the tanh": np.maximum(inner, 0),
        "A sigmoid stands in place of the tanh": 1 / (1 + np.exp(-inner)),
        "The projected query and region are multiplied, and not added": np.tanh(query * region),
        "The projected query and region are subtracted, and not added": np.tanh(query - region),
        "The projected region and query are subtracted, and not added": np.tanh(region - query),
    }
    found = found - found.mean(along, keepdims=True)
    for way, each in ways.items():
        each = each - each.mean(along, keepdims=True)
        factor = (found * each).sum() / (each**2).sum()
        if factor > 0.01 and np.allclose(found, factor * each, atol=1e-4):
            if way or not close(factor, 1):
                yield f"{way or f'The scores are multiplied by {factor:.3g} before the softmax'}."
            return
    if axis is not None:
        yield maybe("The scores are not v . tanh of the sum of the projected query and region.")


def contexts(run):
    _, _, found, weights = attended(run)
    size = run.cases[0]["sizes"]["attention_size"]
    if found.shape[-1] == size:
        yield "A context is made of the projected regions, and not of the regions as they came in."
    elif close(found[..., -3:], weights / 3):
        yield "The weighted regions are averaged, and not summed, so a context is too small."
    elif not close(found[..., -3:], weights) and not (
        any(softmax(run)) and close(found[..., -3:].sum(2), 1)
    ):
        own = show(weights[0, 0].round(2))
        yield f"A context is not the sum of the regions under the weights that are returned, {own}."
