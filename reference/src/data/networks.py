"""The two image networks, frozen, as functions of their weights, which have PyTorch's names.

Each maps uint8 pixels [batch, 224, 224, 3] to a "grid" of features for 7 x 7 regions.
"""

from collections.abc import Callable, Mapping

import numpy as np
import tensorflow as tf

Weights = Mapping[str, np.ndarray]

# Of red, green and blue, in the images that each network was trained on.
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
CLIP_MEAN, CLIP_STD = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)
RESNET_BLOCKS = (3, 4, 6, 3)
CLIP_HEADS, CLIP_PATCH = 12, 32


def standardise(pixels: tf.Tensor, mean: tuple[float, ...], std: tuple[float, ...]) -> tf.Tensor:
    return (tf.cast(pixels, tf.float32) / 255 - mean) / std


def resnet50(weights: Weights, pixels: tf.Tensor) -> dict[str, tf.Tensor]:
    """ResNet50 without its classifier: "grid" is [batch, 49, 2048]."""

    def convolve(x: tf.Tensor, conv: str, norm: str, stride: int = 1) -> tf.Tensor:
        # A frozen batch norm is a scale and a shift, so it folds into the convolution before it.
        scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        shift = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale
        kernel = weights[f"{conv}.weight"].transpose(2, 3, 1, 0) * scale
        margin = [len(kernel) // 2] * 2
        padding = "SAME" if stride == 1 or len(kernel) == 1 else [[0, 0], margin, margin, [0, 0]]
        x = tf.nn.conv2d(x, kernel.astype(np.float32), stride, padding)
        return tf.nn.bias_add(x, shift.astype(np.float32))

    x = standardise(pixels, IMAGENET_MEAN, IMAGENET_STD)
    x = tf.nn.relu(convolve(x, "conv1", "bn1", stride=2))
    x = tf.nn.max_pool2d(tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]]), 3, 2, "VALID")
    for stage, blocks in enumerate(RESNET_BLOCKS, start=1):
        for block in range(blocks):
            name = f"layer{stage}.{block}"
            stride = 2 if block == 0 and stage > 1 else 1
            y = tf.nn.relu(convolve(x, f"{name}.conv1", f"{name}.bn1"))
            y = tf.nn.relu(convolve(y, f"{name}.conv2", f"{name}.bn2", stride))
            y = convolve(y, f"{name}.conv3", f"{name}.bn3")
            if block == 0:
                x = convolve(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
            x = tf.nn.relu(y + x)
    return {"grid": tf.reshape(x, [-1, 49, 2048])}


def clip(weights: Weights, pixels: tf.Tensor) -> dict[str, tf.Tensor]:
    """CLIP's ViT-B/32: a Transformer over 49 patches, and one more token for the whole image.

    "grid" is [batch, 49, 768]. "fc2" is [batch, 768], and takes the place of VGG-16's.
    """
    with tf.init_scope():  # as constants inside the graph, they would be copied a dozen times
        held = {name: tf.constant(weights[name]) for name in weights if ".resblocks." in name}

    def dense(x: tf.Tensor, name: str) -> tf.Tensor:
        # With `bias_add`, TensorFlow would choose a fused kernel that is half as fast on a CPU.
        return tf.matmul(x, held[f"{name}weight"], transpose_b=True) + held[f"{name}bias"][None]

    def norm(x: tf.Tensor, name: str) -> tf.Tensor:
        centred = x - tf.reduce_mean(x, -1, keepdims=True)
        scale = tf.math.rsqrt(tf.reduce_mean(tf.square(centred), -1, keepdims=True) + 1e-5)
        return centred * scale * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def attend(x: tf.Tensor, name: str) -> tf.Tensor:
        fused = tf.reshape(dense(x, f"{name}.in_proj_"), [-1, tokens, 3, CLIP_HEADS, head_size])
        q, k, v = tf.unstack(tf.transpose(fused, [2, 0, 3, 1, 4]))  # [batch, heads, tokens, size]
        mixed = tf.nn.softmax(tf.matmul(q, k, transpose_b=True) / head_size**0.5) @ v
        return dense(
            tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), [-1, width]), f"{name}.out_proj."
        )

    tokens, width = weights["visual.positional_embedding"].shape
    head_size = width // CLIP_HEADS
    kernel = weights["visual.conv1.weight"].transpose(2, 3, 1, 0)
    patches = tf.nn.conv2d(standardise(pixels, CLIP_MEAN, CLIP_STD), kernel, CLIP_PATCH, "VALID")
    whole = tf.broadcast_to(weights["visual.class_embedding"], [tf.shape(pixels)[0], 1, width])
    x = tf.concat([whole, tf.reshape(patches, [-1, 49, width])], axis=1)
    x = norm(x + weights["visual.positional_embedding"], "visual.ln_pre")
    x = tf.reshape(x, [-1, width])  # a row for each token of each image
    for block in range(sum(name.endswith("ln_1.bias") for name in held)):
        name = f"visual.transformer.resblocks.{block}"
        x += attend(norm(x, f"{name}.ln_1"), f"{name}.attn")
        hidden = dense(norm(x, f"{name}.ln_2"), f"{name}.mlp.c_fc.")
        x += dense(hidden * tf.sigmoid(1.702 * hidden), f"{name}.mlp.c_proj.")  # OpenAI's GELU
    x = tf.reshape(norm(x, "visual.ln_post"), [-1, tokens, width])
    return {"grid": x[:, 1:], "fc2": x[:, 0]}


def compile_network(name: str, weights: Weights) -> Callable[[np.ndarray], dict[str, np.ndarray]]:
    network = {"resnet50": resnet50, "clip": clip}[name]
    pixels = tf.TensorSpec([None, 224, 224, 3], tf.uint8)
    graph = tf.function(lambda x: network(weights, x)).get_concrete_function(pixels)
    return lambda batch: {key: value.numpy() for key, value in graph(tf.constant(batch)).items()}
