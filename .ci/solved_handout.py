"""Write a handout with its tasks solved, as a zip: `python .ci/solved_handout.py ZIP`."""

import sys
from pathlib import Path

from autograder.author.catalogue import edited_reference
from autograder.author.pack import contents, zipped
from autograder.course import Assignment
from autograder.goldens import open_layout

assignment = Assignment.load(Path(__file__).resolve().parents[1])
layout = open_layout(assignment)
solved = edited_reference(assignment, layout)
files = contents(assignment)[1] | {
    f"student/{path}": solved[path].encode() for path in layout.files
}
Path(sys.argv[1]).write_bytes(zipped(files))
