"""Install what this folder needs, on any system. Run again, it ends at once unless a list changed.

A student's handout uses the active virtual or conda environment, if there is one, and keeps the
TensorFlow that it finds there. Everything else goes into `.venv`, at the pinned versions.
"""

import hashlib
import os
import platform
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
PYTHONS = [(3, minor) for minor in range(14, 9, -1)]  # those that TensorFlow is built for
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


def run(*command: object) -> None:
    if subprocess.run([str(part) for part in command], stdout=sys.stderr).returncode:
        sys.exit("Set-up failed, for the reason above. It is safe to run it again.")


def install_here() -> None:
    """Into the environment that is running this script."""
    lines = [line for path in wanted_lists() for line in path.read_text("utf-8-sig").splitlines()]
    own = [
        f"{name}=={found.version}"
        for name in ("tensorflow", "tensorflow-cpu", "tensorflow-macos")
        for found in metadata.distributions(name=name)
    ]
    if own and Path(sys.prefix).resolve() != VENV:
        lines = [*own, *(line for line in lines if not line.startswith("tensorflow"))]
        options = []
    else:
        options = ["--constraint", str(PINS)] + ["--editable", str(HERE)] * IS_CHECKOUT
    with tempfile.TemporaryDirectory() as folder:
        combined = Path(folder, "requirements.txt")
        combined.write_text("\n".join(lines))
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        run(*pip, "--no-compile", "--requirement", combined, *options)
    print("Installed. Compiling it, so that it starts faster.", file=sys.stderr)
    # Without bytecode, TensorFlow's import takes twice as long. pip would use one core for this.
    compileall = [sys.executable, "-W", "ignore", "-m", "compileall", "-qq", "-j", "0"]
    subprocess.run([*compileall, sysconfig.get_path("purelib"), str(HERE / "autograder")])


def suitable_python() -> str:
    """This one or, if TensorFlow has no build for it, the newest on the path that has."""
    if sys.version_info[:2] in PYTHONS:
        return sys.executable
    for found in filter(None, (shutil.which(f"python{major}.{minor}") for major, minor in PYTHONS)):
        if not subprocess.run([found, "-c", "import ensurepip"], capture_output=True).returncode:
            return found
    sys.exit(
        f"TensorFlow is built for Python 3.10 to 3.14, and this is {platform.python_version()}. "
        "Install Python 3.14 beside it, and run this again with that."
    )


def install_in_venv() -> None:
    lists = b"".join(
        path.read_bytes() for path in [PINS, *wanted_lists(), *HERE.glob("pyproject.toml")]
    )
    state, stamp = hashlib.sha256(bytes(HERE) + lists).hexdigest(), VENV / "installed.txt"
    if stamp.exists() and stamp.read_text() == state:
        return
    print(f"Installing into {VENV}. This takes a minute or two.", file=sys.stderr)
    if not list(SCRIPTS.glob("pip*")):
        run(suitable_python(), "-m", "venv", VENV)
    run(SCRIPTS / "python", __file__, "--here")
    stamp.write_text(state)


def main() -> None:
    os.umask(0o022)  # workers run under user ids of their own, and must read the libraries
    active = sys.prefix != sys.base_prefix or os.environ.get("CONDA_DEFAULT_ENV", "base") != "base"
    active &= sys.version_info[:2] in PYTHONS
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
