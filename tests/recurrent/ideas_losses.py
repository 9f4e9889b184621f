"""Experiments on the losses, the similarity and the ranks."""

import numpy as np

from autograder.checks import maybe
from autograder.checks.cases import close, named, normal
from autograder.judge.compare import show

PAD, UNKNOWN, START, END, VOCABULARY = *range(4), 9
ACROSS = "The softmax is taken over a sentence's positions, and not over the vocabulary"


def loss_at(run, targets, leads):
    """Each position's logits are 1, but for that of token 5, which is `leads` more."""
    logits = np.ones((*np.shape(targets), VOCABULARY), np.float32)
    logits[..., 5] += leads
    return float(np.sum(run(targets=np.int32(targets), logits=logits)))


def per_token(run):
    """What one token's loss is a multiple of, by its name, and that multiple for three tokens."""
    leads = np.array([0.5, 1.5, 3]) + run.rng.uniform(0, 0.3)
    found = np.array([loss_at(run, [[5, 5, 5]], lead) for lead in leads])
    odds = np.exp(leads) / (np.exp(leads) + VOCABULARY - 1)
    others = (VOCABULARY - 1) * np.exp((1 - odds) / (VOCABULARY - 1))
    ways = {
        "": -np.log(odds),
        "The logits go through a softmax twice": np.log(np.exp(odds) + others) - odds,
        "The logits are taken for probabilities, with no softmax": np.log(VOCABULARY + leads)
        - np.log(1 + leads),
        "The loss is made of the target's probability, and not of its logarithm": odds,
        "The loss is made of the target's raw logit, with no softmax": 1 + leads,
    }
    unmoved = {
        "The logits are taken for probabilities": np.log(VOCABULARY),
        ACROSS: np.log(3),
    }
    for name, each in unmoved.items():
        if close(found, each) or close(found, 3 * each):
            return name, found[0] / each
    for name, each in ways.items():
        if found[0] and close(found / each, found[0] / each[0]):
            return name, found[0] / each[0]
    return None, found[0]


def cross_entropy(run):
    name, factor = per_token(run)
    if name:
        yield f"{name}."
    elif name is None and not any(masking(run)):
        yield maybe("The loss of one token is no multiple of its cross-entropy.")
    elif name == "" and factor < 0:
        yield "The loss has the wrong sign: it is higher the likelier the targets are."


def masking(run):
    targets = np.int32([[5, START, UNKNOWN, 6, END, PAD, PAD], [7, 6, 8, 6, 7, 8, 5]])
    logits = np.abs(normal(run.rng, 2, 7, VOCABULARY)) / 9

    def matters(position):
        moved = logits.copy()
        moved[0, position, ::2] += 0.3
        return not close(*(np.sum(run(targets=targets, logits=x)) for x in (logits, moved)), 1e-5)

    if per_token(run)[0] == ACROSS:  # then every position matters
        return
    counted = [*map(matters, range(7))]
    assert any(counted)
    if counted == [False] * 5 + [True] * 2:
        yield "The mask is the wrong way round: only the padding counts."
    elif counted[:5] == [True] * 4 + [False] and not any(counted[5:]):
        other = np.where(np.arange(7) == 0, 8, targets).astype(np.int32)
        shifted = close(
            *(np.sum(run(targets=each, logits=logits)) for each in (targets, other)), 1e-6
        )
        yield (
            "The targets are shifted again, though they come shifted."
            if shifted
            else ("A target that is END is left out of the loss.")
        )
    elif any(counted[5:]):
        yield (
            "Targets that are PAD count in the loss. If you have a mask, does it meet a loss for "
            "each position, or one that Keras has averaged already?"
        )
    elif not all(counted[:5]):
        what = ["The first target", "START", "UNKNOWN", "A word", "END"][counted.index(False)]
        yield f"{what} is left out of the loss, though it is no padding."


def reduction(run):
    targets = np.int32([[5, 5, 5, 5], [5, PAD, PAD, PAD], [5, 5, PAD, PAD]])
    if shape := np.shape(run(targets=targets, logits=np.ones((3, 4, VOCABULARY), np.float32))):
        yield f"The loss has the shape {shape}, and is not one number."
    elif not any(masking(run)) and per_token(run)[0] != ACROSS:
        one = loss_at(run, [[5]], 1)
        assert one
        share = loss_at(run, targets, 1) / one
        if close(share, 7 / 12):
            yield "The sum is divided by the number of all positions, so padding dilutes the loss."
        elif not named(share, {"mean": 1, "sum": 7, "mean of sums": 7 / 3}):
            yield f"The sum over 7 real targets, in 3 rows of 4, is divided by {7 / share:.3g}."
        elif per_token(run)[0] == "" and not named(
            abs(factor := per_token(run)[1]), {"a": 1, "b": 3}
        ):
            yield f"The loss is {abs(factor):.3g} times the mean cross-entropy."


