"""Experiments on writing captions, scoring them, and the picture of attention."""

import re

import numpy as np

from autograder.checks import maybe
from autograder.checks.cases import close, named
from autograder.judge.compare import show

START, END = 2, 3
BY_REFERENCES = "The total is divided by the number of an image's references."


def of(name, experiment):
    """One task has two functions, so a sentence must say which it means."""
    return lambda run: (
        f"In {name}, {said[0].lower()}{said[1:]}" if isinstance(said, str) else said
        for said in experiment(run)
    )


def following(run, count, max_length=9, ends=True, lead=60, base=0.01):
    """The words that a decoder leads with, whatever it is fed; the caption; and what it was fed."""
    words = (4 + run.rng.permutation(16)[:count]).tolist()
    rows = base + lead * np.eye(20)[words + [END] * ends + [words[0]]] + np.arange(20) / 1000
    found = run(rows=rows, max_length=max_length)
    caption = np.ravel(found["captions"][0]).tolist()
    return words, caption, found["fed"]


def feeding(run):
    words, _, fed = following(run, 4)
    tokens, states = zip(*fed[:4], strict=True)
    assert len(fed) > 1 or any(choosing(run))
    if tokens[0] != START:
        yield f"The first token that is fed to `step` is {tokens[0]}, and not START."
    if len(tokens) > 1 and len(set(tokens)) == 1 and not any(choosing(run)):
        yield "`step` is fed the same token every time, and not the one that was just chosen."
    elif not any(choosing(run)) and list(tokens[1:]) != words[: len(tokens) - 1]:
        yield "`step` is not fed the token that was just chosen."
    if list(states) != [0, 1, 2, 3][: len(states)]:
        yield "`step` is not given the state that its last call returned."


def stopping(run):
    words, caption, fed = following(run, 3)
    if any(choosing(run)):
        return
    if caption[0] == START:
        yield "The caption begins with START, which it should leave out."
        caption = caption[1:]
    if len(fed) > 4:
        yield "It goes on after END."
    elif caption == [*words, END]:
        yield "The caption ends with END, which it should leave out."
    elif caption != words and len(fed) > 1:
        yield f"Where the decoder predicts {words} and then END, the caption is {show(caption)}."


def limit(run):
    captions = [following(run, 12, n, ends=False)[1] for n in (4, 7)]
    lengths = [sum(token != START for token in caption) for caption in captions]
    if any(choosing(run)):
        return
    assert lengths[0]
    if lengths[0] == lengths[1]:
        yield f"A caption that never ends has the length {lengths[0]}, whatever `max_length` is."
    elif lengths != [4, 7] and len(captions[1]) != 7:
        yield f"With max_length=7, a caption that never ends has {lengths[1]} tokens."


def choosing(run):
    row = 0.01 + 60 * np.eye(20)[7] + abs(np.arange(20) - 11) / 1000
    found = run(rows=[row], max_length=6, times=8)
    chosen = np.concatenate([np.ravel(caption) for caption in found["captions"]]).tolist()
    chosen = [token for token in chosen if token != START]
    assert chosen and found["fed"]
    if set(chosen) == {11}:
        yield "It takes the least likely token."
    elif len(set(chosen)) > 4 and chosen.count(7) < 0.8 * len(chosen):
        yield "It often draws other tokens even where one is all but certain."
    elif 7 not in chosen:
        assert len(found["fed"]) > 8  # or it has no loop, and nothing can be carried forward
        yield f"Where token 7 is all but certain, it writes {show(found['captions'][0])}."


def likeliest(run):
    yield from choosing(run)
    for base, where in ((1, "that leads by a little"), (-9, "all logits are negative")):
        words, caption, _ = following(run, 6, ends=False, lead=0.5, base=base)
        if not any(choosing(run)) and not {*caption[:3]} <= {START, *words}:
            yield f"It does not take the likeliest token where {where}."
            return


def draws(run, logits, times=1):
    """The tokens that are drawn from these logits, which go with the ids from 4 on."""
    row = np.concatenate([np.full(4, min(logits) - 60), logits])
    found = run(rows=[row], max_length=500, times=times)["captions"]
    return [[int(token) - 4 for token in np.ravel(caption) if token > END] for caption in found]


