"""Probes of any layer. A case has `sizes`, `inputs` and a `fixture`; see checks/layers.py."""

import math
from collections import Counter
from contextlib import suppress
from typing import Any

import numpy as np

from autograder.probes import learning
from autograder.probes.functions import parameters_of
from autograder.probes.keras_hooks import Call, hearing_activations, listening, pattern, weights_of
from autograder.probes.roles import shape_of
from autograder.probes.specimen import Specimen, Tensors, class_of, differ, specimen
from autograder.probes.stand_ins import StandIn, form_of
from autograder.tensors import changed, leaves, many_rows
from autograder.wire import MAX_ALTERNATIVES, OneOf, plain
from autograder.worker.submission import Submission
from autograder.worker.unfit import Unfit, require_return

Fields = dict[str, Any]
MOST_CALLS = 40


def learn(
    submission: Submission, sizes: Fields, inputs: Tensors, fixture: Fields, **mode: Any
) -> Fields:
    """On the reference: what the case needs to know of it."""
    for name, form in fixture["stand_ins"].items():
        form |= form_of(submission.original(submission.file, name))
    made = specimen(submission, sizes, fixture).built(inputs)
    for name, form in fixture["stand_ins"].items():
        form["ranks"] = _ranks_given(made, inputs, name)
    # A vector that is made by hand and starts at zero is a bias.
    starts = [s if s.ndim > 1 or s.any() else None for s in map(np.squeeze, made.as_made or [])]
    roles = [start for start in starts if start is not None]
    fixture["roles"] = [start.shape for start in roles]
    for shape, count in Counter(start.shape for start in roles).items():
        if math.factorial(count) > MAX_ALTERNATIVES:
            raise Unfit(
                f"{count} of its matrices have the shape {shape}, too many to try in every order "
                "that a student might make them in. Give them unlike widths, or use `stand_ins`."
            )
    fixture["gains"] = [n for n, start in enumerate(roles) if start.ndim == 1 and not np.ptp(start)]
    fixture["bias weights"] = made.anatomy.bias_weights(starts)
    next(made.each_loaded())
    with hearing_activations() as heard:
        fixture["digest"] = _digest(made.run(inputs, **_mode(mode)))
    has_floats = all(x.dtype.kind == "f" for x in leaves(inputs).values())
    fixture["gated"] = has_floats and any(function == "sigmoid" for function, *_ in heard)
    return {"fixture": fixture}


def _ranks_given(made: Specimen, inputs: Tensors, kind: str) -> dict[str, list[int]]:
    """Those with which the parts of one kind are called, by parameter."""
    with listening() as heard:
        made.run(inputs)
    given = [pair for call in heard.calls if call.kind == kind for pair in call.inputs.items()]
    ranks = sorted({(name, len(x.shape)) for name, x in given if hasattr(x, "shape")})
    return {name: [rank for other, rank in ranks if other == name] for name, _ in ranks}


def _mode(case: Fields) -> dict[str, bool]:
    return {"training": case["training"]} if "training" in case else {}


def _digest(results: Tensors) -> np.ndarray:
    """Three numbers, which tell the right arrangement from the others, and give no result away."""
    entries = np.concatenate([np.ravel(y) for y in results.values()])
    return pattern(3, len(entries)) @ entries


def signature(submission: Submission, name: str, fixture: Fields, **case: Any) -> list[str]:
    return parameters_of(class_of(submission, fixture, name))


def shapes(
    submission: Submission, sizes: Fields, inputs: Tensors, fixture: Fields, **case: Any
) -> Fields:
    require_return(class_of(submission, fixture).call)
    made = specimen(submission, sizes, fixture)
    results = made.run(inputs, training=False)
    others = made.run(changed(inputs, lambda x: np.concatenate([x[-1:], x[1:]])), training=False)
    return {
        "shapes": {name: list(result.shape) for name, result in results.items()},
        "mixes examples": any(
            y.shape[:1] and not np.allclose(y[1:], others[name][1:], atol=1e-4, equal_nan=True)
            for name, y in results.items()
        ),
    }


def values(
    submission: Submission,
    sizes: Fields,
    inputs: Tensors,
    fixture: Fields,
    gradients: bool = False,
    **case: Any,
) -> OneOf:
    """The results in each arrangement of the weights, or in the one that is plainly right."""
    made, options, mode = specimen(submission, sizes, fixture).built(inputs), [], _mode(case)
    for _ in made.each_loaded():
        results = made.run(inputs, **mode)
        is_right = np.allclose(_digest(results), fixture["digest"], rtol=1e-4, atol=1e-3)
        if gradients:
            by_input = learning.backward(made, inputs, training=mode.get("training", False))[1]
            results = {f"gradient by `{name}`": g for name, g in by_input.items()}
        options.append({f"the {name}": y for name, y in results.items()})
        if is_right:
            return OneOf(options[-1:])
    return OneOf(options)


