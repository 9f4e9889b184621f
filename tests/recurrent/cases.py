"""What the checks of both parts have in common."""

import numpy as np
from gradescope_utils.autograder_utils.decorators import weight

from autograder.checks import LayerChecks, Probe
from autograder.checks.cases import example, normal
from tests.recurrent import ideas_losses

PAD, UNKNOWN, START, END = range(4)
LANGUAGE_SIZES = {"vocab_size": [17, 19], "embed_size": [9, 11], "state_size": [6, 7]}


class Layer(LayerChecks):
    optional, signatures, longest = {"Dropout"}, False, {"length": 5}
    forbidden = ["MultiHeadAttention", "Attention", "AdditiveAttention", "dot_product_attention"]

    def sentences(self, rng):
        """The first sentence repeats no token, so that each step shows which one it was given."""
        case = self.case(rng, [3, 5, 4])
        case["inputs"]["tokens"][0, 2:4] = rng.permutation(range(END + 1, 17))[:2]
        return [case]


def function(probe, name):
    return Probe(f"tasks.{probe}", function=name)


def sentences(*lengths):
    """Rows of these lengths, padded to the longest."""

    def draw(rng):
        rows = rng.integers(END + 1, 17, (len(lengths), max(lengths)), dtype=np.int32)
        for row, length in zip(rows, lengths, strict=True):
            if length > 2:
                row[[0, length - 1]] = START, END
            if length > 3:
                row[1] = UNKNOWN
            row[length:] = PAD
        return rows

    return draw


def tokens(padded):
    def draw(rng, lengths):
        rows = [lengths["length"] - padded * (row % 3) for row in range(lengths["batch"])]
        return sentences(*np.maximum(rows, 1))(rng)

    draw.axes = ("batch", "length")
    return draw


def losses(*batches):
    def case(rng, lengths):
        """The first row is predicted well, as after training, which sets the readings apart."""
        targets = sentences(*lengths)(rng)
        logits = normal(rng, *targets.shape, 17)
        logits[0] += 5 * np.eye(17, dtype=np.float32)[targets[0]]
        return {"targets": targets, "logits": logits}

    return lambda rng: [case(rng, each) for each in batches]


def gets_gradients(name):
    def rule(case, found, accepted):
        if lost := [argument for argument, holds in found.items() if not holds]:
            return (
                f"`{name}` gives {lost[0]} no gradient, or a wrong one: a path is cut off the tape."
            )
        return None

    return rule


def check_training(student, name, case, slopes=None):
    student.obeys(function("training", name), gets_gradients(name), case)
    if slopes:
        student.obeys(function("slopes", name), gets_gradients(name), slopes)


class CrossEntropyChecks:
    """Of a masked cross-entropy, which both parts have."""

    name: str

    @property
    def loss(self):
        return function("on_tensors", self.name)

    @weight(2)
    def test_values(self, student):
        """The loss is exactly that of an accepted reading."""
        # Its reading is independent of those of the layers in the same task.
        student.obeys(self.loss, any_reading, drawn=losses((4, 4, 4), (5, 2, 4)))

    @weight(2)
    def test_cross_entropy(self, student):
        """The loss of one token is its cross-entropy."""
        student.shows(self.loss, ideas_losses.cross_entropy)

    @weight(2)
    def test_padding(self, student):
        """Padding adds nothing to the loss, and every other target does."""
        student.shows(self.loss, ideas_losses.masking)

    @weight(1)
    def test_reduction(self, student):
        """The loss is one number, which padding does not dilute."""
        student.shows(self.loss, ideas_losses.reduction)

    @weight(1)
    def test_trains(self, student):
        """The loss passes gradients on, and runs under tf.function."""
        check_training(student, self.name, example(losses((3, 2))))


def any_reading(case, loss, accepted):
    if np.shape(loss) != () or not np.isclose(loss, accepted, rtol=2e-5, atol=0).any():
        return (
            f"The loss is {np.round(loss, 5)}, where the mean cross-entropy is {accepted[0]:.6g}."
        )
    return None
