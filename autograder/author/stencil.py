"""Make `student/`, and the other generated files, from `reference/`."""

import json
from pathlib import Path

from autograder.author.belongings import Belongings
from autograder.author.leaks import refuse_leaks
from autograder.author.notebooks import refuse_gaps
from autograder.course import Assignment, assignment_names, digest
from autograder.errors import GraderFault
from autograder.writing import write_whole

MANIFEST = ".generated.json"
NOTICE = "Generated from reference/ by `captionlab stencil`. Staff: edit the reference instead."


class Stencil:
    """What is generated for some of a course's assignments. They share `student/`."""

    def __init__(self, assignments: list[Assignment]) -> None:
        self.course = assignments[0].course
        self.student, self.files = self.course / "student", dict[Path, bytes]()
        for assignment in assignments:
            refuse_leaks(own := Belongings(assignment))
            if script := own.scripts.get(assignment.notebook):
                refuse_gaps(
                    script, {assignment.reference / p: own.solved[p] for p in own.layout.files}
                )
            solved = own.notebooks(own.solved)
            self.files |= {self.student / path: content for path, content in own.stencil.items()}
            self.files |= {assignment.reference / n: text.encode() for n, text in solved.items()}
            self.files[assignment.layout_file] = own.layout_json
        manifest = self.student / MANIFEST
        listed = json.loads(manifest.read_bytes())["files"] if manifest.exists() else {}
        self._written = {self.student / path: known for path, known in listed.items()}
        # Another assignment may need a file that these do not.
        is_whole = len(assignments) == len(assignment_names(self.course))
        self._dropped = self._written.keys() - self.files.keys() if is_whole else set()

    def stale(self) -> list[str]:
        """Each file that `write` would change."""
        return [path.relative_to(self.course).as_posix() for path in self._stale()]

    def _stale(self) -> list[Path]:
        wanted = {path: digest(content) for path, content in self.files.items()}
        return sorted(p for p in {*wanted, *self._dropped} if _on_disk(p) != wanted.get(p))

    def write(self, force: bool = False) -> list[str]:
        """Returns the files that changed. Those that it never wrote, such as data, are left."""
        stale, names = self._stale(), self.stale()
        worked_in = [
            path.relative_to(self.student).as_posix()
            for path in stale
            if path.is_relative_to(self.student)
            if _on_disk(path) not in (None, self._written.get(path))
        ]
        if worked_in and not force:
            raise GraderFault(
                f"Someone has worked in student/: {', '.join(worked_in)}. Nothing was written. "
                "Move what is worth keeping to reference/, and pass --force to overwrite the rest."
            )
        for path in self._dropped:
            path.unlink(missing_ok=True)
        digests = self._written | {path: digest(content) for path, content in self.files.items()}
        listed = {
            path.relative_to(self.student).as_posix(): digests[path]
            for path in sorted(digests.keys() - self._dropped)
            if path.is_relative_to(self.student)
        }
        manifest = json.dumps({"notice": NOTICE, "files": listed}, indent=1).encode() + b"\n"
        fresh = {path: self.files[path] for path in stale if path in self.files}
        write_whole(fresh | {self.student / MANIFEST: manifest})
        return names


def _on_disk(path: Path) -> str | None:
    return digest(path.read_bytes()) if path.is_file() else None
