"""Put Keras' finished versions of the tasks out of reach."""

import sys
from functools import cache

from autograder.worker.unfit import Unfit

CLASSES = [
    "MultiHeadAttention",
    "GroupQueryAttention",
    "Attention",
    "AdditiveAttention",
    "TextVectorization",
    "Tokenizer",
]
FUNCTIONS = ["dot_product_attention", "pad_sequences"]


def refusal(name):
    def refuse(*args, **kwargs):
        raise Unfit(f"It uses Keras' {name}. The task is to write this yourself.")

    return refuse


@cache
def forbid_finished_versions():
    for module in [module for name, module in sys.modules.items() if "keras" in name and module]:
        for name in vars(module).keys() & CLASSES:
            vars(module)[name].__init__ = refusal(name)
        for name in vars(module).keys() & FUNCTIONS:
            setattr(module, name, refusal(name))
