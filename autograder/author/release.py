"""Release one assignment: zips that have been shown to work, or none."""

import os
import re
import secrets
import sys
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from fnmatch import filter as fnmatch_filter
from pathlib import Path
from subprocess import run

from autograder.author.audit import failing_readings
from autograder.author.catalogue import Catalogue, edited_reference
from autograder.author.goldens import PUBLIC_SEEDS, goldens_problem, remake_goldens, seed_file
from autograder.author.pack import Contents, contents, zipped
from autograder.author.points import worth
from autograder.author.requirements import requirement_problems
from autograder.author.stencil import Stencil
from autograder.author.survey import refuse_unchecked
from autograder.course import Assignment, matching
from autograder.errors import GraderFault
from autograder.goldens import open_goldens, open_layout
from autograder.upload.files import open_file
from autograder.writing import write_tree, write_whole

ZIPS = ("autograder.zip", "handout.zip", "update.zip")


def write_release(assignment: Assignment, out: Path) -> None:
    """Says what it does as it goes, since a new seed is kept even if the release is refused."""
    print(f"Releasing the {assignment.name} assignment of the course in {assignment.course}.")
    _refuse(_taken_by_another(assignment, out) + _staleness(assignment))
    layout = open_layout(assignment)
    catalogue, grade = Catalogue(assignment, layout), worth(assignment)
    refuse_unchecked(assignment, layout, grade.checks)
    readings = catalogue.readings
    lost = [why for entry, why in catalogue.misfits if entry.kind == "reading"]
    _refuse(lost + requirement_problems(assignment))
    if open_goldens(assignment.staff_goldens).seed in PUBLIC_SEEDS:
        _draw_private_inputs(assignment)

    packed = contents(assignment)
    with tempfile.TemporaryDirectory() as folder:
        shipped = Assignment.load(write_tree(Path(folder, "source"), packed[0]), assignment.name)
        if failing := failing_readings(assignment, shipped, readings):
            _refuse(
                [
                    *failing[:9],
                    "If code that only a reading uses has changed, run `captionlab goldens`.",
                ]
            )
        _refuse(_rehearse(assignment, Path(folder), packed[1]))
    write_whole({out / name: zipped(files) for name, files in zip(ZIPS, packed, strict=True)})
    print(
        f"The reference and {len(readings)} accepted readings pass, and the stencil earns nothing."
    )
    print(*(f"wrote {out / name}" for name in ZIPS), sep="\n")
    name, points = assignment.name, grade.points
    print(f"This is the {name} assignment. On Gradescope, give it {points:g} points.")


def _refuse(problems: list[str]) -> None:
    if problems:
        raise GraderFault("\n".join(["Nothing was released.", *problems[:10]]))


def _taken_by_another(assignment: Assignment, out: Path) -> list[str]:
    problems = []
    for path in matching(out, *ZIPS):
        with (
            suppress(zipfile.BadZipFile),
            open_file(path) as file,
            zipfile.ZipFile(file) as archive,
        ):
            held = fnmatch_filter(archive.namelist(), "tests/*/assignment.toml")
            if (names := [name.split("/")[1] for name in held]) != [assignment.name]:
                whose = f"the {names[0]} assignment's" if names else "not a release"
                problems.append(
                    f"{path} is {whose}. Choose another --out, such as {out / assignment.name}."
                )
    return problems


def _staleness(assignment: Assignment) -> list[str]:
    problems = [goldens_problem(assignment)]
    if stale := Stencil([assignment]).stale():
        problems.append(f"The stencil is stale: {', '.join(stale[:3])}. Run `captionlab update`.")
    return [*filter(None, problems)]


def _draw_private_inputs(assignment: Assignment) -> None:
    print("Anyone can read the seed of these staff-only inputs, so private ones are drawn.")
    remake_goldens(assignment, secrets.randbits(48))
    kept = (seed_file(assignment), assignment.staff_goldens)
    names = " and ".join(path.relative_to(assignment.course).as_posix() for path in kept)
    print(f"Commit {names}, to a private repository. Later releases use them.")


def _rehearse(assignment: Assignment, folder: Path, handout: Contents) -> list[str]:
    """Run each zip's own grader, on the reference and on the handout's stencil."""
    layout = open_layout(assignment)
    solved = write_tree(folder / "solved", edited_reference(assignment, layout))
    home = write_tree(folder / "handout", handout)
    on_gradescope = ["autograder", "run", "--unconfined", "."]
    at_home = ["pytest", "tests", "-p", "no:cacheprovider", "--unconfined", "--submission"]
    plain = os.environ | {"PYTEST_ADDOPTS": "--color=no"}
    rehearsals = [
        ("the reference with autograder.zip", folder / "source", [*on_gradescope, str(solved)]),
        ("the reference in the handout", home, [*at_home, str(solved)]),
        ("the stencil with autograder.zip", folder / "source", [*on_gradescope, f"{home}/student"]),
    ]

    def problem(rehearsal: tuple[str, Path, list[str]]) -> str | None:
        title, place, arguments = rehearsal
        python = [sys.executable, "-E", "-X", "utf8", "-m"]
        done = run(
            [*python, *arguments], cwd=place, capture_output=True, encoding="utf-8", env=plain
        )
        total = re.search(r"^Total +(\S+)/(\S+)$", done.stdout, re.MULTILINE)
        is_solved = str(solved) in arguments
        if not done.returncode and total and total[1] == (total[2] if is_solved else "0"):
            return None
        wanted = "every point" if is_solved else "no point"
        return f"Grading {title} should give {wanted}, but:\n{(done.stdout + done.stderr)[-3000:]}"

    with ThreadPoolExecutor(2) as threads:
        return [*filter(None, threads.map(problem, rehearsals))]
