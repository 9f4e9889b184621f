"""What a check may ask of a submission: a `Probe`, and the `student` fixture."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol

from autograder.judge.verdict import Case, Cause, Kind

View = Callable[[Case, Any], Any]
# (case, the student's result, each accepted reading's result) -> what is wrong, or None
Rule = Callable[[Case, Any, list[Any]], str | Cause | None]
Experiment = Callable[[Any], Iterable[str | Cause]]  # given a `Run`


class Probe:
    """Names a function that runs in the worker, beside the student's code.

    It is looked for in tests/<assignment>/probes/, tests/probes/ and autograder/probes/. It is
    called with the submission, `settings` and one case, and returns plain data.

    `uses` lists other tasks that the probed code calls. Unless those have passed, the probe
    is first run with stand-ins for them. `legend` explains a failing case's keys to the student.
    `completed_by` names a probe that adds to each case, on the reference, when goldens are made.
    """

    def __init__(
        self,
        function: str,
        /,
        uses: tuple[str, ...] = (),
        legend: str = "",
        completed_by: str = "",
        **settings: Any,
    ) -> None:
        self.function = function
        self.uses = uses
        self.legend = legend
        self.completed_by = completed_by
        self.settings = settings


@dataclass(frozen=True)
class Comparison:
    probe: Probe
    examples: tuple[Case, ...]
    drawn: Any = None
    view: View | None = None
    rule: Rule | None = None
    experiment: Experiment | None = None
    always: bool = False
    cause: str | Cause | None = None
    needs_work: bool = False  # it is true of code that does nothing, which must not earn by it

    @property
    def has_cases(self) -> bool:
        return bool(self.examples) or self.drawn is not None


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
        self,
        probe: Probe,
        *examples: Case,
        drawn: Any = None,
        view: View | None = None,
        cause: str | Cause | None = None,
    ) -> None:
        """The results, or what `view(case, result)` takes from them, are one accepted reading's.

        `cause` is what a failure shows, given that the comparisons before it have held.
        """
        self._examiner.settle(Comparison(probe, examples, drawn, view=view, cause=cause))

    def obeys(self, probe: Probe, rule: Rule, *examples: Case, drawn: Any = None) -> None:
        """`rule(case, result, accepted_results)` finds no fault with any result."""
        self._examiner.settle(Comparison(probe, examples, drawn, rule=rule))

    def shows(
        self,
        probe: Probe,
        experiment: Experiment,
        *examples: Case,
        drawn: Any = None,
        always: bool = False,
    ) -> None:
        """The work has one idea right: `experiment(run)` yields no cause.

        The first check of the class holds the exact values. If it has passed, so has this,
        unless this is `always` needed, for what exact values cannot show. Then it has no
        staff-only inputs.
        """
        self._examiner.settle(
            Comparison(probe, examples, drawn, experiment=experiment, always=always)
        )

    def keeps_signatures(self, probe: Probe, *names: str, **case: Any) -> None:
        """These functions take the stencil's parameters. More may follow, if they have defaults."""
        cases = tuple({"name": name, **case} for name in names)
        self._examiner.settle(Comparison(probe, cases, rule=_same_signature, needs_work=True))

    def keeps_arguments(self, probe: Probe, *examples: Case, drawn: Any = None) -> None:
        """A call leaves its arguments as they were."""
        after = "autograder.probes.functions.arguments_after"
        watched = Probe(after, probe.uses, _probe=probe.function, _settings=probe.settings)
        self._examiner.settle(
            Comparison(watched, examples, drawn, rule=_same_arguments, needs_work=True)
        )

    def observe(self, probe: Probe, **case: Any) -> Any:
        """One result, with no golden, for a check that asserts or scores by itself."""
        return self._examiner.observe(probe, case)


def _same_signature(case: Case, parameters: Any, accepted: list[Any]) -> Cause | None:
    wanted = accepted[0]
    extra = parameters[len(wanted) :]
    if parameters[: len(wanted)] == wanted and all("=" in parameter for parameter in extra):
        return None
    facts = {"name": case["name"], "got": ", ".join(parameters), "wanted": ", ".join(wanted)}
    return Cause(Kind.SIGNATURE, facts)


def _same_arguments(case: Case, changed: Any, accepted: list[Any]) -> Cause | None:
    names = [name for name in case if name in changed]
    return Cause(Kind.CHANGES_ARGUMENT, {"name": names[0]}) if names else None
