"""The `captionlab` command. Subcommands import what they need, so --help answers at once."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from autograder.course import BUNDLED_COURSE, Assignment, assignment_names, find_course
from autograder.errors import GraderFault, cause_of
from autograder.sandbox import launch

INTERRUPTED = 130  # typer's exit status after Ctrl-C

app = typer.Typer(
    help="Run an image-captioning course: make the stencil and goldens, release, and grade.\n\n"
    "Commands work on the course that holds the current folder. Outside any, they use the course "
    "that came with this installation.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
One = Annotated[
    str | None,
    typer.Option(
        "--assignment", metavar="NAME", help="Which assignment: transformer unless you say."
    ),
]
Some = Annotated[
    str | None, typer.Option("--assignment", metavar="NAME", help="Only this assignment, not all.")
]
Out = Annotated[Path, typer.Option(metavar="DIR", file_okay=False, help="The folder to write.")]
Check = Annotated[bool, typer.Option("--check", help="Change nothing, and exit 1 on drift.")]
Force = Annotated[bool, typer.Option("--force", help="Overwrite work done in student/.")]
Unconfined = Annotated[
    bool, typer.Option("--unconfined", help="Run code even where it cannot be confined.")
]


def _assignments(name: str | None) -> list[Assignment]:
    if not assignment_names(course := find_course()):
        raise GraderFault(f"{course} has no assignment. Add one with `captionlab new NAME`.")
    return [
        Assignment.load(course, each) for each in ([name] if name else assignment_names(course))
    ]


def _own_course() -> Path:
    if (course := find_course()) == BUNDLED_COURSE:
        raise GraderFault("This folder is in no course. Make one with `captionlab init DIR`.")
    return course


def _finish(problems: list[str], otherwise: str) -> None:
    print("\n".join(problems) or otherwise)
    if problems:
        raise typer.Exit(1)


@app.command()
def init(directory: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Lay out a course to edit in DIR, with staff-only inputs of its own."""
    launch.warm_up(tensorflow=True)
    from autograder.author.new_course import lay_out_course

    print("\n".join(lay_out_course(directory)))
    print(f"The course is in {directory}. Start with docs/staff.md there.")


@app.command()
def new(
    name: Annotated[str, typer.Argument(metavar="NAME")],
    notebook: Annotated[
        bool, typer.Option("--notebook", help="Students work in a notebook, and not in files.")
    ] = False,
) -> None:
    """Add a small, working assignment to edit: one function and one layer."""
    from autograder.author.new_assignment import add_assignment

    print("\n".join(f"wrote {path}" for path in add_assignment(_own_course(), name, notebook)))
    print(f"Next: `captionlab update --assignment {name}`. docs/authoring.md goes on from there.")


@app.command()
def stencil(check: Check = False, force: Force = False, assignment: Some = None) -> None:
    """Write student/ from reference/, with a stub in place of each solution."""
    from autograder.author.stencil import Stencil

    fresh, made = "The stencil is up to date.", Stencil(_assignments(assignment))
    if check:
        _finish([f"{path} is stale." for path in made.stale()], fresh)
    else:
        _own_course()
        print("\n".join(f"updated {path}" for path in made.write(force)) or fresh)


@app.command()
def goldens(
    check: Check = False,
    seed: Annotated[
        int | None, typer.Option(min=0, max=2**63 - 1, help="Draw a new term's staff-only inputs.")
    ] = None,
    assignment: Some = None,
) -> None:
    """Write fixtures/ from reference/, all of it anew, and print what changed."""
    launch.warm_up_for(find_course(), assignment)
    from autograder.author.goldens import check_goldens, remake_goldens

    if check:
        problems = [line for each in _assignments(assignment) for line in check_goldens(each)]
        _finish(problems, "The goldens are up to date.")
        return
    _own_course()
    for each in _assignments(assignment):
        print("\n".join(remake_goldens(each, seed, afresh=True)[0]))


@app.command()
def update(force: Force = False, assignment: Some = None) -> None:
    """After editing the reference or a check: write the stencil, and the goldens that are stale."""
    launch.warm_up_for(find_course(), assignment)
    stencil(force=force, assignment=assignment)
    from autograder.author.goldens import remake_goldens
    from autograder.author.points import write_points

    for each in _assignments(assignment):
        lines, grade = remake_goldens(each)
        print("\n".join(write_points(each, grade) + lines))


