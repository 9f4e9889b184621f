"""Take from this process everything that a submission has no use for. Linux only.

Each measure is applied where the kernel offers it. docs/limits.md says what each one covers.
"""

import ctypes
import errno
import os
import resource
import signal
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import py_landlock

from autograder import limits
from autograder.sandbox.users import has_landlock, user_id

try:
    import pyseccomp
except (RuntimeError, OSError):  # the system has no libseccomp
    pyseccomp = None

PR_SET_PDEATHSIG, PR_SET_DUMPABLE, PR_SET_NO_NEW_PRIVS = 1, 4, 38
CLONE_THREAD = 0x10000
F_SETOWN, F_SETOWN_EX = 8, 15
SYSTEM_FILES = """/lib /lib64 /usr/lib /usr/lib64 /usr/local/lib /usr/share /etc/ld.so.cache
    /etc/localtime /dev/urandom /proc/self /proc/cpuinfo /proc/meminfo /sys/devices/system/cpu"""
DENIED_CALLS = """socket socketpair fork vfork execve execveat setsid setpgid unshare setns prctl
    ptrace process_vm_readv process_vm_writev tkill rt_sigqueueinfo rt_tgsigqueueinfo pidfd_open
    pidfd_getfd pidfd_send_signal setpriority ioprio_set sched_setscheduler sched_setattr
    sched_setparam chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat truncate fallocate
    utime utimes futimesat utimensat setxattr lsetxattr fsetxattr removexattr lremovexattr
    fremovexattr io_uring_setup memfd_create shmget shmat msgget semget mq_open add_key keyctl bpf
    userfaultfd perf_event_open inotify_init inotify_init1 fanotify_init"""

prctl = ctypes.CDLL(None).prctl


def confine(scratch: Path, secrets: list[Path]) -> tuple[Path, list[str]]:
    """Returns the path by which `scratch` is still reachable, and the measures now in force."""
    measures = ["resource limits"]
    with suppress(OSError):  # if the container runs out of memory, this process goes first
        Path("/proc/self/oom_score_adj").write_text("1000")
    libraries = _python_folders()
    rules = _landlock_rules(scratch, libraries, secrets) if has_landlock() else None
    own_user = os.geteuid() == 0 and _give_away(scratch)
    aliases = _hold_open([scratch, *libraries]) if own_user else {}
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    if rules:
        rules.apply()
        measures.append("Landlock")
    _limit_resources()
    if own_user:
        _become_own_user()
        aliases = {path: alias for path, alias in aliases.items() if not os.access(path, os.X_OK)}
        _import_through(aliases)
        measures.append("own user id")
    prctl(PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
    if _filter_system_calls():
        measures.append("seccomp")
    return aliases.get(scratch, scratch), measures


@contextmanager
def ending_with_parent() -> Iterator[None]:
    prctl(PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
    yield
    prctl(PR_SET_PDEATHSIG, 0, 0, 0, 0)


def _python_folders() -> list[Path]:
    folders = [
        sysconfig.get_path("stdlib"),
        f"{sys.base_prefix}/lib",
        site.getusersitepackages(),
    ]
    folders += [path for path in sys.path if path.endswith(("-packages", "lib-dynload"))]
    return [Path(folder) for folder in folders if os.access(folder, os.X_OK)]


def _landlock_rules(
    scratch: Path, libraries: list[Path], secrets: list[Path]
) -> py_landlock.Landlock:
    access = py_landlock.AccessFs
    rules = py_landlock.Landlock(strict=False)
    holders = {folder for secret in secrets for folder in secret.parents}

    def allow_reading(path: Path) -> None:
        if path in secrets or not path.exists():
            return
        if path in holders:  # as when installed from a wheel
            rules.add_path_rule(path, access=access.READ_DIR)
            for child in path.iterdir():
                if not child.is_symlink():
                    allow_reading(child)
        else:
            listing = access.READ_DIR if path.is_dir() else 0
            rules.add_path_rule(path, access=access.READ_FILE | listing)

    for path in {path.resolve() for path in [*libraries, *map(Path, SYSTEM_FILES.split())]}:
        allow_reading(path)
    files = access.READ_FILE | access.WRITE_FILE | access.TRUNCATE
    folders = access.READ_DIR | access.MAKE_DIR | access.REMOVE_DIR
    rules.add_path_rule(os.devnull, access=files)
    rules.add_path_rule(scratch, access=files | folders | access.MAKE_REG | access.REMOVE_FILE)
    return rules


def _give_away(scratch: Path) -> bool:
    try:
        os.chown(scratch, user_id(os.getpid()), user_id(os.getpid()))
    except OSError:  # root in name only, as in a container with one user id
        return False
    return True


def _become_own_user() -> None:
    user = user_id(os.getpid())
    resource.setrlimit(resource.RLIMIT_NPROC, (limits.THREADS, limits.THREADS))
    os.setgroups([])
    os.setgid(user)
    os.setuid(user)
    prctl(PR_SET_DUMPABLE, 1, 0, 0, 0)  # setuid took /proc/self away


def _hold_open(folders: list[Path]) -> dict[Path, Path]:
    """Other names for `folders`, which work even if they lie where only root may enter."""
    return {folder: Path(f"/proc/self/fd/{os.open(folder, os.O_RDONLY)}") for folder in folders}


def _import_through(aliases: dict[Path, Path]) -> None:
    find_in = sys.path_hooks[-1]

    def aliased(entry: str) -> str:
        for folder, alias in aliases.items():
            if Path(entry).is_relative_to(folder):
                return str(alias / Path(entry).relative_to(folder))
        return entry

    if aliases:
        sys.path_hooks[:] = [lambda entry: find_in(aliased(entry))]
        sys.path_importer_cache.clear()


def _limit_resources() -> None:
    # RLIMIT_AS would count the address space that TensorFlow reserves and never uses.
    data_pages = int(Path("/proc/self/statm").read_text().split()[5])
    for kind, value in {
        resource.RLIMIT_DATA: data_pages * resource.getpagesize() + limits.MEMORY_BYTES,
        resource.RLIMIT_FSIZE: limits.FILE_BYTES,
        resource.RLIMIT_NOFILE: limits.OPEN_FILES,
        resource.RLIMIT_CORE: 0,
    }.items():
        with suppress(ValueError):  # a lower limit is in force already
            resource.setrlimit(kind, (value, value))


def _filter_system_calls() -> bool:
    if pyseccomp is None:
        return False
    argument, deny = pyseccomp.Arg, pyseccomp.ERRNO(errno.EPERM)
    calls = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
    for name in DENIED_CALLS.split():
        with suppress(OSError, ValueError):  # not every processor has every call
            calls.add_rule(deny, name)
    # Threads are allowed, processes are not. clone3 hides its flags, so libc is made to fall back.
    calls.add_rule(deny, "clone", argument(0, pyseccomp.MASKED_EQ, CLONE_THREAD, 0))
    calls.add_rule(pyseccomp.ERRNO(errno.ENOSYS), "clone3")
    for name in ("kill", "tgkill"):
        calls.add_rule(deny, name, argument(0, pyseccomp.NE, os.getpid()))
    for name in ("prlimit64", "sched_setaffinity"):
        calls.add_rule(deny, name, argument(0, pyseccomp.NE, 0))
    for command in (F_SETOWN, F_SETOWN_EX):  # these have the kernel send the signal
        calls.add_rule(deny, "fcntl", argument(1, pyseccomp.MASKED_EQ, 0xFFFFFFFF, command))
    try:
        calls.load()
    except OSError:
        return False
    return True
