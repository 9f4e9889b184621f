"""The notebook's pictures."""

import math
import textwrap
from collections.abc import Sequence
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from src.data.encoders import load_image

GENERATED_COLOUR, REFERENCE_COLOUR = "tab:blue", "darkgreen"
COLUMNS = 6


def show_captions(examples: Sequence[tuple[Path, str, str]], title: str = "") -> None:
    """Draw each (image file, generated caption, reference caption), side by side."""
    figure, grid = plt.subplots(1, len(examples), figsize=(3.2 * len(examples), 4.8), squeeze=False)
    for axes, (path, generated, reference) in zip(grid.flat, examples, strict=True):
        axes.imshow(load_image(path))
        axes.set(xticks=[], yticks=[])
        axes.set_title(textwrap.fill(generated, 32), color=GENERATED_COLOUR, fontsize=10)
        axes.set_xlabel(textwrap.fill(f"Reference: {reference}", 32), color=REFERENCE_COLOUR)
    figure.suptitle(title)
    plt.show()


def show_influence(path: Path, caption: str, influence: np.ndarray) -> None:
    """Draw the image once for each word, lit where `influence` [words, regions] is high."""
    words, image = caption.split(), load_image(path)
    side = math.isqrt(influence.shape[1])
    rows = math.ceil(len(words) / COLUMNS)
    _, grid = plt.subplots(rows, COLUMNS, figsize=(2.1 * COLUMNS, 2.4 * rows), squeeze=False)
    for axes in grid.flat:
        axes.axis("off")
    for axes, word, gains in zip(grid.flat, words, influence, strict=False):
        # A word that the text alone predicts stays dark, where rescaling would show its noise.
        light = gains.clip(0) / max(gains.max(), influence.max() / 4, 1e-9)
        axes.imshow(image, extent=(0, 1, 0, 1))
        shade = np.zeros((side, side, 4))
        shade[..., 3] = 0.8 * (1 - light.reshape(side, side))
        axes.imshow(shade, extent=(0, 1, 0, 1), interpolation="bilinear")
        axes.set_title(word)
    plt.show()
