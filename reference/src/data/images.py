"""Reading images as the encoders want them."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps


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
