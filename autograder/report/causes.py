"""A cause as a sentence: what the code does, in place of what the task asks."""

from typing import Any

from autograder.judge.verdict import Cause, Kind, Place
from autograder.report.errors import describe_error
from autograder.text import shorten

SENTENCES = {
    Kind.SAID: "{text}",
    Kind.SIGNATURE: "`{name}` takes ({got}), where the stencil has ({wanted}).",
    Kind.CHANGES_ARGUMENT: "It changes its argument `{name}` in place, which its caller still needs.",
    Kind.UNSTEADY: "The same call gives another result the second time, so something that it "
    "changes outlives the call: a global, a default or an attribute of the class.",
    Kind.WRONG_TYPE: "It returns a {got}, where the task has a {wanted}.",
    Kind.WRONG_SHAPE: "the {name} has the shape {got}, where the task has {wanted}.",
    Kind.NOT_FINITE: "It gives NaN or infinity. Is there a division by 0, or a logarithm of it?",
    Kind.ROUNDED: "It rounds its result to {number} decimals.",
    Kind.SCALED: "Its result is {number} times what the task asks for.",
    Kind.SHIFTED: "Its result is always off by {number}.",
    Kind.ONLY_SMALL: "It is right at small sizes and wrong at others, so some size is fixed or "
    "capped in the code.",
    Kind.MISSING: "{part} is missing{after}.",
    Kind.UNUSED: "{part} is computed{after}, but its result is never used.",
    Kind.IDLE: "no dropout acts{after} in training. A Dropout is called, but is not told that this "
    "is training.",
    Kind.EXTRA: "{part} is applied to {on}, which the task does not ask for.",
    Kind.MOVED: "{part} is applied to {got}, and not to {wanted}{elsewhere}.",
    Kind.ORDER: "{first} comes before {second}, and the task has them the other way round.",
    Kind.SETTING: "{at} has {got}, where the task has {wanted}.",
    Kind.SHARED: "{part} is used in several places, with the same weights, where the task has a "
    "separate one for each.",
    Kind.MADE_ANEW: "{part} is made anew in each call, or is kept where Keras does not find it, so "
    "its weights are never trained or saved.",
    Kind.UNTRACKED: "a weight is a bare tf.Variable. Keras 3, unlike Keras 2, does not track one, "
    "so it is never trained or saved. How else can a layer make a weight?",
    Kind.NO_RESIDUAL: "there is no residual connection round {around}: what goes in is not added "
    "to what comes out.",
    Kind.WRONG_RESIDUAL: "the residual connection round {around} adds {got}{elsewhere}, which is "
    "not the tensor that it should carry past.",
    Kind.WRONG_INPUT: "{at} {gets} {got} in place of {wanted}.",
    Kind.LEFT_OUT: "{at} {gets} made without {wanted}.",
    Kind.ADDED: "{at} also takes in {got}, which the task does not ask for.",
    Kind.SWAPPED: "{at} has {names} in each other's places.",
    Kind.FACTOR: "{at} {gets} {got} multiplied by {number}.",
    Kind.NOT_JOINED: "{at} {gets} {wanted} added up or averaged, and not joined side by side.",
    Kind.JOINED: "{at} {gets} {wanted} joined side by side, and not added up.",
    Kind.UNREADABLE: "{at} {gets} not simply {wanted}: some other arithmetic, such as a product or "
    "a constant, comes in on the way.",
    Kind.IGNORES: "the result does not depend on {names} at all.",
    Kind.ALWAYS_TRAINING: "{part} is in training mode even when `training` is False.",
    Kind.TRAINS_BY_DEFAULT: "{part} is in training mode when `training` is left out.",
    Kind.NO_WEIGHTS: "Keras finds no weight that can be trained.",
    Kind.FROZEN: "the weights of {names} are not trainable, so they never learn.",
    Kind.CUT_OFF: "the weights of {names} change the result but get no gradient. Something cuts "
    "them off from the tape, as NumPy or stop_gradient does.",
    Kind.IDLE_WEIGHTS: "some weights of {names} have no effect on the result.",
    Kind.STUCK: "a matrix of {names} gets a gradient of zero, as it does when weights start at 0.",
    Kind.INPUT_CUT_OFF: "no gradient reaches {names}, though the result depends on it. Something "
    "cuts it off from the tape, as NumPy or stop_gradient does.",
    Kind.WRONG_GRADIENT: "Its values are right but its gradients are not, so one path through it "
    "is cut off from the tape, as by NumPy or stop_gradient.",
    Kind.DECORATOR: "some weights get a gradient without your `@tf.function`, and none with it.",
}
NOUNS = {
    "LayerNormalization": "norm",
    "BatchNormalization": "batch norm",
    "Dropout": "dropout",
    "Dense": "Dense layer",
    "rearrangement": "reshape or transpose that moves values to other positions",
}
ORDINALS = ["", "first ", "second ", "third ", "fourth ", "fifth ", "sixth "]


