"""Trains the captioner. If it is stopped, the same command goes on from the last whole epoch."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))  # so that it runs as a script

from src.console import exit_on_bad_input, show_messages
from src.data.data_loader import load_dataset
from src.training.demo import prepare_demo, report_demo
from src.training.devices import choose_strategy
from src.training.settings import DEMO_SETTINGS, Settings
from src.training.trainer import Trainer
from src.workspace import DEMO, FLICKR8K


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="The defaults, and the other settings, are in src/hyperparameters.py.",
        argument_default=argparse.SUPPRESS,
    )
    add = parser.add_argument
    add("--demo", action="store_true", help="train on drawn scenes, which need no setup")
    add("--restart", action="store_true", help="start afresh, even if a run was stopped")
    add("--epochs", type=int)
    add("--sample-ratio", type=float, help="the share of the images to use, such as 0.2")
    add("--batch-size", type=int, help="images in a step, over all devices")
    add("--learning-rate", type=float)
    add("--patience", type=int, help="stop after this many epochs with no better validation loss")
    add("--seed", type=int)
    add("--mixed-precision", action="store_true", help="compute in bfloat16, for a recent GPU")
    return parser.parse_args()


def main() -> None:
    options = vars(parse_options())
    demo, restart = options.pop("demo", False), options.pop("restart", False)
    workspace = DEMO if demo else FLICKR8K
    show_messages()
    strategy = choose_strategy()

    with exit_on_bad_input():
        settings = replace(DEMO_SETTINGS if demo else Settings(), **options)
        if demo:
            prepare_demo(workspace)
        dataset = load_dataset(workspace)

    trainer = Trainer(dataset, workspace, settings, strategy)
    history = trainer.train(restart)
    if trainer.is_chief:
        saved = trainer.saved_in
        if saved != workspace:
            print(f"{workspace.model} has a lower validation loss than this run, so it stays.")
        print(f"Saved the model of epoch {history.best_epoch} as {saved.model}")
        print(f"Saved the losses as {saved.loss_plot}")
        if demo:
            report_demo(saved, dataset)


if __name__ == "__main__":
    main()
