"""The slow stage of set-up: each image goes through an encoder, once. A stopped run goes on."""

import logging
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import h5py
import numpy as np
from tqdm import tqdm

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))  # so that it runs as a script

from src.console import exit_on_bad_input, show_messages
from src.data.captioned import captions_with_images, find_files
from src.data.data_loader import DAMAGED, DONE, FEATURES_FORMAT, WAITING, open_feature_file
from src.data.encoders import (
    DamagedImageError,
    Encode,
    Encoder,
    encoder_named,
    load_image,
    pretrained_encoder,
)
from src.workspace import FLICKR8K, Workspace, atomic_write, put_by

log = logging.getLogger("src.data")


def extract_dataset(workspace: Workspace, encoder: Encoder) -> None:
    """Store the features of every image that has captions."""
    files = find_files(workspace.dataset)
    images = {name: files[name] for name in captions_with_images(files, workspace.dataset)}
    store_features(images, encoder, workspace.features)


def store_features(images: Mapping[str, Path], encoder: Encoder, path: Path) -> None:
    """Store the features of {name: image file} at `path`, unless they are there already.

    The work goes to a `.partial` file, which takes the real name only when it is whole.
    A damaged image is logged and left out. One whose file has changed in size is encoded anew.
    """
    if not images:
        raise ValueError("there are no images to extract features from")
    if (earlier := put_by(path, encoder.name)).exists():
        _put_in_place(earlier, path, encoder)
    if is_up_to_date(path, images, encoder):
        log.info("%s is up to date", path)
        return

    encode, partial = encoder.load(), path.with_name(path.name + ".partial")
    if not _covers(partial, images, encoder):
        with atomic_write(partial) as draft:
            if _covers(path, images, encoder):
                shutil.copyfile(path, draft)
            else:
                _create(draft, list(images), encoder)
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
    _put_in_place(partial, path, encoder)


def stored_encoder(path: Path) -> str:
    """Return the name of the encoder that made the features, or "" if there are none."""
    if not path.exists():
        return ""
    with open_feature_file(path) as file:
        return file.attrs["encoder"]


def is_up_to_date(path: Path, images: Mapping[str, Path], encoder: Encoder) -> bool:
    if not _covers(path, images, encoder):
        return False
    with open_feature_file(path) as file:
        return np.array_equal(file["sizes"], _sizes(file, images))


def _covers(path: Path, images: Mapping[str, Path], encoder: Encoder) -> bool:
    """Whether the file was made by this encoder, and has a row for each of these images."""
    if stored_encoder(path) != encoder.name:
        return False
    with open_feature_file(path) as file:
        return set(file["names"].asstr()[:]).issuperset(images)


def _put_in_place(new: Path, path: Path, encoder: Encoder) -> None:
    """Another encoder's features took minutes to make, so they are kept until it is asked for."""
    if (other := stored_encoder(path)) not in ("", encoder.name):
        kept = path.replace(put_by(path, other))
        log.info("The features of %s are kept in %s. You may delete it.", other, kept)
    new.replace(path)


def _create(path: Path, names: Sequence[str], encoder: Encoder) -> None:
    """Write a file in which every image is still WAITING."""
    with h5py.File(path, "w") as file:
        file.attrs.update(format=FEATURES_FORMAT, encoder=encoder.name, outputs=[*encoder.shapes])
        file.create_dataset("names", data=list(names), dtype=h5py.string_dtype())
        file["sizes"] = np.zeros(len(names), np.int64)
        file["status"] = np.full(len(names), WAITING, np.uint8)
        for output, shape in encoder.shapes.items():
            rows = file.create_dataset(f"outputs/{output}", (len(names), *shape), np.float16)
            # Claim the space now. Later writes then change no metadata, so a kill corrupts nothing.
            rows[-1] = 0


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


if __name__ == "__main__":
    show_messages()
    with exit_on_bad_input():
        name = stored_encoder(FLICKR8K.features)
        extract_dataset(FLICKR8K, encoder_named(name) if name else pretrained_encoder("resnet50"))
