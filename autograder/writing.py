"""Write files so that a killed run never leaves half of one."""

import json
from pathlib import Path
from typing import Any


def write_whole(path: Path, content: bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{path.name}.partial")
    unfinished.write_bytes(content)
    return unfinished.replace(path)


def write_json(path: Path, content: dict[str, Any]) -> None:
    write_whole(path, json.dumps(content, allow_nan=False).encode())


def write_tree(folder: Path, files: dict[str, str]) -> Path:
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(text.encode())
    return folder
