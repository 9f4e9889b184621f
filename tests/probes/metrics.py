"""Probes of the metrics."""

from collections import Counter

import numpy as np

from autograder.worker.unfit import written
from probes.functions import arguments_after
from probes.libraries import F1, NGRAMS, forbid


def fingerprints(tokens, n):
    """Stands in for `compute_ngrams`. Its keys are meaningless, but equal where the n-grams are."""
    if len(tokens) < n:
        return Counter()
    windows = np.lib.stride_tricks.sliding_window_view(np.array([*map(hash, tokens)]), n)
    return Counter(window.tobytes().hex() for window in windows)


def metric(tree, name):
    forbid(*F1)
    return tree.get(name, **{"compute_ngrams": fingerprints} if tree.stand_in else {})


def ngrams(tree, tokens, n):
    forbid(*NGRAMS)
    return written(tree.get("compute_ngrams")(tokens, n))


def ngrams_type(tree, tokens, n):
    return (
        "Counter" if isinstance(found := ngrams(tree, tokens, n), Counter) else type(found).__name__
    )


def bleu(tree, reference, candidate, **option):
    return written(metric(tree, "compute_bleu_score")(reference, candidate, *option.values()))


def f1(tree, reference, candidate):
    return written(metric(tree, "compute_f1_score")(reference, candidate))


def f1_both_ways(tree, reference, candidate):
    return [f1(tree, [*reference], [*candidate]), f1(tree, candidate, reference)]


ngrams_arguments = arguments_after(ngrams)
bleu_arguments = arguments_after(bleu)
f1_arguments = arguments_after(f1)