def cosines(run, first, second):
    found = np.asarray(run(first=np.float32(first), second=np.float32(second)), float)
    return found.T if found.shape[::-1] == (len(first), len(second)) != found.shape else found


def every_pair(run):
    shape = np.shape(run(first=normal(run.rng, 2, 5), second=normal(run.rng, 3, 5)))
    if shape == (3, 2):
        yield "The result has a row for each of `second`, and not for each of `first`."
    elif shape != (2, 3):
        yield f"2 rows against 3 rows give the shape {shape}."


def agreement(run):
    second = np.eye(4)[[0, 3, 2, 1]] * [[1], [1], [-1], [1]]
    same, across, opposite, _ = np.diag(cosines(run, np.eye(4), second))
    if same < across:
        yield "The result is a distance: it is lowest where two vectors agree."
    elif not close([across, opposite], [0, -same]) or not same:
        found = show([same, across, opposite])
        yield f"Equal, perpendicular and opposite unit vectors give {found}."


def normalising(run):
    first, second = normal(run.rng, 3, 4), normal(run.rng, 3, 4)
    base, rows = cosines(run, first, second), np.array([[2], [1], [1]])
    assert base.any()
    moved = [cosines(run, first * rows, second), cosines(run, first, second * rows).T]
    wholes = [cosines(run, 2 * first, second), cosines(run, first, 2 * second)]
    names = ["first", "second"]
    loose = [n for n, each in zip(names, wholes, strict=True) if not close(each, base)]
    growing = [n for n, each in zip(names, wholes, strict=True) if close(each, 2 * base)]
    if loose and not growing and close(wholes[names.index(loose[0])], base / 2):
        yield "The vectors are divided by their squared lengths, and not by their lengths."
    elif loose:
        which = "` and `".join(growing or loose)
        yield f"The rows of `{which}` are not divided by their own lengths."
    elif not (close(moved[0], base) and close(moved[1], base.T)):
        columns = close(cosines(run, first * [3, 1, 1, 1], second * [2, 1, 1, 1]), base)
        how = "each column is normalised" if columns else "a row is not divided by its own length"
        yield f"One row's length changes the result: {how}."
    elif not any(agreement(run)) and not close(cosines(run, first, first)[0, 0], 1):
        yield "A vector's similarity with itself is not 1, so its length is not the Euclidean one."


def ranking(run, similarities, ids=(7, 4), **margin):
    """Wrong matches that enter with the wrong sign are negated, so that the rest can be judged."""
    signs = 2 * np.eye(len(ids)) - 1 if is_negated(run) else 1
    return raw_ranking(run, signs * np.array(similarities), ids, **margin)


def raw_ranking(run, similarities, ids=(7, 4), **margin):
    case = {"similarities": np.float32(similarities), "image_ids": np.array(ids), **margin}
    return float(np.sum(run(**case)))


def is_negated(run):
    grid = [(0.3, -0.6), (0.3, -0.5), (0.35, -0.6)]
    base, closer, truer = (raw_ranking(run, [[t, w], [w, t]]) for t, w in grid)
    return max(closer, truer) < base - 1e-4


def two(run, true, wrong, **options):
    true, wrong = np.array([true, wrong]) + round(run.rng.uniform(0, 0.05), 2)
    return ranking(run, [[true, wrong], [wrong, true]], **options)


