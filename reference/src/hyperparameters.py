"""Sizes and paths. This file is yours to tune and add to: no check depends on its values."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DATA_DIR = ROOT / "data"
FEATURES_FILE = DATA_DIR / "image_features.h5"
VOCAB_PATH = DATA_DIR / "vocab.json"
BEST_MODEL_PATH = ROOT / "checkpoints" / "best_model.keras"

MAX_VOCAB_SIZE = 10000
MIN_WORD_FREQ = 5
MAX_LENGTH = 40

EMBED_SIZE = 128
NUM_HEADS = 4
NUM_LAYERS = 2
FF_DIM = 256
DROPOUT_RATE = 0.1

BEAM_WIDTH = 5
LENGTH_PENALTY = 0.7
