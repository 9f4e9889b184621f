"""What the checks run in the worker, beside the student's code. None of it is a solution."""
