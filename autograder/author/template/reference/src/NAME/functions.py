"""Task 1.1."""

import sys
from pathlib import Path

if __name__ == "__main__":  # so that `python FILE` finds `src`
    sys.path.insert(0, str(Path(__file__).resolve().parents[2]))


def long_words(text: str, shortest: int) -> list[str]:
    """Task 1.1: return the words that have at least `shortest` letters, in order and in lower case.

    Any run of spaces parts two words.
    """
    # BEGIN SOLUTION 1.1
    return [word for word in text.lower().split() if len(word) >= shortest]
    # END SOLUTION
