"""Experiments on the metrics. Each measures one idea, and carries the others' errors forward."""

import math
from collections import Counter

import numpy as np

from autograder.checks import maybe
from autograder.checks.cases import close, named
from autograder.judge.compare import show


def fresh(run, count, start=0):
    """Words of one length, none of which comes twice."""
    return [f"w{number}" for number in run.rng.permutation(range(100, 999))[start : start + count]]


def runs(run, tokens, n):
    """Each key as the tokens that it is made of, with its count, whatever the result's form."""
    found = run(tokens=tokens, n=n)["the counts"]
    pairs = found.items() if isinstance(found, dict) else ((key, 1) for key in found)
    counts = Counter()
    for key, count in pairs:
        text = str(key)[:200]
        counts[tuple(t for i in range(len(text)) for t in {*tokens} if text.startswith(t, i))] += (
            count
        )
    return counts


def keys(run):
    a, *_ = tokens = fresh(run, 6)
    found, kind = run(tokens=tokens, n=2).values()
    if kind != "Counter":
        yield f"`compute_ngrams` returns a {kind}, and not a Counter."
    key = max(found, key=lambda key: len(str(key)))
    if not isinstance(key, str):
        yield "The keys are tuples, and not strings."
    elif len(key) > len(a) and len(key.split(" ")) != sum(word in key for word in tokens):
        yield f"A key is {show(key)}: its tokens are not separated by single spaces."


def windows(run):
    tokens = fresh(run, 7)
    found = {n: runs(run, tokens, n) for n in (2, 3)}
    longest = [max(map(len, found[n])) for n in (2, 3)]
    if all(len(key) == 1 for key in run(tokens=tokens, n=2)["the counts"] or [""]):
        yield "The keys are single characters, and not runs of tokens."
        return
    if not max(longest):
        yield "The keys hold none of the tokens."
    assert min(longest)
    if longest[0] == longest[1]:
        yield f"The n-grams have {longest[0]} tokens, whatever `n` is."
    elif longest != [2, 3]:
        yield f"With n=3, the n-grams have {longest[1]} tokens."
    elif any(len(key) < 3 for key in found[3]):
        yield "Shorter runs are counted too, besides those of `n` tokens."
    elif (starts := sorted(tokens.index(key[0]) for key in found[3])) != [0, 1, 2, 3, 4]:
        ways = {
            (0, 1, 2, 3): "The last n-gram is missed.",
            (1, 2, 3, 4): "The first n-gram is missed.",
            (0, 3): "The n-grams do not overlap: each starts where the one before it ends.",
        }
        yield ways.get(tuple(starts), f"In 7 tokens, trigrams start only at positions {starts}.")
    elif runs(run, tokens[:2], 3) or runs(run, [], 1):
        yield "Fewer than `n` tokens still give an n-gram."


def repeats(run):
    a, b, c, d = fresh(run, 4)
    found = runs(run, [c, d, *[a, b] * 6, c, c], 2)
    once = runs(run, fresh(run, 8), 2)
    assert found and once
    if all(once) and set(once.values()) != {1}:
        yield f"An n-gram that occurs once gets the count {show(max(once.values()))}."
    elif max(found.values()) == 1:
        yield "An n-gram counts once, however often it occurs."


def pieces(run, *sizes):
    """A reference, and a candidate of its length that shares pieces of these sizes with it."""
    reference, candidate = fresh(run, 24), fresh(run, 24, start=24)
    start = 0
    for size in sizes:
        candidate[start : start + size] = reference[start : start + size]
        start += size + 1
    return {"reference": reference, "candidate": candidate}


def shared(sizes):
    """How many runs of 1 to 6 words such pieces hold."""
    return np.maximum(np.array(sizes)[:, None] - np.arange(6), 0).sum(0)


PIECES = [(7,), (7, 1, 1), (7, 2, 2), (7, 3, 3), (7, 4, 4), (7, 5, 5), (9, 8), (12,), (20,)]


def exponents(run, max_n, of=np.log):
    """The weight of each order's precision, if the score is their product, or their sum."""
    whole = run(**pieces(run, 24), max_n=max_n)
    scores = np.array([run(**pieces(run, *sizes), max_n=max_n) for sizes in PIECES], float)
    table = of(np.array([shared(sizes) / shared([24]) for sizes in PIECES]))
    if not (whole and np.isfinite(of(scores / whole)).all()):
        return None
    weights = np.linalg.lstsq(table, of(scores / whole), rcond=None)[0]
    return weights.round(4) if np.allclose(table @ weights, of(scores / whole), atol=3e-3) else None


