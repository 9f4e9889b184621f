"""The demo's data set: drawings of two coloured shapes, and captions that say where they are.

No two scenes show the same thing, so a right caption for a test scene cannot be a remembered one.
"""

import itertools
import random
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from src.data.encoders import Encoder
from src.workspace import atomic_write

GRID, CELL = 7, 16  # as many regions as ResNet50 gives, of 16 x 16 pixels each
COLOURS = {
    "red": (230, 40, 40),
    "green": (40, 200, 60),
    "blue": (50, 80, 240),
    "yellow": (240, 220, 40),
    "purple": (190, 50, 220),
    "white": (245, 245, 245),
}
SHAPES = ("ring", "square", "triangle", "cross")
RELATIONS = {"above": "below", "left of": "right of"}  # each with its opposite


def draw_scenes(folder: Path, count: int | None = None) -> None:
    """Write `images/` and `captions.txt` in `folder`: `count` scenes, or all 1,104.

    Each scene has two captions, one that starts from each shape, and no other caption is right.
    """
    rng = random.Random(0)
    things = list(itertools.product(COLOURS, SHAPES))
    scenes = list(itertools.product(itertools.permutations(things, 2), RELATIONS))
    rng.shuffle(scenes)

    (folder / "images").mkdir(parents=True, exist_ok=True)
    rows = ["image,caption"]
    for number, ((first, second), relation) in enumerate(scenes[:count]):
        near, far, across = rng.randrange(2), rng.randrange(GRID - 2, GRID), rng.randrange(2, 5)
        cells = [
            (across, along) if relation == "above" else (along, across) for along in (near, far)
        ]
        image = Image.new("RGB", (GRID * CELL, GRID * CELL))
        for (colour, shape), (column, row) in zip((first, second), cells, strict=True):
            tint = tuple(level + rng.randint(-10, 10) for level in COLOURS[colour])
            _draw_shape(ImageDraw.Draw(image), shape, tint, column * CELL, row * CELL)
        name = f"scene_{number:04}.png"
        image.save(folder / "images" / name)
        rows.append(f"{name},a {' '.join(first)} {relation} a {' '.join(second)}")
        rows.append(f"{name},a {' '.join(second)} {RELATIONS[relation]} a {' '.join(first)}")
    with atomic_write(folder / "captions.txt") as draft:  # last, so that it marks a whole set
        draft.write_text("\n".join(rows) + "\n", encoding="utf-8")


def _draw_shape(
    pen: ImageDraw.ImageDraw, shape: str, colour: tuple[int, ...], left: int, top: int
) -> None:
    right, bottom = left + CELL - 1, top + CELL - 1
    if shape == "ring":
        pen.ellipse((left, top, right, bottom), outline=colour, width=3)
    elif shape == "square":
        pen.rectangle((left, top, right, bottom), fill=colour)
    elif shape == "triangle":
        pen.polygon([(left, bottom), (right, bottom), ((left + right) / 2, top)], fill=colour)
    else:
        pen.line((left, top, right, bottom), fill=colour, width=3)
        pen.line((left, bottom, right, top), fill=colour, width=3)


def _encode_patches(pixels: np.ndarray) -> dict[str, np.ndarray]:
    """Describe each region by 4 x 4 mean colours, then its row and its column, one-hot."""
    batch, block = len(pixels), CELL // 4
    blocks = pixels.reshape(batch, GRID, 4, block, GRID, 4, block, 3).mean(axis=(3, 6)) / 255
    patches = blocks.transpose(0, 1, 3, 2, 4, 5).reshape(batch, GRID * GRID, 48)
    rows, columns = np.divmod(np.arange(GRID * GRID), GRID)
    places = np.hstack([np.eye(GRID)[rows], np.eye(GRID)[columns]])
    drawn = patches.any(axis=-1, keepdims=True)
    return {"grid": np.concatenate([patches, drawn * places], axis=-1)}


PATCH_ENCODER = Encoder(
    name="patches",
    image_size=GRID * CELL,
    shapes={"grid": (GRID * GRID, 48 + 2 * GRID)},
    load=lambda: _encode_patches,
    batch_size=128,
)
