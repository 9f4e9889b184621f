"""Reads what set-up has prepared: the captions of each split, and the HDF5 file of features.

attributes        format, encoder, outputs (their names, the default first)
names             [images]
sizes             [images]       of their files, in bytes
status            [images]       WAITING, DONE or DAMAGED
outputs/<name>    [images, ...]  float16, which halves the file
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from src.data.captioned import Captions, split_images
from src.preprocessing.preprocess import load_captions
from src.workspace import Workspace

FEATURES_FORMAT = 1
WAITING, DONE, DAMAGED = 0, 1, 2


def open_feature_file(path: Path, mode: str = "r") -> h5py.File:
    """Open a feature file, or say why it is not one."""
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist: run `bash setup.sh` first")
    try:
        file = h5py.File(path, mode)
    except BlockingIOError as error:
        raise ValueError(f"{path} is in use by another program") from error
    except OSError as error:
        raise ValueError(f"{path} is damaged ({error}): delete it and run setup again") from error
    if file.attrs.get("format") != FEATURES_FORMAT:
        file.close()
        raise ValueError(
            f"{path} is not a feature file of format {FEATURES_FORMAT}: "
            "delete it and run setup again"
        )
    return file


class Features(Mapping[str, np.ndarray]):
    """{image name: float32 features}, read from the disk on demand, so memory stays flat."""

    def __init__(self, path: Path, output: str | None = None) -> None:
        self._file = open_feature_file(path)
        self.encoder: str = self._file.attrs["encoder"]
        outputs = list(self._file.attrs["outputs"])
        status = self._file["status"][:]
        if output is not None and output not in outputs:
            raise ValueError(f"{path} has no output {output!r}, only {', '.join(outputs)}")
        if (status == WAITING).any():
            raise ValueError(f"{path} is unfinished: run setup again")
        self._stored = self._file["outputs"][output or outputs[0]]
        self.shape: tuple[int, ...] = self._stored.shape[1:]
        names = self._file["names"].asstr()[:]
        self._rows = {name: row for row, name in enumerate(names) if status[row] == DONE}

    def __getitem__(self, name: str) -> np.ndarray:
        return self.stack([name])[0]

    def __contains__(self, name: object) -> bool:
        return name in self._rows

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def stack(self, names: Sequence[str]) -> np.ndarray:
        """Return float32 [len(names), *shape]."""
        return np.stack([self._stored[self._rows[name]] for name in names], dtype=np.float32)


def load_features(path: str | Path) -> Features:
    """Return {image name: features}."""
    return Features(Path(path))


@dataclass(frozen=True)
class Dataset:
    """The features, and each split's captions of the images that have features."""

    features: Features
    train: Captions
    dev: Captions
    test: Captions


def load_dataset(workspace: Workspace) -> Dataset:
    features = load_features(workspace.features)
    captions = load_captions(workspace.captions)
    splits = split_images((name for name in captions if name in features), workspace.dataset)
    for split in ("train", "dev"):
        if not splits[split]:
            raise ValueError(f"the {split} split of {workspace.dataset} has no image with features")
    by_split = {split: {name: captions[name] for name in splits[split]} for split in splits}
    return Dataset(features, **by_split)


def sample_images(captions: Captions, sample_ratio: float, seed: int) -> Captions:
    """Keep a random share of the images, for a quick trial."""
    names = list(captions)
    count = math.ceil(sample_ratio * len(names))
    chosen = np.random.default_rng(seed).choice(len(names), count, replace=False)
    return {names[index]: captions[names[index]] for index in sorted(chosen)}
