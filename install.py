"""Install what this folder needs, on any system. Run again, it ends at once unless a list changed.

A student's handout uses the active virtual or conda environment, if there is one, and keeps the
TensorFlow that it finds there. Everything else goes into `.venv`, at the pinned versions. With
`--here`, the Python that runs this is used, whatever it is: that is for Colab.
"""

from __future__ import annotations  # a Python that is too old must get as far as being told so

import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from importlib import metadata
from pathlib import Path

HERE = Path(__file__).resolve().parent
LISTS = HERE / "requirements"
PINS = LISTS / "pins.txt"
VENV = HERE / ".venv"
SCRIPTS = VENV / ("Scripts" if os.name == "nt" else "bin")
# The Pythons that TensorFlow is built for, by their minor versions. `.ci/wheels` checks this.
BUILDS = {
    "linux-x86_64": range(10, 15),
    "linux-aarch64": range(10, 15),
    "darwin-arm64": range(10, 15),
    "darwin-x86_64": range(10, 13),
    "win-amd64": range(10, 15),
}
# On Windows, only the first tells what Python was built for, and not what it runs on.
SYSTEM = sysconfig.get_platform() if os.name == "nt" else f"{sys.platform}-{platform.machine()}"
MINORS = BUILDS.get(SYSTEM, range(0))
IS_SUITABLE = sys.version_info.minor in MINORS
OLDEST_TENSORFLOW = (2, 15)
COLAB = "use Colab, as README.md shows"
IS_CHECKOUT = (HERE / "pyproject.toml").exists()
IS_HANDOUT = not IS_CHECKOUT and (HERE / "student").is_dir()


def wanted_lists() -> list[Path]:
    if IS_CHECKOUT:
        extra = [LISTS / "staff.txt", LISTS / "dev.txt", HERE / "reference" / "requirements.txt"]
    elif IS_HANDOUT:
        extra = [LISTS / "student.txt", *HERE.glob("student/requirements.txt")]
    else:
        extra = []
    course = LISTS.glob("course.txt")  # only the zips have it
    return [LISTS / "grading.txt", *course, *extra]


def run(*command: object, advice: str = "It is safe to run it again.") -> None:
    if subprocess.run([str(part) for part in command], stdout=sys.stderr).returncode:
        sys.exit(f"Set-up failed, for the reason above. {advice}")


def own_tensorflow() -> dict[str, str]:
    """The versions that this Python has, by their packages' names, unless they came from here."""
    names = ("tensorflow", "tensorflow-cpu", "tensorflow-macos")
    own = {name: found.version for name in names for found in metadata.distributions(name=name)}
    return {} if Path(sys.prefix).resolve() == VENV else own


def is_too_old(version: str) -> bool:
    return tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_TENSORFLOW


def install_here() -> None:
    """Into the environment that is running this script."""
    lines = [line for path in wanted_lists() for line in path.read_text("utf-8-sig").splitlines()]
    if own := own_tensorflow():
        lines = [line for line in lines if not line.startswith("tensorflow")]
        lines += [f"{name}=={version}" for name, version in own.items()]
        options = []
    else:
        options = ["--no-compile", "--constraint", str(PINS)]
        options += ["--editable", str(HERE)] * IS_CHECKOUT
    with tempfile.TemporaryDirectory() as folder:
        combined = Path(folder, "requirements.txt")
        combined.write_text("\n".join(lines), "utf-8")
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        run(*pip, "--prefer-binary", "--requirement", combined, *options)
    print("Installed. Compiling it, so that it starts faster.", file=sys.stderr)
    # Without bytecode, TensorFlow's import takes twice as long. pip would use one core for this.
    compileall = [sys.executable, "-W", "ignore", "-m", "compileall", "-qq", "-j", "0"]
    libraries = [] if own else [sysconfig.get_path("purelib")]
    subprocess.run([*compileall, *libraries, str(HERE / "autograder")])


def suitable_python() -> list[str]:
    """This one or, if TensorFlow has no build for it, the newest on the path that has."""
    if IS_SUITABLE:
        return [sys.executable]
    if not MINORS:
        sys.exit(
            f"TensorFlow is not built for this kind of Python, {SYSTEM}. On Windows, install the "
            f"64-bit Python for Intel and AMD, and run this again with that. Elsewhere, {COLAB}."
        )
    for minor in reversed(MINORS):
        for name, *options in [[f"python3.{minor}"], ["py", f"-3.{minor}"]]:
            if found := shutil.which(name):
                trial = [found, *options, "-c", "import ensurepip"]
                if not subprocess.run(trial, capture_output=True).returncode:
                    return [found, *options]
    sys.exit(
        f"On {SYSTEM}, TensorFlow is built for Python 3.{MINORS[0]} to 3.{MINORS[-1]}, and this is "
        f"{platform.python_version()}. Install Python 3.{MINORS[-1]} beside it and run this again "
        f"with that, or {COLAB}."
    )


def install_in_venv() -> None:
    lists = b"".join(
        path.read_bytes() for path in [PINS, *wanted_lists(), *HERE.glob("pyproject.toml")]
    )
    state, stamp = hashlib.sha256(bytes(HERE) + lists).hexdigest(), VENV / "installed.txt"
    if stamp.exists() and stamp.read_text() == state:
        return
    if not list(SCRIPTS.glob("pip*")):
        advice = "To install without a virtual environment, as on Colab: python install.py --here"
        run(*suitable_python(), "-m", "venv", VENV, advice=advice)
    print(f"Installing into {VENV}. This takes a minute or two.", file=sys.stderr)
    run(SCRIPTS / "python", __file__, "--here")
    stamp.write_text(state)


def main() -> None:
    os.umask(0o022)  # workers run under user ids of their own, and must read the libraries
    active = sys.prefix != sys.base_prefix or os.environ.get("CONDA_DEFAULT_ENV", "base") != "base"
    active &= IS_SUITABLE and not any(map(is_too_old, own_tensorflow().values()))
    if "--here" in sys.argv:
        install_here()
    elif IS_HANDOUT and active and Path(sys.prefix).resolve() != VENV:
        print(f"Installing into the active environment, {sys.prefix}.", file=sys.stderr)
        install_here()
        print("Ready. Next: pytest tests/")
    else:
        install_in_venv()
        if IS_HANDOUT:
            activate = SCRIPTS.relative_to(HERE) / "activate"
            print(f"Ready. Next: {'source ' * (os.name != 'nt')}{activate}, then pytest tests/")


if __name__ == "__main__":
    main()
