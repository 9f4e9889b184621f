"""The assignment's encoder: ResNet50 with ImageNet weights, from the Hugging Face hub or a file."""

import hashlib
from pathlib import Path

from safetensors import SafetensorError
from safetensors.numpy import load_file

from src.data.encoder import Encode, Encoder
from src.data.imagenet import download_weights

HUB_MODEL = "timm/resnet50.a1_in1k"
HUB_MODEL_DIGEST = "773525d5821d"  # so that a local copy of it is known as the same encoder


def resnet50_encoder(weights: Path | None = None) -> Encoder:
    """`weights` is a ResNet50's `.safetensors` file, with timm's or torchvision's names."""
    digest = hashlib.sha256(weights.read_bytes()).hexdigest()[:12] if weights else HUB_MODEL_DIGEST
    return Encoder(
        name=HUB_MODEL if digest == HUB_MODEL_DIGEST else f"resnet50 with weights {digest}",
        image_size=224,
        shapes={"grid": (49, 2048)},
        load=lambda: _load(weights or download_weights(HUB_MODEL)),
    )


def _load(weights: Path) -> Encode:
    from src.data.resnet import compile_resnet50  # late: a finished stage needs no TensorFlow

    try:
        network = compile_resnet50(load_file(weights))
    except (SafetensorError, KeyError) as error:
        raise ValueError(f"{weights} is not a ResNet50 in safetensors form ({error!r})") from error
    return lambda pixels: {"grid": network(pixels)}
