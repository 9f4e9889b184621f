"""Part 4: beam search, on a scripted model."""

import numpy as np
from gradescope_utils.autograder_utils.decorators import tags, weight

from autograder.checks import Probe, maybe
from autograder.judge.compare import same
from tests.transformer import ideas_search as ideas
from tests.transformer.ideas_search import (
    COMEBACK,
    CUT_OFF,
    EARLY_WINNER,
    END,
    LATE_WINNER,
    NEVER,
    REMEMBERS,
    UNK,
    WORDS,
)

LEGEND = """\
(The model is a stand-in. A `script` maps a caption so far to its next words' probabilities, and
ends every other caption. Without one, `image` seeds made-up probabilities, and `eagerness_to_end`
is added to END's logit. `after_image` was decoded first, by the same object.)"""
signature = Probe("search.signature")
next_tokens = Probe("search.next_tokens", legend=LEGEND)
decode = Probe("search.decode", uses=("4.2",), legend=LEGEND)
followed_step = Probe("search.next_tokens_followed", legend=LEGEND)
followed = Probe("search.decode_followed", uses=("4.2",), legend=LEGEND)
CAPPED = "It is right for short captions and narrow beams, but a fixed limit stops larger searches."


def prefixes(**options):
    def draw(rng):
        return [
            {
                "sequences": [[1, *rng.integers(4, 11, length - 1).tolist()] for _ in range(beams)],
                "k": k,
                "image": int(rng.integers(2, 10**6)),
                **options,
            }
            for beams, length, k in [
                (1, 1, 2),
                (2, 3, 4),
                (4, 2, 1),
                (3, 4, 7),
                (5, 26, 3),
                (1, 3, 40),
            ]
        ]

    return draw


def as_arrays(case, result):
    tokens, scores = result
    return {"the tokens": np.asarray(tokens), "the scores": np.asarray(scores, float)}


def unrounded(best_score):
    """The usual tolerance would let a score be rounded to four decimals."""

    def rule(case, result, accepted):
        if not any(abs(best_score(result) - best_score(each)) <= 8e-6 for each in accepted):
            return "The scores are right to about four decimals only, as if they were rounded."
        return None

    return rule


@tags("task-4.2")
class TestNextTokens:
    """Beam search: next tokens"""

    @weight(1.5)
    def test_values(self, student):
        """The tokens and scores are exactly the task's."""
        student.matches(next_tokens, drawn=prefixes(has_dropout=True), view=as_arrays)
        cases = [{"sequences": [[1]], "k": 2, "image": image} for image in range(1, 5)]
        student.obeys(next_tokens, unrounded(lambda result: result[1][0][0]), *cases)
        again = cases[1] | {"after_image": 1}
        student.matches(next_tokens, again, view=as_arrays, cause=REMEMBERS)

    @weight(1)
    def test_form(self, student):
        """It keeps its signature, and returns tokens and then scores, each [beams, k]."""
        student.shows(followed_step, ideas.step_form)
        student.keeps_signatures(signature, "BeamSearchDecoder._get_next_tokens")

    @weight(0.75)
    def test_asking(self, student):
        """The decoder gets the whole sequences and the image, and is not in training."""
        student.shows(followed_step, ideas.step_asking)

    @weight(1.5)
    def test_tokens(self, student):
        """The tokens are the likeliest to come next, the likeliest first."""
        student.shows(followed_step, ideas.step_tokens)

    @weight(1.25)
    def test_scores(self, student):
        """The scores are their log-probabilities."""
        student.shows(followed_step, ideas.step_scores)


def accepted_search(case, results, accepted):
    """Accepted readings differ in how many captions they return, so a result must lie between
    what all of them return and what any of them does, and begin as one of them begins."""

    def holds(results, caption):
        return any(text == caption[0] and same(score, caption[1]) for text, score in results)

    texts, scores = [text for text, _ in results], [float(score) for _, score in results]
    width = case.get("beam_width", 5)
    needed = [c for c in accepted[0] if all(holds(each[:width], c) for each in accepted)]
    if lost := [text for text, _ in needed if text not in texts]:
        return maybe(f"It misses the caption {lost[0]!r}, which every accepted search finds.")
    if odd := [c for c in results if not any(holds(each, c) for each in accepted)]:
        return maybe(f"It returns {odd[0][0]!r} with a score that no accepted search gives it.")
    different = len({*zip(texts, scores, strict=True)})  # with UNK, two beams may share a text
    if not min(map(len, accepted)) <= different == len(texts):
        return maybe(f"It returns {len(texts)} results, of which {different} are different.")
    if scores != sorted(scores)[::-1] or not any(holds(each[:1], results[0]) for each in accepted):
        return maybe("Its first result is not the best caption.")
    return None


def because(cause):
    """For cases that differ in one way only from those that have passed."""
    return lambda *results: accepted_search(*results) and cause


def made_up(*settings, **options):
    """Unscripted cases, one for each (beam_width, max_length)."""
    return lambda rng: [
        {"image": int(rng.integers(2, 10**6)), "beam_width": width, "max_length": length, **options}
        for width, length in settings
    ]


def retold(*cases):
    """Scripted cases with the words exchanged, and the probabilities lowered a little."""

    def draw(rng):
        names = dict(zip(WORDS, rng.permutation(WORDS).tolist(), strict=True)) | {
            END: END,
            UNK: UNK,
        }

        def retell(script):
            return {
                " ".join(names[word] for word in so_far.split()): {
                    names[word]: round(odds * rng.uniform(0.98, 1), 3)
                    for word, odds in after.items()
                }
                for so_far, after in script.items()
            }

        return [{"max_length": 7, **case, "script": retell(case["script"])} for case in cases]

    return draw