def direction(run):
    if np.shape(run(similarities=np.eye(2, dtype=np.float32), image_ids=np.array([7, 4]))):
        yield "`ranking_loss` returns several numbers, and not one."
    if is_negated(run):
        yield "A wrong match's similarity has the wrong sign: the loss falls as it gets closer."
        return
    level = max((0.6, 0.9), key=lambda wrong: two(run, 0.5, wrong) > 0)
    base, closer, truer = (two(run, 0.5 + t, level + w) for t, w in [(0, 0), (0, 0.05), (0.05, 0)])
    if any(negatives(run)) and close(closer, base):
        return
    assert base
    if closer < base:
        yield "The sign is reversed: the loss falls as a wrong match gets closer."
    elif truer >= base:
        yield "The loss does not fall as the true pairs get closer."
    else:
        # One term is 0.3, and no other is far below 0, so a missing hinge cannot cancel it.
        image, sentence = (ranking(run, [[a, 0.5], [0.2, b]]) for a, b in [(0.4, 0.7), (0.7, 0.4)])
        if two(run, 0.9, -0.9):
            return
        if close(image, 0) and close(sentence, 0.6):
            yield (
                "The images pay the sentences' cost, as both subtract the same true pair. "
                "Along which axis does a vector of shape [batch] broadcast?"
            )
        elif close(image, 0) and sentence > 0:
            yield "Only the sentences pay: an image is never charged for a wrong sentence."
        elif close(sentence, 0) and close(image, 0.6):
            yield "The sentences pay the images' cost, as both subtract the same true pair."


def hinge(run):
    far, farther = two(run, 0.9, 0.0), two(run, 0.9, -0.5)
    assert two(run, 0.5, 0.5) or two(run, 0.5, 0.9)
    if farther < far < two(run, 0.5, 0.5) or min(two(run, 0.0, 0.9), far) < 0:
        yield "A wrong match beyond the margin lowers the loss: no hinge stops it at 0."
    elif close(far, farther) and far > 1e-3 and not any(negatives(run)) and not any(direction(run)):
        yield "A wrong match far beyond the margin still costs a constant, outside the hinge."
    elif close(far, farther) and close(ranking(run, [[0.5, 0.6], [-0.9, 0.5]]), far):
        if two(run, 0.5, 0.6) > far + 1e-3:
            yield "The hinge comes after the sum, so a far negative cancels a close one."
    elif farther > far and two(run, 0.5, 0.6) > two(run, 0.5, 0.5):
        yield "A wrong match that is far beyond the margin is penalised too."


def margin(run):
    small, large = (two(run, 0.5, 0.5, margin=each) for each in (0.15, 0.45))
    if not large and two(run, 0.3, 0.9, margin=0.45) < two(run, 0.3, 0.9, margin=0.15):
        yield "The margin is subtracted, and not added."
    elif close(small, large):
        assert small or two(run, 0.5, 0.9)
        yield "The `margin` that is passed in has no effect."
    elif large < small:
        yield "The margin is subtracted, and not added."
    elif large < two(run, 0.5, 0.8, margin=0.15) - 1e-3:
        others = [*direction(run), *negatives(run)]
        if not others:
            yield "The `margin` that is passed in acts on only a part of the loss."


def negatives(run):
    other, same = (two(run, 0.5, 0.5, ids=ids) for ids in [(7, 4), (7, 7)])
    moves = [two(run, 0.5, 0.9, ids=ids) != two(run, 0.5, 0.3, ids=ids) for ids in [(7, 4), (7, 7)]]
    assert any(moves) or other
    if moves == [False, True]:
        yield "The mask is the wrong way round: only pairs of the same image count as negatives."
    elif all(moves) and close(other, same):
        own = ranking(run, [[0.5]], ids=[7]) > 0
        what = "Each pair counts as its own negative, and so does another" if own else "Another"
        yield f"{what} sentence of the same image{'' if own else ' counts as a negative'}."
    elif same > 0:
        yield "Each pair counts as its own negative."


def batch(run):
    """Every negative starts out too close."""
    wrong, true = run.rng.uniform(0.5, 0.9, (6, 6)), np.eye(6, dtype=bool)

    def loss(wrong):
        return ranking(run, np.where(true, 0.4, wrong), ids=[3, 9, 1, 7, 4, 8])

    assert two(run, 0.5, 0.5) or two(run, 0.5, 0.9)
    even = run.rng.random((6, 6)) > 0.5
    halves = [loss(np.where(half, wrong, 0.5)) for half in (even, ~even)]
    if not close(sum(halves), loss(wrong) + loss(0.5), 1e-4):
        yield "A negative's cost depends on the other negatives, as when only the hardest counts."
    elif not close(*(loss(np.where(even, far, wrong)) for far in (0, -1)), 1e-4):
        if not any(hinge(run)) and not any(direction(run)):
            yield "In a larger batch, negatives that are beyond the margin still change the loss."
    elif not loss(wrong) and two(run, 0.4, 0.7):
        yield "In a larger batch, close negatives cost nothing."


