"""Whether the zips install every package that an assignment lets students import."""

import re
import sys
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from autograder.course import Assignment


def requirement_problems(assignment: Assignment) -> list[str]:
    settings, lists = assignment.settings_file, assignment.course / "requirements"
    try:
        extra = [*map(Requirement, assignment.requirements)]
        ours, pins = _listed(lists / "grading.txt"), _listed(lists / "pins.txt")
    except InvalidRequirement as error:
        return [f"A requirement of {settings}, or in {lists}, is malformed: {error}"]
    problems = [
        f"{settings} requires {wanted}, but requirements/pins.txt has {pin.name}{pin.specifier}."
        for wanted in extra
        for pin in pins
        if canonicalize_name(pin.name) == canonicalize_name(wanted.name)
        and not all(wanted.specifier.contains(pinned.version) for pinned in pin.specifier)
    ]
    installed = _importable(ours + extra)
    return problems + [
        f"{settings} allows the package {package}, which nothing installs. Add it to "
        "`requirements` there. If pip knows it by another name, install it here too, so that "
        "this can be confirmed."
        for package in assignment.packages
        if canonicalize_name(package) not in installed and package not in sys.stdlib_module_names
    ]


def _listed(path: Path) -> list[Requirement]:
    lines = [
        re.sub(r"(^|\s)#.*", "", line).strip() for line in path.read_text("utf-8-sig").splitlines()
    ]
    return [Requirement(line) for line in lines if line and not line.startswith("-")]


def _importable(requirements: list[Requirement]) -> set[str]:
    """Their names, and what they and all that they need provide in this environment."""
    waiting, seen, names = list(requirements), set(), set[str]()
    while waiting:
        wanted = waiting.pop()
        if (key := (canonicalize_name(wanted.name), *sorted(wanted.extras))) in seen:
            continue
        seen.add(key)
        names.add(wanted.name)
        for found in metadata.distributions(name=wanted.name):
            names.update(re.findall(r"^\w+", found.read_text("RECORD") or "", re.MULTILINE))
            waiting += [
                needed
                for needed in map(Requirement, found.requires or [])
                if not needed.marker
                or any(needed.marker.evaluate({"extra": extra}) for extra in {"", *wanted.extras})
            ]
    return {*map(canonicalize_name, names)}
