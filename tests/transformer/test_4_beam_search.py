"""Part 4: beam search, on a scripted model."""

import numpy as np
from gradescope_utils.autograder_utils.decorators import tags, weight

from autograder.checks import Probe
from autograder.judge.compare import same, show

END, UNK, NEVER = "<END>", "<UNK>", -25.0
WORDS = ["a", "the", "dog", "cat", "runs", "sits", "fast"]

LEGEND = """\
(The model is a stand-in. A `script` maps a caption so far to its next words' probabilities, and
ends every other caption. Without one, `image` seeds made-up probabilities, and `eagerness_to_end`
is added to END's logit. `after_image` was decoded first, by the same object.)"""
signature = Probe("search.signature")
next_tokens = Probe("search.next_tokens", legend=LEGEND)
decode = Probe("search.decode", uses=("4.2",), legend=LEGEND)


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


def its_shapes(case, result):
    return {"the shapes of (tokens, scores)": [list(np.shape(part)) for part in result]}


def its_tokens(case, result):
    return {"the tokens": np.asarray(result[0])}


def its_scores(case, result):
    return {"the scores": np.asarray(result[1], float).tolist()}


def unrounded(best_score):
    """The usual tolerance would let a score be rounded to four decimals."""

    def rule(case, result, accepted):
        if not any(abs(best_score(result) - best_score(each)) <= 8e-6 for each in accepted):
            return f"The best score should be {best_score(accepted[0]):.6f}, to five decimals."
        return None

    return rule


@tags("task-4.2")
class TestNextTokens:
    """Beam search: next tokens"""

    @weight(1.5)
    def test_shapes(self, student):
        """It keeps its signature, and returns two results of shape [beams, k]."""
        student.matches(next_tokens, drawn=prefixes(), view=its_shapes)
        student.keeps_signatures(signature, "BeamSearchDecoder._get_next_tokens")

    @weight(2)
    def test_tokens(self, student):
        """The first holds the k likeliest next tokens of each sequence, the likeliest first."""
        student.matches(next_tokens, drawn=prefixes(), view=its_tokens)

    @weight(1.5)
    def test_scores(self, student):
        """The second holds their log-probabilities."""
        student.matches(next_tokens, drawn=prefixes(), view=its_scores)
        cases = [{"sequences": [[1]], "k": 2, "image": image} for image in range(1, 5)]
        student.obeys(next_tokens, unrounded(lambda result: result[1][0][0]), *cases)

    @weight(1)
    def test_inference(self, student):
        """Neither dropout nor an earlier image changes the result."""
        student.matches(
            next_tokens, drawn=prefixes(has_dropout=True, after_image=1), view=its_tokens
        )


def accepted_search(with_scores):
    """Accepted readings differ in how many captions they return, so a result must lie between
    what all of them return and what any of them does, and begin as one of them begins."""

    def holds(results, caption):
        return any(
            text == caption[0] and (not with_scores or same(score, caption[1]))
            for text, score in results
        )

    def rule(case, results, accepted):
        texts, scores = [text for text, _ in results], [float(score) for _, score in results]
        expected = f"Expected: {show(accepted[0])}"
        width = case.get("beam_width", 5)
        if len(set(texts)) < len(texts):
            return f"The same caption comes more than once.\n{expected}"
        if with_scores and scores != sorted(scores, reverse=True):
            return f"The results are not sorted by their scores, the best first.\n{expected}"
        if not results or not any(holds(reading[:1], results[0]) for reading in accepted):
            return f"The first result is not the best caption, or has the wrong score.\n{expected}"
        for caption in results:
            if not any(holds(reading, caption) for reading in accepted):
                return f"{caption[0]!r} should not be there, or has the wrong score.\n{expected}"
        for caption in accepted[0]:
            if (
                all(holds(reading[:width], caption) for reading in accepted)
                and caption[0] not in texts
            ):
                return f"{caption[0]!r} is missing.\n{expected}"
        if len(results) < min(map(len, accepted)):
            return f"There are too few results.\n{expected}"
        return None

    return rule


right_captions, right_scores = accepted_search(with_scores=False), accepted_search(with_scores=True)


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
# Only a beam as wide as the first step's choice finds "fast", the one caption that ends soon.
FLAT = {word: 0.17 - index / 100 for index, word in enumerate(WORDS)}
LAST_PLACE_WINS = {"": FLAT} | dict.fromkeys(WORDS[:-1], FLAT)
STRAGGLER = {
    "": {"a": 0.3, "the": 0.25, "dog": 0.2, "cat": 0.15, "runs": 0.1},
    "runs": {"fast": 1.0},
    "runs fast": {"sits": 1.0},
}
# When the length runs out, the empty caption has finished, and a better one has not.
CUT_OFF = {"": {"a": 0.9, END: 0.1}, "a": {"dog": 1.0}, "a dog": {"runs": 1.0}}
WITH_UNK = {"": {"a": 0.7, "the": 0.3}, "a": {UNK: 1.0}, f"a {UNK}": {"dog": 1.0}}


