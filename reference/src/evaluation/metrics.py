"""Part 3: how close a generated caption is to one that a person wrote.

Write these yourself: do not call a library's n-grams, BLEU or F1. Do not round the scores.
"""

from __future__ import annotations

import math
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

if __name__ == "__main__":  # so that `python FILE` finds `src`
    sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from src.evaluation.corpus import corpus_bleu
from src.preprocessing.preprocess import clean_text


def compute_ngrams(tokens: list[str], n: int) -> Counter[str]:
    """Task 3.1: count every run of `n` neighbouring tokens.

    Return a `Counter` whose keys are the runs as strings, with a space between tokens:
    ["to", "be", "to", "be"] and n = 2 give {"to be": 2, "be to": 1}. With fewer than `n`
    tokens, the `Counter` is empty.
    """
    # BEGIN SOLUTION 3.1
    starts = range(len(tokens) - n + 1)
    return Counter(" ".join(tokens[start : start + n]) for start in starts)
    # END SOLUTION


def compute_bleu_score(reference: list[str], candidate: list[str], max_n: int = 4) -> float:
    """Task 3.2: return BLEU, the brevity penalty times the geometric mean of p_1 to p_max_n.

    The precision p_n is the share of the candidate's n-grams that match the reference's. An
    n-gram matches at most as often as the reference has it. The brevity penalty is 1 if the
    candidate is the longer one, and otherwise exp(1 - reference length / candidate length).

    There is no smoothing: if any precision is 0, so is the score. That includes a candidate
    with fewer than `max_n` tokens, and an empty candidate or reference.
    """
    # BEGIN SOLUTION 3.2
    log_precisions = []
    for n in range(1, max_n + 1):
        wanted = compute_ngrams(reference, n)
        found = compute_ngrams(candidate, n)
        matches = sum(min(count, wanted[ngram]) for ngram, count in found.items())
        if matches == 0:
            return 0.0
        log_precisions.append(math.log(matches / sum(found.values())))

    brevity_penalty = min(1.0, math.exp(1 - len(reference) / len(candidate)))
    return brevity_penalty * math.exp(sum(log_precisions) / max_n)
    # END SOLUTION


def compute_f1_score(reference: list[str], candidate: list[str]) -> float:
    """Task 3.3: return the harmonic mean of precision and recall over words, in any order.

    Precision is the overlap over the candidate's length, and recall is the overlap over the
    reference's. Two empty lists score 1; one empty list, or no overlap, scores 0.

    A repeated word overlaps as often as both lists have it. Also accepted, if you keep to one:
    the overlap of the two sets of words, over the lists' lengths or over the sets' sizes; or,
    for each list, the share of its tokens that occur in the other.
    """
    # BEGIN SOLUTION 3.3
    if not reference and not candidate:
        return 1.0
    overlap = sum((Counter(reference) & Counter(candidate)).values())
    if overlap == 0:
        return 0.0
    precision = overlap / len(candidate)
    recall = overlap / len(reference)
    return 2 * precision * recall / (precision + recall)
    # END SOLUTION


def evaluate_captions(
    references: Sequence[str | Sequence[str]], candidates: Sequence[str], verbose: bool = False
) -> dict[str, float]:
    """Score one generated caption for each image against that image's caption or captions.

    "BLEU-1" to "BLEU-4" and "F1" come from your functions: each image counts with the reference
    that suits it best. "corpus BLEU-1" to "corpus BLEU-4" are what papers report.
    """
    if len(references) != len(candidates) or len(candidates) == 0:
        raise ValueError(
            f"got references for {len(references)} images, and {len(candidates)} candidates"
        )
    wanted = [[texts] if isinstance(texts, str) else texts for texts in references]
    wanted = [[clean_text(text) for text in texts] for texts in wanted]
    found = [clean_text(text) for text in candidates]
    if not all(wanted):
        raise ValueError(f"image {wanted.index([])} has no reference")

    def mean_of_best(metric: Callable[..., float], *arguments: int) -> float:
        best = [
            max(float(metric(text.split(), candidate.split(), *arguments)) for text in texts)
            for texts, candidate in zip(wanted, found, strict=True)
        ]
        return sum(best) / len(best)

    scores = {f"BLEU-{n}": mean_of_best(compute_bleu_score, n) for n in range(1, 5)}
    scores["F1"] = mean_of_best(compute_f1_score)
    scores |= {f"corpus BLEU-{n}": corpus_bleu(wanted, found, n) for n in range(1, 5)}
    if verbose:
        print("\n".join(f"{name:14}{score:.3f}" for name, score in scores.items()))
    return scores
