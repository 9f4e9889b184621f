"""From the prepared files to the batches that training uses."""

import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from src.data.captioned import Captions
from src.data.feature_file import Features
from src.data.splits import split_images
from src.preprocessing.preprocess import CaptionTokenizer, load_captions
from src.workspace import Workspace

# A batch is cut to the first of these lengths that fits it. TensorFlow compiles the model once
# for each, so that layers may use `x.shape`, and little time goes on padding.
LENGTHS = (12, 16, 20, 24)


def load_features(path: str | Path) -> Features:
    """Return {image name: features}."""
    return Features(Path(path))


@dataclass(frozen=True)
class Dataset:
    """The features, and each split's captions of the images that have features."""

    features: Features
    train: Captions
    dev: Captions
    test: Captions


def load_dataset(workspace: Workspace) -> Dataset:
    features = load_features(workspace.features)
    captions = load_captions(workspace.captions)
    splits = split_images((name for name in captions if name in features), workspace.dataset)
    for split in ("train", "dev"):
        if not splits[split]:
            raise ValueError(f"the {split} split of {workspace.dataset} has no image with features")
    by_split = {split: {name: captions[name] for name in splits[split]} for split in splits}
    return Dataset(features, **by_split)


def sample_images(captions: Captions, sample_ratio: float, seed: int) -> Captions:
    """Keep a random share of the images, for a quick trial."""
    names = list(captions)
    count = math.ceil(sample_ratio * len(names))
    chosen = np.random.default_rng(seed).choice(len(names), count, replace=False)
    return {names[index]: captions[names[index]] for index in sorted(chosen)}


class Batch(NamedTuple):
    """An image's captions travel together, so that it is read and projected only once."""

    features: np.ndarray  # [images, regions, feature_dim]
    inputs: np.ndarray  # [images, captions, length]
    targets: np.ndarray  # [images, captions, length]


class CaptionBatches:
    """Batches of `batch_size` images each, in which the captions are of similar length."""

    def __init__(
        self,
        features: Features,
        captions: Captions,
        tokenizer: CaptionTokenizer,
        batch_size: int,
        max_length: int,
    ) -> None:
        self.features = features
        self.batch_size = batch_size
        self.pad = tokenizer.word2idx[tokenizer.PAD_TOKEN]

        # Every group has the usual number of captions: an image with more of them makes several
        # groups, and missing ones are all padding.
        size = statistics.median_high(len(texts) for texts in captions.values())
        groups = [
            (name, texts[start : start + size])
            for name, texts in captions.items()
            for start in range(0, len(texts), size)
        ]
        self.names = [name for name, _ in groups]
        self.tokens = np.full((len(groups), size, max_length), self.pad, np.int32)
        for row, (_, texts) in enumerate(groups):
            encoded = [list(tokenizer.encode(text)) for text in texts]
            self.tokens[row, : len(texts)] = tokenizer.pad_sequences(encoded, max_length)

        needed = (self.tokens != self.pad).sum(axis=-1).max(axis=-1) - 1
        allowed = np.array([*(length for length in LENGTHS if length < max_length), max_length - 1])
        self.lengths = allowed[np.searchsorted(allowed, needed)]

    def __len__(self) -> int:
        return math.ceil(len(self.names) / self.batch_size)

    def shuffled(self, rng: np.random.Generator) -> Iterator[Batch]:
        """Yield one epoch, in which each caption comes once."""
        order = rng.permutation(len(self.names))
        order = order[np.argsort(self.lengths[order], kind="stable")]
        for start in rng.permutation(len(self)) * self.batch_size:
            yield self._batch(order[start : start + self.batch_size])

    def _batch(self, rows: np.ndarray) -> Batch:
        filled = np.resize(rows, self.batch_size)  # the last batch is filled up with repeats...
        tokens = self.tokens[filled, :, : self.lengths[rows].max() + 1]
        tokens[len(rows) :] = self.pad  # ...which count for nothing
        features = self.features.stack([self.names[row] for row in filled])
        # Teacher forcing: given the true words so far, the model is asked for the next one.
        return Batch(features, inputs=tokens[..., :-1], targets=tokens[..., 1:])
