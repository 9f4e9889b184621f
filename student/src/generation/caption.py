"""Prints a caption for each photograph, as path<TAB>caption."""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))  # so that it runs as a script

from src import hyperparameters as hp
from src.checkpoint import load_checkpoint
from src.console import exit_on_bad_input
from src.data.encoders import DamagedImageError, encoder_named, load_image
from src.data.scenes import PATCH_ENCODER
from src.generation.generation import generate_caption
from src.provided_model import load_provided
from src.workspace import DEMO, FLICKR8K


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", nargs="+", metavar="IMAGE")
    parser.add_argument("--method", choices=["beam", "greedy"], default="beam")
    parser.add_argument("--weights", type=Path, help="the file that set-up was given, if any")
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--demo", action="store_true", help="use the demo's model, on drawn scenes")
    which.add_argument("--provided", action="store_true", help="use the model from your course")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    with exit_on_bad_input():
        if options.provided:
            model, tokenizer, trained_on = load_provided(hp.PROVIDED_MODEL_PATH)
        else:
            model, tokenizer, trained_on = load_checkpoint(DEMO if options.demo else FLICKR8K)
        encoder = PATCH_ENCODER if options.demo else encoder_named(trained_on, options.weights)
        encode = encoder.load()

    status = 0
    for path in options.images:
        try:
            features = encode(load_image(path, encoder.image_size)[None])["grid"]
        except DamagedImageError as error:
            print(f"Skipped: {error}", file=sys.stderr)
            status = 1
        else:
            print(path, generate_caption(model, features, tokenizer, options.method), sep="\t")
    return status


if __name__ == "__main__":
    sys.exit(main())
