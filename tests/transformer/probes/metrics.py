"""Probes of the metrics."""

from collections import Counter

import numpy as np

from autograder.probes.libraries import forbid
from autograder.worker.unfit import called


def fingerprints(tokens, n):
    """Stands in for `compute_ngrams`. Its keys are meaningless, but equal where the n-grams are."""
    if len(tokens) < n:
        return Counter()
    windows = np.lib.stride_tricks.sliding_window_view(np.array([*map(hash, tokens)]), n)
    return Counter(window.tobytes().hex() for window in windows)


def metric(submission, name):
    forbid("FBetaScore", "F1Score")
    return submission.get(name, **{"compute_ngrams": fingerprints} if submission.stand_in else {})


def ngrams(submission, tokens, n):
    forbid("ngrams", "StringNGrams")
    found = called(submission.get("compute_ngrams"), tokens, n)
    kind = "Counter" if isinstance(found, Counter) else type(found).__name__
    return {"the counts": sorted(found, key=str) if kind == "set" else found, "its type": kind}


def bleu(submission, reference, candidate, **option):
    return called(metric(submission, "compute_bleu_score"), reference, candidate, *option.values())


def f1(submission, reference, candidate):
    return called(metric(submission, "compute_f1_score"), reference, candidate)
