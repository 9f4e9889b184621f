"""Finds a data set's images, captions and splits, wherever they lie in its folder."""

import hashlib
import logging
import zipfile
from collections.abc import Iterable, Mapping
from fnmatch import fnmatch
from pathlib import Path

from src.preprocessing.caption_files import IMAGE_SUFFIXES
from src.preprocessing.preprocess import load_captions

log = logging.getLogger(__name__)

CAPTION_FILES = ("captions.txt", "flickr8k.token.txt", "captions*.json", "captions*.?sv")  # by rank
MOST_NAMED = 50
SPLITS = ("train", "dev", "test")
SPLIT_FILES = "*.*Images.txt"

Captions = dict[str, list[str]]  # by image name


def find_files(folder: Path) -> dict[str, Path]:
    """Return {file name: path} at any depth, without hidden files such as macOS's `._` ones."""
    return {path.name: path for path in sorted(folder.rglob("[!.]*")) if path.is_file()}


def captions_with_images(
    files: Mapping[str, Path | zipfile.Path], source: Path, kinds: tuple[str, ...] = CAPTION_FILES
) -> Captions:
    """Read the caption files of the first kind that `source` has, and skip absent images."""
    ranked = ([name for name in files if fnmatch(name.lower(), kind)] for kind in kinds)
    caption_files = next(filter(None, ranked), None)
    if caption_files is None:
        raise ValueError(f"{source} has no caption file: expected {' or '.join(kinds)}")
    captions = {}
    for name in caption_files:
        captions.update(load_captions(files[name]))

    images = {name for name in files if name.lower().endswith(IMAGE_SUFFIXES)}
    if images.isdisjoint(captions):
        raise ValueError(f"{source} has none of the captioned images, such as {min(captions)}")
    missing = sorted(captions.keys() - images)
    for name in missing[:MOST_NAMED]:
        log.warning("Skipped: %s has captions but no image", name)
    if len(missing) > MOST_NAMED:
        log.warning("Skipped: %d more without an image", len(missing) - MOST_NAMED)
    return {name: captions[name] for name in captions if name in images}


def find_split_files(folder: Path) -> dict[str, Path]:
    """Return the lists such as `Flickr_8k.trainImages.txt` by split: all three, or none."""
    found = {split: path for split in SPLITS for path in folder.rglob(f"[!.]*.{split}Images.txt")}
    if found and (missing := [split for split in SPLITS if split not in found]):
        raise ValueError(f"{folder} has split files, but no *.{missing[0]}Images.txt")
    return found


def split_images(names: Iterable[str], folder: Path) -> dict[str, list[str]]:
    """Return {"train": names, "dev": names, "test": names}: no image is in two of them.

    The split files in `folder` decide, if it has them. If not, an eighth of the images goes to
    dev and an eighth to test, chosen by name so that every machine makes the same choice.
    """
    known = set(names)
    if files := find_split_files(folder):
        listed = {split: _read_names(path) for split, path in files.items()}
        train, dev, test = (set(listed[split]) for split in SPLITS)
        if twice := (train & dev) | (train & test) | (dev & test):
            raise ValueError(f"{min(twice)} is in two of the split files in {folder}")
        return {split: [name for name in listed[split] if name in known] for split in SPLITS}

    shuffled = sorted(known, key=lambda name: hashlib.sha256(name.encode()).digest())
    held = max(1, len(shuffled) // 8)
    return {
        "train": shuffled[2 * held :],
        "dev": shuffled[:held],
        "test": shuffled[held : 2 * held],
    }


def _read_names(path: Path) -> list[str]:
    return [line.strip() for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