@app.command()
def audit(
    assignment: One = None,
    task: Annotated[str, typer.Option(help="Only the entries of this task or part.")] = "",
    sample: Annotated[
        int,
        typer.Option(min=0, help="How many pairs, mistakes on readings and mutants a task gets."),
    ] = 5,
    mutants: Annotated[
        bool,
        typer.Option("--mutants", help="Instead, list the automatic edits that lose no point."),
    ] = False,
) -> None:
    """Grade every catalogued reading and mistake, and print the causes and how true they are."""
    launch.warm_up_for(find_course(), assignment)
    from autograder.author.audit import run_audit, surviving_mutants

    chosen = Assignment.load(find_course(), assignment)
    if mutants:
        print("\n".join(surviving_mutants(chosen, task)))
        return
    found = run_audit(chosen, task, sample)
    print("\n".join(found.lines))
    _finish(found.problems, "The audit is clean.")


@app.command()
def release(out: Out, assignment: One = None) -> None:
    """Write autograder.zip for Gradescope and handout.zip for students, if both work."""
    launch.warm_up_for(find_course(), assignment)
    from autograder.author.release import write_release

    write_release(Assignment.load(_own_course(), assignment), out)


@app.command()
def grade(
    out: Out,
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[PATH]...",
            exists=True,
            readable=False,  # one that is not gets a row, with the fault
            help="A class's download or folder, or one student's folder or zip.",
        ),
    ] = None,
    roster: Annotated[
        Path | None,
        typer.Option(metavar="FILE", exists=True, dir_okay=False, help="A table of the students."),
    ] = None,
    canvas_column: Annotated[
        str, typer.Option(metavar="HEADING", help="The assignment's heading in Canvas's gradebook.")
    ] = "",
    whole: Annotated[
        bool, typer.Option("--whole", help="Each PATH is one upload, whatever it looks like.")
    ] = False,
    remove: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="An upload that is not to count. Its copy stays."),
    ] = None,
    restore: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="An upload that was removed.")
    ] = None,
    assignment: One = None,
    unconfined: Unconfined = False,
) -> None:
    """Add uploads to the grade book in DIR, and regrade what has changed.

    Writes grades.csv, report.html, tables for Canvas or Moodle, and each student's feedback.
    Corrections go in DIR/adjustments.csv. With no PATH, it regrades from the book's own copies.
    """
    if not out.exists():  # or else it may have no code to run
        launch.warm_up_for(find_course(), assignment)
    from autograder.gradebook.book import stored_book
    from autograder.gradebook.classroom import Request, grade_class

    removed = dict.fromkeys(remove or [], True) | dict.fromkeys(restore or [], False)
    request = Request(out, paths or [], roster, whole, canvas_column, unconfined, removed)
    name = assignment or (None if paths else stored_book(out).get("assignment"))
    lines, faults = grade_class(Assignment.load(find_course(), name), request)
    print("\n".join(lines))
    if faults:
        raise GraderFault("\n".join(faults))


@app.command(hidden=True)
def run(
    course: Path,
    path: Annotated[Path | None, typer.Argument()] = None,
    assignment: One = None,
    unconfined: Unconfined = False,
) -> None:
    """Grade PATH and print the report. Without PATH, grade as Gradescope's entry point."""
    launch.warm_up_for(course, assignment)
    launch.warm_up(tensorflow=False)
    from autograder.commands.container import run_in_container
    from autograder.goldens import staleness_note
    from autograder.judge.grade import grade_upload
    from autograder.report.policy import load_policy
    from autograder.report.table import full_report

    if path is None:
        root = Path(os.environ.get("AUTOGRADER_ROOT", "/autograder")).resolve()
        raise typer.Exit(run_in_container(root, course.resolve(), assignment, unconfined))
    chosen = Assignment.load(course.resolve(), assignment)
    stale = staleness_note(chosen)  # while TensorFlow loads
    grade = load_policy(chosen).rescaled(grade_upload(chosen, path, unconfined))
    grade.notes += filter(None, [stale])
    print(full_report(grade))


def main(arguments: list[str] | None = None) -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(arguments, prog_name="captionlab")
    except (GraderFault, OSError, MemoryError) as fault:
        print(f"captionlab: {cause_of(fault)}", file=sys.stderr)
        sys.exit(2)
    except SystemExit as ending:
        if ending.code == INTERRUPTED:
            print("captionlab: interrupted. Run the same command to go on.", file=sys.stderr)
        raise
