"""Runs an encoder over many images, and picks up where it was stopped."""

import logging
import shutil
from collections.abc import Mapping
from pathlib import Path

import h5py
import numpy as np
from tqdm import tqdm

from src.data.encoder import Encode, Encoder
from src.data.feature_file import DAMAGED, DONE, WAITING, create_feature_file, open_feature_file
from src.data.images import DamagedImageError, load_image
from src.files import atomic_write

log = logging.getLogger(__name__)


def store_features(images: Mapping[str, Path], encoder: Encoder, path: Path) -> None:
    """Store the features of {name: image file} at `path`, unless they are there already.

    The work goes to a `.partial` file, which takes the real name only when it is whole.
    A damaged image is logged and left out. One whose file has changed in size is encoded anew.
    """
    if not images:
        raise ValueError("there are no images to extract features from")
    partial = path.with_name(path.name + ".partial")
    if path.exists() and _covers(path, images, encoder):
        with open_feature_file(path) as file:
            if np.array_equal(file["sizes"], _sizes(file, images)):
                log.info("%s is up to date", path)
                return
        if not partial.exists():
            with atomic_write(partial) as draft:
                shutil.copyfile(path, draft)
    if not (partial.exists() and _covers(partial, images, encoder)):
        create_feature_file(partial, list(images), encoder)

    encode = encoder.load()
    with open_feature_file(partial, "r+") as file:
        names, sizes = file["names"].asstr()[:], _sizes(file, images)
        file["status"][:] = np.where(sizes == file["sizes"][:], file["status"][:], WAITING)
        file.flush()
        file["sizes"][:] = sizes
        waiting = np.flatnonzero(file["status"][:] == WAITING)
        done = len(names) - len(waiting)
        with tqdm(desc="features", total=len(names), initial=done, unit="image") as progress:
            for start in range(0, len(waiting), encoder.batch_size):
                rows = waiting[start : start + encoder.batch_size]
                batch = {row: images.get(names[row]) for row in rows}
                _store_batch(file, batch, encode, encoder.image_size)
                progress.update(len(rows))
    partial.replace(path)


def _covers(path: Path, images: Mapping[str, Path], encoder: Encoder) -> bool:
    """Whether the file was made by this encoder, and has a row for each of these images."""
    with open_feature_file(path) as file:
        names = set(file["names"].asstr()[:])
        return file.attrs["encoder"] == encoder.name and names.issuperset(images)


def _sizes(file: h5py.File, images: Mapping[str, Path]) -> np.ndarray:
    """Each row's image's size in bytes, as it is now. A row that is not wanted keeps its own."""
    rows = zip(file["names"].asstr()[:], file["sizes"][:], strict=True)
    return np.array([images[name].stat().st_size if name in images else n for name, n in rows])


def _store_batch(
    file: h5py.File, paths: Mapping[int, Path | None], encode: Encode, size: int
) -> None:
    pixels = {}
    for row, path in paths.items():
        try:
            if path is not None:  # else it was removed after an earlier run began
                pixels[row] = load_image(path, size)
        except DamagedImageError as error:
            log.warning("Skipped: %s", error)
    if pixels:
        for output, features in encode(np.stack(list(pixels.values()))).items():
            stored = file["outputs"][output]
            for row, values in zip(pixels, np.asarray(features, np.float16), strict=True):
                stored[row] = values
    file.flush()  # the features reach the file before the status that vouches for them
    file["status"][list(paths)] = [DONE if row in pixels else DAMAGED for row in paths]
    file.flush()
