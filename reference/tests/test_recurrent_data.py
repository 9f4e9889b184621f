"""The recurrent assignment's data sets, vocabulary, VGG-16 and scores."""

import json
import random

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save_file

from src.data.encoders import Encoder
from src.recurrent.data import load_coco, load_demo, load_flickr8k
from src.recurrent.scores import recall_at, sentence_bleu
from src.recurrent.vgg import BLOCKS, vgg16_encoder
from src.recurrent.vocabulary import END, PAD, START, UNKNOWN, Vocabulary


def colours(pixels):
    return {"fc2": pixels[:, 0, 0], "grid": pixels.reshape(-1, 49, 3)}


COLOURS = Encoder("colours", 7, {"fc2": (3,), "grid": (49, 3)}, lambda: colours)


def write_coco(folder, split, count):
    """Image n has the shade n, and five or six captions that say so."""
    images = [{"id": n, "file_name": f"{split}{n}.png"} for n in range(count)]
    notes = [
        {"image_id": n, "caption": f"Shade {n}, take {take}."}
        for n in range(count)
        for take in range(5 + n % 2)
    ]
    random.Random(0).shuffle(notes)
    for image in images:
        Image.new("RGB", (9, 9), (image["id"], 0, 0)).save(folder / image["file_name"])
    stored = json.dumps({"images": images, "annotations": notes})
    (folder / f"captions_{split}2017.json").write_text(stored)


def test_vocabulary_keeps_the_commonest_words_after_the_special_ids():
    vocabulary = Vocabulary(["dog dog dog cat", "cat bird"], max_words=2)
    assert vocabulary.ids(["cat bird dog", "dog"]).tolist() == [
        [START, 5, UNKNOWN, 4, END],
        [START, 4, END, PAD, PAD],
    ]
    assert (vocabulary.text([5, 4]), vocabulary.text([]), len(vocabulary)) == ("cat dog", "", 6)


def test_coco_trains_on_one_sentence_an_image_and_tests_on_a_hundred_with_five(tmp_path):
    write_coco(tmp_path, "train", 24)
    write_coco(tmp_path, "val", 103)
    data = load_coco(tmp_path, COLOURS, tmp_path / "store")
    assert (len(data.train.paths), len(data.train.sentences)) == (21, 21)
    assert (len(data.test.paths), len(data.test.sentences)) == (100, 500)
    assert not set(data.train.paths) & set(data.dev.paths)
    shades = data.test.grids.stack([data.test.paths[n].name for n in data.test.owners])[:, 0, 0]
    assert [int(sentence.split()[1]) for sentence in data.test.sentences] == shades.tolist()


def test_missing_and_damaged_images_are_named_and_left_out(tmp_path, caplog):
    write_coco(tmp_path, "train", 24)
    write_coco(tmp_path, "val", 4)
    (tmp_path / "val0.png").unlink()
    (tmp_path / "val1.png").write_text("no image")
    data = load_coco(tmp_path, COLOURS, tmp_path / "store")
    assert sorted(path.name for path in data.test.paths) == ["val2.png", "val3.png"]
    assert "val0.png" in caplog.text and "val1.png" in caplog.text


def test_a_folder_without_captions_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"captions\.txt"):
        load_flickr8k(tmp_path, COLOURS, tmp_path)


def test_the_original_flickr8k_gives_its_own_words_and_its_own_splits(tmp_path):
    (text := tmp_path / "Flickr8k_text").mkdir()
    for number, split in enumerate(["train", "dev", "test"]):
        Image.new("RGB", (9, 9), (number, 0, 0)).save(tmp_path / f"{number}.jpg")
        (text / f"Flickr_8k.{split}Images.txt").write_text(f"{number}.jpg")
    for name, words in {"token": "dogs are running", "lemma.token": "dog be run"}.items():
        (text / f"Flickr8k.{name}.txt").write_text("".join(f"{n}.jpg#0\t{words}\n" for n in "012"))
    data = load_flickr8k(tmp_path, COLOURS, tmp_path / "store")
    assert data.train.sentences == ["dogs are running"]
    assert [split.paths[0].stem for split in (data.train, data.dev, data.test)] == [*"012"]


def test_batches_hold_every_sentence_once_with_its_image(tmp_path):
    data = load_demo(tmp_path, count=40)
    seen = [
        (data.vocabulary.text(row[row > END]), image)
        for tokens, images in data.train.batches(7)
        for row, image in zip(tokens, images, strict=True)
    ]
    assert sorted(seen) == sorted(zip(data.train.sentences, data.train.owners, strict=True))


def test_vgg_reads_pytorchs_layout(tmp_path):
    """With convolutions that only shift, the grid and fc2 can be worked out by hand."""
    rng = np.random.default_rng(0)
    weights = {}
    for layer in (layer for block in BLOCKS for layer in block):
        kernel = np.zeros((3, 3, 3, 3), np.float32)
        kernel[:, :, 1, 2 if layer == 0 else 1] = np.eye(3)  # the first takes the next column
        weights |= {f"features.{layer}.weight": kernel, f"features.{layer}.bias": np.zeros(3, "f")}
    fc1, fc2 = rng.normal(size=(6, 3, 7, 7)).astype("f"), rng.normal(size=(6, 6, 1, 1)).astype("f")
    for name, kernel in (("fc1", fc1), ("fc2", fc2)):
        weights |= {f"pre_logits.{name}.weight": kernel, f"pre_logits.{name}.bias": np.ones(6, "f")}
    save_file(weights, tmp_path / "vgg.safetensors")
    pixels = np.zeros((1, 224, 224, 3), np.uint8)
    pixels[0, 70, 160, 1] = 255  # in row 2, and once shifted in column 4

    outputs = vgg16_encoder(tmp_path / "vgg.safetensors").load()(pixels)

    green = (1 - 0.456) / 0.224
    grid = np.zeros((49, 3))
    grid[2 * 7 + 4, 1] = green
    hidden = np.maximum(fc1[:, 1, 2, 4] * green + 1, 0)
    np.testing.assert_allclose(outputs["grid"][0], grid, atol=1e-5)
    np.testing.assert_allclose(outputs["fc2"][0], (fc2[:, :, 0, 0] @ hidden + 1).clip(0), atol=1e-4)


def test_recall_counts_a_query_once_any_true_match_is_found():
    similarities = np.array([[0.1, 0.9, 0.8, 0.0], [0.5, 0.7, 0.2, 0.6]])
    owners = np.array([0, 0, 1, 1])
    assert recall_at(similarities, owners, 1) == (50, 50)
    assert recall_at(similarities, owners, 2) == (100, 100)
    assert recall_at(similarities[:, [0, 2, 1, 3]], owners, 3) == (100, 100)


def test_bleu_takes_any_number_of_references():
    captions = ["a dog runs on grass", "two cats sit on a mat"]
    assert sentence_bleu(captions[0], [captions[0]]) == pytest.approx(1)
    assert sentence_bleu("", [captions[0]]) == 0
