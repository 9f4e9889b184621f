"""The ways in which grading ends early, by whose doing it is."""

import errno

# What a file's own name or content can cause. Any other error number is the machine's.
FROM_THE_FILE = {
    *(None, errno.EINVAL, errno.EOVERFLOW, errno.EILSEQ, errno.ENAMETOOLONG, errno.ELOOP),
    *(errno.EEXIST, errno.EISDIR, errno.ENOTDIR),
}


class Refusal(Exception):
    """The upload cannot be graded at all. The student gets 0 and the reason."""


class GraderFault(Exception):
    """The grader, its set-up or the machine is at fault. Nobody gets a score."""


def is_accident(error: BaseException) -> bool:
    """Whether the machine, and not what a student handed in, made reading or writing it fail."""
    if isinstance(error, OSError):
        return error.errno not in FROM_THE_FILE
    return isinstance(error, MemoryError | GraderFault)


def cause_of(error: BaseException) -> str:
    return str(error) if isinstance(error, GraderFault | OSError) else repr(error)