def inventory(
    submission: Submission, sizes: Fields, inputs: Tensors, fixture: Fields, **case: Any
) -> Fields:
    """What the values cannot show, since all norms get the same weights and the same epsilon."""
    made = specimen(submission, sizes, fixture).built(inputs)
    with listening() as heard:
        results = made.run(inputs, training=True)
    for call in {c.kind: c for c in heard.calls if isinstance(c.part, StandIn)}.values():
        call.part.try_floats(call.inputs)
    parts = {id(call.part): call for call in heard.calls if call.part and not _has_kernel(call)}
    return {
        "the parts without a matrix": sorted(
            f"{call.kind} {_settings(call, fixture)}" for call in parts.values()
        ),
        "the number of weights in matrices": made.anatomy.matrix_weights,
        "the types of its results": sorted({result.dtype.name for result in results.values()}),
    }


def training(
    submission: Submission, sizes: Fields, inputs: Tensors, fixture: Fields, other_inputs: Tensors
) -> Fields:
    made = specimen(submission, sizes, fixture).built(inputs)
    # Matrices that start at zero may never leave it.
    made.assign(
        [start if start.ndim > 1 else pattern(*start.shape) for start in made.as_made or []]
    )
    constants = {
        float(x.flat[0]) for x in made.as_made or [] if x.squeeze().ndim == 1 and not np.ptp(x)
    }
    return learning.obstacles(made, inputs, other_inputs) | {"starts": sorted(constants - {0})}


def wiring(
    submission: Submission,
    sizes: Fields,
    inputs: Tensors,
    fixture: Fields,
    training: bool = False,
    thorough: bool = True,
) -> Fields:
    """What each part gets and gives, as far as the layer runs. The judge reads the wiring."""
    made, results, found = specimen(submission, sizes, fixture | {"lenient": True}), None, {}
    made = made.anew() if made.is_tied_to_shapes else made  # whichever check has called it first
    with suppress(Exception):  # other checks report that
        made.built(inputs).assign([*made.arrangements(), made.as_made or []][0], distinct=True)
    with listening(distinct=True) as heard, suppress(Exception):
        results = made.run(inputs, training=training)
    calls, tracked = heard.calls[:MOST_CALLS], weights_of(made.layer)
    used = [True] * len(calls)
    if results is not None and thorough:
        used = [_matters(made, inputs, training, results, index) for index in range(len(calls))]
        found = _habits(made, inputs) | {"idle dropouts": heard.idle_dropouts}
        if fixture["gated"]:
            with hearing_activations() as activations, suppress(Exception):
                on_rows = made.run(many_rows(inputs, fixture["seed"]), training=False)
                found["gates"] = {"activations": activations[:MOST_CALLS], "results": on_rows}
    parts = [id(call.part) for call in calls]
    return found | {
        "calls": [
            {
                "kind": call.kind,
                "part": parts.index(id(call.part)) if call.part else None,
                "has kernel": _has_kernel(call),
                "made anew": bool(call.part)
                and not any(call.part.weights[0] is weight for weight in tracked),
                "used": is_used,
                "settings": _settings(call, fixture),
                "inputs": call.inputs,
                "outputs": call.outputs,
            }
            for call, is_used in zip(calls, used, strict=True)
        ],
        "results": results,
        "weights": made.as_made is not None and made.anatomy.matrix_weights,
        "held otherwise": made.as_made is not None and _held_otherwise(made, inputs),
    }


def _matters(made: Specimen, inputs: Tensors, training: bool, results: Tensors, index: int) -> bool:
    with listening(disturbed=index, distinct=True):
        return differ(results, made.run(inputs, training=training))


def _habits(made: Specimen, inputs: Tensors) -> Fields:
    def in_training(**mode: bool) -> list[str]:
        with listening() as heard:
            made.run(inputs, **mode)
        return sorted({call.kind for call in heard.calls if call.settings.get("training")})

    tensors = leaves(inputs).items()
    return {
        "training when told not to": in_training(training=False),
        "training by default": in_training(),
        "ignores": [name for name, x in tensors if learning.ignores(made, inputs, x)],
    }


def _has_kernel(call: Call) -> bool:
    return bool(call.part) and any(len(weight.shape) > 1 for weight in call.part.weights)


def _held_otherwise(made: Specimen, inputs: Tensors) -> bool:
    """Whether weights are used by hand, joined or split, so that its parts are not the task's."""
    kernels = [kernel.weight for kernel in made.anatomy.kernels]
    with suppress(Exception):  # other checks report that
        if any(shape_of(variable) for variable in made.unheard(inputs)):
            return True
    roles = sorted(map(tuple, made.fixture["roles"]))
    whole = sum(np.prod(weight.shape) for weight in kernels) == sum(map(np.prod, roles))
    return bool(whole and made.arrangements()) and sorted(map(shape_of, kernels)) != roles


def _settings(call: Call, fixture: Fields) -> Fields:
    settings, (lowest, highest) = plain(call.settings), fixture["epsilons"]
    if not isinstance(call.part, StandIn):
        if 0.999 * lowest < settings.get("epsilon", 0) < 1.001 * highest:
            settings["epsilon"] = f"{lowest:g} to {highest:g}"
        if not fixture["biases"] or fixture["gated"]:  # of the maps into a gate, any may have it
            settings.pop("use_bias", None)
        if {*settings.get("kernel_size", ())} == {1}:
            settings.pop("padding", None)
    return settings
