"""Corpus BLEU, the figure that papers report: counts are pooled over images and references."""

from collections.abc import Sequence
from itertools import zip_longest


def corpus_bleu(
    references: Sequence[Sequence[str]], candidates: Sequence[str], max_n: int
) -> float:
    """Score one clean caption for each image against that image's clean references, from 0 to 1."""
    from sacrebleu import BLEU  # late, so that metrics.py imports without it

    bleu = BLEU(tokenize="none", smooth_method="none", max_ngram_order=max_n)
    return bleu.corpus_score(list(candidates), list(zip_longest(*references))).score / 100