THREE_CAPTIONS = {"": {"a": 0.5, "the": 0.3, "dog": 0.2}}
GREEDY_LOSES = {
    "": {"a": 0.6, "the": 0.4},
    "a": {"dog": 0.4, "cat": 0.33, "runs": 0.27},
    "the": {"dog": 0.9, "cat": 0.1},
}
ONE_PARENT_WINS = {
    "": {"a": 0.85, "the": 0.1, "dog": 0.05},
    "a": {"dog": 0.4, "cat": 0.33, "runs": 0.27},
}
# A beam one wider would find "dog runs", the likeliest caption of all.
JUST_OUTSIDE = {
    "": {"a": 0.4, "the": 0.33, "dog": 0.27},
    "a": {"dog": 0.55, "cat": 0.45},
    "the": {"dog": 0.6, "cat": 0.4},
    "dog": {"runs": 1.0},
}
# "a" is likelier, but "the dog runs" is better for its length.
LONGER_WINS = {"": {"a": 0.52, "the": 0.48}, "the": {"dog": 1.0}, "the dog": {"runs": 1.0}}
# Only a beam as wide as the first step's choice finds "fast", the one caption that ends soon.
FLAT = {word: 0.17 - index / 100 for index, word in enumerate(WORDS)}
LAST_PLACE_WINS = {"": FLAT} | dict.fromkeys(WORDS[:-1], FLAT)
STRAGGLER = {
    "": {"a": 0.3, "the": 0.25, "dog": 0.2, "cat": 0.15, "runs": 0.1},
    "runs": {"fast": 1.0},
    "runs fast": {"sits": 1.0},
}
WITH_UNK = {"": {"a": 0.7, "the": 0.3}, "a": {UNK: 1.0}, f"a {UNK}": {"dog": 1.0}}


@tags("task-4.3")
class TestDecode:
    """Beam search: decode"""

    @weight(3)
    def test_values(self, student):
        """The captions and scores are exactly those of an accepted search."""
        scripts = [
            *[(THREE_CAPTIONS, 2), (THREE_CAPTIONS, 3), (GREEDY_LOSES, 1), (GREEDY_LOSES, 2)],
            *[(ONE_PARENT_WINS, 3), (JUST_OUTSIDE, 2), (JUST_OUTSIDE, 3), (LAST_PLACE_WINS, 7)],
            *[(LATE_WINNER, 2), (COMEBACK, 2), (STRAGGLER, 5), (WITH_UNK, 1)],
            ({"": {END: 0.8, "a": 0.2}}, 2),
        ]
        cases = [{"script": script, "beam_width": width} for script, width in scripts]
        penalised = [
            {"script": script, "beam_width": 2, "length_penalty": penalty, "max_length": 7}
            for script, penalty in [(EARLY_WINNER, 1.0), (LONGER_WINS, 0.0), (LONGER_WINS, 1.5)]
        ]
        cut_off = {"script": CUT_OFF, "beam_width": 3, "max_length": 3, "eagerness_to_end": NEVER}
        tied = {"script": {"": {"a": 0.5, "the": 0.5}, "the": {"dog": 1.0}}, "beam_width": 2}
        own = cases[0] | {"max_length": 4, "own_tokenizer": True}
        student.obeys(decode, accepted_search, tied, own, drawn=retold(*cases, *penalised, cut_off))
        endless = {"eagerness_to_end": NEVER, "has_dropout": True, "length_penalty": 1.3}
        student.obeys(decode, accepted_search, drawn=made_up((2, 3), (6, 3), (4, 5), **endless))
        ending = made_up((1, 6), (3, 5), (2, 6), (4, 4), eagerness_to_end=1.0)
        student.obeys(decode, accepted_search, drawn=ending)
        student.obeys(decode, unrounded(lambda results: results[0][1]), *penalised)
        student.matches(
            Probe("search.steps_after_end", uses=("4.2",)),
            {"script": THREE_CAPTIONS, "beam_width": 2, "max_length": 6},
            cause="The search goes on asking the decoder after every beam has finished.",
        )
        sizes = [{"beam_width": 1, "max_length": 40}, {"beam_width": 11, "max_length": 3}]
        large = [size | {"eagerness_to_end": NEVER} for size in sizes]
        student.obeys(decode, because(CAPPED), *large)
        again = made_up((3, 4), (2, 5), eagerness_to_end=3.0, after_image=1)
        student.obeys(decode, because(REMEMBERS), own | {"image": 2, "after_image": 1}, drawn=again)

    @weight(1)
    def test_form(self, student):
        """It keeps its signature, and returns a (text, score) pair for each beam."""
        student.shows(followed, ideas.form)
        student.keeps_signatures(signature, "BeamSearchDecoder.decode")

    @weight(1)
    def test_start(self, student):
        """The search starts from START and the projected image, with no dropout."""
        student.shows(followed, ideas.start)

    @weight(2.5)
    def test_pruning(self, student):
        """Each step keeps the beam_width best of all candidates."""
        student.shows(followed, ideas.pruning)

    @weight(2)
    def test_finished_beams(self, student):
        """A beam that reaches END stays as it is, and the others go on."""
        student.shows(followed, ideas.finishing)

    @weight(1.25)
    def test_max_length(self, student):
        """Captions that have not ended by max_length are returned as they stand."""
        student.shows(followed, ideas.length)

    @weight(2)
    def test_scores(self, student):
        """A score is the sum of log-probabilities over length ** length_penalty."""
        student.shows(followed, ideas.scoring)

    @weight(1.25)
    def test_order(self, student):
        """The results are ranked by their scores, the best first."""
        student.shows(followed, ideas.order)
