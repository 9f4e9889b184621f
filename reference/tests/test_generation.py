import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import keras
import nbformat
import numpy as np
import pytest
import tensorflow as tf
from nbclient import NotebookClient

from src.checkpoint import ALL_WEIGHTS, load_checkpoint
from src.data.data_loader import load_dataset
from src.data.download_data import fetch_published
from src.evaluation.score import score_split
from src.generation.attribution import region_influence
from src.generation.beam_search import BeamSearchDecoder
from src.generation.generation import compare_decoding_methods, generate_caption, greedy_decode
from src.models.model import ImageCaptioningModel
from src.preprocessing.preprocess import CaptionTokenizer
from src.provided_model import load_provided
from src.training.publish import publish
from src.tuned.cached_beam_search import CachedBeamSearch
from src.tuned.compiled import compiled


@pytest.fixture(scope="module")
def dataset(trained):
    return load_dataset(trained)


@pytest.fixture(scope="module")
def image(dataset):
    return tf.constant(dataset.features[min(dataset.test)][None])


@pytest.fixture(scope="module")
def untrained(checkpoint, image):
    """Its beams end at many lengths, where a trained model's all end together."""
    keras.utils.set_random_seed(0)
    model = ImageCaptioningModel(checkpoint.tokenizer.vocab_size, 12, 2, 2, 20, image.shape[-1], 8)
    model((image, tf.ones((1, 2), tf.int32)))
    rng = np.random.default_rng(1)
    model.set_weights([w + rng.normal(0, 0.2, w.shape) for w in model.get_weights()])
    table = model.decoder.token_embedding.embeddings
    table.assign(rng.normal(0, 0.1, table.shape).astype(np.float32))
    model.decoder.word_bias.assign(tf.constant([-9, -9, 0.3, -9] + [0] * (table.shape[0] - 4)))
    return model


def assert_same_beams(found, expected):
    assert [text for text, _ in found] == [text for text, _ in expected]
    assert [score for _, score in found] == pytest.approx([s for _, s in expected], abs=1e-3)


def test_unseen_scenes_are_captioned_right(checkpoint, dataset):
    model, tokenizer, _ = checkpoint
    right = [
        generate_caption(model, dataset.features[name], tokenizer, "greedy") in dataset.test[name]
        for name in list(dataset.test)[:40]
    ]
    assert np.mean(right) > 0.7  # chance is 1 in 1,104


def test_compiling_changes_no_caption(checkpoint, image):
    model, tokenizer, _ = checkpoint
    results = compare_decoding_methods(model, image, tokenizer, 5, 40, 0.7)
    assert results["greedy"] == greedy_decode(model, image, tokenizer)
    assert_same_beams(results["beam"], BeamSearchDecoder(model, tokenizer).decode(image))


def test_the_compiled_decoder_takes_tiled_features_and_compiled_callers(checkpoint, image):
    model, tokens = checkpoint.model, tf.constant([[1, 4, 5], [1, 6, 7], [1, 8, 9]])
    regions = model.image_projection(image)
    expected, fast = model.decoder(tokens, regions), compiled(model).decoder
    np.testing.assert_allclose(fast(tokens, tf.tile(regions, [3, 1, 1])), expected, atol=1e-4)
    np.testing.assert_allclose(tf.function(fast)(tokens, regions), expected, atol=1e-4)


def test_the_cached_search_gives_the_plain_one_s_beams(untrained, checkpoint, dataset, monkeypatch):
    monkeypatch.setattr("src.tuned.cached_beam_search.IMAGES_AT_ONCE", 4)
    images = dataset.features.stack(list(dataset.test)[:6])
    batched = CachedBeamSearch(untrained, checkpoint.tokenizer, 4, max_length=8).decode_all(images)
    plain = BeamSearchDecoder(compiled(untrained), checkpoint.tokenizer, 4, max_length=8)
    for image, found in zip(images, batched, strict=True):
        assert_same_beams(found, plain.decode(image[None]))
    assert len({len(text.split()) for beams in batched for text, _ in beams}) > 2


def test_a_split_is_scored_image_by_image(checkpoint, dataset):
    search = CachedBeamSearch(checkpoint.model, checkpoint.tokenizer, max_length=12)
    assert score_split(search, dataset.features, dataset.test)["corpus BLEU-4"] > 0.8


def test_a_caption_may_outgrow_the_position_table(untrained, image):
    assert np.isfinite(untrained((image, tf.ones((1, 41), tf.int32)))).all()


