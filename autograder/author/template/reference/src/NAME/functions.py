"""Task 1.1."""


def long_words(text: str, shortest: int) -> list[str]:
    """Task 1.1: return the words that have at least `shortest` letters, in order and in lower case.

    Any run of spaces parts two words.
    """
    # BEGIN SOLUTION 1.1
    return [word for word in text.lower().split() if len(word) >= shortest]
    # END SOLUTION
