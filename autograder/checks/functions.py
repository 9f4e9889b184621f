"""The checks of any function. An author says what it takes, and they are made from that."""

import itertools
from functools import partial
from typing import Any, ClassVar

import numpy as np

from autograder.checks import function_ideas
from autograder.checks.cases import Generator, examples_of, pick
from autograder.checks.ready_made import LARGE, ReadyMade, axes_of, drawn, narrowed
from autograder.judge.asking import Probe, Student
from autograder.judge.verdict import Case, Cause, Kind

LENGTHS = [(3, 4, 2), (4, 4, 4), (1, 1, 1), (2, 1, 3), (1, 5, 2), (5, 3, 2)]
SCALES = (1.0, 3.0, 0.3)
PLAIN_CASES = 80  # enough to tell what the wrong ones have in common from chance
TWINS = 12  # for each argument, pairs of cases that differ in it alone


class FunctionChecks(ReadyMade):
    """A subclass gets checks of values, form, each kind of input and, for tensors, training.

    `inputs` has each argument in turn: a tuple is the shape of a float tensor, whose named axes
    vary; a list holds choices; anything else is a Hypothesis strategy, or comes from `ids` or
    `tensor`. Where arguments depend on each other, `inputs` is one strategy of whole cases.
    """

    SUBJECT = "function"
    DISSECTED = 4  # batches, whose entries are also tried alone
    ADVICE = "Does `inputs` draw the task's cases? For NumPy arrays, set `tensors = False`."
    function: str
    inputs: ClassVar[Any]
    examples: ClassVar[list[Case]] = []  # edge cases that the task's docstring states
    forbidden: ClassVar[list[str]] = []  # TensorFlow's and Keras' finished versions of the task
    tensors: ClassVar[bool] = True  # False if it takes NumPy arrays

    @classmethod
    def shares(cls) -> dict[str, float]:
        shaped = cls.shaped()
        shares = {"form": 0.12, "inputs": 0.58, "combining": 0.18, "trains": 0.12}
        fits = {"combining": cls.axes(), "trains": shaped and cls.tensors}
        return {name: share for name, share in shares.items() if fits.get(name, True)}

    @classmethod
    def shaped(cls) -> dict[str, list[str | int]]:
        """The axes of each argument that is a tensor."""
        forms = cls.inputs.items() if isinstance(cls.inputs, dict) else ()
        return {n: [*axes_of(f)] for n, f in forms if isinstance(f, tuple) or callable(f)}

    @classmethod
    def axes(cls) -> list[str]:
        named = (axis for axes in cls.shaped().values() for axis in axes if isinstance(axis, str))
        return [*dict.fromkeys(named)]

    def probe(self, name: str = "result") -> Probe:
        told = {"function": self.function, "forbidden": self.forbidden, "tensors": self.tensors}
        return Probe(f"autograder.probes.functions.{name}", _fixture=told)

    def check_values(self, student: Student) -> None:
        """{} gives exactly the task's values."""
        student.matches(self.probe(), *self.given, drawn=self.varied)
        if self.axes():
            small = Cause(Kind.ONLY_SMALL)
            large = partial(self.drawn, lengths=[[LARGE, 2], [2, LARGE, 3]])
            student.matches(self.probe(), drawn=large, cause=small)
        if "trains" in self.shares():
            by_tape = Cause(Kind.WRONG_GRADIENT)
            student.matches(self.probe("gradients"), drawn=self.batch, cause=by_tape)

    def check_form(self, student: Student) -> None:
        """{} keeps its parameters and arguments, and its result has the right type and shape."""
        student.shows(self.probe(), function_ideas.form, drawn=self.varied)
        student.keeps_signatures(Probe("autograder.probes.functions.signature"), self.function)
        student.keeps_arguments(self.probe(), drawn=lambda rng: self.drawn(rng, 2 * LENGTHS))

    def check_inputs(self, student: Student) -> None:
        """{} is right on each kind of input."""
        idea = partial(function_ideas.each_kind, self)
        student.shows(self.probe(), idea, *self.given, drawn=self.dissected)

    def check_combining(self, student: Student) -> None:
        """{} combines the entries of its tensors as the task does."""
        student.shows(
            self.probe(), partial(function_ideas.combining, self), *self.given, drawn=self.dissected
        )

    def check_trains(self, student: Student) -> None:
        """{} passes gradients on, and runs under tf.function."""
        student.obeys(self.probe("gradients"), function_ideas.trains, drawn=self.batch)

    def batch(self, rng: Generator) -> list[Case]:
        return self.drawn(rng, LENGTHS[:1])

    def drawn(self, rng: Generator, lengths: list[Any]) -> list[Case]:
        """A case for each of `lengths`, which are those of the axes that vary, in turn."""
        if not isinstance(self.inputs, dict):
            return examples_of(self.inputs, rng, len(lengths))
        axes, cases = self.axes(), [dict[str, Any]() for _ in lengths]
        for name, form in self.inputs.items():
            if name not in self.shaped():
                choices = form if isinstance(form, list) else examples_of(form, rng, len(cases))
            for number, case in enumerate(cases):
                if name not in self.shaped():  # a strategy's values each get a turn
                    index = number % len(choices)
                    case[name] = pick(rng, *choices) if choices is form else choices[index]
                    continue
                sizes = dict(zip(axes, np.resize(lengths[number], len(axes)).tolist(), strict=True))
                case[name] = drawn(form, rng, sizes)
                if isinstance(form, tuple):
                    case[name] = case[name] * np.float32(SCALES[number % 5 % 3])
        return cases

    @property
    def given(self) -> list[Case]:
        """The examples. A tensor may be written as lists."""
        return [
            case | {name: narrowed(case[name]) for name in self.shaped() if name in case}
            for case in self.examples
        ]

    def varied(self, rng: Generator) -> list[Case]:
        """Whole batches, if it takes tensors; cases of one entry; and twins of some of each."""
        groups = [self.drawn(rng, 4 * LENGTHS)] if self.axes() else []
        groups.append(self.drawn(rng, [[1]] * PLAIN_CASES))
        twins = [
            case | {name: other[name]}
            for name in (self.inputs if isinstance(self.inputs, dict) else ())
            for cases in groups
            for case, other in zip(cases[-TWINS:], cases[-TWINS - len(LENGTHS) :], strict=False)
        ]
        return [*itertools.chain(*groups), *twins]

    def dissected(self, rng: Generator) -> list[Case]:
        """With some batches' entries. The task may have no such case, so none is graded."""
        cases = self.varied(rng)
        batches = [*filter(self.is_dissected, self.given + cases)][: self.DISSECTED]
        return cases + [entry for batch in batches for entry in self.entries(batch)]

    def is_dissected(self, case: Case) -> bool:
        lengths = self.lengths(case)
        return bool(lengths) and lengths == np.resize(LENGTHS[0], len(lengths)).tolist()

    def entries(self, batch: Case) -> list[Case]:
        """A case for each position along the axes that vary."""
        axes, shaped = self.axes(), self.shaped()

        def cut(name: str, position: tuple[int, ...]) -> Any:
            spans = {axis: slice(n, n + 1) for axis, n in zip(axes, position, strict=True)}
            return batch[name][tuple(spans.get(axis, slice(None)) for axis in shaped[name])]  # type: ignore[arg-type]

        positions = np.ndindex(*self.lengths(batch))
        return [batch | {name: cut(name, position) for name in shaped} for position in positions]

    def lengths(self, case: Case) -> list[int]:
        """Of the axes that vary."""
        pairs = (zip(a, np.shape(case.get(n, ())), strict=False) for n, a in self.shaped().items())
        found = {axis: length for each in pairs for axis, length in each}
        return [found.get(axis, 1) for axis in self.axes()]
