"""python reproduce.py CHECK runs a failing check's case on your code, in this very process."""

from pathlib import Path

from autograder.commands.reproduce import main

main(Path(__file__).resolve().parent)