def is_cumulative(run):
    one, two = (run(**pieces(run, 24), max_n=max_n) for max_n in (1, 2))
    return close(one, 1) and close(two**2, 47 / 23)


def mean(run):
    if is_cumulative(run):
        return
    product = exponents(run, 3)
    of = np.log if product is not None else np.array
    few, more = (exponents(run, max_n, of) for max_n in (3, 5))
    if few is None or more is None:
        score = run(**pieces(run, 7), max_n=3)
        yield maybe(
            f"Precisions of 7/24, 6/23 and 5/22 give {show(score)}: not their geometric mean."
        )
        return
    orders = [(np.flatnonzero(abs(each) > 0.03) + 1).tolist() for each in (few, more)]
    assert orders[0]
    if product is None:
        yield "The precisions are averaged as they are, and not by a geometric mean."
    if orders[0] == orders[1]:
        yield f"The precisions are those of n = {orders[0]}, whatever `max_n` is."
    elif orders != [[1, 2, 3], [1, 2, 3, 4, 5]]:
        yield f"With max_n=3, the score has the precisions of n = {orders[0]}."
    weights = few[np.array(orders[0]) - 1]
    if product is None or any(close(weights, 1 / n, 0.03) for n in (3, len(weights))):
        return
    names = {
        "are multiplied, but no root is taken": 1,
        "get a quarter of the weight each, whatever `max_n` is": 1
        / 4
        * close(more[0], 1 / 4, 0.03),
        "go through a logarithm of base 2, which exp does not undo": 1 / 3 / math.log(2),
        "go through a logarithm of base 10, which exp does not undo": 1 / 3 / math.log(10),
    }
    other = f"are raised to the powers {show(weights.round(2))} when `max_n` is 3"
    yield f"The precisions {named(weights, names, 0.03) or other}."


# The lengths of a reference and a candidate, one of which begins with the other.
LENGTHS = np.array([(12, 8), (15, 10), (19, 7), (9, 9), (14, 14), (8, 12), (7, 16)])
DIVISORS = {
    "": lambda r, c, n: c - n + 1,
    "the number of the reference's n-grams, which is recall": lambda r, c, n: r - n + 1,
    "the number of the candidate's words, and not of its n-grams": lambda r, c, n: c + 0 * n,
    "the number of the reference's words": lambda r, c, n: r + 0 * n,
    "one fewer than the number of the candidate's n-grams": lambda r, c, n: c - n,
    "one more than the number of the candidate's n-grams": lambda r, c, n: c - n + 2,
}


def by_lengths(run):
    """What the precisions are divided by, and the factor that is then left at each of LENGTHS.

    The right divisor leaves a factor that depends on the lengths' ratio alone, whatever `max_n` is.
    """
    words = fresh(run, 19)
    is_product = exponents(run, 3) is not None
    for name, divisor in DIVISORS.items():
        factors = []
        for max_n in (2, 4):
            weights = exponents(run, max_n, np.log if is_product else np.array)
            scores = [
                run(reference=words[:r], candidate=words[:c], max_n=max_n) for r, c in LENGTHS
            ]
            if weights is None:
                return "", by_single_words(run, words)
            shares = np.array(
                [shared([min(r, c)]) / divisor(r, c, np.arange(1, 7)) for r, c in LENGTHS]
            )
            factors.append(
                scores / (np.prod(shares**weights, 1) if is_product else shares @ weights)
            )
        if (
            close(*factors, 0.01)
            and close(*factors[0][3:5], 0.003)
            and close(*factors[0][:2], 0.01)
        ):
            return name, factors[0]
    return "", by_single_words(run, words)


def by_single_words(run, words):
    """A prefix has a precision of 1, and one precision needs no mean: the penalty alone is left."""
    scores = [run(reference=words[:r], candidate=words[:c], max_n=1) for r, c in LENGTHS]
    return np.array(scores, float) * (LENGTHS[:, 0] >= LENGTHS[:, 1])


def is_mirrored(run):
    divisor, factors = by_lengths(run)
    return (
        divisor == [*DIVISORS][1]
        and close(factors[:3], factors[3])
        and factors[5] < 0.9 * factors[3]
    )


