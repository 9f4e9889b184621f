"""Trains the captioner. If it is stopped, the same command goes on from the last whole epoch.

To see how training works, read plain.py, which the demo runs. Photographs take the faster code of
src/tuned, which computes the same loss.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))  # so that it runs as a script

from src.checkpoint import load_checkpoint
from src.console import exit_on_bad_input, show_messages
from src.data.data_loader import Dataset, load_dataset
from src.data.extract_features import extract_dataset
from src.data.scenes import PATCH_ENCODER, draw_scenes
from src.generation.generation import generate_caption
from src.training import plain
from src.training.run import Settings
from src.tuned import trainer as tuned
from src.workspace import DEMO, FLICKR8K, Workspace

# The plain trainer adds no noise. The drawn scenes are clean, and want a small model.
PLAIN_SETTINGS = Settings(
    label_smoothing=0.0, word_dropout=0.0, region_dropout=0.0, feature_dropout=0.0
)
DEMO_SETTINGS = replace(
    PLAIN_SETTINGS,
    embed_size=64,
    num_heads=4,
    num_layers=2,
    ff_dim=128,
    dropout_rate=0.0,
    epochs=20,
    sample_ratio=1.0,
    batch_size=16,
    learning_rate=3e-3,
    average_decay=0.95,
)
EXAMPLES_SHOWN = 5


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="The defaults, and the other settings, are in src/hyperparameters.py.",
        argument_default=argparse.SUPPRESS,
    )
    add = parser.add_argument
    add("--demo", action="store_true", help="train on drawn scenes, which need no setup")
    add("--plain", action="store_true", help="run plain.py on photographs too: slower, and worse")
    add("--restart", action="store_true", help="start afresh, even if a run was stopped")
    add("--epochs", type=int)
    add("--sample-ratio", type=float, help="the share of the images to use, such as 0.2")
    add("--batch-size", type=int, help="images in a step, over all devices")
    add("--learning-rate", type=float)
    add("--patience", type=int, help="stop after this many epochs with no better validation loss")
    add("--seed", type=int)
    add("--mixed-precision", action="store_true", help="compute in bfloat16, for a recent GPU")
    return parser.parse_args()


def prepare_demo(workspace: Workspace) -> None:
    if not workspace.captions.exists():
        draw_scenes(workspace.dataset)
    extract_dataset(workspace, PATCH_ENCODER)


def report_demo(workspace: Workspace, dataset: Dataset) -> None:
    """Caption the test scenes with the saved model, and print how many are right."""
    model, tokenizer, _ = load_checkpoint(workspace)
    right = 0
    for number, (name, true_captions) in enumerate(dataset.test.items()):
        caption = generate_caption(model, dataset.features[name], tokenizer, method="greedy")
        right += caption in true_captions
        if number < EXAMPLES_SHOWN:
            verdict = "right" if caption in true_captions else f"wrong: it is {true_captions[0]}"
            print(f"{name}: {caption} ({verdict})")
    print(f"{right} of {len(dataset.test)} unseen scenes are captioned exactly right.")


def main() -> None:
    options = vars(parse_options())
    demo, is_plain, restart = (options.pop(name, False) for name in ("demo", "plain", "restart"))
    workspace = DEMO if demo else FLICKR8K
    defaults = DEMO_SETTINGS if demo else PLAIN_SETTINGS if is_plain else Settings()
    show_messages()
    strategy = tuned.choose_strategy()

    with exit_on_bad_input():
        settings = replace(defaults, **options)
        needs_tuned = settings.mixed_precision or strategy.num_replicas_in_sync > 1
        if is_plain and settings.mixed_precision:
            raise ValueError("the plain trainer has no mixed precision")
        if demo:
            prepare_demo(workspace)
        dataset = load_dataset(workspace)

    if is_plain or (demo and not needs_tuned):
        run = plain.train(dataset, workspace, settings, restart)
    else:
        run = tuned.Trainer(dataset, workspace, settings, strategy).train(restart)
    if run.writes:
        if run.saved_in != workspace:
            print(f"{workspace.model} has a lower validation loss than this run, so it stays.")
        print(f"Saved the model of epoch {run.best_epoch} as {run.saved_in.model}")
        print(f"Saved the losses as {run.saved_in.loss_plot}")
        if demo:
            report_demo(run.saved_in, dataset)


if __name__ == "__main__":
    main()