def distribution(run):
    """Each finding is five standard deviations from changing, at temperatures from 0.5 to 2."""

    def is_sharper_than(temperature):
        """At this temperature, the first token comes as often as the 120 others together."""
        [drawn] = draws(run, [30 + temperature * np.log(120), *[30] * 120])
        return drawn.count(0) > len(drawn) / 2

    yield from choosing(run)
    first, second = draws(run, [38] * 4 + [36] * 8 + [0] * 4, times=2)
    if any(choosing(run)):
        return
    assert first
    if len(first) < 100 and any(limit(run)):
        return
    if len(set(first)) == 1:
        again = len({*draws(run, [38, 38.1])[0], *draws(run, [38.1, 38])[0]}) == 2
        yield (
            "It takes the likeliest token every time, and draws nothing."
            if again
            else ("Every draw is the same, as when a generator is seeded afresh for each token.")
        )
        return
    if first == second:
        yield "Every caption is the same one, as when a generator is seeded afresh in each call."
    if max(first) > 11 and len(set(first)) > 14:
        yield "Its draws hardly follow the logits: a token whose logit is 38 lower still comes up."
    elif sum(token < 4 for token in first) < 0.45 * len(first) and max(first) < 12:
        yield "It draws in proportion to the raw logits, and not to their softmax."
    elif len(set(draws(run, np.linspace(38, 38.1, 120))[0])) < 80:
        yield "It draws from a few of the likeliest tokens only, and not from all of them."
    elif is_sharper_than(0.445):
        yield "Its draws are too sharp: the temperature is below 0.5."
    elif not is_sharper_than(2.25) or max(first) > 11:
        yield "Its draws are too even: the temperature is above 2."


def table(run, images):
    """Scores whose best is neither the first nor the last, and is lower in each later image."""
    best = np.array([0.9, 0.6, 0.5])[:images, None] + run.rng.uniform(0, 0.05)
    return best * np.array([0.3, 1, 0.1, 0.7])


def asking(run):
    asked = run(table=table(run, 3))["asked"]
    caption, references = asked[0]
    if not isinstance(caption, str) or isinstance(references, str):
        yield "`sentence_bleu` is not given one string and then a list of strings."
    elif caption[0] == "r":
        yield "`sentence_bleu` gets the reference as its caption, and the caption as its reference."
    elif len(references) > 1:
        yield "`sentence_bleu` gets all of an image's references at once, and so pools them."
    elif not references[0].endswith("dog"):
        yield "`sentence_bleu` gets a piece of a reference, and not a whole one."
    elif is_crossed(asked):
        yield "A caption is scored against another image's references."


def is_crossed(asked):
    return any(len({*re.findall(r"[cr](\d)", str(pair))}) > 1 for pair in asked)


def best(run):
    [scores] = table(run, 1)
    found = run(table=[scores])["result"]
    names = {
        "": scores.max(),
        "the mean over its references, and not the best": scores.mean(),
        "the sum over its references, and not the best": scores.sum(),
        "the sum of its best score so far, added again for each reference": np.maximum.accumulate(
            scores
        ).sum(),
        "that of its worst reference": scores.min(),
        "that of its first reference": scores[0],
        "that of its last reference": scores[-1],
    }
    if named((found := float(np.mean(found))) / 100, names) is not None:
        yield "The score is a percentage, and not a number from 0 to 1."
        found /= 100
    elif named(found, names) is None and named(4 * found, names) is not None:
        yield BY_REFERENCES
        found *= 4
    if name := named(found, names):
        yield f"An image's score is {name}."
    elif name is None:
        yield maybe(f"References that score {show(table(run, 1)[0])} give an image {found:.3g}.")


