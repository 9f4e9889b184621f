"""Stores a run after each epoch, so that a killed one goes on from there."""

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


def restore_state(path: Path, run: dict[str, Any], variables: Sequence[tf.Variable]) -> History:
    """Set the variables and return the epochs so far: none, unless this run was stopped."""
    if not path.exists():
        return History()
    try:
        with np.load(path) as stored:
            header = json.loads(stored["header"].item())
            values = [stored[f"arr_{index}"] for index in range(len(stored) - 1)]
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile):
        log.warning("Starting afresh: %s is damaged.", path)
        return History()
    same_shapes = [value.shape for value in values] == [tuple(v.shape) for v in variables]
    if header["format"] != STATE_FORMAT or header["run"] != run or not same_shapes:
        log.warning("Starting afresh: %s is from other settings, data or layers.", path)
        return History()

    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)
    history = History(**header["history"])
    log.info("Resuming after epoch %d.", history.epochs)
    return history
