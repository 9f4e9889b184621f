import shutil
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf

from src.checkpoint import load_checkpoint
from src.data.data_loader import Batch, CaptionBatches, load_dataset, sample_images
from src.data.scenes import draw_scenes
from src.generation.generation import compare_decoding_methods
from src.models import decoder
from src.models.attention import MultiHeadSelfAttention
from src.preprocessing.preprocess import CaptionTokenizer
from src.training.learner import batch_loss, build_model
from src.training.loss import compute_loss
from src.training.trainer import Trainer


@pytest.fixture
def settings(small_settings):
    return replace(small_settings, epochs=3, batch_size=4, min_word_freq=1)


def test_an_epoch_has_each_caption_once_and_shifted_by_one(scenes):
    features = load_dataset(scenes).features
    counts = zip(features, [1, 2, 2, 2, 5], strict=False)
    captions = {name: [f"{name} " * (5 * n + 1) for n in range(count)] for name, count in counts}
    tokenizer = CaptionTokenizer(min_word_freq=1)
    tokenizer.fit(captions)

    seen = Counter()
    for batch in CaptionBatches(features, captions, tokenizer, 3, 40).shuffled(
        np.random.default_rng(0)
    ):
        np.testing.assert_array_equal(batch.inputs[..., 1:], batch.targets[..., :-1])
        for image, targets in zip(batch.features, batch.targets, strict=True):
            for words in filter(None, (tokenizer.decode(ids).split() for ids in targets)):
                np.testing.assert_array_equal(image, features[words[0]])
                seen[words[0], len(words)] += 1
    assert seen == {(name, len(text.split())): 1 for name in captions for text in captions[name]}


def test_sample_ratio_keeps_a_repeatable_share():
    captions = {str(number): ["a"] for number in range(50)}
    assert len(sample_images(captions, 0.2, seed=1)) == 10
    assert sample_images(captions, 0.2, 1) == sample_images(captions, 0.2, 1)
    assert sample_images(captions, 0.2, 1) != sample_images(captions, 0.2, 2)


@pytest.mark.parametrize("smoothing", [0.0, 0.2])
def test_the_loss_and_its_gradient_are_those_of_keras(smoothing):
    logits = tf.Variable(5 * np.random.default_rng(0).normal(size=(4, 7)).astype(np.float32))
    targets, mask = tf.constant([3, 6, 0, 1]), tf.constant([0.5, 0.25, 0, 0.25])
    with tf.GradientTape(persistent=True) as tape:
        ours = compute_loss(targets, 1 * logits, mask, smoothing)
        losses = keras.losses.categorical_crossentropy(
            tf.one_hot(targets, 7), logits, from_logits=True, label_smoothing=smoothing
        )
        theirs = tf.reduce_sum(losses * mask)
    assert float(ours) == pytest.approx(float(theirs), rel=1e-5)
    np.testing.assert_allclose(
        tape.gradient(ours, logits), tape.gradient(theirs, logits), atol=1e-6
    )


def test_sharing_an_image_among_its_captions_changes_no_loss(settings):
    rng, model = np.random.default_rng(0), build_model(settings, 11, (4, 6))
    tokens = rng.integers(0, 11, (2, 3, 6), np.int32)
    batch = Batch(rng.random((2, 4, 6), np.float32), tokens[..., :-1], tokens[..., 1:])
    logits = model((batch.features.repeat(3, axis=0), batch.inputs.reshape(6, 5)))
    plain = tf.nn.sparse_softmax_cross_entropy_with_logits(batch.targets.reshape(6, 5), logits)
    shared = batch_loss(model, batch, tf.ones((2, 3, 5)), smoothing=0.0, training=False)
    assert float(shared) == pytest.approx(np.sum(plain), rel=1e-5)


def test_a_stopped_run_ends_where_an_unbroken_one_does(scenes, settings):
    dataset = load_dataset(scenes)
    settings = replace(settings, word_dropout=0.2, region_dropout=0.5)
    unbroken = Trainer(dataset, scenes, settings)
    spare, train_epoch = scenes.dataset / "spare.npz", unbroken.train_epoch

    def keep_what_a_kill_would_leave(epoch):
        if epoch == 3:
            shutil.copy(scenes.training_state, spare)
        return train_epoch(epoch)

    unbroken.train_epoch = keep_what_a_kill_would_leave
    expected = unbroken.train()
    assert not scenes.training_state.exists()
    assert scenes.loss_plot.exists()

    spare.rename(scenes.training_state)
    resumed, epochs = Trainer(dataset, scenes, settings), []
    resumed.train_epoch = lambda epoch: epochs.append(epoch) or Trainer.train_epoch(resumed, epoch)
    assert resumed.train().val_loss == pytest.approx(expected.val_loss, rel=1e-5)
    assert epochs == [3]


def test_early_stopping_keeps_the_best_epoch(scenes, settings):
    trainer = Trainer(load_dataset(scenes), scenes, replace(settings, epochs=9, patience=2))
    bias = trainer.learner.average.decoder.word_bias
    trainer.train_epoch = lambda epoch: float(tf.reduce_max(bias.assign(bias * 0 + epoch)))
    trainer.validate = iter([3.0, 2.0, 2.5, 2.0, 1.0]).__next__
    assert trainer.train().epochs == 4
    assert load_checkpoint(scenes).model.decoder.word_bias.numpy()[0] == 2


def scripted_run(scenes, settings, bias, stop_at=None):
    """A run in which the model's loss is its `word_bias`. Returns the trainer."""
    trainer = Trainer(load_dataset(scenes), scenes, settings)
    weight = trainer.learner.average.decoder.word_bias

    def train_epoch(epoch):
        if epoch == stop_at:
            raise KeyboardInterrupt
        return float(tf.reduce_max(weight.assign(weight * 0 + bias)))

    trainer.train_epoch = train_epoch
    trainer.learner.validation_loss = lambda _, model: float(model.decoder.word_bias[0])
    with suppress(KeyboardInterrupt):
        trainer.train()
    return trainer


@pytest.mark.slow
def test_no_run_destroys_a_better_model_or_a_stopped_run(scenes, settings, caplog):
    def saved(workspace):
        return load_checkpoint(workspace).model.decoder.word_bias.numpy()[0]

    caplog.set_level("INFO")
    scripted_run(scenes, settings, bias=2, stop_at=3)
    trial = scripted_run(scenes, replace(settings, epochs=1), bias=3)
    assert (saved(scenes), saved(trial.saved_in)) == (2, 3)
    scripted_run(scenes, settings, bias=1)
    assert "Resuming after epoch 2" in caplog.text
    assert (saved(scenes), saved(scenes.beside("earlier_1"))) == (1, 2)
    scripted_run(scenes, replace(settings, epochs=1, max_vocab_size=6), bias=5)
    assert (saved(scenes), saved(scenes.beside("earlier_2"))) == (5, 1)


def test_the_vocabulary_is_from_the_training_split(scenes, settings):
    dataset = load_dataset(scenes)
    dataset.dev[min(dataset.dev)].append("zebra")
    assert "zebra" not in Trainer(dataset, scenes, settings).tokenizer.word2idx


@pytest.mark.slow
def test_mixed_precision_learns_and_saves_float32(scenes, settings):
    trainer = Trainer(load_dataset(scenes), scenes, replace(settings, mixed_precision=True))
    history = trainer.train()
    assert trainer.learner.model.decoder.compute_dtype == "bfloat16"
    assert load_checkpoint(scenes).model.decoder.compute_dtype == "float32"
    assert history.val_loss[-1] < history.val_loss[0]


class UnusualBlock(keras.layers.Layer):
    """A student's way: pre-norm, `add_weight`, static shapes, float32 only, and a compiled call."""

    def __init__(self, embed_size, num_heads, ff_dim, dropout_rate):
        super().__init__()
        self.self_attention = MultiHeadSelfAttention(embed_size, num_heads)
        self.self_attention.build((None, None, embed_size))
        self.norm = keras.layers.LayerNormalization()
        self.norm.build((None, None, embed_size))
        self.mix = self.add_weight(name="mix", shape=(embed_size, embed_size))

    @tf.function
    def call(self, x, image, training=False):
        batch, length, size = x.shape
        assert image.shape[0] == batch
        x = x + self.self_attention(self.norm(x))
        scores = tf.matmul(x, image, transpose_b=True) / tf.sqrt(tf.cast(size, tf.float32))
        seen = tf.reshape(tf.nn.softmax(scores) @ image, [batch * length, size])
        return x + tf.reshape(seen @ self.mix, [batch, length, size])


def test_an_unusual_solution_trains_loads_and_decodes(scenes, settings, monkeypatch, caplog):
    monkeypatch.setattr(decoder, "DecoderBlock", UnusualBlock)
    dataset = load_dataset(scenes)
    history = Trainer(dataset, scenes, replace(settings, mixed_precision=True)).train()
    assert "Training in float32" in caplog.text
    assert history.val_loss[-1] < history.val_loss[0]
    model, tokenizer, _ = load_checkpoint(scenes)
    image = dataset.features[min(dataset.dev)]
    results = compare_decoding_methods(model, image, tokenizer, beam_width=3, max_length=7)
    assert results["greedy"].startswith("a")
    assert len(results["beam"]) == 3


def test_the_demo_command_trains_and_reports(tree, tmp_path):
    shutil.copytree(tree / "src", tmp_path / "src")
    draw_scenes(tmp_path / "data/demo", 24)
    command = [sys.executable, "src/training/train.py", "--demo", "--epochs", "1"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "of 3 unseen scenes are captioned" in run.stdout, run.stderr
    assert (tmp_path / "checkpoints/demo/best_model.keras").exists()
