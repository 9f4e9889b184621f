"""A cause as a sentence: what the code does, in place of what the task asks."""

import re
from dataclasses import replace
from typing import Any

from autograder.judge.miswiring import ONE_OF
from autograder.judge.verdict import Cause, Kind, Place, Route, Use
from autograder.report.errors import describe_error
from autograder.text import shorten

SENTENCES = {
    Kind.SAID: "{text}",
    Kind.SIGNATURE: "`{name}` takes ({got}), where the stencil has ({wanted}).",
    Kind.CHANGES_ARGUMENT: "It changes its argument `{name}` in place, and its caller needs it.",
    Kind.UNSTEADY: "The same call gives another result the second time, so something that it "
    "changes outlives the call: a global, a default or an attribute of the class.",
    Kind.WRONG_TYPE: "It returns a {got}, where the task has a {wanted}.",
    Kind.WRONG_SHAPE: "the shape of the {name} is {got}, where the task has {wanted}.",
    Kind.NOT_FINITE: "It gives NaN or infinity. Is there an overflow, a division by 0, or a "
    "logarithm of it?",
    Kind.ROUNDED: "It rounds its result to {number} decimals.",
    Kind.SCALED: "Its result is {number} times what the task asks for.",
    Kind.SHIFTED: "Its result is always off by {number}.",
    Kind.ONLY_SMALL: "It is right at small sizes and wrong at others, so some size is fixed or "
    "capped in the code.",
    Kind.MISSING: "{part} is missing{after}.",
    Kind.UNUSED: "{part} is applied to {got}, but its result is never used{elsewhere}.",
    Kind.IDLE: "no dropout acts{after} in training. A Dropout is called, but is not told that this "
    "is training.",
    Kind.EXTRA: "{part} is applied to {on}, which the task does not ask for.",
    Kind.REPLACED: "{other} stands where the task has {part}{elsewhere}.",
    Kind.COUNT: "the number of {part}s that the result comes from is {got}, where the task has "
    "{wanted}.",
    Kind.MOVED: "{part} is applied to {got}, and none to {wanted}{elsewhere}.",
    Kind.ORDER: "{first} comes before {second}, and the task has them the other way round.",
    Kind.SETTING: "{at} {has} {got}, where the task has {wanted}.",
    Kind.SHARED: "{part} is used in several places, with the same weights, where the task has a "
    "separate one for each.",
    Kind.MADE_ANEW: "{part} is made anew in each call, or is kept where Keras does not find it, so "
    "its weights are never trained or saved.",
    Kind.WEIGHT_COUNT: "the matrices hold {got} weights, where the task's hold {wanted}. So a map "
    "is shared, missing, extra or of the wrong width.",
    Kind.MIXES_EXAMPLES: "one example's result depends on another example of the batch, as when a "
    "reshape stands for a transpose, or something is taken over axis 0.",
    Kind.UNTRACKED: "a weight is a bare tf.Variable. Keras 3, unlike Keras 2, does not track one, "
    "so it is never trained or saved. How else can a layer make a weight?",
    Kind.NO_RESIDUAL: "there is no residual connection round {around}: what goes in is not added "
    "to what comes out.",
    Kind.WRONG_RESIDUAL: "the residual connection round {around} adds the wrong tensor: {got}"
    "{elsewhere}.",
    Kind.WRONG_INPUT: "{at} {gets} {got} in place of {wanted}.",
    Kind.LEFT_OUT: "{at} {lacks} {wanted}.",
    Kind.ADDED: "{at} also {takes} in {got}, which the task does not ask for.",
    Kind.SWAPPED: "{at} {has} {names} in each other's places.",
    Kind.FACTOR: "{at} {gets} {got} multiplied by {number}.",
    Kind.JOINED: "{at} {gets} {wanted} {axis}, and not {right axis}.",
    Kind.UNREADABLE: "on the way from {wanted} to {at}, there is arithmetic that the task does not "
    "have, such as a product or a constant.",
    Kind.GATING: "{at} {takes} in {uses}, unlike the task's.",
    Kind.GATE_UNUSED: "{part} is computed, but its result is never used{elsewhere}.",
    Kind.GATE_EXTRA: "{part} is applied that the task does not have{elsewhere}.",
    Kind.ODD_ARITHMETIC: "{at} {takes} in a product or a constant that the task does not have.",
    Kind.NO_GRADIENT: "No gradient reaches {names}, as one does in the task. Either the result "
    "ignores it, or something cuts it off from the tape, as NumPy or stop_gradient does.",
    Kind.START: "no weight starts at {number}, as one does in the task.",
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
    "l2_normalize": "normalisation to unit length",
    "rearrangement": "reshape or transpose that moves values to other positions",
}
ROUTES = {
    Route.DIRECT: "times {}",
    Route.MAPPED: "through a learned map, with no gate",
    Route.GATED_THEN_MAPPED: "times {}, and only then through a learned map",
    Route.MAPPED_THEN_GATED: "through a learned map, and only then times {}",
}
JOINS = {None: "added up or averaged", -1: "joined side by side"}
EACH = -1  # in place of a number
WHICH = {ONE_OF: "one", EACH: "each", 0: "the", 1: "the first", 2: "the second", 3: "the third"}
ARITHMETIC = ("activation", "pooling")  # whose `slot` names their function
VERBS = [
    {"gets": "gets", "has": "has", "lacks": "lacks", "takes": "takes"},
    {"gets": "get", "has": "have", "lacks": "lack", "takes": "take"},
]


