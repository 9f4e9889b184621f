"""Find the calls that an experiment's sentences rest on, so that a student can be shown just those.

The experiment is run again on the results that it had. Its source says which lines a `yield`
reads from, so no experiment has to say so itself.
"""

import ast
import inspect
import sys
import textwrap
import warnings
from contextlib import suppress
from types import FrameType
from typing import Any, NamedTuple

from autograder import wire
from autograder.goldens import Expected
from autograder.judge.asking import Comparison, Probe
from autograder.judge.compare import same
from autograder.judge.experiment import Ask, Run
from autograder.judge.verdict import Case, Failed


class Measurement(NamedTuple):
    """An experiment that found fault on public inputs. `ask` remembers what it answered."""

    comparison: Comparison
    ask: Ask
    recorded: Expected | None
    seed: int
    stand_in: bool


def grounds_of(measurement: Measurement) -> list[tuple[Probe, Case]]:
    """In the order in which they were made. Empty if the source does not show them."""
    comparison, recall, recorded, seed, _ = measurement
    made: list[tuple[FrameType, int, Probe, Case]] = []
    wrong, found = list[tuple[Probe, Case]](), list[tuple[Probe, Case]]()
    columns = zip(recorded.cases, *recorded.outputs, strict=True) if recorded else ()
    accepted = {wire.dumps(case): results for case, *results in columns}

    def is_wrong(case: Case, outcome: Any) -> bool:
        known = accepted.get(wire.dumps(case), [])
        return bool(known) and not any(same(each, outcome) for each in known)

    def ask(probe: Probe, cases: list[Case]) -> list[Any]:
        frame, outcomes = _experiment_around(sys._getframe()), recall(probe, cases)
        made.extend((frame, frame.f_lineno, probe, case) for case in wire.plain(cases))
        pairs = zip(wire.plain(cases), outcomes, strict=True) if probe is comparison.probe else ()
        faulty = sorted((case for case, outcome in pairs if is_wrong(case, outcome)), key=_size)
        wrong.extend((probe, case) for case in faulty[:1])
        return outcomes

    assert comparison.experiment
    with suppress(Exception), warnings.catch_warnings():  # it ends as it did the first time
        warnings.simplefilter("ignore")
        try:
            for _ in comparison.experiment(Run(ask, comparison, seed, recorded, {})):
                read = {frame: _lines_read(frame) for frame in {frame for frame, *_ in made}}
                found += [(probe, case) for frame, line, probe, case in made if line in read[frame]]
        except Failed:  # its last call has raised
            found.append(made[-1][2:])
    return wrong or found  # where it has goldens, they say which results are wrong


def _size(case: Case) -> int:
    return len(wire.dumps(case))


def _experiment_around(frame: FrameType) -> FrameType:
    """The nearest generator function. One experiment may consult another."""
    while frame.f_back and not (
        frame.f_code.co_flags & inspect.CO_GENERATOR and frame.f_code.co_name != "<genexpr>"
    ):
        frame = frame.f_back
    return frame


def _lines_read(frame: FrameType) -> set[int]:
    """Of the `yield` that the frame is at, its condition, and what sets their variables."""
    source, first = inspect.getsourcelines(frame.f_code)
    tree = ast.increment_lineno(ast.parse(textwrap.dedent("".join(source))), first - 1)
    nodes, now = [*ast.walk(tree)], frame.f_lineno
    read: list[ast.AST] = [n for n in nodes if isinstance(n, ast.Yield) and now in _lines(n)]
    if not read:
        return set()
    around = [n for n in nodes if isinstance(n, ast.If) and now in _lines(*n.body)]
    read += [n.test for n in around if n is around[-1] or len(n.body) == 1]  # as good as an `and`
    earlier = (n for n in nodes if isinstance(n, ast.Assign | ast.NamedExpr) and n.lineno <= now)
    for node in sorted(earlier, key=lambda node: -node.lineno):
        read += [node] * bool(_names(ast.Store, node) & _names(ast.Load, *read))
    return _lines(*read)


def _lines(*nodes: Any) -> set[int]:
    return {line for node in nodes for line in range(node.lineno, node.end_lineno + 1)}


def _names(how: type, *nodes: ast.AST) -> set[str]:
    inside = (each for node in nodes for each in ast.walk(node))
    return {each.id for each in inside if isinstance(each, ast.Name) and isinstance(each.ctx, how)}
