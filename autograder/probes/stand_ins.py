"""Stand-ins for a layer's parts, so that each layer is checked alone.

They compute nonsense of the right shape, which depends on every input in its proper place.
"""

import inspect
from contextlib import suppress
from inspect import Parameter
from typing import Any

import tensorflow as tf

from autograder.probes.keras_hooks import Call, Layer, heard, listening, naming, pattern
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
    form: dict[str, Any]  # as from `form_of`; `gives` has the outputs' widths, `ranks` the inputs'
    is_lenient = False  # about ranks, so that a layer's wiring can be read to its end

    def __init__(self, *args: Any, name: str | None = None, **kwargs: Any) -> None:
        super().__init__(name=name)
        with naming(type(self), "__init__"):
            sizes, more, extras = _bind(self.form["made_with"], args, kwargs)
        _made_with[id(self)] = self, sizes, more, extras
        _floats[id(self)] = {k: s for k, s in sizes.items() if isinstance(s, float) and s >= 1}
        sizes.update({key: int(size) for key, size in _floats[id(self)].items()})
        for key, size in sizes.items():
            setattr(self, key, size)
        if (more or extras) and (rest := self._fit("__init__", *sizes.values(), *more, **extras)):
            self._try_options(rest)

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

        def own() -> Any:
            self._fit("call", *inputs.values(), *more, **extras)
            with listening():  # so that the real one's parts are not taken for this layer's
                return self.real()(*inputs.values(), *more, **extras)

        def checked() -> Any:
            """The student's own layer says whether other ranks will do, and the shapes then."""
            if not (refusal := self._refusal(inputs)):
                return compute()
            with suppress(*[Exception] * tf.executing_eagerly()):  # an eager call has come first
                pairs = zip(compute(), tf.nest.flatten(own()), strict=False)
                return tuple(tf.reshape(output, tf.shape(model)) for output, model in pairs)
            if StandIn.is_lenient:
                return compute()
            raise Unfit(refusal)

        outputs = heard(Call(type(self).__name__, self, settings, inputs), checked)
        # The student's own parameters may ask for more results.
        whole = own() if more or extras else None
        outputs += tuple(whole[len(outputs) :]) if isinstance(whole, tuple | list) else ()
        return outputs if len(outputs) > 1 else outputs[0]

    def _refusal(self, inputs: dict[str, Any]) -> str:
        for name, ranks in self.form.get("ranks", {}).items():
            if hasattr(x := inputs[name], "shape") and len(x.shape) not in ranks:
                return (
                    f"{type(self).__name__} takes `{name}` with {' or '.join(map(str, ranks))} "
                    f"axes, but is given the shape {(*x.shape,)}."
                )
        return ""

    def _fit(self, method: str, /, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """Raises unless the student's own layer, written or not, has parameters for these.

        Returns those that only its `**kwargs` take.
        """
        try:
            signature = inspect.signature(getattr(self._real_class(), method))
        except Exception:  # its file is broken, which costs that file's tasks alone
            return {}
        with naming(self._real_class(), method):
            signature.bind(self, *args, **kwargs)
        return {key: kwargs[key] for key in kwargs if key not in signature.parameters}

    def _try_options(self, options: dict[str, Any]) -> None:
        """Keras refuses one that it does not know, unless the student's own layer takes it out."""
        try:
            self._made_real()
        except Exception as error:
            for key in (key for key in options if repr(key) in str(error)):
                with naming(self._real_class(), "__init__"):
                    raise TypeError(f"got an unexpected keyword argument {key!r}") from None

    def try_floats(self, inputs: dict[str, Any]) -> None:
        """A float is wrong for a size if the student's own layer gets further with an int."""
        floats = _floats[id(self)]
        if floats and self._progress(inputs, **floats) < self._progress(inputs):
            name, size = next(iter(floats.items()))
            raise Unfit(
                f"{type(self).__name__} is made with {name}={size}, and fails because that is a "
                "float. Which division gives a whole number?"
            )

    def _progress(self, inputs: dict[str, Any], **changes: float) -> int:
        """How far the real layer gets: it is made, each of its parts runs, and it returns."""
        stages = []
        with listening() as parts, suppress(Exception):
            stages.append(self._made_real(**changes))
            stages.append(stages[0](*inputs.values()))
        return len(stages) + sum(bool(call.outputs) for call in parts.calls)

    def real(self) -> Any:
        if id(self) not in real:
            real[id(self)] = self._made_real()
        return real[id(self)]

    def _made_real(self, **changes: float) -> Any:
        _, sizes, more, extras = _made_with[id(self)]
        return self._real_class()(*(sizes | changes).values(), *more, **extras)

    def _real_class(self) -> Any:
        return self.submission.original(self.submission.file, type(self).__name__)

    def __getattr__(self, name: str) -> Any:
        if not self.submission.called_by_student():
            raise AttributeError(name)
        return getattr(self.real(), name)


def stand_in(submission: Submission, name: str, form: dict[str, Any]) -> type:
    def call(self: StandIn, *args: Any, **kwargs: Any) -> Any:
        return self.answer(*args, **kwargs)

    def __init__(self: StandIn, *args: Any, **kwargs: Any) -> None:
        StandIn.__init__(self, *args, **kwargs)

    if name not in _classes:
        vars(__init__)["__signature__"] = _signature(form["made_with"])  # for `naming`
        vars(call)["__signature__"] = _signature(form["takes"])  # Keras reads it
        members = {"__init__": __init__, "call": call, "submission": submission, "form": form}
        _classes[name] = type(name, (StandIn,), members)
    return _classes[name]
