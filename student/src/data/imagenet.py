"""What networks that were trained on ImageNet have in common."""

from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
STD = np.array([0.229, 0.224, 0.225], np.float32) * 255


def download_weights(model: str) -> Path:
    try:
        return Path(hf_hub_download(model, "model.safetensors"))
    except OSError as error:
        raise OSError(
            f"could not download {model} from huggingface.co; a copy of its model.safetensors "
            f"will do, as --weights FILE or as the encoder's argument ({error})"
        ) from error
