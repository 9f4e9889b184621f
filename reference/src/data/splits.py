"""Divides a data set by image, so that no test image is seen in training under another caption."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

SPLITS = ("train", "dev", "test")
SPLIT_FILES = "*.*Images.txt"


def find_split_files(folder: Path) -> dict[str, Path]:
    """Return the lists such as `Flickr_8k.trainImages.txt` by split: all three, or none."""
    found = {split: path for split in SPLITS for path in folder.rglob(f"[!.]*.{split}Images.txt")}
    if found and (missing := [split for split in SPLITS if split not in found]):
        raise ValueError(f"{folder} has split files, but no *.{missing[0]}Images.txt")
    return found


def split_images(names: Iterable[str], folder: Path) -> dict[str, list[str]]:
    """Return {"train": names, "dev": names, "test": names}.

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