def over_images(run):
    """Judged on the student's own score of each image alone."""
    scores = table(run, 3)
    alone, found = (
        np.array([np.mean(run(table=[row])["result"]) for row in scores]),
        run(table=scores),
    )
    assert alone.all()
    names = {
        "The images' scores are summed, and not averaged": alone.sum(),
        "The best image's score stands for all, as when it is never reset": alone[0],
        "Only the last image's score counts": alone[-1],
        "Only the first image's score counts": alone[0] / 3,
        "Only the last image's score is in the mean": alone[-1] / 3,
        "The result is the median of the images' scores": alone[1],
    }
    if np.shape(found["result"]):
        yield "The images' scores are returned as a list, and not averaged."
    elif close(found["result"], alone.sum()) and BY_REFERENCES in best(run):
        return  # in place of the number of images
    elif not close(found["result"], alone.mean()) and not is_crossed(found["asked"]):
        other = f"Images that score {show(alone)} give {found['result']:.3g} together"
        yield f"{named(found['result'], names) or other}."


def lit(run, corners, shade=0.5, width=70):
    """A plain image's picture at its four corners [4, 3], their weights, and the picture."""
    grid = np.full((7, 7), np.mean(corners), np.float32)
    grid[:3, :3], grid[:3, 4:], grid[4:, :3], grid[4:, 4:] = corners
    tint = run.rng.uniform(0.7, 1.3)
    image = np.full((70, width, 3), tint * shade)
    found = np.asarray(run(image=image, weights=grid.ravel() / grid.sum())) / tint
    return (
        found[15::40, 3 * width // 14 :: 4 * width // 7].reshape(4, 3),
        np.array(corners) / grid.sum(),
        found[..., 0],
    )


def picture_form(run):
    found = run(
        image=np.full((14, 21, 3), run.rng.uniform(0.2, 0.8)),
        weights=np.full(49, 1 / 49, np.float32),
    )
    if np.shape(found) != (14, 21, 3):
        yield f"An image of shape (14, 21, 3) gives a picture of shape {np.shape(found)}."


def brightness(run):
    corners = [1, 2, 3, 5]
    (dark, weights, _), (light, *_) = lit(run, corners, 0.25), lit(run, corners, 0.5)
    factors, share = np.sort(light[:, 0]) / 0.5, np.array(corners) / 5
    if not close(light, light[:, :1].repeat(3, 1), 0.02):
        yield "The colour channels are not all darkened alike."
    if close(light, dark, 0.02):
        yield "The picture shows the weights alone: the image is not in it."
    elif close(light - dark, 0.25, 0.02) and np.ptp(light):
        yield "The weights are added to the image, and not multiplied into it."
    elif not close(factors, share, 0.05):
        names = {
            "are not divided by their largest, so the picture is nearly black": weights,
            "are stretched so that the smallest is 0, and not only divided by the largest": (
                share - 0.2
            )
            / 0.8,
            "have no effect on the picture": 1,
            "are divided by their smallest": corners,
            "are divided by their mean": weights * 49,
        }
        other = f"{corners} give the brightnesses {show(factors.round(2))}"
        if (name := named(factors, names, 0.05)) or not any(places(run)):
            yield f"The weights {name or other}."


def places(run):
    found, _, picture = lit(run, [1, 2, 3, 5])
    order = np.argsort(found[:, 0]).tolist()
    ways = {
        (0, 2, 1, 3): "Rows and columns of the grid are swapped.",
        (2, 3, 0, 1): "The grid is upside down.",
        (1, 0, 3, 2): "The grid is mirrored from left to right.",
        (3, 2, 1, 0): "The picture is darkest where the weights are largest.",
    }
    assert np.ptp(picture)
    if (
        close(picture[:7, :7], picture[7:14, 7:14])
        and np.ptp(picture[:7, :7]) > 0.2 * picture.max()
    ):
        yield "The grid is repeated across the image like tiles, and not enlarged."
    elif order != [0, 1, 2, 3] or len(set(found[:, 0])) < 4:
        shown = show((2 * found[:, 0]).round(2))
        other = (
            f"Weights of 1, 2, 3 and 5 in the grid's corners light the image's corners by {shown}."
        )
        yield ways.get(tuple(order), other) if len(set(found[:, 0])) == 4 else other
    elif not close(lit(run, [1, 2, 3, 5], width=140)[0], found, 0.05):
        yield "The grid fits a square image only: a cell's width does not follow the image's width."
