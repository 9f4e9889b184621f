"""What a check is written with: a `Probe`, and the `student` fixture."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

Case = dict[str, Any]
View = Callable[[Case, Any], Any]
# (case, the student's result, each accepted reading's result) -> what is wrong, or None
Rule = Callable[[Case, Any, list[Any]], str | None]


class Probe:
    """Names a function in tests/probes/, which runs in the worker, beside the student's code.

    It is called with the submission, `settings` and one case, and returns plain data.
    `uses` lists other tasks that the probed code calls. Unless those have passed, the probe
    is first run with stand-ins for them. `legend` explains a failing case's keys to the student.
    """

    def __init__(
        self, function: str, /, uses: tuple[str, ...] = (), legend: str = "", **settings: Any
    ) -> None:
        self.function = function
        self.uses = uses
        self.legend = legend
        self.settings = settings


@dataclass(frozen=True)
class Comparison:
    probe: Probe
    examples: tuple[Case, ...]
    drawn: Any = None
    view: View | None = None
    rule: Rule | None = None


class Examiner(Protocol):
    """The judge, when grading; the recorder, when making goldens."""

    def settle(self, comparison: Comparison) -> None: ...

    def observe(self, probe: Probe, case: Case) -> Any: ...


class Student:
    """The submission, as a check sees it.

    Each of `examples` is a case: a dict of a probe's arguments. `drawn` gives more of them, for
    students and, from the term's seed, for staff only. It is a Hypothesis strategy, or a
    function from a NumPy generator to a list of cases. Cases are drawn when goldens are made.
    """

    def __init__(self, examiner: Examiner) -> None:
        self._examiner = examiner

    def matches(
        self, probe: Probe, *examples: Case, drawn: Any = None, view: View | None = None
    ) -> None:
        """The results, or what `view(case, result)` takes from them, are one accepted reading's."""
        self._examiner.settle(Comparison(probe, examples, drawn, view=view))

    def obeys(self, probe: Probe, rule: Rule, *examples: Case, drawn: Any = None) -> None:
        """`rule(case, result, accepted_results)` finds no fault with any result."""
        self._examiner.settle(Comparison(probe, examples, drawn, rule=rule))

    def keeps_signatures(self, probe: Probe, *names: str) -> None:
        """These functions take the stencil's parameters. More may follow, if they have defaults."""
        self.obeys(probe, _same_signature, *({"name": name} for name in names))

    def observe(self, probe: Probe, **case: Any) -> Any:
        """One result, with no golden, for a check that asserts or scores by itself."""
        return self._examiner.observe(probe, case)


def _same_signature(case: Case, parameters: Any, accepted: list[Any]) -> str | None:
    wanted = accepted[0]
    extra = parameters[len(wanted) :]
    if parameters[: len(wanted)] == wanted and all("=" in parameter for parameter in extra):
        return None
    return f"The signature has changed. Its parameters should be ({', '.join(wanted)})."
