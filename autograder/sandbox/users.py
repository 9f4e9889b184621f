"""Under root on Linux, each worker has a user id of its own. Elsewhere, these do nothing."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

IS_ROOT = sys.platform == "linux" and os.geteuid() == 0
SHARED_FOLDERS = [Path("/tmp"), Path("/var/tmp"), Path("/dev/shm"), Path("/run/lock")]


@cache
def has_landlock() -> bool:
    import py_landlock  # only Linux has it

    try:
        py_landlock.get_abi_version()
    except (py_landlock.LandlockError, OSError):
        return False
    return True


def user_id(pid: int) -> int:
    """A user id that belongs to no account and to no other worker."""
    with suppress(OSError, ValueError):
        first, _, count = map(int, Path("/proc/self/uid_map").read_text().split()[-3:])
        if count < 2**31:  # a container with few ids
            return max(first + count - 100 - pid % 20_000, 1000)
    return 2_000_000_000 + pid


def strays(pid: int) -> list[Path]:
    """What a worker with its own user id, but without Landlock, has left in shared folders."""
    if not IS_ROOT or has_landlock():
        return []
    owner, found = user_id(pid), []
    for folder in filter(Path.is_dir, SHARED_FOLDERS):
        for path in folder.iterdir():
            with suppress(OSError):
                if path.lstat().st_uid == owner:
                    found.append(path)
    return found


def has_company(pid: int) -> bool:
    """Whether a worker with its own user id, but without seccomp, has started other processes."""
    import psutil  # only the judge asks

    others = (process for process in psutil.process_iter(["uids"]) if process.pid != pid)
    return any(user_id(pid) in (process.info["uids"] or ()) for process in others)


def clear_away(pid: int) -> None:
    """End every process of a worker's own user id, and remove its files."""
    if IS_ROOT:
        with suppress(OSError):  # where the id cannot be taken, the worker never had it
            subprocess.run(["/bin/sh", "-c", "kill -9 -1 2>&-"], user=user_id(pid), check=False)
    for path in strays(pid):
        with suppress(OSError, RecursionError):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()
