"""The checks. They need no expected values: `captionlab update` records the reference's."""

from hypothesis import strategies as st

from autograder.checks import FunctionChecks, LayerChecks, tags

WORDS = ["a", "to", "dog", "The", "runs", "GRASS", "snowy", "", "across"]


@tags("task-1.1")
class TestLongWords(FunctionChecks):
    """Long words"""

    function, points = "long_words", 4
    inputs = {"text": st.lists(st.sampled_from(WORDS)).map(" ".join), "shortest": [0, 2, 3, 5]}


@tags("task-1.2")
class TestFeedForward(LayerChecks):
    """Feed-forward network"""

    layer, points = "FeedForward", 6
    sizes = {"width": [5, 7], "hidden": [11, 13]}
    inputs = {"x": ("batch", "length", "width")}
