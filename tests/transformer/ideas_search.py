"""Experiments on beam search.

The scripted model sees which sequences a search extends at each step. So each stage is judged on
what the student's own stage before it gave.
"""

from contextlib import suppress

import numpy as np

from autograder.checks import maybe
from autograder.checks.cases import close, named
from autograder.judge.compare import same, show

START, END, UNK, NEVER = "<START>", "<END>", "<UNK>", -25.0
WORDS = ["a", "the", "dog", "cat", "runs", "sits", "fast"]
EARLY_WINNER = {
    "": {"a": 0.8, "the": 0.2},
    "the": {"dog": 0.6, "cat": 0.4},
    "the dog": {"runs": 0.6, "sits": 0.4},
    "the cat": {"runs": 0.7, "sits": 0.3},
}
LATE_WINNER = {"": {"a": 0.3, "the": 0.7}, "the": {"dog": 1.0}, "the dog": {"runs": 1.0}}
# For its length, "a" falls behind both longer beams for one step, and then they collapse.
COMEBACK = {
    "": {"a": 0.35, "the": 0.65},
    "the": {"dog": 1.0},
    "the dog": {"runs": 1.0},
    "the dog runs": {"fast": 0.52, "sits": 0.48},
    "the dog runs fast": {word: 0.1 + index / 100 for index, word in enumerate(WORDS)},
    "the dog runs sits": {word: 0.1 + index / 100 for index, word in enumerate(WORDS)},
}
# When the length runs out, the empty caption has finished, and a better one has not.
CUT_OFF = {"": {"a": 0.9, END: 0.1}, "a": {"dog": 1.0}, "a dog": {"runs": 1.0}}
ONE_WORD = {"script": {"": {"a": 0.8, "the": 0.2}}, "beam_width": 1}
NOT_SUMMED = "A beam's score is its last token's log-probability, and not the sum over its tokens."
# What a beam's score may be made of, from its tokens' log-probabilities.
TOTALS = {
    "": np.sum,
    NOT_SUMMED: lambda steps: steps[-1],
    "A beam's score leaves out END's log-probability.": lambda steps: np.sum(steps[:-1]),
    "Probabilities are added up, and not their logarithms.": lambda steps: np.exp(steps).sum(),
    "A beam's score is a probability, and not a sum of logarithms.": lambda s: np.exp(np.sum(s)),
    "Log-probabilities are multiplied, and not added.": np.prod,
    "A beam starts with a score of 1, and not 0.": lambda steps: 1 + np.sum(steps),
}
REMEMBERS = "An earlier image changes the result, so something is kept from one call to the next."
COPIES = "Several beams hold the same sequence, so they all make the same choices."


def step(run):
    """One call of task 4.2, with its two results in the order (tokens, scores)."""
    sequences = [[1, *run.rng.permutation(np.arange(4, 11))[n : n + 3].tolist()] for n in range(4)]
    found = run(sequences=sequences, k=4, image=int(run.rng.integers(2, 10**6)), beam_width=2)
    parts = [np.asarray(part) for part in found["result"]]
    is_swapped = [part.dtype.kind for part in parts] == ["f", "i"]
    return found | {"given": sequences, "swapped": is_swapped}, *parts[:: -1 if is_swapped else 1]


def step_form(run):
    found, tokens, scores = step(run)
    if found["swapped"]:
        yield "`_get_next_tokens` returns the scores first, and then the tokens."
    ways = {
        (4, 2): "returns `beam_width` tokens for each sequence, and not `k`",
        (1, 4): "returns one row, however many sequences there are",
        (4,): "returns one row, however many sequences there are",
        (4, 4, 4): "returns tokens for every position, and not for the last alone",
    }
    for part in (tokens, scores):
        if part.shape != (4, 4):
            other = f"gives the shape {part.shape} for 4 sequences and k=4"
            yield f"`_get_next_tokens` {ways.get(part.shape, other)}."
            return


