"""The losses of a run, epoch by epoch."""

from dataclasses import dataclass, field
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from src.files import atomic_write


@dataclass
class History:
    train_loss: list[float] = field(default_factory=list)
    val_loss: list[float] = field(default_factory=list)

    @property
    def epochs(self) -> int:
        return len(self.val_loss)

    @property
    def best_epoch(self) -> int:
        """Counted from 1, and 0 before the first epoch."""
        return self.val_loss.index(min(self.val_loss)) + 1 if self.val_loss else 0

    @property
    def epochs_no_improve(self) -> int:
        return self.epochs - self.best_epoch

    def plot(self, path: Path) -> None:
        figure = Figure(figsize=(6, 3.5), layout="constrained")
        axes = figure.subplots()
        epochs = range(1, self.epochs + 1)
        axes.plot(epochs, self.train_loss, marker=".", label="training (with noise and smoothing)")
        axes.plot(epochs, self.val_loss, marker=".", label="validation")
        axes.plot(self.best_epoch, min(self.val_loss), "ko", fillstyle="none", label="saved model")
        axes.set(xlabel="epoch", ylabel="loss per token")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend()
        with atomic_write(path) as draft:
            figure.savefig(draft)
