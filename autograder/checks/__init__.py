"""What a check is written with."""

from autograder.checks.layers import LayerChecks
from autograder.judge.asking import Probe, Student
from autograder.judge.experiment import Run, maybe

__all__ = ["LayerChecks", "Probe", "Run", "Student", "maybe"]
