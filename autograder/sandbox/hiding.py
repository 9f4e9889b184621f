"""Without Landlock, file modes are all that keeps a worker's own user id from the secrets.

A mode is written down before it is changed. The last run to end puts all of them back, those that
a killed run left included.
"""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from autograder.sandbox.users import IS_ROOT, has_landlock

if sys.platform == "linux":
    import fcntl

JOURNAL = Path("/var/lib/captionlab/modes")
OTHERS = 0o007


@contextmanager
def hidden_from_workers(secrets: list[Path]) -> Iterator[None]:
    if not IS_ROOT or (has_landlock() and not JOURNAL.exists()):
        yield
        return
    JOURNAL.parent.mkdir(0o700, parents=True, exist_ok=True)
    with JOURNAL.open("a+b", buffering=0) as journal:
        fcntl.flock(journal, fcntl.LOCK_SH)
        try:
            for path in [] if has_landlock() else filter(Path.exists, secrets):
                if (status := path.stat()).st_mode & OTHERS:
                    entry = f"\n{json.dumps([str(path), status.st_ino, status.st_mode])}".encode()
                    while entry:
                        entry = entry[journal.write(entry) :]
                    path.chmod(status.st_mode & ~OTHERS)
            yield
        finally:
            fcntl.flock(journal, fcntl.LOCK_UN)
            with suppress(BlockingIOError):  # another run is going on
                fcntl.flock(journal, fcntl.LOCK_EX | fcntl.LOCK_NB)
                _restore(journal)


def _restore(journal: IO[bytes]) -> None:
    journal.seek(0)
    for line in journal.read().splitlines():
        with suppress(ValueError, FileNotFoundError, NotADirectoryError):  # cut short, or gone
            path, inode, mode = json.loads(line)
            status = Path(path).stat()
            if (status.st_ino, status.st_mode) == (inode, mode & ~OTHERS):
                Path(path).chmod(mode)
    journal.truncate(0)