def ranks(run, similarities, owners):
    return np.array(run(similarities=np.float32(similarities), owners=np.array(owners)), float)


IN_ORDER, SIDES = np.arange(20) // 5, ["sentences", "images"]
COUNTING = ["put the least similar first", "are counted from 0, and not from 1", "are 1 too high"]


def nearly_perfect(run, owners=IN_ORDER):
    """Similarities in which the true matches come first in every list."""
    return 0.5 * (np.arange(4)[:, None] == owners) + run.rng.permutation(80).reshape(4, 20) / 200


def ranked(run):
    """What is wrong, by idea, as the ranks of matches that all come first, or all last, show it."""
    similarities, found = nearly_perfect(run), {}
    ends = np.array([ranks(run, sign * similarities, IN_ORDER) for sign in (1, -1)]).T
    assert not close(ends[:, 0], ends[:, 1])
    skewed = ranks(run, similarities * [[-1], [1], [1], [1]], IN_ORDER)
    if close(abs(ends[:, 0] - ends[:, 1]), [3, 15]):
        skewed = skewed[::-1]
        ends, found["are returned in each other's places"] = ends[::-1], SIDES
    for axis, side, pair, (first, last) in zip((1, 0), SIDES, ends, [(3, 18), (1, 4)], strict=True):
        order = np.argsort(-similarities, axis)[IN_ORDER, np.arange(20)].mean()
        ways = {
            "": [first, last],
            "count only the best of an image's true sentences": [1, 16],
            "count only the worst of an image's true sentences": [5, 20],
            "are summed, and not averaged": [20 * first, 20 * last],
            "are summed over an image's sentences, and not averaged": [5 * first, 5 * last],
        }
        fits = [
            (way, s)
            for s in (0, 1, -1)
            for way, each in ways.items()
            if close(np.sort(pair) + s, each)
        ]
        way, from_zero = fits[0] if fits else (None, 0)
        if way is None and named(pair[0] - order, {"from 0": 0, "from 1": 1}):
            way = "are the indices that sorting gives, and not each entry's place in that order"
        elif way is None and max(pair) > (count := similarities.shape[axis]):
            way = f"exceed {count}, the number of {side}, as when a sort takes the other axis"
        elif way is None:
            way = f"average {pair[0]:.3g}, and not {first}, when every true match comes first"
        elif pair[0] > pair[1]:
            found.setdefault("put the least similar first", []).append(side)
        if way == "" and axis == 1 and close(abs(skewed[0] - pair[0]), 1):
            way = "are summed up by their median, and not by their mean"
        if from_zero:
            found.setdefault(COUNTING[from_zero], []).append(side)
        if way:
            found.setdefault(way, []).append(side)
    return found


def said(run, chosen):
    for way, sides in ranked(run).items():
        if chosen(way, sides):
            yield f"The ranks of {' and of '.join(sides)} {way}."


def counting(run):
    return said(run, lambda way, sides: way in COUNTING)


def sentence_ranks(run):
    own = said(run, lambda way, sides: way not in COUNTING and "sentences" in sides)
    return [*own] or evenly(run, 0, "image")


def image_ranks(run):
    own = said(run, lambda way, sides: way not in COUNTING and sides[0] != "sentences")
    return [*own] or evenly(run, 1, "sentence")


def evenly(run, axis, what):
    """The result moves alike, whether the first or the last of them ranks its matches last."""
    similarities = nearly_perfect(run)
    if all(way in COUNTING or SIDES[axis] not in sides for way, sides in ranked(run).items()):
        places = np.indices(similarities.shape)[axis]
        spoilt = [np.where(places == n, -similarities, similarities) for n in (0, places.max())]
        first, last = (ranks(run, each, IN_ORDER)[axis] for each in spoilt)
        if not close(first, last):
            yield f"Not every {what} counts alike in the mean rank of the {SIDES[axis]}."


def owners(run):
    shuffled = run.rng.permutation(IN_ORDER)
    plain, mixed = (ranks(run, nearly_perfect(run, each), each) for each in (IN_ORDER, shuffled))
    if not close(plain, mixed) and all(way in COUNTING for way in ranked(run)):
        yield "An image's sentences are taken to lie side by side, whatever `owners` says."