def precision(run):
    divisor, factors = by_lengths(run)
    assert run(**pieces(run, 7), max_n=2) < run(**pieces(run, 20), max_n=2)
    if is_mirrored(run):
        yield "The reference and the candidate are in each other's places."
    elif divisor:
        yield f"The matches are divided by {divisor}."
    is_scaled = factors[3] and not close(factors[3], 1, 0.01) and close(*factors[3:5])
    if is_cumulative(run):
        yield "A precision is above 1: the matches of shorter n-grams are counted in it too."
    elif close(factors[3], 100) or (is_scaled and not any(mean(run))):
        yield f"A candidate that equals its reference scores {factors[3]:.3g}, and not 1."


def brevity(run):
    factors, (r, c) = by_lengths(run)[1], LENGTHS[:3].T
    assert factors[3]
    short, long = factors[:3] / factors[3], factors[5:] / factors[3]
    if is_mirrored(run):
        return
    names = {
        "is not penalised at all": 1,
        "is penalised by the plain ratio of the lengths": c / r,
        "gets a bonus, since the ratio of the lengths is upside down": np.exp(1 - c / r),
        "gets a bonus, since the exponent has the wrong sign": np.exp(r / c - 1),
        "is penalised by a ratio of the lengths that is rounded down": np.exp(1 - r // c),
        "is penalised by the difference of the lengths, and not by their ratio": np.exp(c - r),
    }
    is_right = close(np.log(short), 1 - r / c, 0.01)
    if not close(*factors[3:5]):
        yield f"The penalty acts on equal lengths too: at 9 words each, it is {factors[3]:.3g}."
    elif close(short, 1, 0.01) and long.all() and not close(long, 1, 0.01):
        yield "The brevity penalty acts on long candidates, and not on short ones."
    elif not is_right:
        other = f"of 8 words, against 12, has its score multiplied by {short[0]:.3g}"
        yield f"A short candidate {named(short, names, 0.01) or other}."
    elif long.all() and not close(long, 1, 0.01):
        what = "gets a bonus" if long[0] > 1 else "is penalised"
        yield f"A candidate that is longer than its reference {what}, beyond its precisions."


def clipping(run):
    base, (word, *others) = fresh(run, 8), fresh(run, 30, start=8)

    def score(in_reference, in_candidate):
        """The extra words stand apart, so that they match as single words only."""
        reference, candidate = [*base], [*base]
        for index in range(4):
            reference += [others[index], [*in_reference, *others[8:12]][index]]
            candidate += [others[4 + index], [*in_candidate, *others[12:16]][index]]
        return run(reference=reference, candidate=candidate, max_n=2)

    scale = [score(others[20 : 20 + k], others[20 : 20 + k]) for k in range(5)]
    assert scale[1] > scale[0] or exponents(run, 2) is not None
    if not close(score([], [word] * 3), scale[0]) or not close(score([word] * 3, []), scale[0]):
        yield "The matches are divided by the number of different n-grams, and not of all of them."
        return
    counts = [(1, 3), (3, 1), (2, 3), (3, 2)]
    found = [named(score([word] * r, [word] * c), dict(enumerate(scale))) for r, c in counts]
    ways = {
        (
            3,
            1,
            3,
            2,
        ): "as often as the candidate has it, even where the reference has it less often",
        (
            1,
            3,
            2,
            3,
        ): "as often as the reference has it, even where the candidate has it less often",
        (3, 3, 3, 3): "as often as whichever list has it more often",
        (1, 1, 1, 1): "only once, even where both lists repeat it",
    }
    if found != [1, 1, 2, 2] and scale[1] > scale[0]:
        other = "too often or too seldom where it is repeated"
        yield f"An n-gram matches {ways.get(tuple(found), other)}."


def zeros(run):
    words = fresh(run, 8)
    assert run(reference=words, candidate=words) > 0
    if exponents(run, 3) is not None and exponents(run, 4)[1]:
        jumbled = run(reference=words, candidate=words[::-1], max_n=4)
        if jumbled > 0.5:
            yield "A precision of 0 is skipped, and does not make the score 0."
        elif jumbled:
            yield f"A precision of 0 is smoothed: the score is {show(jumbled)}, and not 0."
            return
        elif run(reference=words[:2], candidate=words[:2], max_n=4):
            yield "A candidate with fewer than `max_n` words is scored by the orders that it has."
    shortest = run(reference=words[:4], candidate=words[:4], max_n=4)
    if not shortest and not any(mean(run)) and not any(precision(run)):
        yield "A candidate of exactly `max_n` words scores 0, though it has one such n-gram."
    run(reference=words[:4], candidate=words[4:])  # it may raise
    for reference, candidate in ((words, []), ([], words), ([], [])):
        if score := run(reference=reference, candidate=candidate):
            yield f"{len(reference)} words against a candidate of {len(candidate)} score {score}."
            return


def overlapping(run, common, in_reference, in_candidate):
    """The score of lists without repeats, whose common words are in the same places."""
    words = fresh(run, in_reference + in_candidate)
    return run(
        reference=words[:in_reference],
        candidate=words[:common] + words[::-1][: in_candidate - common],
    )


def harmonic_mean(run):
    sizes = np.array([(2, 3, 7), (3, 8, 4), (1, 5, 2), (4, 4, 9)])
    found = np.array([overlapping(run, *each) for each in sizes.tolist()], float)
    recall, precision = sizes[:, 0] / sizes[:, 1], sizes[:, 0] / sizes[:, 2]
    if close(2 / found, 1 / recall + 1 / precision, 0.01):
        return
    names = {
        "the arithmetic mean of precision and recall, and not the harmonic one": (
            recall + precision
        )
        / 2,
        "the geometric mean of precision and recall, and not the harmonic one": (recall * precision)
        ** 0.5,
        "the product of precision and recall": recall * precision,
        "the precision alone: the reference's length plays no part": precision,
        "the recall alone: the candidate's length plays no part": recall,
        "made with a recall that is always 1": 2 * precision / (precision + 1),
        "made with a precision that is always 1": 2 * recall / (recall + 1),
        "3 times the recall, as when a denominator lacks its brackets": 3 * recall,
        "3 times the precision, as when a denominator lacks its brackets": 3 * precision,
        "the overlap over the number of all different words": 1 / (1 / recall + 1 / precision - 1),
    }
    factor = found * (1 / recall + 1 / precision) / 2
    if close(factor, factor[0]) and factor[0]:
        yield f"The score is {factor[0]:.3g} times the harmonic mean of precision and recall."
    elif name := named(found, names):
        yield f"The score is {name}."
    else:
        yield maybe(f"A precision of 2/7 and a recall of 2/3 give {found[0]:.3g}.")


def any_order(run):
    words = fresh(run, 5)
    aligned = overlapping(run, 3, 5, 4)
    assert aligned
    if not close(run(reference=words, candidate=["other", *words[:3]]), aligned):
        yield "Words match only where they stand in the same position."


def repeated_words(run):
    """A score is compared with the student's own on lists without repeats."""
    a, b, c, d = fresh(run, 4)
    pairs = [([a, b, c, c], [a, a, a, d, d]), ([a, a, a, b], [a, a, d])]
    found = [run(reference=reference, candidate=candidate) for reference, candidate in pairs]
    accepted = [
        [(1, 4, 5), (2, 4, 3)],
        [(1, 4, 5), (1, 4, 3)],
        [(1, 3, 2), (1, 2, 2)],
        [(3, 12, 5), (6, 8, 9)],
    ]
    wrong = {
        "counts as often as the candidate has it, for recall too": [(3, 4, 5), (2, 4, 3)],
        "counts as often as the reference has it, for precision too": [(1, 4, 5), (3, 4, 3)],
        "counts as often as whichever list has it more often": [(3, 4, 5), (3, 4, 3)],
        "counts each time in the overlap, but once in the lists' lengths": [(1, 3, 2), (2, 2, 2)],
    }

    def gives(sizes):
        return close(found, [overlapping(run, *each) for each in sizes])

    assert overlapping(run, 1, 4, 5) != overlapping(run, 2, 4, 5)
    if not any(map(gives, accepted)) and not any(any_order(run)):
        way = next((name for name, sizes in wrong.items() if gives(sizes)), None)
        other = f"is counted in no accepted way: a a a b against a a d scores {show(found[1])}"
        if way or not any(harmonic_mean(run)):
            yield f"A repeated word {way or other}."


def edges(run):
    a, b = fresh(run, 2)
    assert run(reference=[a], candidate=[a])
    if score := run(reference=[a], candidate=[b]):
        yield f"Lists with no word in common score {show(score)}: the overlap holds unshared words."
    if (score := run(reference=[], candidate=[])) != 1:
        yield f"Two empty lists score {show(score)}, and not 1."
    elif score := run(reference=[a], candidate=[]) or run(reference=[], candidate=[a]):
        yield f"One empty list against one with words scores {show(score)}, and not 0."