def step_asking(run):
    found, *_ = step(run)
    assert found["asked"]
    if odd := [row for row in found["asked"] if row not in found["given"]]:
        yield f"The decoder is given {odd[0]} in place of a whole sequence of 4 tokens."
    plain = {"sequences": [[1]], "k": 2, "image": 2}
    if not same(run(**plain)["result"], run(**plain, after_image=1)["result"]):
        yield REMEMBERS
    yield from usage(found)


def usage(found):
    for part in found["in training"]:
        yield f"`{part}` is called with training=True, so its dropout acts."
    assert not found["misused"]  # the exact check says how, with the line


def chosen(run):
    """The logits from which the tokens were taken, where those were, and the rows of the result."""
    found, tokens, scores = step(run)
    logits = found["logits"]
    if tokens.ndim == 3:
        tokens, scores = tokens[:, -1], scores[:, -1]
    tokens, scores = (np.atleast_2d(part)[-len(logits) :] for part in (tokens, scores))
    places = {
        "": logits[:, -1],
        "the first position": logits[:, 0],
        "the last position but one": logits[:, -2:][:, 0],
        "the mean over all positions": logits.mean(1),
        "the last sequence, for all of them": logits[-1:, -1].repeat(len(logits), 0),
        "the first sequence, for all of them": logits[:1, -1].repeat(len(logits), 0),
        "every position of the last sequence": logits[-1],
        "every position of the first sequence": logits[0],
        "the mean over all sequences": logits.mean(0),
    }
    for place, rows in places.items():
        ranks = (rows[: len(tokens), None] > taken(rows, tokens)[..., None]).sum(-1)
        if (ranks < tokens.shape[1]).all() or (ranks >= rows.shape[1] - tokens.shape[1]).all():
            return rows[: len(tokens)], place, ranks, tokens, scores
    return logits[: len(tokens), -1], None, None, tokens, scores


def taken(rows, tokens):
    return np.take_along_axis(rows[: len(tokens)], tokens, 1)


def is_across_beams(rows, tokens, scores):
    return len(rows) > 1 and close(
        np.exp(scores), taken(np.exp(rows) / np.exp(rows).sum(0), tokens)
    )


def step_tokens(run):
    rows, place, ranks, tokens, scores = chosen(run)
    if ranks is None:
        if not is_across_beams(rows, tokens, scores):
            yield maybe("The tokens are not the likeliest at each sequence's last position.")
        return
    if place:
        wanted = "each sequence's last position"
        yield f"The tokens come from the logits of {place}, and not of {wanted}."
    if ranks.min() >= tokens.shape[1]:
        yield "The tokens are the least likely ones."
    elif (np.diff(ranks) < 0).any():
        yield "The tokens are the likeliest, but the likeliest does not come first."


def step_scores(run):
    rows, _, _, tokens, scores = chosen(run)
    logits = taken(rows, tokens)
    odds = np.exp(logits) / np.exp(rows).sum(1, keepdims=True)
    if close(np.exp(scores), odds) or close(np.exp(scores[:, ::-1]), odds):
        if not close(np.exp(scores), odds):
            yield "The scores are in the opposite order to their tokens."
        return
    twice = np.exp(np.exp(rows) / np.exp(rows).sum(1, keepdims=True)).sum(1, keepdims=True)
    names = {
        "are the decoder's raw logits, and not log-probabilities": logits,
        "are probabilities, and not their logarithms": odds,
        "have the wrong sign": -np.log(odds),
        "are logarithms of base 2": np.log2(odds),
        "are logarithms of base 10": np.log10(odds),
        "are normalised over the k best tokens, and not over the whole vocabulary": np.log(
            odds / odds.sum(1, keepdims=True)
        ),
        "are normalised over all the sequences together": logits - np.log(np.exp(rows).sum()),
        "go through a softmax twice": odds - np.log(twice),
        "are logarithms of the raw logits, with no softmax": np.log(logits),
    }
    if is_across_beams(rows, tokens, scores):
        yield "The softmax is taken over the sequences, and not over the vocabulary."
    elif name := named(scores, names):
        yield f"The scores {name}."
    else:
        yield maybe(f"A token of probability {odds[0, 0]:.3g} gets the score {show(scores[0, 0])}.")


