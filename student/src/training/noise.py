"""Hides parts of each training example, so that the model cannot lean on any one of them."""

import numpy as np

from src.data.data_loader import Batch
from src.training.settings import Settings


def add_noise(batch: Batch, settings: Settings, unknown: int, rng: np.random.Generator) -> Batch:
    """Drop regions, which also makes a step cheaper, and turn input words into `unknown`."""
    images, regions, _ = batch.features.shape
    count = max(1, round(regions * (1 - settings.region_dropout)))
    kept = rng.random((images, regions)).argsort(axis=1)[:, :count]
    features = batch.features[np.arange(images)[:, None], kept]

    hidden = rng.random(batch.inputs.shape) < settings.word_dropout
    hidden[..., 0] = False  # START stays
    return Batch(features, np.where(hidden, np.int32(unknown), batch.inputs), batch.targets)
