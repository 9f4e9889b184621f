"""Write files so that a full disk or a killed run never leaves half of one."""

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from autograder.errors import GraderFault


def write_whole(files: Mapping[Path, bytes | Iterable[bytes]]) -> None:
    """None takes its place until all are on the disk. Then they do, in order."""
    drafts = {path: path.with_name(f".{path.name}.partial") for path in files}
    try:
        for path, draft in drafts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as stream:
                content = files[path]
                stream.writelines([content] if isinstance(content, bytes) else content)
                stream.flush()
                os.fsync(stream.fileno())
            if path.suffix == ".sh":
                draft.chmod(0o755)
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise GraderFault(f"{path} cannot be written: {error.strerror}.") from error
    finally:
        for draft in drafts.values():
            with suppress(OSError):
                draft.unlink()


def write_changed(files: dict[Path, bytes]) -> None:
    write_whole({p: new for p, new in files.items() if not p.exists() or p.read_bytes() != new})


def write_json(path: Path, content: dict[str, Any]) -> None:
    write_whole({path: json.dumps(content, allow_nan=False).encode()})


def write_tree(folder: Path, files: dict[str, str] | dict[str, bytes]) -> Path:
    """For a folder that is thrown away afterwards."""
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder
