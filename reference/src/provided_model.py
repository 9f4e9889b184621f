"""Loads the model that the course's staff trained. It runs before you have written any layer."""

import json
from pathlib import Path

import tensorflow as tf

from src.checkpoint import CHECKPOINT_FORMAT, LABEL, Checkpoint
from src.preprocessing.preprocess import CaptionTokenizer


class ProvidedModel:
    """Two saved graphs, under the names of the two parts of an `ImageCaptioningModel`."""

    def __init__(self, folder: Path) -> None:
        self._graphs = tf.saved_model.load(str(folder))

    def image_projection(self, image_features: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self._graphs.project(image_features)

    def decoder(
        self, caption_tokens: tf.Tensor, encoder_output: tf.Tensor, training: bool = False
    ) -> tf.Tensor:
        return self._graphs.decode(tf.cast(caption_tokens, tf.int32), encoder_output)


def load_provided(folder: Path) -> Checkpoint:
    if not (folder / LABEL).exists():
        raise FileNotFoundError(
            f"{folder} holds no model: run `bash setup.sh --published PLACE` with your course's URL"
        )
    label = json.loads((folder / LABEL).read_bytes())
    if label["format"] != CHECKPOINT_FORMAT:
        raise ValueError(f"{folder} is not a checkpoint of format {CHECKPOINT_FORMAT}")
    tokenizer = CaptionTokenizer.load(folder / "vocab.json")
    return Checkpoint(ProvidedModel(folder), tokenizer, label["encoder"])
