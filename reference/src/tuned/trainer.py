"""The trainer for photographs: plain.py's loop, with less padding, more noise and any devices."""

import math
import os
import statistics
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from src.checkpoint import save_checkpoint
from src.data.data_loader import Dataset, Features
from src.preprocessing.preprocess import CaptionTokenizer
from src.training.plain import PAD, UNK, Examples, teacher_forcing
from src.training.run import Run, Settings
from src.tuned.learner import Batch, Learner, Part
from src.workspace import Workspace

# An image's shorter and its longer captions are cut to the first of these pairs of lengths that
# fits them. TensorFlow compiles the model once for each pair, so that layers may use `x.shape`.
LENGTHS = ((10, 13), (11, 15), (12, 17), (14, 19), (15, 22), (18, 27))


def choose_strategy() -> tf.distribute.Strategy:
    """Call this before any other TensorFlow operation. `TF_CONFIG` describes a cluster."""
    for gpu in tf.config.list_physical_devices("GPU"):
        tf.config.experimental.set_memory_growth(gpu, True)
    if "TF_CONFIG" in os.environ:
        return tf.distribute.MultiWorkerMirroredStrategy()
    if len(tf.config.list_logical_devices("GPU")) > 1:
        return tf.distribute.MirroredStrategy()
    return tf.distribute.get_strategy()  # the GPU if there is one, else the CPU


class ImageBatches:
    """Batches of `size` images each, whose captions are of similar lengths."""

    def __init__(self, examples: Examples, features: Features, size: int) -> None:
        self.features, self.size = features, size
        rows: dict[str, list[np.ndarray]] = {}
        for name, tokens in zip(examples.images, examples.tokens, strict=True):
            rows.setdefault(name, []).append(tokens)

        # Every group has the usual number of captions, the shortest first. An image with more of
        # them makes several groups, and missing ones are all padding.
        usual, longest = statistics.median_high(map(len, rows.values())), examples.tokens.shape[1]
        groups = [
            (name, captions[start : start + usual])
            for name, captions in rows.items()
            for start in range(0, len(captions), usual)
        ]
        self.names = [name for name, _ in groups]
        self.tokens = np.full((len(groups), usual, longest), PAD, np.int32)
        for tokens, (_, captions) in zip(self.tokens, groups, strict=True):
            tokens[-len(captions) :] = sorted(captions, key=np.count_nonzero)

        self.parts = np.array_split(range(usual), min(2, usual))
        needed = (self.tokens != PAD).sum(axis=-1)[:, [part[-1] for part in self.parts]] - 1
        allowed = np.minimum([*LENGTHS, (longest, longest)], longest - 1)
        self.lengths = allowed[:, -len(self.parts) :]
        self.kinds = (needed[:, None] <= self.lengths).all(axis=-1).argmax(axis=1)

    def __len__(self) -> int:
        return math.ceil(len(self.names) / self.size)

    def shuffled(self, rng: np.random.Generator) -> Iterator[Batch]:
        """Yield one epoch, in which each caption comes once."""
        order = rng.permutation(len(self.names))
        order = order[np.argsort(self.kinds[order], kind="stable")]
        for start in rng.permutation(len(self)) * self.size:
            yield self._batch(order[start : start + self.size])

    def _batch(self, rows: np.ndarray) -> Batch:
        filled = np.resize(rows, self.size)  # the last batch is filled up with repeats...
        tokens = self.tokens[filled]
        tokens[len(rows) :] = PAD  # ...which count for nothing
        cuts = zip(self.parts, self.lengths[self.kinds[rows].max()], strict=True)
        parts = [teacher_forcing(tokens[:, part, : length + 1]) for part, length in cuts]
        features = self.features.stack([self.names[row] for row in filled])
        return Batch(features, [Part(*map(np.asarray, part)) for part in parts])


def add_noise(batch: Batch, settings: Settings, rng: np.random.Generator) -> Batch:
    """Hide regions, which also makes a step cheaper, and words, so that none can be leant on."""
    images, regions, _ = batch.features.shape
    count = max(1, round(regions * (1 - settings.region_dropout)))
    kept = rng.random((images, regions)).argsort(axis=1)[:, :count]

    def hide_words(part: Part) -> Part:
        hidden = rng.random(part.inputs.shape) < settings.word_dropout
        hidden[..., 0] = False  # START stays
        return part._replace(inputs=np.where(hidden, np.int32(UNK), part.inputs))

    return Batch(batch.features[np.arange(images)[:, None], kept], [*map(hide_words, batch.parts)])


class Trainer:
    def __init__(
        self,
        dataset: Dataset,
        workspace: Workspace,
        settings: Settings,
        strategy: tf.distribute.Strategy | None = None,
    ) -> None:
        self.workspace, self.settings, self.features = workspace, settings, dataset.features
        self.strategy = strategy or tf.distribute.get_strategy()
        keras.utils.set_random_seed(settings.seed)
        self.tokenizer = CaptionTokenizer(settings.max_vocab_size, settings.min_word_freq)
        self.tokenizer.fit(dataset.train)

        replicas = self.strategy.num_replicas_in_sync
        size = replicas * math.ceil(settings.batch_size / replicas)
        self.batches, self.dev = (
            ImageBatches(Examples(split, self.tokenizer, settings), self.features, size)
            for split in (dataset.train, dataset.dev)
        )
        steps, words = settings.epochs * len(self.batches), self.tokenizer.vocab_size
        self.learner = Learner(settings, words, self.features, steps, self.strategy)

    def train(self, restart: bool = False) -> Run:
        """Run the epochs that remain, or stop early once the validation loss stops falling."""
        learner, encoder = self.learner, self.features.encoder
        writes = self.strategy.extended.should_checkpoint
        run = Run(self.workspace, self.settings, self.tokenizer, encoder, self.loss_of, writes)
        run.resume(learner.model, learner.optimizer, restart, learner.average)
        if abs(self._agreed(len(run.val_loss)) - len(run.val_loss)) > 1e-3:
            state = self.workspace.training_state
            raise ValueError(f"to resume, every machine needs the same {state}")

        for epoch in run.epochs():
            run.record(self.train_epoch(epoch, run), self._agreed(self.loss_of(learner.average)))
            if run.best_epoch == epoch and run.writes:
                save_checkpoint(learner.average, self.tokenizer, encoder, run.place_for_model())
        return run

    def train_epoch(self, epoch: int, run: Run) -> float:
        """Learn from every training caption once, and return the mean loss."""
        rng = np.random.default_rng([self.settings.seed, epoch])  # the same after a resume
        batches = run.progress(self.batches.shuffled(rng), len(self.batches))
        step = self.learner.train_step
        return statistics.fmean(step(add_noise(batch, self.settings, rng)) for batch in batches)

    def loss_of(self, model: Any) -> float:
        return self.learner.validation_loss(self.dev.shuffled(np.random.default_rng(0)), model)

    def _agreed(self, value: float) -> float:
        """Give every machine the same number, so that all of them take the same decisions."""
        spread = self.strategy.experimental_distribute_values_from_function
        values = spread(lambda _: tf.constant(float(value)))
        return float(self.strategy.reduce("MEAN", values, axis=None))
