"""What a TA should know of a run before the grades go out."""

from autograder.gradebook import adjustments
from autograder.gradebook.lines import Line


def remarks_on(lines: list[Line], has_roster: bool) -> list[str]:
    def listed(heading: str, some: list[Line]) -> list[str]:
        return [f"{heading}: {'; '.join(line.person.title for line in some)}."] * bool(some)

    uploads = [line for line in lines if line.person.entry]
    strays = [line for line in uploads if has_roster and not line.person.enrolled]
    unpenalised = [
        line
        for line in lines
        if line.person.is_late
        if not any(each.item == adjustments.LATE for each in line.marks.adjustments)
    ]
    return [
        *(
            f"{line.person.title} moved from {line.before:g} to {line.marks.total:g}."
            for line in lines
            if line.before is not None and line.marks.total not in (None, line.before)
        ),
        *(f"{e.person.title} got 0: {e.note}" for e in lines if e.status == "refused"),
        *(
            f"{adjustments.FILE} gives {line.person.title} less for {task} than their code earns."
            for line in lines
            for task in line.marks.lowered
        ),
        *dict.fromkeys(line.person.doubt for line in lines if line.person.doubt),
        *["Most uploads match no one. Is the roster this class's, and this assignment's?"]
        * (len(strays) > max(len(uploads) / 2, 2)),
        *listed("Handed in nothing", [line for line in lines if line.status == "missing"]),
        *listed(
            "A task's file is missing, misnamed or doubled",
            [line for line in lines if line.lacks_a_file],
        ),
        *listed(
            "Not regraded, as their uploads have gone",
            [line for line in lines if line.status == "not regraded"],
        ),
        *listed(f"Marked late, with no penalty until {adjustments.FILE} sets one", unpenalised),
    ]
