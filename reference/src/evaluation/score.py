# STAFF ONLY
"""Captions a whole split with the trained model, and prints the scores that papers report."""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))  # so that it runs as a script

from src import hyperparameters as hp
from src.checkpoint import load_checkpoint
from src.console import exit_on_bad_input
from src.data.captioned import Captions
from src.data.data_loader import Features, load_dataset
from src.evaluation.cider import cider_d
from src.evaluation.metrics import evaluate_captions
from src.tuned.cached_beam_search import CachedBeamSearch
from src.workspace import DEMO, FLICKR8K

BATCH_SIZE = 64


def score_split(search: CachedBeamSearch, features: Features, split: Captions) -> dict[str, float]:
    names, references = list(split), list(split.values())
    batches = (names[at : at + BATCH_SIZE] for at in range(0, len(names), BATCH_SIZE))
    found = (beams for batch in batches for beams in search.decode_all(features.stack(batch)))
    candidates = [beams[0][0] for beams in found]
    return evaluate_captions(references, candidates) | {"CIDEr-D": cider_d(references, candidates)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["dev", "test"], default="dev")
    parser.add_argument("--beam-width", type=int, default=hp.BEAM_WIDTH)
    parser.add_argument("--length-penalty", type=float, default=hp.LENGTH_PENALTY)
    parser.add_argument("--demo", action="store_true")
    options = parser.parse_args()

    workspace = DEMO if options.demo else FLICKR8K
    with exit_on_bad_input():
        dataset = load_dataset(workspace)
        checkpoint = load_checkpoint(workspace)
        checkpoint.check_encoder(dataset.features)
    model, tokenizer, _ = checkpoint
    search = CachedBeamSearch(
        model, tokenizer, options.beam_width, hp.MAX_LENGTH, options.length_penalty
    )
    for name, score in score_split(
        search, dataset.features, getattr(dataset, options.split)
    ).items():
        print(f"{name:14}{100 * score:5.1f}")


if __name__ == "__main__":
    main()