class Search:
    """One run of task 4.3. Sequences are tuples of words."""

    def __init__(self, run, number=0, **options):
        image = int(run.rng.integers(2, 10**6)) + number
        found = run(image=image, **{"max_length": 6} | options)
        self.found, self.raw, self.words = found, found["results"], found["words"]
        asked = [tuple(row.replace("<PAD>", "").split()) for row in found["asked"]]
        self.asked = [row for row in asked if END not in row]
        self.past_end = len(asked) > len(self.asked)
        odds = zip(asked, found["odds"], strict=True)
        self.odds = {row: dict(zip(self.words, each.tolist(), strict=True)) for row, each in odds}
        assert self.asked

    def level(self, length):
        return [row for row in self.asked if len(row) == len(self.asked[0]) + length]

    def steps(self, row):
        """The log-probability of each of its tokens."""
        return [self.odds[row[:n]][row[n]] for n in range(len(self.asked[0]), len(row))]

    def likeliest(self, row, count):
        return [(*row, w) for w in sorted(self.words, key=self.odds[row].get)[::-1][:count]]

    def outgrows_end(self):
        return self.past_end and self.raw and " " in self.results[0][0]

    @property
    def results(self):
        """[(text without special tokens, score)], whatever their form."""
        found = []
        for pair in self.raw if isinstance(self.raw[0], list) else [self.raw]:
            text, score = pair[::-1] if isinstance(pair[0], float) else pair
            words = text.split() if isinstance(text, str) else [self.words[i] for i in text]
            found.append((" ".join(word for word in words if word[0] != "<"), float(score)))
        return found


def ending(run, width=3, **options):
    """All of its beams finish, and in the same step."""
    script = {"": dict(zip(run.rng.permutation(WORDS).tolist(), [0.5, 0.3, 0.2], strict=False))}
    return Search(run, script=script, beam_width=width, max_length=4, **options)


def form(run):
    search = ending(run)
    if not search.raw:
        assert any(pruning(run)) or any(finishing(run))
        return
    first = search.raw[0]
    if not isinstance(first, list):
        what = "one (text, score) pair" if isinstance(search.raw[-1], float) else "texts alone"
        yield f"`decode` returns {what}, and not a list of (text, score) pairs."
        return
    if isinstance(first[0], float):
        yield "Each result has its score first, and then its text."
        first = first[::-1]
    if not isinstance(first[0], str):
        yield "The results hold token ids, and not the text that the tokenizer makes of them."
    elif START in first[0] or END in first[0]:
        yield "The text of a result still has its special tokens."
    beams, results = search.level(1), search.results
    if len(set(beams)) == len(beams) > 1 and not any(pruning(run)):
        if len(set(results)) < len(results):
            yield "The same caption is returned more than once."
        elif len(results) < min(len(beams), 3) and not any(finishing(run)):
            yield f"Of {len(beams)} finished beams, only {len(results)} is returned."


def start(run):
    search = ending(run)
    if search.asked[0] != (START,):
        first = ", ".join(search.asked[0]) or "<PAD>"
        yield f"The search starts from [{first}], and not from START alone."
    plain = {"image": 2, "beam_width": 2, "max_length": 3}
    if not same(run(**plain)["results"], run(**plain, after_image=1)["results"]):
        yield REMEMBERS
    yield from usage(search.found)


