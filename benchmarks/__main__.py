"""Times each feature through the command that its users run, with its peers in the same run.

The races need `bash reference/setup.sh` to have run. Their peers need torch, transformers and
ctranslate2, which may be in another environment. otter-grader is timed if it is in this one.
"""

import argparse
import tempfile
from pathlib import Path

import commands
import races

TIMED = {
    "grading": commands.grading,
    "classes": commands.classes,
    "staff": commands.staff,
    "demo": commands.demo,
}
parser = argparse.ArgumentParser(prog="python benchmarks", description=__doc__)
parser.add_argument("--only", nargs="+", choices=[*TIMED, *races.RACES])
parser.add_argument("--peers", metavar="PYTHON", help="without it, the races' peers are left out")
parser.add_argument("--class-sizes", nargs="+", type=int, default=[4, 40], metavar="N")
options = parser.parse_args()
chosen = options.only or [*TIMED, *races.RACES]

if parts := [TIMED[name] for name in chosen if name in TIMED]:
    with tempfile.TemporaryDirectory() as scratch:
        bench = commands.Bench(Path(scratch), options.class_sizes)
        for part in parts:
            part(bench)
if works := [name for name in chosen if name in races.RACES]:
    races.run(works, options.peers)