def sentence(cause: Cause) -> str:
    facts = cause.facts
    if cause.kind is Kind.CRASH:
        return describe_error(facts["raised"])
    words = {name: _words(name, fact) for name, fact in facts.items()}
    if cause.kind in (Kind.EXTRA, Kind.MOVED, Kind.SHARED, Kind.MADE_ANEW) or "after" in facts:
        words["part"] = _any(facts["part"])
    others = facts.get("times", 1) - 1
    words["elsewhere"] = f" (and likewise in {others} more place{'s' * (others > 1)})" * (
        others > 0
    )
    words["after"] = f" after {words['after']}" if facts.get("after") else ""
    words["gets"] = "is" if any(place.kind == "output" for place in facts.get("at", [])) else "gets"
    said = SENTENCES[cause.kind].format(**words)
    sizes = f" with {words['sizes']}" if facts.get("sizes") else ""
    said = said.replace("gets made", "gets an input made").replace("gets not", "does not get")
    return shorten(f"In {facts['layer']}{sizes}, {said}" if "layer" in facts else said, 500)


def _words(name: str, fact: Any) -> str:
    if isinstance(fact, Place):
        return _place(fact)
    if isinstance(fact, dict):
        return ", ".join(f"{key}={value}" for key, value in fact.items())
    if name == "names":
        return _listed([f"`{each}`" for each in fact])
    if isinstance(fact, list) and name in ("got", "wanted", "on"):
        return _results(fact)
    if isinstance(fact, list):
        return _listed([*map(_place, fact)])
    return (
        f"{fact:.3g}"
        if isinstance(fact, float)
        else "something else"
        if fact is None
        else str(fact)
    )


def _noun(place: Place) -> str:
    if place.kind in ("activation", "pooling") and place.slot:
        return place.slot + " activation" * (place.kind == "activation")
    return NOUNS.get(place.kind, place.kind)


def _any(place: Place) -> str:
    noun = _noun(place)
    return (
        noun if place.kind == "Dropout" else f"{'an' if noun[:1] in 'AEIOUaeiou' else 'a'} {noun}"
    )


def _place(place: Place) -> str:
    if place.kind in ("input", "output"):
        return (
            f"`{place.slot}`" if place.kind == "input" else f"the returned {place.slot or 'value'}"
        )
    if place.slot == "layers":
        return f"the {_noun(place)}s"
    ordinal = ORDINALS[place.number] if place.number < len(ORDINALS) else "last "
    part = f"the {ordinal}{_noun(place)}"
    return f"{part}, as its `{place.slot}`," if place.slot else part


def _results(places: list[Place]) -> str:
    def result(place: Place) -> str:
        part = _place(Place(place.kind, place.number))
        return _place(place) if place.kind == "input" else f"{part}'s {place.slot or 'result'}"

    if len(places) > 2 and len({place.kind for place in places}) == 1:
        return f"the results of the {_noun(places[0])}s"
    return _listed([*map(result, places)]) or "zeros"


def _listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