def pruning(run):
    """No beam ever finishes here, so every step is a plain choice among the candidates."""
    searches = [
        Search(run, number, beam_width=3, max_length=5, eagerness_to_end=NEVER)
        for number in range(3)
    ]
    steps = [
        (search, [*dict.fromkeys(search.level(n))], kept)
        for search in searches
        for n in range(4)
        if (kept := search.level(n + 1))
    ]
    if not steps:
        assert len(searches[0].asked) > 1 and searches[0].raw
        yield "The sequences that the search extends never grow: earlier tokens are lost."
        return
    if any(len(set(kept)) < len(kept) for _, _, kept in steps):
        yield COPIES
        return
    if any(row[:-1] not in parents for _, parents, kept in steps for row in kept):
        yield "A new beam is not an earlier beam with one more token at its end."
        return
    if (widths := {len(kept) for _, _, kept in steps[1:]}) != {3}:
        growing = len(steps[1][2]) > len(steps[0][2]) >= 3 and len(widths) > 2
        count = "every candidate" if growing else f"{max(widths)} beam{'s' * (max(widths) > 1)}"
        yield f"With beam_width=3, a step keeps {count}."
        return

    def total(search, row):
        return sum(search.steps(row))

    def picks(key, children=3):
        """Whether no candidate that was dropped is better, by `key`, than one that was kept."""
        for search, parents, kept in (step for step in steps if len(step[1]) > 1):
            offered = {row for parent in parents for row in search.likeliest(parent, children)}
            worst = min(key(search, row) for row in kept)
            if {*kept} - offered or any(key(search, row) > worst for row in offered - {*kept}):
                return False
        return True

    ways = {
        "Each step keeps the candidates with the lowest scores.": lambda s, row: -total(s, row),
        "Candidates are ranked by their last token's log-probability, and not by their sums.": (
            lambda s, row: s.steps(row)[-1]
        ),
        "Candidates are ranked by their token ids, and not by their scores.": lambda s, row: [
            *map(s.words.index, row)
        ],
        "Candidates are not ranked: a step keeps the first beam's.": lambda s, row: (
            -s.asked.index(row[:-1])
        ),
        "Only the last beam's candidates survive a step.": lambda s, row: s.asked.index(row[:-1]),
    }
    if picks(total) or picks(lambda s, row: TOTALS[summing(run) or ""](s.steps(row))):
        return
    if way := next((name for name, key in ways.items() if picks(key)), None):
        yield way
    elif picks(total, children=1):
        yield "Each beam is extended by its one best token, so no beam can have two successors."
    elif picks(total, children=2):
        yield "Each beam is extended by fewer than `beam_width` tokens."
    elif all(row[-1] in {r[-1] for r in s.likeliest(p[0], 3)} for s, p, k in steps for row in k):
        yield "Every beam is extended by the first beam's tokens, and not by its own."
    elif not any(own_scores(run, "fast")):
        yield maybe("A step keeps candidates whose sums of log-probabilities are not the highest.")


def drifts(run):
    searches = Search(run, **ONE_WORD), Search(run, script=EARLY_WINNER, beam_width=2)
    scores = [dict(each.results if each.raw else []).get("a") for each in searches]
    return None not in scores and not close(*scores)


def finishing(run):
    if Search(run, **ONE_WORD).outgrows_end():
        yield "A beam goes on growing after END, so END does not finish it."
        return
    early = Search(run, script=EARLY_WINNER, beam_width=2)
    only_a_ends = LATE_WINNER | {"a": {END: 1.0}, "the dog runs": {END: 1.0}}
    late = Search(
        run, script=only_a_ends, beam_width=2, eagerness_to_end=NEVER, length_penalty=0.01
    )
    if any(pruning(run)):
        return
    found = dict(early.results if early.raw else [])
    if late.raw and dict(late.results).get("the", -9) > -3 and late.level(3):
        yield "Beams that are still growing are added to the results at every step."
    elif "a" not in found:
        if early.raw and (any(order(run)) or summing(run)):  # a wrong ranking may have cut it off
            return
        if not early.raw or len(found) > 1 or (START, "the", "dog") in early.asked:
            yield "A beam that has finished is lost, and is not carried forward to the results."
    elif drifts(run):
        yield "A finished beam's score depends on how long the other beams go on growing."
    elif (START, "the", "dog", "runs") not in late.asked:
        yield "The search stops as soon as one beam has finished, though others are still growing."
    elif len(set(late.results)) < len(late.results) and len(set(ending(run).results)) > 2:
        yield "A finished beam is added to the results again in each later step."
    elif "a" not in dict(Search(run, script=COMEBACK, beam_width=2, max_length=7).results):
        yield "Beams are pruned by a score that is divided by their length, and not by their sum."


