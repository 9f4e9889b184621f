"""The checks of any layer. An author says what is particular, and they are made from that."""

from functools import partial
from typing import Any, ClassVar

import numpy as np

from autograder.checks import layer_ideas
from autograder.checks.cases import Generator, pick
from autograder.checks.ready_made import LARGE, ReadyMade, axes_of, drawn
from autograder.judge.asking import Probe, Student
from autograder.judge.verdict import Case, Cause, Kind

SHARES = {"shapes": 0.125, "parts": 0.2, "trains": 0.175, "wiring": 0.5}


def probe(name: str, **settings: Any) -> Probe:
    home = "autograder.probes.layers"
    return Probe(
        name if "." in name else f"{home}.{name}", completed_by=f"{home}.learn", **settings
    )


class LayerChecks(ReadyMade):
    """A subclass gets checks of values, shapes, parts, wiring and training, and may add its own.

    In `inputs`, a tuple is the shape of a float tensor. Each of its axes is a number, one of the
    `sizes`, or any other name, whose length then varies; the first such name is the batch.
    `ids` and `tensor` draw other tensors. A list stands for a list of tensors, and a
    dict for a tuple. Keep the sizes above 4 and unlike each other, so that a wrong one shows.
    """

    SUBJECT = "layer"
    ADVICE = "If the task has no such case, narrow `sizes` or `inputs`, or set `longest`."
    layer: str
    sizes: ClassVar[dict[str, list[Any]]] = {}  # the constructor's arguments, each with its choices
    inputs: ClassVar[dict[str, Any]]
    outputs: Any = "output"  # or names, nested as the results are
    trained_on: ClassVar[list[str]] = []  # the outputs that a loss is taken of, if not all
    # Each part's outputs' widths: an argument of its constructor, or (one of its inputs, an axis).
    stand_ins: ClassVar[dict[str, list[Any]]] = {}
    forbidden: ClassVar[list[str]] = []  # the libraries' finished versions of the task
    also: ClassVar[list[dict[str, Any]]] = []  # more sizes, such as large ones
    longest: ClassVar[dict[str, Any]] = {}  # for axes that cannot be LARGE: a number, or a size
    steps: str = ""  # the axis that may be taken a step at a time; the wiring is read on one step
    biases: bool = False  # whether they are required. If not, they are set to zero.
    optional: ClassVar[set[str]] = set()  # such as "Dropout"
    epsilons: tuple[float, float] = (1e-6, 1e-3)
    signatures: bool = True  # whether they must stay as the stencil has them
    wired: bool = True  # False where one formula can be wired in many ways

    @classmethod
    def shares(cls) -> dict[str, float]:
        return {name: share for name, share in SHARES.items() if cls.wired or name != "wiring"}

    def check_values(self, student: Student) -> None:
        """{} gives exactly the task's values and gradients."""
        student.matches(probe("values"), drawn=self.ordinary)
        student.matches(probe("inventory"), self.case(), *self.other_sizes())
        large = Cause(Kind.ONLY_SMALL)
        student.matches(probe("values"), *self.large(), *self.other_sizes(), cause=large)
        by_inputs = probe("values", gradients=True)
        student.matches(by_inputs, self.case() | self.mode, cause=Cause(Kind.WRONG_GRADIENT))

    def check_shapes(self, student: Student) -> None:
        """{} takes and gives the right shapes, whatever the sizes."""
        student.shows(probe("shapes"), partial(layer_ideas.shapes, self), drawn=self.ordinary)
        if self.signatures:
            names = [f"{self.layer}.{method}" for method in ("__init__", "call")]
            student.keeps_signatures(probe("signature"), *names, **self.case())

    def check_parts(self, student: Student) -> None:
        """{} has the task's parts, in the task's sizes."""
        student.shows(probe("wiring"), partial(layer_ideas.parts, self), drawn=self.traced)

    def check_wiring(self, student: Student) -> None:
        """Each part of {} gets what it should, in training and outside it."""
        student.shows(probe("wiring"), partial(layer_ideas.wiring, self), drawn=self.traced)

    def check_trains(self, student: Student) -> None:
        """Every weight of {} gets a gradient, and it runs under tf.function."""
        other = {"other_inputs": self.case(lengths=[2])["inputs"]}
        square = self.case(lengths=[3]) | other
        student.obeys(probe("training"), partial(layer_ideas.trains, self), square)

    def case(self, rng: Generator | None = None, lengths: Any = (2, 3, 4), **sizes: Any) -> Case:
        """`lengths` are those of the axes that vary, in turn. With no `rng` it is a public one."""
        rng = rng or np.random.default_rng([0, 0])  # as public cases are drawn, to share a layer
        seed = int(rng.integers(2**31))
        sizes = {name: pick(rng, *choices) for name, choices in self.sizes.items()} | sizes
        varying = dict(zip(self.axes, np.resize(lengths, len(self.axes)).tolist(), strict=True))
        forms = {
            name: {"gives": widths, "stepwise": bool(self.steps)}
            for name, widths in self.stand_ins.items()
        }
        told = ("layer", "outputs", "trained_on", "forbidden", "biases", "epsilons")
        return {
            "sizes": sizes,
            "inputs": drawn(self.inputs, rng, sizes | varying),
            "fixture": {name: getattr(self, name) for name in told}
            | {"stand_ins": forms, "seed": seed},
        }

    @property
    def mode(self) -> Case:
        return {"training": "Dropout" not in self.optional}

    @property
    def axes(self) -> list[str]:
        names = (name for name in axes_of(self.inputs) if isinstance(name, str))
        return [name for name in dict.fromkeys(names) if name not in self.sizes]

    def ordinary(self, rng: Generator) -> list[Case]:
        first = self.case(rng)
        others = [self.case(rng, lengths, **first["sizes"]) for lengths in ([3, 4, 2], [1, 1, 3])]
        return [first | self.mode, others[0] | {"training": False}, others[1]]

    def large(self) -> list[Case]:
        """The batch is large, and then all the other axes."""
        limits = (self.longest.get(name, LARGE) for name in self.axes)
        batch, *others = (min(self.sizes.get(limit, [limit])) for limit in limits)
        return [self.case(lengths=[batch, 1, 2]), *[self.case(lengths=[1, *others])] * bool(others)]

    def other_sizes(self) -> list[Case]:
        return [self.case(lengths=[1, 1, 2], **sizes) | {"training": True} for sizes in self.also]

    def traced(self, rng: Generator) -> list[Case]:
        """With all axes of one length, a layer runs even if it mixes them up."""
        square = self.case(rng, [1 if name == self.steps else 4 for name in self.axes])
        others = (self.case(lengths=[1], **sizes) | {"thorough": False} for sizes in self.also)
        return [case | self.mode for case in (square, *others)]
