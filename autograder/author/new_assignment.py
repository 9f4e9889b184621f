"""Add a small, working assignment to a course."""

import keyword
import re
from pathlib import Path

from autograder.course import matching
from autograder.errors import GraderFault
from autograder.writing import write_whole

TEMPLATE = Path(__file__).parent / "template"
RESERVED = ("late", "limit", "probes")  # policy.toml and tests/ have other uses for these


def add_assignment(course: Path, name: str, notebook: bool) -> list[str]:
    """Returns the files that it wrote."""
    package = name.replace("-", "_")
    if not re.fullmatch(r"[A-Za-z][\w-]{0,49}", name, re.ASCII):
        raise GraderFault(
            f"{name!r} will not do. Start with a letter; then use those, digits, _ or -."
        )
    if name in RESERVED or keyword.iskeyword(package):
        raise GraderFault(f"The name {name} has another use. Choose another.")
    words = {
        "NAME": package,
        "ASSIGNMENT": name,
        "TITLE": package.replace("_", " ").capitalize(),
        "WORK": f"`{package}.ipynb`" if notebook else "the folder `src`",
    }
    files = {}
    for path in matching(TEMPLATE, "**/*.py", "**/*.md", "**/*.toml"):
        place, text = path.relative_to(TEMPLATE).as_posix(), path.read_text("utf-8")
        if notebook or "notebooks" not in place:
            text += 'notebook = "NAME.ipynb"\n' * (notebook and path.name == "assignment.toml")
            own = place.replace("NAME", name if re.match("tests|.*catalogue", place) else package)
            files[own] = re.sub("|".join(words), lambda word: words[word[0]], text)
    # Some file systems take two names that differ in their capitals for one.
    homes = {"tests": name, "reference/catalogue": name, "reference/src": package}
    homes |= dict.fromkeys(["reference", "reference/notebooks"] * notebook, package)
    for folder, own in homes.items():
        for taken in matching(course / folder, "*"):
            if taken.stem.lower() == own.lower():
                raise GraderFault(f"{taken} is there already. Nothing was written.")
    write_whole({course / path: text.encode() for path, text in files.items()})
    return [*files]
