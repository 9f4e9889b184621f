"""Stand-ins for a layer's parts, so that each layer is checked alone.

They compute nonsense of the right shape, which depends on every input in its proper place.
"""

import inspect
from contextlib import suppress
from inspect import Parameter
from typing import Any

import tensorflow as tf

from autograder.probes.keras_hooks import Call, Layer, heard, listening, pattern
from autograder.worker.submission import Submission
from autograder.worker.unfit import Unfit

called: list[Any] = []  # in the order of their first calls, in this run of the layer
_made_with: dict[int, Any] = {}  # by a stand-in's id: as attributes, Keras would track these
real: dict[int, Any] = {}  # the layers that they stand for, where one was needed
_floats: dict[int, dict[str, float]] = {}  # the sizes that were given as floats
_classes: dict[str, type] = {}


def form_of(real: Any) -> dict[str, Any]:
    """The parameters of a real layer's constructor and call, each with any default."""

    def parameters(method: Any) -> dict[str, list[Any]]:
        _, *found = inspect.signature(method).parameters.values()
        named = (each for each in found if each.kind is Parameter.POSITIONAL_OR_KEYWORD)
        return {each.name: [each.default] * (each.default is not each.empty) for each in named}

    return {"made_with": parameters(real.__init__), "takes": parameters(real.call)}


def _signature(parameters: dict[str, list[Any]]) -> inspect.Signature:
    """Students may add parameters of their own."""
    named = [
        Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=[*default, Parameter.empty][0])
        for name, default in [("self", list[Any]()), *parameters.items()]
    ]
    rest = [Parameter("more", Parameter.VAR_POSITIONAL), Parameter("extras", Parameter.VAR_KEYWORD)]
    return inspect.Signature(named + rest)


def _bind(parameters: dict[str, list[Any]], args: Any, kwargs: Any) -> tuple[Any, Any, Any]:
    bound = _signature(parameters).bind(None, *args, **kwargs)
    bound.apply_defaults()
    named = {name: bound.arguments[name] for name in parameters}
    return named, bound.arguments["more"], bound.arguments["extras"]


def _mix(x: Any, size: int, salt: int) -> Any:
    x = tf.convert_to_tensor(x)
    if x.dtype.is_integer:
        x = tf.sin(tf.cast(x, tf.float32)[..., None] * 3 * pattern(8))
    return tf.matmul(x, pattern(x.shape[-1], size, salt=salt) / x.shape[-1] ** 0.5)


def _nonsense(first: Any, others: list[Any], size: int, salt: int, stepwise: bool) -> Any:
    """It has the leading axes of `first`. Unless `stepwise`, a position sees those before it."""
    output = _mix(first, size, salt)
    if not stepwise and len(output.shape) > 2:
        output += tf.sin(0.5 * tf.cumsum(output, axis=1))
    for number, other in enumerate(others, 1):
        summary = _mix(other, size, salt + number)
        while len(summary.shape) > 2:
            summary = tf.reduce_mean(tf.sin(tf.cumsum(summary, axis=1)), axis=1)
        output += 2 * summary[(slice(None), *[None] * (len(output.shape) - 2))]
    return output


class StandIn(Layer):
    """Has one weight, which shows whether it is tracked and gets a gradient.

    What a student has added to the layer that it stands for is looked up on the real one.
    """

    submission: Submission
    form: dict[str, Any]  # as from `form_of`; `gives` has the outputs' widths

    def __init__(self, *args: Any, name: str | None = None, **kwargs: Any) -> None:
        super().__init__(name=name)
        sizes, more, extras = _bind(self.form["made_with"], args, kwargs)
        _made_with[id(self)] = self, sizes, more, extras
        _floats[id(self)] = {k: s for k, s in sizes.items() if isinstance(s, float) and s >= 1}
        sizes.update({key: int(size) for key, size in _floats[id(self)].items()})
        for key, size in sizes.items():
            setattr(self, key, size)

    def build(self, input_shape: Any = None, *more: Any, **extras: Any) -> None:
        if "gain" not in vars(self):
            self.gain = self.add_weight(name="gain", shape=(), initializer="ones")

    def compute_output_shape(self, input_shape: Any, *more: Any, **extras: Any) -> Any:
        return (*input_shape[:-1], getattr(self, self.form["gives"][0]))

    def answer(self, *args: Any, **kwargs: Any) -> Any:
        inputs, more, extras = _bind(self.form["takes"], args, kwargs)
        settings = dict(_made_with[id(self)][1])
        if "training" in inputs:
            settings["training"] = bool(inputs.pop("training"))
        extras = {key: value for key, value in extras.items() if key not in ("training", "mask")}
        StandIn.build(self)  # `call` may have been called directly
        if not any(self is other for other in called):
            called.append(self)
        alike = [id(other) for other in called if type(other) is type(self)]
        salt = 10 * alike.index(id(self)) + len(type(self).__name__) + settings.get("training", 0)
        first, *others = tf.nest.flatten([*inputs.values()])

        def compute() -> Any:
            widths = [
                getattr(self, width) if isinstance(width, str) else inputs[width[0]].shape[width[1]]
                for width in self.form["gives"]
            ]
            outputs = [_nonsense(first, others, w, salt, self.form["stepwise"]) for w in widths]
            return tuple(self.gain * output for output in outputs)

        outputs = heard(Call(type(self).__name__, self, settings, inputs), compute)
        # The student's own parameters may ask for more results.
        with listening():  # so that the real one's parts are not taken for this layer's
            whole = self.real()(*inputs.values(), *more, **extras) if more or extras else None
        outputs += tuple(whole[len(outputs) :]) if isinstance(whole, tuple | list) else ()
        return outputs if len(outputs) > 1 else outputs[0]

    def try_floats(self, inputs: dict[str, Any]) -> None:
        """Whether a float will do for a size is up to the student's own layer, if that runs."""

        def runs(**sizes: float) -> bool:
            with suppress(Exception):
                return self._made_real(**sizes)(*inputs.values()) is not None
            return False

        if (floats := _floats[id(self)]) and not runs(**floats) and runs():
            name, size = next(iter(floats.items()))
            raise Unfit(
                f"{type(self).__name__} is made with {name}={size}, and fails because that is a "
                "float. Which division gives a whole number?"
            )

    def real(self) -> Any:
        if id(self) not in real:
            real[id(self)] = self._made_real()
        return real[id(self)]

    def _made_real(self, **changes: float) -> Any:
        _, sizes, more, extras = _made_with[id(self)]
        real_class = self.submission.original(self.submission.file, type(self).__name__)
        return real_class(*(sizes | changes).values(), *more, **extras)

    def __getattr__(self, name: str) -> Any:
        if not self.submission.called_by_student():
            raise AttributeError(name)
        return getattr(self.real(), name)


def stand_in(submission: Submission, name: str, form: dict[str, Any]) -> type:
    def call(self: StandIn, *args: Any, **kwargs: Any) -> Any:
        return self.answer(*args, **kwargs)

    if name not in _classes:
        vars(call)["__signature__"] = _signature(form["takes"])  # Keras reads it
        members = {"call": call, "submission": submission, "form": form}
        _classes[name] = type(name, (StandIn,), members)
    return _classes[name]
