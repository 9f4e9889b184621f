"""All that the harness knows of Keras' insides, in versions 2 and 3.

A part is one of Keras' own layers with weights, a dropout or a stand-in. All else is arithmetic.
"""

import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_callbacks

Layer = keras.layers.Layer
# A part's options that change what it computes, and that both versions name alike.
OPTIONS = """units input_dim output_dim filters kernel_size strides padding dilation_rate groups
    center scale use_bias reset_after"""
# Accepted epsilons alone move an output by 1e-3, so each is noted, and then replaced by this one.
EPSILON = 1e-4
ACTIVATIONS = "Sigmoid Tanh Relu Relu6 LeakyRelu Elu Selu Softplus Softsign Softmax Exp"
# How `inspect`, and so Keras 3, refuses arguments, without a word of whose they are.
MISFIT = re.compile("too many positional|missing a required|got an unexpected|multiple values for")


@cache
def pattern(*shape: int, salt: int = 0) -> np.ndarray:
    """Fixed numbers with no symmetry."""
    steps = np.arange(1, np.prod(shape) + 1).reshape(shape)
    return np.sin(steps**2 * 0.731 + salt * steps * 1.37).astype(np.float32)


@dataclass
class Call:
    kind: str
    part: Any  # None where the call has no weights
    settings: dict[str, Any]
    inputs: dict[str, Any]
    outputs: list[Any] = field(default_factory=list)


@dataclass
class Listener:
    """Hears each call of a part. The one at the index `disturbed` returns something else."""

    disturbed: int | None = None
    distinct: bool = False  # whether each dropout has a pattern of its own, to tell them apart
    calls: list[Call] = field(default_factory=list)
    idle_dropouts: int = 0
    is_trying: bool = False  # an RNN tries its cell once before the first step


_listeners: list[Listener] = []
squeezed: list[str] = []  # where one with no axis has dropped the batch or several, in this run


@contextmanager
def listening(disturbed: int | None = None, distinct: bool = False) -> Iterator[Listener]:
    _listeners.append(Listener(disturbed, distinct))
    try:
        yield _listeners[-1]
    finally:
        _listeners.pop()


def heard(call: Call, compute: Callable[[], Any]) -> Any:
    """The inputs are noted first, since they may explain why `compute` fails."""
    if not (_listeners and tf.executing_eagerly()):
        return compute()
    calls = _listeners[-1].calls
    if (is_cell := hasattr(call.part, "state_size")) and _listeners[-1].is_trying:
        _listeners[-1].is_trying = False
        return compute()
    calls.append(call)
    index, output = len(calls) - 1, compute()
    if index == _listeners[-1].disturbed:
        output = tf.nest.map_structure(lambda y: y + pattern(*y.shape, salt=7), output)
    call.outputs = tf.nest.flatten(output[1] if is_cell else output)
    return output


@contextmanager
def hearing_activations() -> Iterator[list[list[Any]]]:
    """The name, input and output of each, inside a part or not."""
    found = []

    def hear(op: str, inputs: Any, attributes: Any, outputs: Any, *_: Any, **__: Any) -> None:
        if op in ACTIVATIONS.split() and tf.executing_eagerly():
            found.append([op.lower(), inputs[0], outputs[0]])

    op_callbacks.add_op_callback(hear)
    try:
        yield found
    finally:
        op_callbacks.remove_op_callback(hear)


@contextmanager
def naming(kind: type, method: str) -> Iterator[None]:
    """Arguments that do not fit a layer's method are told with its name, and what it takes."""
    try:
        yield
    except TypeError as error:
        if not MISFIT.match(str(error)):
            raise
        _, *found = inspect.signature(getattr(kind, method)).parameters.values()
        takes = ", ".join(each.name for each in found if each.kind is each.POSITIONAL_OR_KEYWORD)
        said = f"`{kind.__name__}.{method}` takes ({takes}), which this call does not fit: {error}"
        raise TypeError(said) from None


def layers_in(layer: Any) -> list[Any]:
    return list(layer._flatten_layers())


def is_part(layer: Any) -> bool:
    """An EinsumDense can hold any linear map in any form, so it counts as weights used by hand."""
    own = type(layer).__module__.startswith("keras") and not hasattr(layer, "equation")
    return own and bool(layer.weights) and len(layers_in(layer)) == 1


def kind_of(part: Any) -> str:
    return type(part).__name__.removesuffix("Cell")


def weights_of(layer: Any) -> list[Any]:
    return list({id(weight): weight for weight in layer.weights}.values())


def name_of(weight: Any) -> str:
    """Such as "kernel" or "gamma"."""
    return str(weight.name).rpartition("/")[2].partition(":")[0]


def variable_of(weight: Any) -> Any:
    return weight if isinstance(weight, tf.Variable) else weight.value


