"""A training run's settings, and its records: the losses, the best model, and where it stopped."""

import itertools
import json
import logging
import math
import shutil
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from tqdm import tqdm

from src import hyperparameters as hp
from src.checkpoint import load_checkpoint, vocabulary_digest
from src.preprocessing.preprocess import CaptionTokenizer
from src.workspace import Workspace, atomic_write, put_by

log = logging.getLogger(__name__)

STATE_FORMAT = 1
NOISE = 1e-4  # between two measurements of one model's loss


@dataclass(frozen=True)
class Settings:
    """hyperparameters.py gives the defaults, and explains them."""

    max_vocab_size: int = hp.MAX_VOCAB_SIZE
    min_word_freq: int = hp.MIN_WORD_FREQ
    max_length: int = hp.MAX_LENGTH
    embed_size: int = hp.EMBED_SIZE
    num_heads: int = hp.NUM_HEADS
    num_layers: int = hp.NUM_LAYERS
    ff_dim: int = hp.FF_DIM
    dropout_rate: float = hp.DROPOUT_RATE
    epochs: int = hp.EPOCHS
    patience: int = hp.PATIENCE
    sample_ratio: float = hp.SAMPLE_RATIO
    batch_size: int = hp.BATCH_SIZE
    learning_rate: float = hp.LEARNING_RATE
    seed: int = hp.SEED
    weight_decay: float = hp.WEIGHT_DECAY
    label_smoothing: float = hp.LABEL_SMOOTHING
    word_dropout: float = hp.WORD_DROPOUT
    region_dropout: float = hp.REGION_DROPOUT
    feature_dropout: float = hp.FEATURE_DROPOUT
    average_decay: float = hp.AVERAGE_DECAY
    mixed_precision: bool = False

    def __post_init__(self) -> None:
        for name in ("epochs", "patience", "batch_size"):
            if getattr(self, name) < 1:
                raise ValueError(f"{name} must be at least 1, not {getattr(self, name)}")
        if not 0 < self.sample_ratio <= 1:
            raise ValueError(f"sample_ratio must be above 0 and at most 1, not {self.sample_ratio}")
        if self.seed < 0:
            raise ValueError(f"seed must not be negative, as {self.seed} is")

    @property
    def model_sizes(self) -> dict[str, Any]:
        names = "embed_size num_heads num_layers ff_dim max_length dropout_rate".split()
        return {name: getattr(self, name) for name in names}


