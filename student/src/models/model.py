"""Tasks 2.1 and 2.2: the whole captioner, from image features and a caption to logits."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any

if __name__ == "__main__":  # so that `python FILE` finds `src`, and TensorFlow logs nothing
    sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

import keras
import numpy as np
import tensorflow as tf

from src.eager import eagerly
from src.models.decoder import CaptionDecoder


@keras.utils.register_keras_serializable("captionlab")
class ImageCaptioningModel(keras.Model):
    """Projects an image's features to the decoder's width, and decodes a caption against them."""

    def __init__(
        self,
        vocab_size: int,
        embed_size: int = 128,
        num_heads: int = 4,
        num_layers: int = 2,
        ff_dim: int = 256,
        image_feature_dim: int = 2048,
        max_length: int = 40,
        dropout_rate: float = 0.1,
        **kwargs: Any,
    ) -> None:
        """Task 2.1: set `self.image_projection`, a `keras.Sequential` of three layers.

        In this order: a `Dense` layer to `embed_size`, with its bias and no activation; dropout
        at `dropout_rate`; a `LayerNormalization`, with any epsilon from 1e-6 to 1e-3.
        It maps [batch, regions, image_feature_dim] to [batch, regions, embed_size].
        """
        super().__init__(**kwargs)
        self.vocab_size = vocab_size
        self.embed_size = embed_size
        self.num_heads = num_heads
        self.num_layers = num_layers
        self.ff_dim = ff_dim
        self.image_feature_dim = image_feature_dim
        self.max_length = max_length
        self.dropout_rate = dropout_rate
        self.decoder = CaptionDecoder(
            vocab_size, embed_size, num_heads, num_layers, ff_dim, max_length, dropout_rate
        )
        raise NotImplementedError("Task 2.1")

    def call(self, inputs: tuple[tf.Tensor, tf.Tensor], training: bool = False) -> tf.Tensor:
        """Task 2.2: project the image's features, and hand them to `self.decoder` with the tokens.

        inputs:  (image_features [batch, regions, image_feature_dim], tokens [batch, length])
        returns: the decoder's logits [batch, length, vocab_size]

        Both parts hold dropout, which must act in training and only then.
        """
        raise NotImplementedError("Task 2.2")

    def get_config(self) -> dict[str, Any]:
        """Keras saves these in a .keras file, and passes them to `__init__` to load it."""
        return {
            "vocab_size": self.vocab_size,
            "embed_size": self.embed_size,
            "num_heads": self.num_heads,
            "num_layers": self.num_layers,
            "ff_dim": self.ff_dim,
            "image_feature_dim": self.image_feature_dim,
            "max_length": self.max_length,
            "dropout_rate": self.dropout_rate,
        }

    def get_build_config(self) -> dict[str, Any]:
        return {"regions": 49}

    def build_from_config(self, config: dict[str, Any]) -> None:
        """Run once, so that there are weights for Keras to load the saved values into."""
        features = tf.zeros((1, config["regions"], self.image_feature_dim))
        with eagerly():
            self((features, tf.ones((1, 2), tf.int32)))


def print_model_summary(model: ImageCaptioningModel, regions: int = 49) -> None:
    """Run the model once, which makes its weights, and print its layers and their sizes."""
    model.build_from_config({"regions": regions})
    model.summary()
