"""Stores a run after each epoch, so that a killed one goes on from there."""

import hashlib
import json
import logging
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from src.files import atomic_write
from src.training.history import History

log = logging.getLogger(__name__)

STATE_FORMAT = 1


def save_state(
    path: Path, run: dict[str, Any], history: History, variables: Sequence[tf.Variable]
) -> None:
    """`run` describes the settings and the data: only the same run may use this state."""
    header = {"format": STATE_FORMAT, "run": run, "history": vars(history)}
    with atomic_write(path) as draft:
        np.savez(draft, *(variable.numpy() for variable in variables), header=json.dumps(header))


def restore_state(
    path: Path, run: dict[str, Any], variables: Sequence[tf.Variable], restart: bool
) -> History:
    """Set the variables and return the epochs so far: none, unless this run was stopped.

    Another stopped run at `path` is put by, until its own command comes again.
    """
    header, values = _read(path)
    if header and header["run"] != run:
        path.replace(_put_by(path, header["run"]))
        log.warning("A stopped run has other settings or data. Its own command will go on with it.")
    if not path.exists() and _put_by(path, run).exists():
        _put_by(path, run).replace(path)
        header, values = _read(path)
    if restart or not header or header["run"] != run:
        return History()
    same_shapes = [value.shape for value in values] == [tuple(v.shape) for v in variables]
    if header["format"] != STATE_FORMAT or not same_shapes:
        log.warning("Starting afresh: %s is from other layers.", path)
        return History()

    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)
    history = History(**header["history"])
    log.info("Resuming after epoch %d.", history.epochs)
    return history


def _put_by(path: Path, run: dict[str, Any]) -> Path:
    digest = hashlib.sha256(json.dumps(run, sort_keys=True).encode()).hexdigest()
    return path.with_stem(f"{path.stem}_{digest[:8]}")


def _read(path: Path) -> tuple[dict[str, Any], list[np.ndarray]]:
    try:
        with np.load(path) as stored:
            values = [stored[f"arr_{index}"] for index in range(len(stored) - 1)]
            return json.loads(stored["header"].item()), values
    except FileNotFoundError:
        return {}, []
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile):
        log.warning("Starting afresh: %s is damaged.", path)
        return {}, []
