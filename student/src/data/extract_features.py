"""The slow stage of setup: a data set's images go through ResNet50, once."""

from __future__ import annotations

import logging
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))  # so that it runs as a script

from src.console import exit_on_bad_input, show_messages
from src.data.encoder import Encoder
from src.data.extraction import extract_features
from src.data.images import find_images
from src.data.resnet_encoder import resnet50_encoder
from src.preprocessing.preprocess import load_captions
from src.workspace import FLICKR8K, Workspace

log = logging.getLogger("src.data")


def extract_dataset(workspace: Workspace, encoder: Encoder) -> None:
    """Store the features of every image that has captions."""
    images = find_images(workspace.dataset)
    captions = load_captions(workspace.captions)
    for name in sorted(captions.keys() - images.keys()):
        log.warning("Skipped: %s has captions but no image", name)
    captioned = {name: path for name, path in images.items() if name in captions}
    extract_features(captioned, encoder, workspace.features)


if __name__ == "__main__":
    show_messages()
    with exit_on_bad_input():
        extract_dataset(FLICKR8K, resnet50_encoder())
