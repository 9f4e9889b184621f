"""One of a student's layers, built once for all the checks: building is the slow part."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import tensorflow as tf

from autograder.probes import keras_hooks, stand_ins
from autograder.probes.compiling import compiling, decorators_off, note_decorators
from autograder.probes.libraries import forbid
from autograder.probes.roles import Anatomy, Arrangement, arrangements, role_values, shape_of
from autograder.tensors import changed, leaves
from autograder.wire import MAX_ALTERNATIVES
from autograder.worker.submission import Submission
from autograder.worker.unfit import Unfit, written

Tensors = dict[str, Any]
TIED = "the layer was first called on other shapes"
_specimens: dict[Any, "Specimen"] = {}


def class_of(submission: Submission, fixture: dict[str, Any], name: str = "") -> Any:
    """The fixture's layer, or `name` in its file, as it is with stand-ins for its parts."""
    forbid(*fixture["forbidden"])
    note_decorators(submission)
    keras_hooks.take_over()
    forms = fixture["stand_ins"].items()
    replaced = {part: stand_ins.stand_in(submission, part, form) for part, form in forms}
    return submission.get(name or fixture["layer"], **replaced)


def specimen(submission: Submission, sizes: dict[str, Any], fixture: dict[str, Any]) -> "Specimen":
    key = (layer_class := class_of(submission, fixture), *sizes.values())
    if key not in _specimens:
        with decorators_off():
            _specimens[key] = Specimen(layer_class(*sizes.values()), [*sizes.values()])
    _specimens[key].fixture = fixture
    return _specimens[key]


class Specimen:
    fixture: dict[str, Any]  # what `LayerChecks` says of it, and what `learn` has added

    def __init__(self, layer: Any, sizes: list[Any]) -> None:
        self.layer, self.sizes = layer, sizes
        self.as_made: list[np.ndarray] | None = None
        self._likeliest = 0
        self._first_inputs: Tensors = {}
        self.is_tied_to_shapes: bool | None = None  # not known until a call fails

    def run(self, inputs: Tensors, **mode: bool) -> Tensors:
        """The results by name. Among the inputs, a dict stands for a tuple."""
        tensors = changed(inputs, tf.convert_to_tensor).values()
        arguments = [tuple(each.values()) if isinstance(each, dict) else each for each in tensors]
        stand_ins.called.clear()
        stand_ins.StandIn.is_lenient = self.fixture.get("lenient", False)
        keras_hooks.squeezed.clear()
        try:
            with decorators_off():
                result = self.layer(*arguments, **mode)
        except Exception as error:  # a lost axis is missed only on some later line
            vars(error)["preceded_by"] = keras_hooks.squeezed[:1] or [TIED] * self._is_tied(inputs)
            raise
        self._first_inputs = self._first_inputs or inputs
        return _named(self.fixture["outputs"], written(result, self.layer.call))

    def anew(self) -> "Specimen":
        with decorators_off():
            fresh = Specimen(type(self.layer)(*self.sizes), self.sizes)
        fresh.fixture = self.fixture
        return fresh

    def _is_tied(self, refused: Tensors) -> bool:
        """To its first call's shapes: it still takes those, and a new one takes the others."""
        if compiling:
            return False
        if self._first_inputs and self.is_tied_to_shapes is None:
            self.is_tied_to_shapes = False
            self.is_tied_to_shapes = (
                self._takes(self._first_inputs)
                and not self._takes(refused)
                and self.anew()._takes(refused)
            )
        return bool(self.is_tied_to_shapes)

    def _takes(self, inputs: Tensors) -> bool:
        with keras_hooks.listening(), suppress(Exception):
            return bool(self.run(inputs))
        return False

    def built(self, inputs: Tensors) -> "Specimen":
        if self.as_made is None:
            with tf.GradientTape() as tape:
                self.run(inputs, training=False)
            strays = _others(tape.watched_variables(), [self.layer])  # few layers need a second run
            self.untracked = strays and _others(self.unheard(inputs), [self.layer])
            widths = [x.shape[-1] for x in leaves(inputs).values() if x.dtype.kind == "f"]
            self.anatomy = Anatomy(self.layer, self.untracked, self.sizes + widths)
            self.as_made = [kernel.weight.numpy() for kernel in self.anatomy.kernels]
        return self

    def unheard(self, inputs: Tensors) -> list[Any]:
        """The variables that it uses other than by calling a part."""
        with keras_hooks.listening() as heard, tf.GradientTape() as tape:
            self.run(inputs, training=False)
        parts = [*(call.part for call in heard.calls if call.part), *stand_ins.real.values()]
        return _others(tape.watched_variables(), parts)

    def arrangements(self) -> list[Arrangement]:
        shapes = tuple(map(tuple, self.fixture["roles"]))
        roles = role_values(shapes, self.fixture["seed"], self.fixture.get("neutral", False))
        for index in self.fixture["gains"]:  # one may be a variance
            roles = [*roles[:index], 0.5 + abs(roles[index]), *roles[index + 1 :]]
        found = arrangements(self.anatomy, roles, MAX_ALTERNATIVES)
        if not found and self.fixture.get("neutral"):  # a wrong size is carried forward
            return [
                [*role_values(tuple(shape_of(k.weight) for k in self.anatomy.kernels), 0, True)]
            ]
        biases = [not np.any(start) for start in self.as_made or []]  # they usually start at zero
        return sorted(found, key=lambda each: [values is None for values in each] != biases)

    def assign(self, arrangement: Arrangement, distinct: bool = False) -> None:
        biases = self.fixture["biases"] * self.fixture["bias weights"]
        self.anatomy.assign(arrangement, self.fixture["seed"], biases, distinct)

    def each_loaded(self) -> Iterator[None]:
        """Pauses once in each arrangement. The one at which it was last left comes first."""
        if not (found := self.arrangements()):
            wanted = sorted(tuple(shape) for shape in self.fixture["roles"])
            got = sorted(tuple(kernel.weight.shape) for kernel in self.anatomy.kernels)
            raise Unfit(f"Its weight matrices have the shapes {got}, where the task has {wanted}.")
        for index in sorted(range(len(found)), key=lambda index: index != self._likeliest):
            self._likeliest = index
            self.assign(found[index])
            yield
        self._likeliest = 0


def _others(variables: Any, layers: list[Any]) -> list[Any]:
    known = {keras_hooks.variable_of(weight).ref() for each in layers for weight in each.weights}
    return [variable for variable in variables if variable.ref() not in known]


def _named(form: Any, result: Any) -> Tensors:
    """{name: tensor}, if the result is nested as `form` is."""
    several = isinstance(result, list | tuple | dict)
    if isinstance(form, str) and not several:
        return {form: tf.convert_to_tensor(result)}
    if isinstance(form, list) and several and len(form) == len(result):
        return {name: t for pair in map(_named, form, result) for name, t in pair.items()}
    came = f"{len(result)} items" if several else "a single tensor"
    wanted = "one tensor" if form == "output" else str(form).replace("'", "")
    raise Unfit(f"It returns {came}, where the task has {wanted}.")


def differ(first: Tensors, second: Tensors) -> bool:
    return any(not np.array_equal(first[name], second[name], equal_nan=True) for name in first)
