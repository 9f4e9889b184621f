"""The slow stage of setup: a data set's images go through ResNet50, once."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))  # so that it runs as a script

from src.console import exit_on_bad_input, show_messages
from src.data.captioned import captions_with_images, find_files
from src.data.encoder import Encoder
from src.data.extraction import store_features
from src.data.resnet_encoder import resnet50_encoder
from src.workspace import FLICKR8K, Workspace


def extract_dataset(workspace: Workspace, encoder: Encoder) -> None:
    """Store the features of every image that has captions."""
    files = find_files(workspace.dataset)
    images = {name: files[name] for name in captions_with_images(files, workspace.dataset)}
    store_features(images, encoder, workspace.features)


if __name__ == "__main__":
    show_messages()
    with exit_on_bad_input():
        extract_dataset(FLICKR8K, resnet50_encoder())
