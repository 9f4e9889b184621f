"""From a photograph's file to its features: reading it, and the frozen network that sees it."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from huggingface_hub import hf_hub_download
from PIL import Image, ImageOps
from safetensors import SafetensorError, safe_open

# uint8 pixels [batch, size, size, 3] -> {output's name: features [batch, ...]}
Encode = Callable[[np.ndarray], Mapping[str, np.ndarray]]


@dataclass(frozen=True)
class Encoder:
    """A frozen network, described without loading it."""

    name: str  # stored with the features: other weights need another name
    image_size: int
    shapes: Mapping[str, tuple[int, ...]]  # of each output for one image; the first is the default
    load: Callable[[], Encode]  # called only when there is work to do, as it may download weights
    batch_size: int = 8


class Network(NamedTuple):
    model: str  # on the Hugging Face hub
    file: str
    digest: str  # so that a local copy of that file is known as the same encoder
    prefix: str  # of the weights that it needs
    shapes: Mapping[str, tuple[int, ...]]


NETWORKS = {
    "resnet50": Network(
        "timm/resnet50.a1_in1k", "model.safetensors", "773525d5821d", "", {"grid": (49, 2048)}
    ),
    "clip": Network(
        "timm/vit_base_patch32_clip_224.openai",
        "open_clip_model.safetensors",
        "e6d1bd7789aa",
        "visual.",
        {"grid": (49, 768), "fc2": (768,)},
    ),
}


def pretrained_encoder(kind: str, weights: str | Path | None = None) -> Encoder:
    """Describe "resnet50" or "clip", with the hub's weights or those of a `.safetensors` file."""
    network = NETWORKS[kind]
    digest = hashlib.sha256(Path(weights).read_bytes()).hexdigest()[:12] if weights else None

    def load() -> Encode:
        from src.data.networks import compile_network  # late: a finished stage needs no TensorFlow

        path = weights or download_weights(network.model, network.file)
        try:
            with safe_open(path, "numpy") as stored:
                names = [name for name in stored.keys() if name.startswith(network.prefix)]  # noqa: SIM118
                values = {name: stored.get_tensor(name).astype(np.float32) for name in names}
            return compile_network(kind, values)
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise ValueError(
                f"{path} does not hold {kind}'s weights as {network.file} of {network.model} "
                f"does ({error!r:.200})"
            ) from error

    name = network.model if digest in (None, network.digest) else f"{kind} with weights {digest}"
    return Encoder(name, 224, network.shapes, load)


def encoder_named(name: str, weights: Path | None = None) -> Encoder:
    """Return the encoder that some features or a model name, given any file that set-up had."""
    kinds = (kind for kind, network in NETWORKS.items() if name.split()[0] in (kind, network.model))
    if not (kind := next(kinds, None)):
        raise ValueError(f"no photograph can be encoded by {name}")
    encoder = pretrained_encoder(kind, weights)

    def refuse() -> Encode:
        raise ValueError(
            f"features of {name} are needed, and not of {encoder.name}: "
            "pass the same --weights as to set-up"
        )

    return encoder if encoder.name == name else replace(encoder, name=name, load=refuse)


def download_weights(model: str, file: str = "model.safetensors") -> Path:
    try:
        return Path(hf_hub_download(model, file))
    except OSError as error:
        raise OSError(
            f"could not download {model} from huggingface.co; a copy of its {file} "
            f"will do, as --weights FILE or as the encoder's argument ({error})"
        ) from error


class DamagedImageError(ValueError):
    """A file that cannot be read as an image."""


def load_image(path: str | Path, size: int = 224) -> np.ndarray:
    """Return upright RGB pixels, uint8 [size, size, 3]. The image is squeezed, never cropped."""
    try:
        with Image.open(path) as stored:
            stored.draft(None, (size, size))  # a large JPEG decodes much faster at a smaller scale
            image = _to_rgb(ImageOps.exif_transpose(stored))
            return np.asarray(image.resize((size, size), Image.Resampling.BICUBIC))
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise DamagedImageError(f"{path} cannot be read as an image: {error}") from error


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