class Run:
    """Sees to it that a killed run can go on, and that no run destroys an earlier one's model.

    `loss_of` validates a model as this run does, since another run's figure may not compare.
    Of several machines, only one `writes`.
    """

    def __init__(
        self,
        workspace: Workspace,
        settings: Settings,
        tokenizer: CaptionTokenizer,
        encoder: str,
        loss_of: Callable[[Any], float],
        writes: bool = True,
    ) -> None:
        self.workspace, self.settings, self.writes = workspace, settings, writes
        self.train_loss: list[float] = []
        self.val_loss: list[float] = []
        words = vocabulary_digest(tokenizer)
        self._identity = asdict(settings) | {"encoder": encoder, "words": words}
        self._variables: list[Any] = []
        self._has_earlier = workspace.model.exists()
        self._loss_to_beat = self._earlier_loss(loss_of) if self._has_earlier else math.inf

    @property
    def best_epoch(self) -> int:
        """Counted from 1, and 0 before the first epoch."""
        return self.val_loss.index(min(self.val_loss)) + 1 if self.val_loss else 0

    @property
    def saved_in(self) -> Workspace:
        """This run's model takes the saved one's place only if it is as good."""
        is_as_good = min(self.val_loss) <= self._loss_to_beat + NOISE
        return self.workspace if is_as_good else self.workspace.beside("trial")

    def resume(self, model: Any, optimizer: Any, restart: bool, average: Any = None) -> None:
        """Go on from where a run with the same settings and data was stopped, if one was.

        Another stopped run is put by, until its own command comes again.
        """
        self._variables = [*model.variables, *(average or model).weights, *optimizer.variables]
        path = self.workspace.training_state
        header, values = _read(path)
        if header and header["run"] != self._identity:
            path.replace(_put_by(path, header["run"]))
            log.warning("A stopped run has other settings or data. Its own command will resume it.")
        if not path.exists() and _put_by(path, self._identity).exists():
            _put_by(path, self._identity).replace(path)
            header, values = _read(path)
        if restart or not header or header["run"] != self._identity:
            return
        same_shapes = [v.shape for v in values] == [tuple(v.shape) for v in self._variables]
        if header["format"] != STATE_FORMAT or not same_shapes:
            log.warning("Starting afresh: %s is from other layers.", path)
            return

        for variable, value in zip(self._variables, values, strict=True):
            variable.assign(value)
        self.train_loss, self.val_loss = (header["history"][k] for k in ("train_loss", "val_loss"))
        log.info("Resuming after epoch %d.", len(self.val_loss))

    def epochs(self) -> Iterator[int]:
        """Yield the epochs that remain, and store the run after each."""
        for epoch in range(len(self.val_loss) + 1, self.settings.epochs + 1):
            if epoch - self.best_epoch > self.settings.patience:
                log.info("Stopped early: %d epochs were no better.", self.settings.patience)
                break
            yield epoch
            if self.writes:
                self._store()
                self._plot()
            log.info(
                "Epoch %d: training loss %.3f, validation loss %.3f%s",
                *(epoch, self.train_loss[-1], self.val_loss[-1]),
                ", the best so far" * (epoch == self.best_epoch),
            )
        if self.writes:
            self.workspace.training_state.unlink()  # it is over, so the next run starts afresh

    def progress(self, batches: Iterable[Any], steps: int) -> Iterable[Any]:
        title = f"Epoch {len(self.val_loss) + 1}/{self.settings.epochs}"
        return tqdm(batches, title, steps, leave=False, disable=not self.writes)

    def record(self, train_loss: float, val_loss: float) -> None:
        if not math.isfinite(train_loss + val_loss):
            raise FloatingPointError(f"the loss is {train_loss + val_loss}: lower LEARNING_RATE")
        self.train_loss.append(train_loss)
        self.val_loss.append(val_loss)

    def place_for_model(self) -> Workspace:
        """Return where to save the model. Another run's model there is first copied aside."""
        if self._has_earlier and self.saved_in == self.workspace:
            places = (self.workspace.beside(f"earlier_{number}") for number in itertools.count(1))
            folder = next(place.model.parent for place in places if not place.model.exists())
            folder.mkdir(exist_ok=True)
            for path in (self.workspace.vocabulary, self.workspace.model):
                if path.exists():
                    shutil.copy(path, folder)
            self._has_earlier = False
            log.info("The model that was saved before is kept in %s.", folder)
        return self.saved_in

    def _earlier_loss(self, loss_of: Callable[[Any], float]) -> float:
        """Infinite for a model of other words, features or layers."""
        try:
            model, tokenizer, encoder = load_checkpoint(self.workspace)
            its = {"encoder": encoder, "words": vocabulary_digest(tokenizer)}
            loss = loss_of(model) if its.items() <= self._identity.items() else math.inf
        except Exception as error:  # your layers may have changed in any way since
            log.info("The saved model cannot be compared with this run's: %.200s", error)
            return math.inf
        return loss if math.isfinite(loss) else math.inf

    def _store(self) -> None:
        history = {"train_loss": self.train_loss, "val_loss": self.val_loss}
        header = json.dumps({"format": STATE_FORMAT, "run": self._identity, "history": history})
        with atomic_write(self.workspace.training_state) as draft:
            np.savez(draft, *(variable.numpy() for variable in self._variables), header=header)

    def _plot(self) -> None:
        figure = Figure(figsize=(6, 3.5), layout="constrained")
        axes = figure.subplots()
        epochs = range(1, len(self.val_loss) + 1)
        axes.plot(epochs, self.train_loss, marker=".", label="training (with any noise)")
        axes.plot(epochs, self.val_loss, marker=".", label="validation")
        axes.plot(self.best_epoch, min(self.val_loss), "ko", fillstyle="none", label="saved model")
        axes.set(xlabel="epoch", ylabel="loss per token")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend()
        with atomic_write(self.saved_in.loss_plot) as draft:
            figure.savefig(draft)


def _put_by(path: Path, run: dict[str, Any]) -> Path:
    return put_by(path, json.dumps(run, sort_keys=True))


def _read(path: Path) -> tuple[dict[str, Any], list[np.ndarray]]:
    try:
        with np.load(path) as stored:
            values = [stored[f"arr_{index}"] for index in range(len(stored) - 1)]
            return json.loads(stored["header"].item()), values
    except FileNotFoundError:
        return {}, []
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile):
        log.warning("Starting afresh: %s is damaged.", path)
        return {}, []
