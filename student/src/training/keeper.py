"""Decides where a run's model is saved, so that no run destroys an earlier one's."""

import itertools
import logging
import math
import shutil
from collections.abc import Callable
from typing import Any

from src.checkpoint import load_checkpoint, save_checkpoint, vocabulary_digest
from src.preprocessing.preprocess import CaptionTokenizer
from src.workspace import Workspace

log = logging.getLogger(__name__)

NOISE = 1e-4  # between two measurements of one model's loss


class Keeper:
    """A model takes the saved one's place only if it is as good, and that one is then set aside.

    `loss_of` validates a model as this run does, since another run's figure may not compare.
    """

    def __init__(
        self,
        workspace: Workspace,
        tokenizer: CaptionTokenizer,
        encoder: str,
        loss_of: Callable[[Any], float],
    ) -> None:
        self.workspace, self.tokenizer, self.encoder = workspace, tokenizer, encoder
        self._has_earlier = workspace.model.exists()
        self.loss_to_beat = self._earlier_loss(loss_of) if self._has_earlier else math.inf

    def _earlier_loss(self, loss_of: Callable[[Any], float]) -> float:
        """Infinite for a model of other words, features or layers."""
        try:
            model, tokenizer, encoder = load_checkpoint(self.workspace)
            same_words = vocabulary_digest(tokenizer) == vocabulary_digest(self.tokenizer)
            loss = loss_of(model) if same_words and encoder == self.encoder else math.inf
        except Exception as error:  # your layers may have changed in any way since
            log.info("The saved model cannot be compared with this run's: %.200s", error)
            return math.inf
        return loss if math.isfinite(loss) else math.inf

    def place_for(self, loss: float) -> Workspace:
        is_as_good = loss <= self.loss_to_beat + NOISE
        return self.workspace if is_as_good else self.workspace.beside("trial")

    def save(self, model: Any, loss: float) -> None:
        place = self.place_for(loss)
        if place == self.workspace and self._has_earlier:
            self._set_aside()
        save_checkpoint(model, self.tokenizer, self.encoder, place)

    def _set_aside(self) -> None:
        places = (self.workspace.beside(f"earlier_{number}") for number in itertools.count(1))
        folder = next(place.model.parent for place in places if not place.model.exists())
        folder.mkdir(exist_ok=True)
        for path in (self.workspace.vocabulary, self.workspace.model):
            if path.exists():
                shutil.copy(path, folder)
        self._has_earlier = False
        log.info("The model that was saved before is kept in %s.", folder)
