"""Make one step of a command fail, in whichever of its processes takes it.

A step is a read, a write or a start of a process, known by the lines of the grader that led to it.
"""

import errno
import mmap
import os
import signal
import sys

STEPS = """open os.listdir os.scandir os.mkdir os.rename os.remove os.chmod os.chown os.fork
    subprocess.Popen socket.__new__ fcntl.flock""".split()
UNAUDITED = ["fsync", "pipe"]
PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))  # noqa: PTH100, PTH120
PLAN, SIZE = 1024, 2**20  # the shared file has the plan, and then each step that was taken
MISHAPS = ["keeps failing", "fails once", "is killed", "is interrupted"]


def arm(path):
    """Workers are confined, but keep the memory that they were forked with."""
    with open(path, "r+b") as file:  # noqa: PTH123
        shared = mmap.mmap(file.fileno(), SIZE)

    def step(event, frame):
        lines = {}
        while frame and len(lines) < 2:
            file = frame.f_code.co_filename
            if "importlib" in file and not lines:
                return  # Python's own reading of its modules
            if file.startswith(PACKAGE) and "tests" not in file[len(PACKAGE) :]:
                lines.setdefault(file[len(PACKAGE) + 1 :], frame.f_lineno)
            frame = frame.f_back
        if not lines:
            return
        name = f"{event} at {lines}"
        mishap, command, target, *_ = shared[:PLAN].rstrip(b"\0").decode().split("|") + [""] * 2
        if mishap == "watch" and shared.find(name.encode()) < 0:
            end = shared.find(b"\0", PLAN)
            shared[end : end + len(name) + 1] = name.encode() + b"\n"
        if name != target:
            return
        if mishap != "keeps failing":
            shared[:PLAN] = b"||".ljust(PLAN, b"\0")
        if mishap == "is killed":
            os.kill(os.getpid(), signal.SIGKILL)
        elif mishap == "is interrupted":
            os.kill(os.getpid() if "worker/" in name else int(command), signal.SIGINT)
        else:
            raise OSError(errno.ENOSPC, "No space left on device")

    def audited(name, function):
        def call(*arguments):
            step(name, sys._getframe(1))
            return function(*arguments)

        return call

    import socket

    from autograder import wire

    for name in UNAUDITED:
        setattr(os, name, audited(name, getattr(os, name)))
    socket.send_fds = audited("send_fds", socket.send_fds)
    wire.send = audited("send", wire.send)
    sys.addaudithook(lambda event, _: event in STEPS and step(event, sys._getframe(1)))


class Injector:
    """Runs `captionlab` in a fork of this process, which saves its imports."""

    def __init__(self, folder):
        from autograder.sandbox import launch

        self.path, self.log = folder / "plan", folder / "log"
        self.path.write_bytes(bytes(SIZE))
        here = os.path.dirname(__file__)  # noqa: PTH120
        armed = f"sys.path.append({here!r}); import injection; injection.arm({str(self.path)!r}); "
        launch.BOOT = launch.BOOT.replace("del sys.path[0];", armed + "del sys.path[0];")
        warm_up = launch.warm_up
        launch.warm_up = lambda tensorflow: tensorflow or warm_up(False)
        self.launch = launch

    def plan(self, text):
        with self.path.open("r+b") as file:
            file.write(text.encode().ljust(PLAN, b"\0"))

    def run(self, arguments, mishap="", target=""):
        """The exit status, and what was printed."""
        from autograder.commands.cli import main

        self.plan("||")
        if mishap == "watch" or "launch.py" in target or "sandbox/forker.py" in target:
            self.launch._forker.cache_clear()  # this may hurt the forker, so no later run gets it
        else:
            self.launch.warm_up(tensorflow=False)
        ended, held = os.pipe()
        if not (child := os.fork()):
            status = 1
            try:
                os.dup2(log := os.open(self.log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 1)
                os.dup2(log, 2)
                self.plan(f"{mishap}|{os.getpid()}|{target}")
                signal.alarm(30)
                arm(self.path)
                main([*map(str, arguments)])
            except SystemExit as ending:
                status = ending.code
            except BaseException:
                sys.excepthook(*sys.exc_info())
            finally:
                sys.stdout.flush()
                os._exit(status)
        os.close(held)
        os.read(ended, 1)  # until its pool has gone too
        os.close(ended)
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), self.log.read_text()

    def steps(self, arguments):
        status, said = self.run(arguments, "watch")
        assert status == 0, said
        return self.path.read_bytes()[PLAN:].rstrip(b"\0").decode().splitlines()
