"""The ways in which grading ends early, by whose doing it is."""


class Refusal(Exception):
    """The upload cannot be graded at all. The student gets 0 and the reason."""


class GraderFault(Exception):
    """The grader or its set-up is at fault. Nobody gets a score."""
