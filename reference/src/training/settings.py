"""Everything that decides the outcome of a training run."""

from dataclasses import dataclass

from src import hyperparameters as hp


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


# The drawn scenes are clean and need every region, so they want a small model and no noise.
DEMO_SETTINGS = Settings(
    embed_size=64,
    num_heads=4,
    num_layers=2,
    ff_dim=128,
    dropout_rate=0.0,
    epochs=20,
    sample_ratio=1.0,
    batch_size=16,
    learning_rate=3e-3,
    label_smoothing=0.0,
    word_dropout=0.0,
    region_dropout=0.0,
    feature_dropout=0.0,
    average_decay=0.95,
)