def sentence(cause: Cause) -> str:
    try:
        return _sentence(cause)
    except (LookupError, TypeError, AttributeError):  # a student's code can forge a probe's facts
        return "It interferes with the checks' measurements."


def _sentence(cause: Cause) -> str:
    facts = cause.facts
    if cause.kind is Kind.CRASH:
        return describe_error(facts["raised"])
    words = {name: _words(name, fact) for name, fact in facts.items()}
    if cause.kind is Kind.COUNT:
        words["part"] = _noun(facts["part"])
    others = facts.get("times", 1) - 1
    words["elsewhere"] = f" (and likewise in {others} more)" * (others > 0)
    words["after"] = f" after {words['after']}" if facts.get("after") else ""
    at = facts.get("at", [])
    words |= VERBS[len(_together(at)) > 1]
    if at and all(place.kind == "output" or place.slot for place in at):
        words["gets"] = "is" if len(_together(at)) == 1 else "are"
    said = SENTENCES[cause.kind].format(**words)
    if cause.kind is Kind.WRONG_SHAPE:
        said += _shape_hint(facts["got"], facts["wanted"])
    sizes = f" with {words['sizes']}" if facts.get("sizes") else ""
    if "layer" in facts:
        return shorten(f"In {facts['layer']}{sizes}, {said}", 500)
    return shorten(said if cause.kind is Kind.SAID else said[0].upper() + said[1:], 500)


def _shape_hint(got: tuple[int, ...], wanted: tuple[int, ...]) -> str:
    if len(got) > len(wanted) and wanted[:1] != (1,) and (*got,) == (*wanted[:1], *wanted):
        return " The batch's axis comes twice: does a gather or a broadcast pair all with all?"
    if len(wanted) > 2 and wanted[1] > 1 and (*got,) == (wanted[0], 1, *wanted[2:]):
        return " Only one position is left: is just the last step kept, or a mean of all?"
    return ""


def _words(name: str, fact: Any) -> str:
    if isinstance(fact, Place):
        return _any(fact) if name in ("part", "other") else _place(fact)
    if isinstance(fact, dict):
        return ", ".join(f"{key}={value}" for key, value in fact.items())
    if name in ("axis", "right axis"):
        return JOINS.get(fact, f"joined along axis {fact}")
    if name == "uses":
        return ", and ".join(map(_use, fact))
    if name == "names":
        return _listed([f"`{each}`" for each in fact])
    if isinstance(fact, list) and name in ("got", "wanted", "on"):
        return _results(fact) or ("a tensor in it" if name == "on" else "zeros")
    if isinstance(fact, list):
        return _listed([*map(_place, _together(fact))])
    if isinstance(fact, float):
        return f"{fact:.3g}"
    return "another tensor" if fact is None else str(fact)


def _use(use: Use) -> str:
    source, weight, others = _results([use.source]), "", []
    for route, gate, factor in use.ways:
        if route is Route.DIRECT:
            size = f"{abs(factor):g}" if abs(factor) != 1 or not gate else ""
            term = " ".join(filter(None, [size, _place(gate) if gate else ""]))
            weight += f"{' - ' if factor < 0 else ' + '}{term}"
        else:
            others.append(ROUTES[route].format(gate and _place(gate)))
    if weight := re.sub("^ - ", "minus ", weight.removeprefix(" + ")):
        grouped = f"({weight})" if len(use.ways) - len(others) > 1 else weight
        others.insert(0, "as it is" if weight == "1" else ROUTES[Route.DIRECT].format(grouped))
    return f"{source} {' and also '.join(others)}" if others else f"nothing of {source}"


def _together(places: list[Place]) -> list[Place]:
    """More than two of a kind are named as one."""
    plain = [replace(place, number=EACH) for place in places]
    many = {place for place in plain if plain.count(place) > 2}
    return [*dict.fromkeys(p if p in many else own for p, own in zip(plain, places, strict=True))]


def _noun(place: Place) -> str:
    if place.kind in ARITHMETIC and place.slot:
        return NOUNS.get(place.slot, place.slot + " activation" * (place.kind == "activation"))
    return NOUNS.get(place.kind, place.kind)


def _any(place: Place) -> str:
    noun = _noun(place)
    article = "an" if noun.startswith((*"AEIOUaeiou", "LSTM")) else "a"
    return noun if place.kind == "Dropout" else f"{article} {noun}"


def _place(place: Place) -> str:
    if place.terms:
        return _results([place])
    if place.kind == "input":
        return f"`{place.slot}`"
    if place.kind == "output":
        return f"the returned {place.slot or 'result'}"
    if place.slot == "layers":
        return f"the {_noun(place)}s"
    part = f"{WHICH.get(place.number, f'the {place.number}th')} {_noun(place)}"
    return f"{part}'s `{place.slot}`" if place.slot and place.kind not in ARITHMETIC else part


def _results(places: list[Place]) -> str:
    def result(place: Place) -> str:
        if place.terms:
            return f"the {place.kind} of {_results([*place.terms])}"
        part = _place(Place(place.kind, place.number))
        return _place(place) if place.kind == "input" else f"{part}'s {place.slot or 'result'}"

    return _listed([*map(result, _together(places))])


def _listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
