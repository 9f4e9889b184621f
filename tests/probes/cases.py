"""What checks draw their cases with. The judge imports this, so it has no TensorFlow.

`cases` is a function from a NumPy generator to a list of cases.
"""

import numpy as np


def normal(rng, *shape, scale=1.0, mean=0.0):
    return (mean + scale * rng.standard_normal(shape)).astype(np.float32)


def kernel(rng, rows, columns, gain=1.0):
    return normal(rng, rows, columns, scale=gain * rows**-0.5)


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def first(cases, **options):
    return lambda rng: [cases(rng)[0] | options]


def each(cases, **options):
    return lambda rng: [case | options for case in cases(rng)]


def example(cases):
    """One fixed case, for a slow check whose answer is the same for any input.

    No table of answers could pass such a check, so staff-only inputs would add nothing.
    """
    return cases(np.random.default_rng(0))[0]


def unrounded(case, score, accepted):
    """For a small score, which the usual tolerance would let be rounded to four decimals."""
    if not abs(score - accepted[0]) <= 1e-4 * accepted[0]:
        return f"Expected {accepted[0]:.6g}, to at least five significant digits."
    return None
