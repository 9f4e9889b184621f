"""Puts the reference on the path, and trains one small model that many tests share."""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from src.checkpoint import load_checkpoint
from src.data.data_loader import load_dataset
from src.data.scenes import draw_scenes
from src.training import plain
from src.training.train import DEMO_SETTINGS, prepare_demo
from src.workspace import DEMO, Workspace

REFERENCE = Path(__file__).resolve().parents[1]


@pytest.fixture(scope="session")
def shared_data():
    folder = REFERENCE.parents[1] / "shared" / "data"
    if not folder.exists():
        pytest.skip(f"needs the real Flickr8k and COCO files in {folder}")
    return folder


@pytest.fixture(scope="session")
def tree(tmp_path_factory):
    """A copy of the code as students get it, so that commands write their files elsewhere."""
    copy = tmp_path_factory.mktemp("tree")
    shutil.copytree(REFERENCE / "src", copy / "src")
    shutil.copy(REFERENCE / "setup.sh", copy)
    for path in copy.rglob("*.py"):
        if path.read_text("utf-8").startswith("# STAFF ONLY"):
            path.unlink()
    return copy


@pytest.fixture(scope="session")
def small_settings():
    return replace(DEMO_SETTINGS, embed_size=32, num_heads=2, num_layers=1, ff_dim=64)


@pytest.fixture(scope="session")
def trained(tree, small_settings):
    """The demo's workspace in `tree`, after training."""
    workspace = Workspace(*(tree / path.relative_to(REFERENCE) for path in vars(DEMO).values()))
    prepare_demo(workspace)
    settings = replace(small_settings, embed_size=64, num_heads=4, epochs=16, learning_rate=5e-3)
    plain.train(load_dataset(workspace), workspace, settings)
    return workspace


@pytest.fixture(scope="session")
def checkpoint(trained):
    return load_checkpoint(trained)


@pytest.fixture
def scenes(tmp_path):
    """A workspace of 24 scenes with their features, and no model."""
    draw_scenes(tmp_path, 24)
    names = ("features.h5", "vocab.json", "best_model.keras")
    workspace = Workspace(tmp_path, *(tmp_path / name for name in names))
    prepare_demo(workspace)
    return workspace
