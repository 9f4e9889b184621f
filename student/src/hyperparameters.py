"""Sizes and paths. This file is yours to tune and add to: no check depends on its values."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DATA_DIR = ROOT / "data"
DATASET_DIR = DATA_DIR / "flickr8k"
FEATURES_FILE = DATA_DIR / "image_features.h5"
VOCAB_PATH = DATA_DIR / "vocab.json"
BEST_MODEL_PATH = ROOT / "checkpoints" / "best_model.keras"
PROVIDED_MODEL_PATH = ROOT / "checkpoints" / "provided"

MAX_VOCAB_SIZE = 10000
MIN_WORD_FREQ = 5
MAX_LENGTH = 40

EMBED_SIZE = 128
NUM_HEADS = 4
NUM_LAYERS = 2
FF_DIM = 256
DROPOUT_RATE = 0.1

EPOCHS = 22
PATIENCE = 5  # epochs without a better validation loss before training stops
SAMPLE_RATIO = 1.0  # the share of the images to use; try 0.2 first
BATCH_SIZE = 16  # in images: a step has this many images' worth of captions
LEARNING_RATE = 3e-3  # at its peak: it rises from 0 and falls back to 0
SEED = 0

# Flickr8k is small, and the model would soon know it by heart without these.
WEIGHT_DECAY = 0.1
# The rest of them are the tuned trainer's alone.
LABEL_SMOOTHING = 0.1
WORD_DROPOUT = 0.1  # the share of the input words that become UNK
REGION_DROPOUT = 0.67  # the share of an image's regions that a training step does not see
FEATURE_DROPOUT = 0.3  # the share of an image's features that are zeroed, in all of its regions
AVERAGE_DECAY = 0.999  # the saved weights are a moving average of the trained ones

BEAM_WIDTH = 5
LENGTH_PENALTY = 0.7
