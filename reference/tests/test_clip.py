"""CLIP with random weights and two blocks, so that nothing is downloaded."""

import shutil
import subprocess
import sys

import keras
import numpy as np
import pytest
from safetensors.numpy import save_file

from src.data.data_loader import load_features
from src.data.encoders import NETWORKS, encoder_named, pretrained_encoder
from src.data.scenes import draw_scenes
from src.recurrent import data as recurrent_data

WIDTH, HEADS, HIDDEN = 768, 12, 16


@pytest.fixture(scope="module")
def weights():
    shapes = {
        "conv1.weight": (WIDTH, 3, 32, 32),
        "class_embedding": (WIDTH,),
        "positional_embedding": (50, WIDTH),
    }
    parts = {"ln_pre.": (WIDTH,), "ln_post.": (WIDTH,)}
    for block in ("transformer.resblocks.0", "transformer.resblocks.1"):
        parts |= {
            f"{block}.ln_1.": (WIDTH,),
            f"{block}.attn.in_proj_": (3 * WIDTH, WIDTH),
            f"{block}.attn.out_proj.": (WIDTH, WIDTH),
            f"{block}.ln_2.": (WIDTH,),
            f"{block}.mlp.c_fc.": (HIDDEN, WIDTH),
            f"{block}.mlp.c_proj.": (WIDTH, HIDDEN),
        }
    for part, shape in parts.items():
        shapes |= {f"{part}weight": shape, f"{part}bias": shape[:1]}
    rng = np.random.default_rng(0)
    return {
        name: rng.normal(0, np.prod(shape[1:]) ** -0.5, shape).astype(np.float32)
        for name, shape in shapes.items()
    }


@pytest.fixture(scope="module")
def weights_file(weights, tmp_path_factory):
    path = tmp_path_factory.mktemp("clip") / "clip.safetensors"
    save_file({f"visual.{name}": values for name, values in weights.items()}, path)
    return path


def tokens_by_keras(weights, pixels):
    def norm(x, name):
        layer = keras.layers.LayerNormalization(epsilon=1e-5)
        layer.build(x.shape)
        layer.set_weights([weights[f"{name}.weight"], weights[f"{name}.bias"]])
        return np.asarray(layer(x))

    def attend(x, name):
        layer = keras.layers.MultiHeadAttention(HEADS, WIDTH // HEADS)
        layer(x, x)
        fused = (np.split(weights[f"{name}.in_proj_{kind}"], 3) for kind in ("weight", "bias"))
        output = [weights[f"{name}.out_proj.{kind}"] for kind in ("weight", "bias")]
        values = [each for pair in [*zip(*fused, strict=True), output] for each in pair]
        pairs = zip(values, layer.weights, strict=True)
        layer.set_weights([value.T.reshape(weight.shape) for value, weight in pairs])
        return np.asarray(layer(x, x))

    def dense(x, name):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    x = (pixels / 255 - [0.48145466, 0.4578275, 0.40821073]) / [0.26862954, 0.26130258, 0.27577711]
    x = x.reshape(7, 32, 7, 32, 3).transpose(0, 2, 4, 1, 3).reshape(49, -1)
    x = np.vstack([weights["class_embedding"], x @ weights["conv1.weight"].reshape(WIDTH, -1).T])
    x = norm((x + weights["positional_embedding"])[None], "ln_pre")
    for block in ("transformer.resblocks.0", "transformer.resblocks.1"):
        x = x + attend(norm(x, f"{block}.ln_1"), f"{block}.attn")
        hidden = dense(norm(x, f"{block}.ln_2"), f"{block}.mlp.c_fc")
        x = x + dense(hidden / (1 + np.exp(-1.702 * hidden)), f"{block}.mlp.c_proj")
    return norm(x, "ln_post")[0]


def test_clip_computes_what_keras_layers_do(weights, weights_file):
    pixels = np.random.default_rng(1).integers(0, 256, (2, 224, 224, 3), np.uint8)
    found = pretrained_encoder("clip", weights_file).load()(pixels)
    tokens = tokens_by_keras(weights, pixels[1])
    np.testing.assert_allclose(found["fc2"][1], tokens[0], atol=1e-3)
    np.testing.assert_allclose(found["grid"][1], tokens[1:], atol=1e-3)


def test_other_weights_are_refused_with_the_cause(weights_file, tmp_path):
    (tmp_path / "page.html").write_text("<html>")
    for kind, path in [("resnet50", weights_file), ("clip", tmp_path / "page.html")]:
        with pytest.raises(ValueError, match=f"{path.name} does not hold {kind}'s weights"):
            pretrained_encoder(kind, path).load()
    own = pretrained_encoder("clip", weights_file).name
    for name, given in [(own, None), (NETWORKS["clip"].model, weights_file)]:
        with pytest.raises(ValueError, match="the same --weights"):
            encoder_named(name, given).load()


@pytest.mark.slow
def test_every_command_follows_the_encoder_of_set_up(tree, weights_file, tmp_path, monkeypatch):
    def run(script, *arguments):
        command = [sys.executable, f"src/{script}", *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        return done.stdout + done.stderr

    shutil.copytree(tree / "src", tmp_path / "src")
    draw_scenes(tmp_path / "scenes", 24)
    weights = ["--weights", weights_file]
    assert "Ready." in run("data/prepare.py", "--encoder", "clip", *weights, "scenes")
    assert "is up to date" in run("data/extract_features.py")
    assert "Saved the model" in run("training/train.py", "--epochs", "1")
    scene = "scenes/images/scene_0001.png"
    assert f"{scene}\t" in run("generation/caption.py", *weights, "--method", "greedy", scene)

    features = tmp_path / "data/image_features.h5"
    monkeypatch.setattr(recurrent_data, "FEATURES_FILE", features)
    data = recurrent_data.load_flickr8k(tmp_path / "scenes", store=tmp_path / "unused")
    assert data.test.grids.encoder == load_features(features).encoder
    assert data.test.features.shape == (3, WIDTH) and not (tmp_path / "unused").exists()
