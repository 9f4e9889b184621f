"""Finds a data set's images and their captions, wherever they lie in its folder."""

import logging
import zipfile
from collections.abc import Mapping
from fnmatch import fnmatch
from pathlib import Path

from src.preprocessing.caption_files import IMAGE_SUFFIXES
from src.preprocessing.preprocess import load_captions

log = logging.getLogger(__name__)

CAPTION_FILES = ("captions.txt", "flickr8k.token.txt", "captions*.json", "captions*.?sv")  # by rank
MOST_NAMED = 50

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
