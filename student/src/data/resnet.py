"""ResNet50 without its classifier, as a frozen function from pixels to a 7 x 7 grid of features."""

from collections.abc import Callable, Mapping

import numpy as np
import tensorflow as tf

from src.data.imagenet import MEAN, STD

BLOCKS_PER_STAGE = (3, 4, 6, 3)


def resnet50(weights: Mapping[str, np.ndarray], pixels: tf.Tensor) -> tf.Tensor:
    """Map uint8 [batch, 224, 224, 3] to float32 [batch, 49, 2048]. Weights have PyTorch's names."""

    def convolve(x: tf.Tensor, conv: str, norm: str, stride: int = 1) -> tf.Tensor:
        # A frozen batch norm is a scale and a shift, so it folds into the convolution before it.
        scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        shift = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale
        kernel = weights[f"{conv}.weight"].transpose(2, 3, 1, 0) * scale
        margin = [len(kernel) // 2] * 2
        padding = "SAME" if stride == 1 or len(kernel) == 1 else [[0, 0], margin, margin, [0, 0]]
        x = tf.nn.conv2d(x, kernel.astype(np.float32), stride, padding)
        return tf.nn.bias_add(x, shift.astype(np.float32))

    x = (tf.cast(pixels, tf.float32) - MEAN) / STD
    x = tf.nn.relu(convolve(x, "conv1", "bn1", stride=2))
    x = tf.nn.max_pool2d(tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]]), 3, 2, "VALID")
    for stage, blocks in enumerate(BLOCKS_PER_STAGE, start=1):
        for block in range(blocks):
            name = f"layer{stage}.{block}"
            stride = 2 if block == 0 and stage > 1 else 1
            y = tf.nn.relu(convolve(x, f"{name}.conv1", f"{name}.bn1"))
            y = tf.nn.relu(convolve(y, f"{name}.conv2", f"{name}.bn2", stride))
            y = convolve(y, f"{name}.conv3", f"{name}.bn3")
            if block == 0:
                x = convolve(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
            x = tf.nn.relu(y + x)
    return tf.reshape(x, [-1, 49, 2048])


def compile_resnet50(weights: Mapping[str, np.ndarray]) -> Callable[[np.ndarray], np.ndarray]:
    pixels = tf.TensorSpec([None, 224, 224, 3], tf.uint8)
    graph = tf.function(lambda x: resnet50(weights, x)).get_concrete_function(pixels)
    return lambda batch: graph(tf.constant(batch)).numpy()
