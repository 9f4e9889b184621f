"""`python benchmarks [--peers PYTHON]` times grading, and then the captioner."""

import subprocess
import sys
from pathlib import Path

for script, *options in (["grading.py"], ["captioner.py", *sys.argv[1:]]):
    subprocess.run([sys.executable, Path(__file__).with_name(script), *options], check=True)