def test_bad_arguments_are_named(checkpoint, image):
    model, tokenizer, _ = checkpoint
    with pytest.raises(ValueError, match="'greedy' or 'beam'"):
        generate_caption(model, image, tokenizer, "sample")
    with pytest.raises(ValueError, match="one image"):
        generate_caption(model, tf.tile(image, [2, 1, 1]), tokenizer)


def test_a_word_is_credited_to_a_region_with_a_shape(checkpoint, dataset):
    name = min(dataset.test)
    features, caption = dataset.features[name], dataset.test[name][0]
    influence = region_influence(checkpoint.model, features, checkpoint.tokenizer, caption, calls=3)
    assert influence.shape == (len(caption.split()), 49)
    first_colour, last_shape = influence[1].argmax(), influence[-1].argmax()
    assert {first_colour, last_shape} == set(np.flatnonzero(features.any(axis=1)))


def test_a_saved_model_gives_the_same_logits(untrained, image, tmp_path):
    inputs = (image, tf.constant([[1, 4, 5]]))
    untrained.save(str(tmp_path / "model.keras"))
    loaded = keras.models.load_model(str(tmp_path / "model.keras"))
    np.testing.assert_allclose(loaded(inputs), untrained(inputs), atol=1e-6)


def test_a_checkpoint_with_only_keras_own_weights_opens(trained, checkpoint, image, tmp_path):
    with zipfile.ZipFile(trained.model) as new, zipfile.ZipFile(tmp_path / "m.keras", "w") as old:
        for name in set(new.namelist()) - {ALL_WEIGHTS}:
            old.writestr(name, new.read(name))
    model = load_checkpoint(replace(trained, model=tmp_path / "m.keras")).model
    inputs = (image, tf.constant([[1, 4, 5]]))
    np.testing.assert_equal(model.get_weights(), checkpoint.model.get_weights())
    np.testing.assert_allclose(model(inputs), checkpoint.model(inputs), atol=1e-5)  # sums' order


def test_a_model_is_refused_with_another_vocabulary(trained, tmp_path):
    tokenizer = CaptionTokenizer()
    tokenizer.fit({})
    tokenizer.save(tmp_path / "vocab.json")
    with pytest.raises(ValueError, match="another vocabulary"):
        load_checkpoint(replace(trained, vocabulary=tmp_path / "vocab.json"))


def test_a_model_is_refused_with_another_encoder_s_features(checkpoint, dataset):
    checkpoint.check_encoder(dataset.features)
    with pytest.raises(ValueError, match=r"trained on features of clip.* are of patches"):
        checkpoint._replace(encoder="clip").check_encoder(dataset.features)


def test_the_published_model_decodes_alike_and_names_no_layer(trained, checkpoint, image, tmp_path):
    publish(trained, tmp_path / "site")
    fetch_published(str(tmp_path / "site"), tmp_path / "provided")
    fetch_published(str(tmp_path / "site"), tmp_path / "image_features.h5")
    assert (tmp_path / "image_features.h5").read_bytes() == trained.features.read_bytes()

    model, tokenizer, encoder = load_provided(tmp_path / "provided")
    assert encoder == "patches"
    assert_same_beams(
        compare_decoding_methods(model, image, tokenizer)["beam"],
        compare_decoding_methods(checkpoint.model, image, tokenizer)["beam"],
    )
    stored = b"".join(p.read_bytes() for p in (tmp_path / "provided").rglob("*") if p.is_file())
    assert not [word for word in (b"attention", b"decoder", b".py") if word in stored.lower()]


def test_a_fresh_process_captions_alike_and_goes_past_a_bad_file(
    tree, trained, checkpoint, dataset
):
    name = min(dataset.test)
    shutil.copy(trained.dataset / "images" / name, tree / "my scene.png")
    command = [sys.executable, "src/generation/caption.py", "--demo", "setup.sh", "my scene.png"]
    run = subprocess.run(command, cwd=tree, capture_output=True, text=True)
    caption = generate_caption(checkpoint.model, dataset.features[name], checkpoint.tokenizer)
    assert run.stdout == f"my scene.png\t{caption}\n"
    assert "setup.sh cannot be read as an image" in run.stderr
    assert run.returncode == 1


@pytest.mark.usefixtures("trained")
@pytest.mark.slow
def test_the_notebook_runs_and_draws_its_pictures(tree):
    notebook = nbformat.read(Path(__file__).parents[1] / "generate_captions.ipynb", as_version=4)
    notebook.cells.insert(3, nbformat.v4.new_code_cell("IMAGES_TO_SCORE = 10"))
    NotebookClient(notebook, timeout=300).execute(cwd=str(tree))
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 6
    assert any("corpus BLEU-4" in output.get("text", "") for output in outputs)