@tags("task-4.3")
class TestDecode:
    """Beam search: decode"""

    @weight(1.5)
    def test_results(self, student):
        """It keeps its signature, and returns different (text, score) pairs, the best first."""
        cases = [{"script": THREE_CAPTIONS, "beam_width": width} for width in (2, 3)]
        student.obeys(decode, right_captions, drawn=retold(*cases))
        student.obeys(decode, right_captions, cases[0] | {"max_length": 4, "own_tokenizer": True})
        student.keeps_signatures(signature, "BeamSearchDecoder.decode")

    @weight(1.5)
    def test_width_one(self, student):
        """A beam of width 1 finds the greedy caption."""
        student.obeys(
            decode, right_captions, drawn=retold({"script": GREEDY_LOSES, "beam_width": 1})
        )
        student.obeys(decode, right_captions, drawn=made_up((1, 6), (1, 6), eagerness_to_end=1.5))

    @weight(2.5)
    def test_keeps_the_best(self, student):
        """Each step keeps the beam_width best of all candidates, so can beat greedy decoding."""
        scripts = [(GREEDY_LOSES, 2), (ONE_PARENT_WINS, 3), (JUST_OUTSIDE, 2), (JUST_OUTSIDE, 3)]
        scripts += [(LAST_PLACE_WINS, 7)]
        cases = [{"script": script, "beam_width": width} for script, width in scripts]
        tied = {"script": {"": {"a": 0.5, "the": 0.5}, "the": {"dog": 1.0}}, "beam_width": 2}
        student.obeys(decode, right_captions, tied, drawn=retold(*cases))

    @weight(2)
    def test_finished_beams(self, student):
        """A beam that reaches END stays as it is, and the others go on until all have finished."""
        cases = [{"script": script, "beam_width": 2} for script in (EARLY_WINNER, LATE_WINNER)]
        cases += [
            {"script": COMEBACK, "beam_width": 2},
            {"script": STRAGGLER, "beam_width": 5},
            {"script": {"": {END: 0.8, "a": 0.2}}, "beam_width": 2},
        ]
        student.obeys(decode, right_captions, drawn=retold(*cases))
        student.matches(
            Probe("search.steps_after_end", uses=("4.2",)),
            {"script": THREE_CAPTIONS, "beam_width": 2, "max_length": 6},
        )

    @weight(1.5)
    def test_max_length(self, student):
        """Captions that have not ended by max_length are returned as they stand."""
        drawn = made_up((2, 3), (3, 4), (6, 3), (4, 5), eagerness_to_end=NEVER)
        sizes = [{"beam_width": 1, "max_length": 40}, {"beam_width": 11, "max_length": 3}]
        large = [size | {"eagerness_to_end": NEVER} for size in sizes]
        student.obeys(decode, right_captions, *large, drawn=drawn)
        cut_off = {"script": CUT_OFF, "beam_width": 3, "max_length": 3, "eagerness_to_end": NEVER}
        student.obeys(decode, right_captions, drawn=retold(cut_off))

    @weight(2.5)
    def test_length_penalty(self, student):
        """A score is the sum of log-probabilities over length ** length_penalty."""
        cases = [
            {"script": EARLY_WINNER, "beam_width": 2, "length_penalty": penalty}
            for penalty in (0.0, 0.7, 1.0)
        ]
        cases += [{"script": WITH_UNK, "beam_width": 1}]
        student.obeys(decode, right_scores, drawn=retold(*cases))
        fixed = [case | {"max_length": 7} for case in cases]
        student.obeys(decode, unrounded(lambda results: results[0][1]), *fixed)
        unfinished = made_up((2, 3), eagerness_to_end=NEVER, length_penalty=1.3)
        student.obeys(decode, right_scores, drawn=unfinished)

    @weight(1.5)
    def test_order(self, student):
        """The results are ranked after the penalty."""
        cases = [
            {"script": LONGER_WINS, "beam_width": 2, "length_penalty": penalty}
            for penalty in (0.0, 1.5)
        ]
        student.obeys(decode, right_captions, drawn=retold(*cases))
        student.obeys(
            decode, right_scores, drawn=made_up((3, 5), (2, 6), (4, 4), eagerness_to_end=1.0)
        )

    @weight(1)
    def test_inference(self, student):
        """Neither dropout nor an earlier image changes the result."""
        drawn = made_up((2, 3), (3, 3), eagerness_to_end=NEVER, has_dropout=True, after_image=1)
        student.obeys(decode, right_captions, drawn=drawn)
        again = {"script": THREE_CAPTIONS, "beam_width": 3, "image": 2, "after_image": 1}
        student.obeys(decode, right_captions, drawn=retold(again))
        drawn = made_up((3, 4), (2, 5), eagerness_to_end=3.0, after_image=1)
        student.obeys(decode, right_scores, drawn=drawn)
