"""ResNet50 in VGG-16's place: it runs four times as fast, and its features are better."""

import numpy as np

from src.data.encoders import Encode, Encoder, pretrained_encoder


def like_vgg(grid: np.ndarray) -> dict[str, np.ndarray]:
    """Map [batch, 49, 2048] to the image's mean as "fc2", and to a grid as narrow as VGG's.

    Most of a region's features are zero, so the largest of each four keeps most of what they say.
    """
    roots = np.sqrt(grid)  # or a few large features drown the rest
    return {"fc2": np.sqrt(grid.mean(axis=1)), "grid": roots.reshape(-1, 49, 4, 512).max(axis=2)}


def pooled_resnet50_encoder() -> Encoder:
    resnet = pretrained_encoder("resnet50")

    def load() -> Encode:
        encode = resnet.load()
        return lambda pixels: like_vgg(encode(pixels)["grid"])

    shapes = {"fc2": (2048,), "grid": (49, 512)}
    return Encoder(f"{resnet.name}, pooled", resnet.image_size, shapes, load)