def length(run):
    short, long = (Search(run, beam_width=1, max_length=n, eagerness_to_end=NEVER) for n in (4, 6))
    steps = [len({*map(len, search.asked)}) for search in (short, long)]
    if steps[0] == steps[1]:
        yield f"The search takes {steps[0]} step{'s' * (steps[0] > 1)}, whatever `max_length` is."
    elif steps not in ([4, 6], [3, 5]) and short.level(1):
        yield f"With max_length=6, the search takes {steps[1]} steps."
    cut = Search(run, script=CUT_OFF, beam_width=3, max_length=3, eagerness_to_end=NEVER)
    if not short.raw:
        yield "Beams that are unfinished when the length runs out are dropped."
    elif cut.raw and all(text == "" for text, _ in cut.results):
        yield "Beams that are unfinished when the length runs out are dropped, if one has finished."


def only_beam(run, words, penalty, number=0, ends=True):
    """The score of a search with one beam, its tokens' log-probabilities, and its text."""
    path, script = run.rng.permutation(WORDS).tolist()[:words] + [END] * ends, {}
    for n, word in enumerate(path):
        odds = 0.45 + 0.13 * ((n + 1) * (number + 2) % 5) / 2 + 0.05 * number
        others = [other for other in WORDS if other not in path]
        script[" ".join(path[:n])] = dict.fromkeys(others, (1 - odds) / len(others)) | {word: odds}
    options = {"beam_width": 1, "length_penalty": penalty, "eagerness_to_end": NEVER}
    search = Search(run, script=script, max_length=len(path) + 4 if ends else 3, **options)
    row = max((r for r in search.asked if r[1:] == tuple(path[: len(r) - 1])), key=len)
    row = (*row, path[len(row) - 1])
    text = " ".join(word for word in row if word[0] != "<")
    return dict(search.results)[text], np.array(search.steps(row)), text


def summing(run):
    """The key in TOTALS that fits the student's scores, whatever they are then divided by."""
    with suppress(LookupError, ValueError):
        runs = [only_beam(run, 2, 1.0, number) for number in range(3)]
        for way, total in TOTALS.items():
            divisors = np.array([total(steps) / score for score, steps, _ in runs])
            if close(divisors, divisors[0]):
                return way
    return None


