"""The training loop: epochs, validation, early stopping and checkpoints."""

import logging
import math
from dataclasses import asdict

import keras
import numpy as np
import tensorflow as tf
from tqdm import tqdm

from src.checkpoint import vocabulary_digest
from src.data.captioned import Captions
from src.data.data_loader import CaptionBatches, Dataset, sample_images
from src.models.model import ImageCaptioningModel
from src.preprocessing.preprocess import CaptionTokenizer
from src.training.devices import mean_over_replicas
from src.training.history import History
from src.training.keeper import Keeper
from src.training.learner import Learner
from src.training.noise import add_noise
from src.training.settings import Settings
from src.training.state import restore_state, save_state
from src.workspace import Workspace

log = logging.getLogger(__name__)


class Trainer:
    """Trains a model on `dataset`, and keeps the best one in `workspace`.

    If that holds a better one already, `saved_in` says where this run's went.
    """

    def __init__(
        self,
        dataset: Dataset,
        workspace: Workspace,
        settings: Settings,
        strategy: tf.distribute.Strategy | None = None,
    ) -> None:
        self.dataset = dataset
        self.workspace = self.saved_in = workspace
        self.settings = settings
        self.strategy = strategy or tf.distribute.get_strategy()
        self.is_chief = self.strategy.extended.should_checkpoint  # of several machines, one writes

        keras.utils.set_random_seed(settings.seed)
        self.tokenizer = CaptionTokenizer(settings.max_vocab_size, settings.min_word_freq)
        self.tokenizer.fit(dataset.train)
        self.train_batches = self._batches(dataset.train)
        self.val_batches = self._batches(dataset.dev)
        steps = settings.epochs * len(self.train_batches)
        self.learner = Learner(
            settings, self.tokenizer, dataset.features.shape, steps, self.strategy
        )

    def _batches(self, captions: Captions) -> CaptionBatches:
        replicas = self.strategy.num_replicas_in_sync
        return CaptionBatches(
            self.dataset.features,
            sample_images(captions, self.settings.sample_ratio, self.settings.seed),
            self.tokenizer,
            batch_size=replicas * math.ceil(self.settings.batch_size / replicas),
            max_length=self.settings.max_length,
        )

    def train(self, restart: bool = False) -> History:
        """Run the epochs that remain, or stop early once the validation loss stops falling."""
        settings, workspace, encoder = self.settings, self.workspace, self.dataset.features.encoder
        run = asdict(settings) | {"encoder": encoder, "words": vocabulary_digest(self.tokenizer)}
        history = restore_state(workspace.training_state, run, self.learner.variables, restart)
        if not math.isclose(
            mean_over_replicas(self.strategy, float(history.epochs)), history.epochs, abs_tol=1e-3
        ):
            raise ValueError(f"to resume, every machine needs the same {workspace.training_state}")
        keeper = Keeper(workspace, self.tokenizer, encoder, self._loss_of)

        while history.epochs < settings.epochs and history.epochs_no_improve < settings.patience:
            epoch = history.epochs + 1
            train_loss, val_loss = self.train_epoch(epoch), self.validate()
            history.train_loss.append(train_loss)
            history.val_loss.append(val_loss)
            is_best = history.best_epoch == epoch
            if self.is_chief:
                if is_best:
                    keeper.save(self.learner.average, val_loss)
                save_state(workspace.training_state, run, history, self.learner.variables)
                history.plot(keeper.place_for(min(history.val_loss)).loss_plot)
            report = (
                f"Epoch {epoch}: training loss {train_loss:.3f}, validation loss {val_loss:.3f}"
            )
            log.info("%s%s", report, ", the best so far" if is_best else "")

        if history.epochs < settings.epochs:
            log.info("Stopped early: the last %d epochs were no better.", settings.patience)
        self.saved_in = keeper.place_for(min(history.val_loss))
        if self.is_chief:
            workspace.training_state.unlink()  # the run is over, so the next one starts afresh
        return history

    def train_epoch(self, epoch: int) -> float:
        """Learn from every training caption once, and return the mean loss."""
        rng = np.random.default_rng([self.settings.seed, epoch])  # the same after a resume
        unknown = self.tokenizer.word2idx[self.tokenizer.UNK_TOKEN]
        progress = tqdm(
            self.train_batches.shuffled(rng),
            desc=f"Epoch {epoch}/{self.settings.epochs}",
            total=len(self.train_batches),
            leave=False,
            disable=not self.is_chief,
        )
        total = 0.0
        for step, batch in enumerate(progress, start=1):
            total += self.learner.train_step(add_noise(batch, self.settings, unknown, rng))
            if not math.isfinite(total):
                raise FloatingPointError(f"the loss is {total}: try a lower LEARNING_RATE")
            progress.set_postfix(loss=f"{total / step:.3f}", refresh=False)
        return total / len(self.train_batches)

    def validate(self) -> float:
        return mean_over_replicas(self.strategy, self._loss_of(self.learner.average))

    def _loss_of(self, model: ImageCaptioningModel) -> float:
        return self.learner.validation_loss(
            self.val_batches.shuffled(np.random.default_rng(0)), model
        )
