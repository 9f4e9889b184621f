"""What a check is written with."""

from gradescope_utils.autograder_utils.decorators import tags, weight

from autograder.checks.functions import FunctionChecks
from autograder.checks.layers import LayerChecks
from autograder.checks.ready_made import ids, tensor
from autograder.judge.asking import Probe, Student
from autograder.judge.experiment import Run, maybe

__all__ = [
    "FunctionChecks",
    "LayerChecks",
    "Probe",
    "Run",
    "Student",
    "ids",
    "maybe",
    "tags",
    "tensor",
    "weight",
]
