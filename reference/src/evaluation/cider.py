# STAFF ONLY
"""CIDEr-D, as the COCO caption toolkit computes it. Papers print 100 times this score."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

MAX_N = 4
LENGTH_SIGMA = 6.0

Ngram = tuple[str, ...]


def cider_d(references: Sequence[Sequence[str]], candidates: Sequence[str]) -> float:
    """Score one clean caption for each image against that image's clean references."""
    images_with: Counter[Ngram] = Counter()
    for texts in references:
        images_with.update(
            {ngram for text in texts for n in range(1, MAX_N + 1) for ngram in _count(text, n)}
        )

    def tf_idf(text: str, n: int) -> dict[Ngram, float]:
        return {
            ngram: count * math.log(len(references) / max(1, images_with[ngram]))
            for ngram, count in _count(text, n).items()
        }

    def similarity(candidate: str, reference: str) -> float:
        gap = len(candidate.split()) - len(reference.split())
        cosines = [
            _clipped_cosine(tf_idf(candidate, n), tf_idf(reference, n)) for n in range(1, MAX_N + 1)
        ]
        return fmean(cosines) * math.exp(-(gap**2) / (2 * LENGTH_SIGMA**2))

    return 10 * fmean(
        fmean(similarity(candidate, text) for text in texts)
        for texts, candidate in zip(references, candidates, strict=True)
    )


def _count(text: str, n: int) -> Counter[Ngram]:
    words = text.split()
    return Counter(tuple(words[start : start + n]) for start in range(len(words) - n + 1))


def _clipped_cosine(found: dict[Ngram, float], wanted: dict[Ngram, float]) -> float:
    """Clipping means that saying a rare word twice earns nothing more."""
    overlap = sum(
        min(found[ngram], wanted[ngram]) * wanted[ngram] for ngram in found.keys() & wanted
    )
    return overlap and overlap / (math.hypot(*found.values()) * math.hypot(*wanted.values()))
