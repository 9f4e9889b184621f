"""Steps 1.1 and 2.1: VGG-16 without its classifier, frozen, with ImageNet's weights."""

from collections.abc import Mapping
from pathlib import Path

import tensorflow as tf
from safetensors.numpy import load_file

from src.data.encoders import Encode, Encoder, download_weights
from src.data.networks import IMAGENET_MEAN, IMAGENET_STD, standardise

HUB_MODEL = "timm/vgg16.tv_in1k"
BLOCKS = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))  # PyTorch's layer numbers


def vgg16(weights: Mapping[str, tf.Tensor], pixels: tf.Tensor) -> dict[str, tf.Tensor]:
    """Map uint8 [batch, 224, 224, 3] to "fc2" [batch, 4096] and "grid" [batch, 49, 512]."""
    x = standardise(pixels, IMAGENET_MEAN, IMAGENET_STD)
    for block in BLOCKS:
        for layer in block:
            x = tf.nn.conv2d(x, weights[f"features.{layer}.weight"], 1, "SAME")
            x = tf.nn.relu(tf.nn.bias_add(x, weights[f"features.{layer}.bias"]))
        x = tf.nn.max_pool2d(x, 2, 2, "VALID")
    grid = tf.reshape(x, [len(x), -1, x.shape[-1]])

    x = tf.reshape(grid, [len(x), -1])
    for layer_name in ("pre_logits.fc1", "pre_logits.fc2"):
        kernel = tf.reshape(weights[f"{layer_name}.weight"], [x.shape[-1], -1])
        x = tf.nn.relu(x @ kernel + weights[f"{layer_name}.bias"])
    return {"fc2": x, "grid": grid}


def vgg16_encoder(weights_file: Path | None = None) -> Encoder:
    """Describe VGG-16, with weights from Hugging Face (530 MB) or from a copy of that file."""

    def load() -> Encode:
        stored = load_file(weights_file or download_weights(HUB_MODEL))
        if "pre_logits.fc2.weight" not in stored:
            raise ValueError(f"{weights_file} does not hold the weights of {HUB_MODEL}")
        # PyTorch keeps kernels as [out, in, row, column]; TensorFlow wants [row, column, in, out].
        weights = {
            name: tf.transpose(values, [2, 3, 1, 0]) if values.ndim == 4 else tf.constant(values)
            for name, values in stored.items()
        }
        return lambda pixels: vgg16(weights, pixels)

    return Encoder(HUB_MODEL, 224, {"fc2": (4096,), "grid": (49, 512)}, load)
