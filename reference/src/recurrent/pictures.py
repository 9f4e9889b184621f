"""The notebook's figures."""

import math
import textwrap
from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from src.data.encoders import load_image
from src.recurrent.data import Split

COLUMNS = 5


def photograph(split: Split, image: int) -> np.ndarray:
    """Return an image as the encoder saw it: float [224, 224, 3], from 0 to 1."""
    return load_image(split.paths[image]).astype(np.float32) / 255


def gallery(pictures: Sequence[np.ndarray], titles: Sequence[str], heading: str = "") -> Figure:
    """Draw pictures in rows, each under its title."""
    rows = math.ceil(len(pictures) / COLUMNS)
    wrapped = ["\n".join(textwrap.fill(line, 30) for line in t.splitlines()) for t in titles]
    height = 2.4 + 0.17 * max(title.count("\n") + 1 for title in wrapped)
    figure = plt.figure(figsize=(2.4 * COLUMNS, height * rows + 0.4), layout="constrained")
    figure.suptitle(heading)
    for place, (picture, title) in enumerate(zip(pictures, wrapped, strict=True), start=1):
        axes = figure.add_subplot(rows, COLUMNS, place)
        axes.imshow(np.clip(picture, 0, 1))
        axes.set_title(title, fontsize=9)
        axes.set_axis_off()
    return figure
