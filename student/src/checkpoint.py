"""Saving a trained model, and loading it with the vocabulary that it was trained on."""

import hashlib
import json
import zipfile
from typing import Any, NamedTuple

import keras
import numpy as np

from src.eager import eagerly
from src.models.model import ImageCaptioningModel
from src.preprocessing.preprocess import CaptionTokenizer
from src.workspace import Workspace, atomic_write

CHECKPOINT_FORMAT = 1
LABEL = "captionlab.json"  # inside the .keras file, which is a zip; Keras ignores it
# Keras trains the layers in a list of lists or tuples, but does not save them. So all the weights
# are stored a second time, in order.
ALL_WEIGHTS = "captionlab.npz"


class Checkpoint(NamedTuple):
    model: Any  # has `image_projection` and `decoder`
    tokenizer: CaptionTokenizer
    encoder: str  # the name of the encoder whose features the model understands

    def check_encoder(self, features: Any) -> None:
        """Refuse features of another encoder, which would give nonsense even if they fit."""
        if features.encoder != self.encoder:
            raise ValueError(
                f"the model was trained on features of {self.encoder}, but those in data/ are of "
                f"{features.encoder}: train again, or run set-up with the model's --encoder"
            )


def vocabulary_digest(tokenizer: CaptionTokenizer) -> str:
    words = [tokenizer.idx2word[index] for index in range(tokenizer.vocab_size)]
    return hashlib.sha256(" ".join(words).encode()).hexdigest()[:12]


def save_checkpoint(
    model: ImageCaptioningModel, tokenizer: CaptionTokenizer, encoder: str, workspace: Workspace
) -> None:
    label = {"format": CHECKPOINT_FORMAT, "encoder": encoder, "words": vocabulary_digest(tokenizer)}
    with atomic_write(workspace.vocabulary) as draft:
        tokenizer.save(draft)
    with atomic_write(workspace.model) as draft:
        model.save(str(draft))
        with zipfile.ZipFile(draft, "a") as archive:
            archive.writestr(LABEL, json.dumps(label))
            with archive.open(ALL_WEIGHTS, "w") as stream:
                np.savez(stream, *model.get_weights())


@eagerly()
def load_checkpoint(workspace: Workspace) -> Checkpoint:
    path = workspace.model
    if not path.exists():
        raise FileNotFoundError(
            f"{path} does not exist: train a model first, or pass --demo for the demo's"
        )
    try:
        with zipfile.ZipFile(path) as archive:
            label = json.loads(archive.read(LABEL))
            has_all = ALL_WEIGHTS in archive.namelist()
            weights = [*np.load(archive.open(ALL_WEIGHTS)).values()] if has_all else []
    except (zipfile.BadZipFile, KeyError) as error:
        raise ValueError(f"{path} is damaged, or was not written by train.py") from error
    if label["format"] != CHECKPOINT_FORMAT:
        raise ValueError(f"{path} is not a checkpoint of format {CHECKPOINT_FORMAT}: train again")
    tokenizer = CaptionTokenizer.load(workspace.vocabulary)
    if vocabulary_digest(tokenizer) != label["words"]:
        raise ValueError(f"{path} was trained with another vocabulary than {workspace.vocabulary}")
    model = keras.models.load_model(str(path))
    if weights and {w.tobytes() for w in weights} != {w.tobytes() for w in model.get_weights()}:
        model.set_weights(weights)
    return Checkpoint(model, tokenizer, label["encoder"])
