"""Put the libraries' finished versions of the task that is being checked out of reach."""

import inspect
import sys
from functools import cache, wraps

from autograder.worker.unfit import Unfit

ATTENTION = [
    *("MultiHeadAttention", "GroupQueryAttention", "GroupedQueryAttention"),
    *("Attention", "AdditiveAttention", "dot_product_attention"),
]
VOCABULARY = ["TextVectorization", "Tokenizer"]
PADDING = ["pad_sequences"]
NGRAMS = ["ngrams", "StringNGrams"]
F1 = ["FBetaScore", "F1Score"]
forbidden = []


def forbid(*names):
    """From now on these are refused, and the others allowed: 4.3 may pad as it likes."""
    guard_finished_versions()
    forbidden[:] = names


def guarded(function, name, library):
    @wraps(function)
    def call(*args, **kwargs):
        if name in forbidden:
            raise Unfit(f"It uses {library} {name}. The task is to write this yourself.")
        return function(*args, **kwargs)

    call.__signature__ = inspect.signature(function)  # Keras reads a layer's, and ignores `wraps`
    return call


@cache
def guard_finished_versions():
    names, classes = {*ATTENTION, *VOCABULARY, *PADDING, *NGRAMS, *F1}, set()
    for path, module in list(sys.modules.items()):
        if module and path.startswith(("keras", "tensorflow")):
            library = "Keras'" if "keras" in path else "TensorFlow's"
            for name in sorted(vars(module).keys() & names):
                found = vars(module)[name]
                if not isinstance(found, type):
                    setattr(
                        module, name, guarded(found, name, library) if callable(found) else found
                    )
                elif found not in classes:
                    classes.add(found)
                    found.__init__ = guarded(found.__init__, name, library)
