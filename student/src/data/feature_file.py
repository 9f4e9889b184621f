"""The HDF5 file of image features: its layout, and reading it one image at a time.

attributes        format, encoder, outputs (their names, the default first)
names             [images]
sizes             [images]       of their files, in bytes
status            [images]       WAITING, DONE or DAMAGED
outputs/<name>    [images, ...]  float16, which halves the file
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import h5py
import numpy as np

from src.data.encoder import Encoder
from src.files import atomic_write

FEATURES_FORMAT = 1
WAITING, DONE, DAMAGED = 0, 1, 2


def create_feature_file(path: Path, names: Sequence[str], encoder: Encoder) -> None:
    """Write a file in which every image is still WAITING."""
    with atomic_write(path) as draft, h5py.File(draft, "w") as file:
        file.attrs.update(format=FEATURES_FORMAT, encoder=encoder.name, outputs=[*encoder.shapes])
        file.create_dataset("names", data=list(names), dtype=h5py.string_dtype())
        file["sizes"] = np.zeros(len(names), np.int64)
        file["status"] = np.full(len(names), WAITING, np.uint8)
        for output, shape in encoder.shapes.items():
            rows = file.create_dataset(f"outputs/{output}", (len(names), *shape), np.float16)
            # Claim the space now. Later writes then change no metadata, so a kill corrupts nothing.
            rows[-1] = 0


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
