"""From the prepared files to the examples that training uses."""

from __future__ import annotations

from pathlib import Path

from src.data.feature_file import Features


def load_features(path: str | Path, output: str | None = None) -> Features:
    """Return {image name: features}. `output` chooses among an encoder's outputs."""
    return Features(Path(path), output)