def scoring(run):
    if Search(run, **ONE_WORD).outgrows_end():
        return
    if (way := summing(run)) is None:
        score, steps, _ = only_beam(run, 2, 0.5)
        yield maybe(f"Log-probabilities of {show(steps.round(2))} give the score {score:.3g}.")
        return
    if way:
        yield way
    if way not in ("", NOT_SUMMED) or (drifts(run) and any(finishing(run))):
        return
    if not any(pruning(run)):
        yield from [*own_scores(run, "fast")] or own_scores(run, END)

    def divisor(words, penalty, ends=True):
        score, steps, text = only_beam(run, words, penalty, ends=ends)
        return (steps[-1] if way else steps.sum()) / score, len(steps) + 1, len(text)

    penalties = np.array([0.5, 2.0, 2.0])
    found, tokens, letters = np.array([*map(divisor, (2, 2, 4), penalties.tolist())]).T
    if found[0] < 0:
        yield "The scores have the wrong sign."
    names = {
        "": tokens**penalties,
        "No length penalty is applied": 1,
        "The score is multiplied by the length penalty, and not divided": tokens**-penalties,
        "The length is multiplied by `length_penalty`, and not raised to it": tokens * penalties,
        "The score is divided by the length, and then multiplied by `length_penalty`": tokens
        / penalties,
        "The score is divided by the plain length: `length_penalty` is unused": tokens,
        "The penalty's length counts the words alone, without START and END": (tokens - 2)
        ** penalties,
        "The penalty's length counts the text's characters, and not its tokens": letters**penalties,
        "The penalty uses `max_length`, and not the caption's own length": (tokens + 3)
        ** penalties,
        "The penalty is applied twice": tokens ** (2 * penalties),
        "`length_penalty` is raised to the length, and not the other way round": penalties**tokens,
    }
    score, steps, _ = only_beam(run, 2, 2.0)
    if close(abs(score), (steps.sum() / tokens[1]) ** 2):
        yield "The whole quotient is raised to `length_penalty`, and not the length alone."
    elif close(abs(found), (tokens - 1) ** penalties):
        unfinished, count, _ = divisor(5, 2.0, ends=False)
        token = "END" if close(unfinished, count**2) else "START"
        yield f"The penalty's length leaves out {token}."
    elif name := named(abs(found), names):
        yield f"{name}."
    elif name is None and close(found[0], found[1]):
        yield "The penalty is the same whatever `length_penalty` is."
    elif name is None:
        yield f"With length_penalty=2, the sum of a beam of 4 tokens is divided by {found[1]:.3g}."


def own_scores(run, third):
    """Two beams of one length differ in score by their own tokens alone, whatever a third does."""
    script = {"": {"a": 0.5, "the": 0.3, "dog": 0.2}, "a": {third: 1.0}}
    script |= {"the": {"cat": 0.95, "a": 0.05}, "dog": {"runs": 0.85, "a": 0.15}}
    script |= {"the cat": {"sits": 0.9, "a": 0.1}, "dog runs": {"fast": 0.97, "a": 0.03}}
    script |= {"a fast": {"sits": 1.0}}
    script |= {done: {END: 1.0} for done in ("the cat sits", "dog runs fast", "a fast sits")}
    search = Search(run, script=script, beam_width=3, length_penalty=1.0, eagerness_to_end=NEVER)
    rows = [(START, "the", "cat", "sits", END), (START, "dog", "runs", "fast", END)]
    scores = [dict(search.results if search.raw else []).get(" ".join(row[1:-1])) for row in rows]
    if None in scores:
        if third == END and not (any(finishing(run)) or any(form(run)) or any(order(run))):
            yield maybe("Once a beam has finished, the others get each other's tokens or scores.")
    elif summing(run) == "":
        totals = np.array([sum(search.steps(row)) for row in rows])
        if not close(*totals / scores):
            yield "A beam's score takes in log-probabilities that are another candidate's."


def order(run):
    """Its beams end at different lengths, so that the penalty changes their order."""
    words = sorted(run.rng.permutation(WORDS)[:4].tolist())
    script = {"": dict(zip([words[n] for n in (1, 3, 0, 2)], [0.3, 0.27, 0.23, 0.2], strict=True))}
    script |= {words[0]: {"dog": 1.0}, f"{words[0]} dog": {"runs": 1.0}}
    search = Search(run, script=script, beam_width=4, length_penalty=1.0)
    assert search.raw or any(pruning(run)) or Search(run, beam_width=2, eagerness_to_end=NEVER).raw
    texts, scores = zip(*search.results, strict=True) if search.raw else ((), ())
    if list(scores) == sorted(scores, key=abs) or list(scores) == sorted(scores)[::-1]:
        return
    if list(scores) == sorted(scores):
        yield "The results are sorted with the worst first."
    elif list(texts) in (sorted(texts), sorted(texts)[::-1]):
        yield "The results are sorted by their text, and not by their scores."
    else:
        yield "The results are not sorted by their final scores, which the penalty has changed."
