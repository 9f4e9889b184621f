"""COCO, Flickr8k and the drawn demo, each as images with features and sentences with ids."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from src.data.captioned import Captions, captions_with_images, find_files, split_images
from src.data.data_loader import Features
from src.data.encoders import Encoder, encoder_named
from src.data.extract_features import is_up_to_date, store_features, stored_encoder
from src.data.scenes import draw_scenes
from src.hyperparameters import DATA_DIR, FEATURES_FILE
from src.recurrent.scene_encoder import SCENE_ENCODER
from src.recurrent.vgg import vgg16_encoder
from src.recurrent.vocabulary import PAD, Vocabulary

STORE = DATA_DIR / "recurrent"
SPREAD = 0.25


@dataclass
class Split:
    """Some images, and the sentences that describe them."""

    paths: list[Path]  # [images]
    features: np.ndarray  # [images, feature_size]: fc2, centred and scaled
    sentences: list[str]  # [sentences]
    tokens: np.ndarray  # [sentences, length]
    owners: np.ndarray  # [sentences]: the image that each describes
    grids: Features  # stays on the disk, as COCO's would take a gigabyte
    mean_region: np.ndarray  # [region_size], over training images

    def regions(self, images: np.ndarray) -> np.ndarray:
        """Return the grids of these images, centred and scaled: [len(images), 49, region_size]."""
        grids = self.grids.stack([self.paths[image].name for image in images])
        return _standardise(grids, self.mean_region)

    def references(self, image: int) -> list[str]:
        """Return the sentences that describe one image."""
        return [self.sentences[row] for row in np.flatnonzero(self.owners == image)]

    def batches(self, size: int, seed: int = 0) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield every sentence once, shuffled, as (tokens [size, length], images [size]).

        Sentences of about the same length go together, so little time is spent on padding.
        """
        rng = np.random.default_rng(seed)
        lengths = (self.tokens != PAD).sum(axis=1)
        order = np.argsort(lengths + rng.uniform(0, 3, len(lengths)))
        for start in rng.permutation(range(0, len(order), size)):
            rows = order[start : start + size]
            yield self.tokens[rows, : lengths[rows].max()], self.owners[rows]


@dataclass
class Dataset:
    """Learn from `train`, choose on `dev`, and report on `test`."""

    vocabulary: Vocabulary
    train: Split
    dev: Split
    test: Split

    def with_words(self, count: int) -> "Dataset":
        """Return the same data, with a vocabulary of the `count` commonest words."""
        words, splits = Vocabulary(self.train.sentences, count), (self.train, self.dev, self.test)
        return Dataset(words, *(replace(s, tokens=words.ids(s.sentences)) for s in splits))


def default_encoder() -> Encoder:
    """VGG-16, unless `setup.sh` has stored features of an encoder that can take its place."""
    name = stored_encoder(FEATURES_FILE)
    return encoder if name and "fc2" in (encoder := encoder_named(name)).shapes else vgg16_encoder()


def load_coco(folder: str | Path, encoder: Encoder | None = None, store: Path = STORE) -> Dataset:
    """Load 20,000 training images with one sentence each, and 100 validation images with five.

    `folder` holds COCO's `captions_train*.json`, `captions_val*.json` and images, at any depth.
    The validation images are `test`. Up to 100 further training images are `dev`.
    """
    images = find_files(Path(folder))
    train, val = (
        captions_with_images(images, Path(folder), (f"captions_{name}*.json",))
        for name in ("train", "val")
    )
    dev = _with_five(train, min(100, len(train) // 8))
    rest = [name for name in train if name not in dev][:20_000]
    splits = [{name: train[name][:1] for name in rest}, dev, _with_five(val, 100)]
    return _assemble(splits, images, encoder or default_encoder(), store / "coco.h5")


def load_flickr8k(
    folder: str | Path, encoder: Encoder | None = None, store: Path = STORE
) -> Dataset:
    """Load Flickr8k, or any folder like it, in the standard splits if their files are there."""
    return _load_folder(Path(folder), encoder or default_encoder(), store / "flickr8k.h5")


def load_demo(store: Path = STORE, count: int | None = None) -> Dataset:
    """Draw scenes of two shapes, which needs no download."""
    draw_scenes(store / "demo", count)
    return _load_folder(store / "demo", SCENE_ENCODER, store / "demo.h5")


def _load_folder(folder: Path, encoder: Encoder, feature_file: Path) -> Dataset:
    images = find_files(folder)
    captions = captions_with_images(images, folder)
    splits = [
        {name: captions[name] for name in names}
        for names in split_images(captions, folder).values()
    ]
    return _assemble(splits, images, encoder, feature_file)


def _with_five(captions: Captions, count: int) -> Captions:
    names = [name for name, sentences in captions.items() if len(sentences) >= 5]
    return {name: captions[name][:5] for name in names[:count]}


def _assemble(
    splits: list[Captions], images: dict[str, Path], encoder: Encoder, feature_file: Path
) -> Dataset:
    wanted = {name: images[name] for split in splits for name in split}
    if is_up_to_date(FEATURES_FILE, wanted, encoder):  # the first assignment's serve as they are
        feature_file = FEATURES_FILE
    else:
        store_features(wanted, encoder, feature_file)
    fc2, grids = Features(feature_file, "fc2"), Features(feature_file, "grid")
    # A damaged image has no features.
    splits = [{name: split[name] for name in split if name in fc2} for split in splits]
    if not all(splits):
        raise ValueError("too few images with captions to fill train, dev and test")

    vocabulary = Vocabulary([sentence for written in splits[0].values() for sentence in written])
    mean = fc2.stack(list(splits[0])).mean(axis=0)
    mean_region = grids.stack(list(splits[0])[:500]).mean(axis=(0, 1))

    def make(captions: Captions) -> Split:
        features = _standardise(fc2.stack(list(captions)), mean)
        sentences = [sentence for written in captions.values() for sentence in written]
        owners = np.repeat(np.arange(len(captions)), [len(w) for w in captions.values()])
        paths = [images[name] for name in captions]
        return Split(
            paths, features, sentences, vocabulary.ids(sentences), owners, grids, mean_region
        )

    return Dataset(vocabulary, *map(make, splits))


def _standardise(features: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Features that are all positive, or of any size, would saturate an LSTM's gates."""
    features -= mean
    return features * (SPREAD / (features.std(axis=-1, keepdims=True) + 1e-6))
