"""Stands in for VGG-16 in the demo, where a region holds at most one plain shape."""

import numpy as np

from src.data.encoders import Encoder
from src.data.scenes import CELL, COLOURS, GRID

COPIES = 4  # of each colour's feature, so that dropout leaves some
REGION_SIZE = COPIES * len(COLOURS) + 16


def _encode(pixels: np.ndarray) -> dict[str, np.ndarray]:
    """A region is its colour and a 4 by 4 outline; "fc2" is what lies along each of the edges."""
    batch, block = len(pixels), CELL // 4
    cells = pixels.reshape(batch, GRID, CELL, GRID, CELL, 3).swapaxes(2, 3)
    gaps = np.abs(cells.max(axis=(3, 4))[..., None, :] - np.array([*COLOURS.values()]))
    colours = np.tile(gaps.max(axis=-1) < 20, COPIES)
    outlines = cells.any(axis=-1).reshape(batch, GRID, GRID, 4, block, 4, block).mean(axis=(4, 6))
    grid = np.concatenate([colours, outlines.reshape(batch, GRID, GRID, 16)], axis=-1)
    edges = [grid[:, :2], grid[:, -2:], grid[:, :, :2], grid[:, :, -2:]]
    return {
        "fc2": np.hstack([edge.sum(axis=(1, 2)) for edge in edges]),
        "grid": grid.reshape(batch, GRID * GRID, REGION_SIZE),
    }


SCENE_ENCODER = Encoder(
    name="colours and outlines",
    image_size=GRID * CELL,
    shapes={"fc2": (4 * REGION_SIZE,), "grid": (GRID * GRID, REGION_SIZE)},
    load=lambda: _encode,
    batch_size=128,
)