def _listened_call(layer: Any, inputs: Any, *more: Any, **options: Any) -> Any:
    own = partial(type(layer).call, layer, inputs, *more, **options)
    if not is_part(layer):
        return own()
    names = [name for name in OPTIONS.split() if hasattr(layer, name)]
    settings = {name: getattr(layer, name) for name in names}
    tensors = {"input": inputs}
    if settings.get("padding") == "valid" and tf.executing_eagerly():
        tensors["input"] = _unpadded(np.asarray(inputs), settings)
    if hasattr(layer, "epsilon"):
        last_axis = np.ravel(getattr(layer, "axis", -1)) % len(inputs.shape) - len(inputs.shape)
        settings |= {"epsilon": layer.chosen_epsilon, "axis": last_axis.tolist()}
    if hasattr(layer, "moving_mean"):
        settings["training"] = bool(options.get("training"))
    if hasattr(layer, "state_size"):
        gates = [name for name in ("activation", "recurrent_activation") if hasattr(layer, name)]
        settings |= {name: getattr(layer, name).__name__ for name in gates}
        states = tf.nest.flatten(more[0] if more else options["states"])
        tensors |= dict(zip(["hidden state", "cell state"], states, strict=False))
    call, activation = Call(kind_of(layer), layer, settings, tensors), vars(layer).get("activation")
    if "activation" in settings or activation in (None, keras.activations.linear):
        return heard(call, own)
    # An activation is the same thing inside a layer and after it.
    vars(layer)["activation"] = None
    try:
        linear = heard(call, own)
    finally:
        vars(layer)["activation"] = activation
    name = getattr(activation, "__name__", type(activation).__name__).lower()
    after = Call("activation", None, {"function": name.replace("swish", "silu")}, {"input": linear})
    return heard(after, partial(activation, linear))


def _unpadded(x: np.ndarray, settings: dict[str, Any]) -> np.ndarray:
    """Zeros that were put round a convolution's input by hand count as its own padding."""
    edges = [size // 2 for size in settings["kernel_size"]]
    inner = x[(slice(None), *(slice(edge, -edge or None) for edge in edges))]
    if np.count_nonzero(inner) < np.count_nonzero(x) or not inner.any():
        return x
    settings["padding"] = "same"
    return inner


def scramble(x: Any, rate: Any, noise_shape: Any = None, *more: Any, **extras: Any) -> Any:
    """Stands in for dropout. Being fixed, it shows exactly where dropout acts, and at what rate."""

    turn = len(_listeners[-1].calls) * _listeners[-1].distinct if _listeners else 0
    salt = 5 + 2 * turn + (noise_shape is not None)

    def compute() -> Any:
        return x * (1 + 2 * rate * pattern(x.shape[-1], salt=salt))

    if not (_listeners and tf.executing_eagerly() and rate):
        return compute()
    settings = {"rate": round(float(rate), 4), "noise_shape": noise_shape is not None}
    return heard(Call("Dropout", None, settings | {"training": True}, {"input": x}), compute)


@cache
def take_over() -> None:
    """Once, before a student's layer is made."""
    keras_call, tf_squeeze = Layer.__call__, tf.squeeze

    def call_layer(layer: Any, *args: Any, **kwargs: Any) -> Any:
        with naming(type(layer), "call"):
            return keras_call(layer, *args, **kwargs)

    def call(layer: Any, *args: Any, **kwargs: Any) -> Any:
        if _listeners and isinstance(layer, keras.layers.RNN):
            _listeners[-1].is_trying = not layer.unroll
        if not type(layer).__module__.startswith("keras"):
            return call_layer(layer, *args, **kwargs)
        if "epsilon" in vars(layer):
            vars(layer).setdefault("chosen_epsilon", layer.epsilon)
            vars(layer)["epsilon"] = EPSILON
        if "cell" in vars(layer):
            vars(layer)["_could_use_gpu_kernel"] = False  # or Keras 2 would not call the cell
        if not (_listeners and args) or len(layers_in(layer)) > 1:
            return call_layer(layer, *args, **kwargs)
        vars(layer)["call"] = partial(_listened_call, layer)
        try:
            return call_layer(layer, *args, **kwargs)
        finally:
            vars(layer).pop("call", None)

    def dropout(layer: Any, inputs: Any, training: Any = None) -> Any:
        if _listeners and not training:
            _listeners[-1].idle_dropouts += 1
        return scramble(inputs, layer.rate, layer.noise_shape) if training else inputs

    def squeeze(input: Any, axis: Any = None, name: Any = None) -> Any:
        output = tf_squeeze(input, axis, name)
        before = tuple(np.shape(input)) if axis is None and tf.executing_eagerly() else ()
        if before[:1] == (1,) or before.count(1) > 1:
            squeezed.append(f"`squeeze` turned the shape {before} into {(*output.shape,)}")
        return output

    tf.squeeze = squeeze
    Layer.__call__ = call
    keras.layers.Dropout.call = dropout
    tf.nn.dropout = scramble
    if hasattr(keras, "ops"):
        keras.random.dropout = scramble
        _build_eagerly()


def _build_eagerly() -> None:
    """Spare Keras 3 its symbolic first pass through a layer, which outlasts all the checks.

    When that pass fails, Keras lets the first eager call make the weights, and this does the same.
    """
    build_symbolically = Layer._maybe_build

    def maybe_build(layer: Any, call_spec: Any) -> None:
        has_own_build = not getattr(layer.build, "_is_default", False)
        real_inputs = all(map(tf.is_tensor, tf.nest.flatten(call_spec.tensor_arguments_dict)))
        if has_own_build or not (real_inputs or vars(layer).get("has_run")):
            build_symbolically(layer, call_spec)
        vars(layer)["has_run"] = True

    Layer._maybe_build = maybe_build
