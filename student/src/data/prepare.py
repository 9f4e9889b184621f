"""Prepares data/ for training. Finished stages are skipped, and a stopped one goes on."""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))  # so that it runs as a script

from src import hyperparameters as hp
from src.console import exit_on_bad_input, show_messages
from src.data.download_data import FLICKR8K_URL, download_dataset, fetch_published, import_dataset
from src.data.encoders import NETWORKS, encoder_named, pretrained_encoder
from src.data.extract_features import extract_dataset, stored_encoder
from src.workspace import FLICKR8K


def main() -> None:
    parser = argparse.ArgumentParser(prog="setup.sh", description=__doc__)
    add = parser.add_argument
    add("data", nargs="?", type=Path, help="a folder or zip of images and captions; else download")
    add("--url", default=FLICKR8K_URL, help="where to download Flickr8k's two zips from")
    add("--encoder", choices=NETWORKS, help="resnet50 by default; later commands follow it")
    add("--weights", type=Path, help="the encoder's weights as a .safetensors file; else download")
    add("--published", metavar="PLACE", help="URL or folder of your course's features and model")
    options = parser.parse_args()

    show_messages()
    with exit_on_bad_input():
        encoder = pretrained_encoder(options.encoder or "resnet50", options.weights)
        if options.data:
            import_dataset(options.data, FLICKR8K.dataset)
        else:
            download_dataset(FLICKR8K.dataset, options.url)
        if options.published:
            fetch_published(options.published, FLICKR8K.features)
            fetch_published(options.published, hp.PROVIDED_MODEL_PATH)
            if not options.encoder:
                encoder = encoder_named(stored_encoder(FLICKR8K.features), options.weights)
        extract_dataset(FLICKR8K, encoder)
    print("Ready. Next: python src/training/train.py")


if __name__ == "__main__":
    main()
