from dataclasses import replace

import h5py
import numpy as np
import pytest
from matplotlib.cbook import get_sample_data
from PIL import Image
from safetensors.numpy import load_file

from src.data.captioned import find_files
from src.data.data_loader import Features, load_features
from src.data.encoders import NETWORKS, Encoder, download_weights, load_image, pretrained_encoder
from src.data.extract_features import store_features


def colours(pixels):
    return {"rows": pixels[:, :, 0], "mean": pixels.mean(axis=(1, 2))}


ENCODER = Encoder("colours", 4, {"rows": (4, 3), "mean": (3,)}, lambda: colours, batch_size=2)


@pytest.fixture
def images(tmp_path):
    for level in range(7):
        Image.new("RGB", (9, 5), (level, 0, 0)).save(tmp_path / f"{level}.png")
    return find_files(tmp_path)


@pytest.mark.parametrize(
    ("mode", "colour", "suffix", "expected"),
    [
        ("L", 90, "jpg", (90, 90, 90)),
        ("CMYK", (0, 255, 255, 0), "jpg", (255, 0, 0)),
        ("RGBA", (0, 0, 0, 0), "png", (255, 255, 255)),
        ("I;16", 100 * 256, "png", (100, 100, 100)),
    ],
)
def test_any_mode_becomes_rgb(mode, colour, suffix, expected, tmp_path):
    Image.new(mode, (30, 20), colour).save(tmp_path / f"x.{suffix}")
    pixels = load_image(tmp_path / f"x.{suffix}", 8)
    np.testing.assert_allclose(pixels, np.full((8, 8, 3), expected), atol=2)


def test_exif_rotation_is_applied(tmp_path):
    stored = Image.new("L", (32, 32))
    stored.paste(255, (0, 0, 16, 32))  # its left half is the top of the scene
    exif = Image.Exif()
    exif[0x0112] = 6
    stored.save(tmp_path / "x.jpg", exif=exif)
    pixels = load_image(tmp_path / "x.jpg", 32)
    assert pixels[:12].min() > 240
    assert pixels[20:].max() < 15


def test_a_damaged_image_is_named_and_the_rest_are_stored(images, tmp_path, caplog):
    images["3.png"].write_bytes(images["3.png"].read_bytes()[:45])
    store_features(images, ENCODER, tmp_path / "f.h5")
    means = Features(tmp_path / "f.h5", "mean")
    assert "3.png" in caplog.text
    assert {name: means[name][0] for name in means} == {f"{n}.png": n for n in (0, 1, 2, 4, 5, 6)}
    assert (means.encoder, load_features(tmp_path / "f.h5").shape) == ("colours", (4, 3))


def test_a_stopped_run_goes_on_and_a_finished_one_is_skipped(images, tmp_path):
    encoded = []

    def stop_once(pixels):
        if len(encoded) == 4:
            encoded.append("stop")
            raise KeyboardInterrupt
        encoded.extend(pixels[:, 0, 0, 0])
        return colours(pixels)

    encoder = replace(ENCODER, load=lambda: stop_once)
    with pytest.raises(KeyboardInterrupt):
        store_features(images, encoder, tmp_path / "f.h5")
    assert not (tmp_path / "f.h5").exists()
    with pytest.raises(ValueError, match="unfinished"):
        load_features(tmp_path / "f.h5.partial")

    store_features(images, encoder, tmp_path / "f.h5")
    store_features(images, encoder, tmp_path / "f.h5")
    assert encoded == [0, 1, 2, 3, "stop", 4, 5, 6]
    assert load_features(tmp_path / "f.h5").stack(list(images))[:, 0, 0].tolist() == [*range(7)]


def test_a_repaired_or_replaced_image_is_encoded_anew(images, tmp_path):
    whole = images["3.png"].read_bytes()
    images["3.png"].write_bytes(whole[:45])
    store_features(images, ENCODER, tmp_path / "f.h5")
    images["3.png"].write_bytes(whole)
    Image.new("RGB", (90, 50), (99, 0, 0)).save(images["5.png"])
    store_features(images, ENCODER, tmp_path / "f.h5")
    means = Features(tmp_path / "f.h5", "mean").stack(list(images))
    assert means[:, 0].tolist() == [0, 1, 2, 3, 4, 99, 6]


def test_another_encoder_takes_over_and_the_first_one_s_work_is_kept(images, tmp_path):
    path, other = tmp_path / "f.h5", replace(ENCODER, name="other")
    store_features(images, ENCODER, path)
    store_features(images, other, path)
    assert load_features(path).encoder == "other"
    for encoder in (ENCODER, other, ENCODER):
        store_features(images, replace(encoder, load=pytest.fail), path)
        assert load_features(path).encoder == encoder.name


def test_other_files_are_refused(images, tmp_path):
    path = tmp_path / "f.h5"
    with pytest.raises(FileNotFoundError, match=r"setup\.sh"):
        load_features(path)
    store_features(images, ENCODER, path)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(ValueError, match="damaged"):
        load_features(path)
    h5py.File(path, "w").close()
    with pytest.raises(ValueError, match="format 1"):
        load_features(path)


def test_resnet50s_own_classifier_recognises_a_photograph_from_its_features():
    try:
        weights = load_file(download_weights(NETWORKS["resnet50"].model))
    except OSError as error:
        pytest.skip(str(error))
    pixels = load_image(get_sample_data("grace_hopper.jpg", asfileobj=False))
    grid = pretrained_encoder("resnet50").load()(pixels[None])["grid"]
    logits = weights["fc.weight"] @ grid[0].mean(axis=0) + weights["fc.bias"]
    assert logits.argmax() == 652  # ImageNet's "military uniform"
