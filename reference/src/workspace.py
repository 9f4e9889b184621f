"""Where a data set and its model keep their files, and how those are written safely."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from src import hyperparameters as hp


@dataclass(frozen=True)
class Workspace:
    dataset: Path  # holds captions.txt, the images and any split files
    features: Path
    vocabulary: Path
    model: Path

    @property
    def captions(self) -> Path:
        return self.dataset / "captions.txt"

    @property
    def training_state(self) -> Path:
        return self.model.with_name("training_state.npz")

    @property
    def loss_plot(self) -> Path:
        return self.model.with_name("loss.png")

    def beside(self, name: str) -> Workspace:
        """The same data, with a folder apart for a model and its vocabulary."""
        folder = self.model.parent / name
        return replace(
            self, model=folder / self.model.name, vocabulary=folder / self.vocabulary.name
        )


FLICKR8K = Workspace(hp.DATASET_DIR, hp.FEATURES_FILE, hp.VOCAB_PATH, hp.BEST_MODEL_PATH)
DEMO = Workspace(
    dataset=hp.DATA_DIR / "demo",
    features=hp.DATA_DIR / "demo" / "image_features.h5",
    vocabulary=hp.DATA_DIR / "demo" / "vocab.json",
    model=hp.BEST_MODEL_PATH.parent / "demo" / "best_model.keras",
)


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a draft's path, which replaces `path` at the end: a killed program leaves no half."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.stem}.draft{path.suffix}")  # Keras insists on its suffixes
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def put_by(path: Path, owner: str) -> Path:
    """Where the file of `owner`, a run or an encoder, waits while another's is at `path`."""
    return path.with_stem(f"{path.stem}_{hashlib.sha256(owner.encode()).hexdigest()[:8]}")
