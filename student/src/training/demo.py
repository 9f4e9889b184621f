"""The demo: a first proof that the tokenizer and the model work, with nothing to download."""

from src.checkpoint import load_checkpoint
from src.data.data_loader import Dataset
from src.data.extract_features import extract_dataset
from src.data.scenes import PATCH_ENCODER, draw_scenes
from src.generation.generation import generate_caption
from src.workspace import Workspace

EXAMPLES_SHOWN = 5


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
