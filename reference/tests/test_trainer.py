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
from src.data.data_loader import load_dataset
from src.data.scenes import draw_scenes
from src.generation.generation import compare_decoding_methods
from src.models import decoder
from src.models.attention import MultiHeadSelfAttention
from src.models.model import ImageCaptioningModel
from src.preprocessing.preprocess import CaptionTokenizer
from src.training import plain
from src.training.run import Run
from src.tuned.learner import cross_entropy, summed_loss
from src.tuned.trainer import ImageBatches, Trainer


def tuned_train(*arguments):
    return Trainer(*arguments).train()


@pytest.fixture
def settings(small_settings):
    return replace(small_settings, epochs=3, batch_size=4, min_word_freq=1)


@pytest.fixture
def ragged(scenes, settings):
    """Images with 1 to 7 captions of up to 43 words, and a word that is unknown."""
    features = load_dataset(scenes).features
    counts = zip(features, [1, 3, 3, 3, 7], strict=False)
    captions = {name: [f"{name} " * (7 * n + 1) for n in range(count)] for name, count in counts}
    tokenizer = CaptionTokenizer(min_word_freq=1)
    tokenizer.fit(captions)
    captions[min(captions)][0] += "zebra"
    return features, captions, tokenizer, plain.Examples(captions, tokenizer, settings)


def test_an_epoch_has_each_caption_once_with_its_image(ragged):
    features, captions, tokenizer, examples = ragged
    tuned = [
        (image, row)
        for batch in ImageBatches(examples, features, 3).shuffled(np.random.default_rng(0))
        for part in batch.parts
        for image, rows in zip(batch.features, part.targets, strict=True)
        for row in rows
    ]
    expected = {(n, min(39, text.count(n))): 1 for n in captions for text in captions[n]}
    plainly = [pair for batch in examples.batches(features, 0) for pair in zip(*batch, strict=True)]
    for pairs in (tuned, plainly[: len(examples.tokens)]):
        seen = Counter()
        for image, ids in pairs:
            if words := tokenizer.decode(ids).split():
                np.testing.assert_array_equal(image, features[words[0]])
                seen[words[0], len(words)] += 1
        assert seen == expected


def test_the_tuned_loss_and_its_gradients_are_the_plain_ones(ragged, settings):
    features, _, tokenizer, examples = ragged
    model = plain.build_model(settings, tokenizer.vocab_size, features)
    batches = [*ImageBatches(examples, features, 3).shuffled(np.random.default_rng(0))]
    with tf.GradientTape(persistent=True) as tape:
        expected = plain.masked_loss(model, features.stack(examples.images), examples.tokens, False)
        total = sum(summed_loss(model, batch, 0.0, False) for batch in batches)
        found = total / sum(batch.counted for batch in batches)
    assert float(found) == pytest.approx(float(expected), rel=1e-5)
    gradients = (tape.gradient(loss, model.trainable_weights) for loss in (found, expected))
    for pair in zip(*gradients, strict=True):
        np.testing.assert_allclose(*map(tf.convert_to_tensor, pair), rtol=1e-4, atol=1e-5)


def test_sample_ratio_keeps_a_repeatable_share(settings):
    captions, tokenizer = {str(number): ["a"] for number in range(50)}, CaptionTokenizer()
    tokenizer.fit(captions)
    one, again, other = (
        {*plain.Examples(captions, tokenizer, replace(settings, sample_ratio=0.2, seed=s)).images}
        for s in (1, 1, 2)
    )
    assert len(one) == 10 and one == again != other


@pytest.mark.parametrize("smoothing", [0.0, 0.2])
def test_the_loss_and_its_gradient_are_those_of_keras(smoothing):
    logits = tf.Variable(5 * np.random.default_rng(0).normal(size=(4, 7)).astype(np.float32))
    targets, mask = tf.constant([3, 6, 0, 1]), tf.constant([0.5, 0.25, 0, 0.25])
    with tf.GradientTape(persistent=True) as tape:
        ours = cross_entropy(targets, 1 * logits, mask, smoothing)
        losses = keras.losses.categorical_crossentropy(
            tf.one_hot(targets, 7), logits, from_logits=True, label_smoothing=smoothing
        )
        theirs = tf.reduce_sum(losses * mask)
    assert float(ours) == pytest.approx(float(theirs), rel=1e-5)
    np.testing.assert_allclose(
        tape.gradient(ours, logits), tape.gradient(theirs, logits), atol=1e-6
    )


@pytest.mark.parametrize("train", [plain.train, pytest.param(tuned_train, marks=pytest.mark.slow)])
def test_a_stopped_run_ends_where_an_unbroken_one_does(train, scenes, settings, monkeypatch):
    dataset, spare, epochs = load_dataset(scenes), scenes.dataset / "spare.npz", []
    settings, record = replace(settings, word_dropout=0.2, region_dropout=0.5), Run.record

    def keep_what_a_kill_would_leave(run, *losses):
        epochs.append(len(run.val_loss) + 1)
        if epochs == [1, 2, 3]:
            shutil.copy(scenes.training_state, spare)
        record(run, *losses)

    monkeypatch.setattr(Run, "record", keep_what_a_kill_would_leave)
    expected = train(dataset, scenes, settings)
    assert not scenes.training_state.exists()
    assert scenes.loss_plot.exists()

    spare.rename(scenes.training_state)
    assert train(dataset, scenes, settings).val_loss == pytest.approx(expected.val_loss, rel=1e-5)
    assert epochs == [1, 2, 3, 3]


def test_early_stopping_keeps_the_best_epoch(scenes, settings):
    trainer = Trainer(load_dataset(scenes), scenes, replace(settings, epochs=9, patience=2))
    bias, losses = trainer.learner.average.decoder.word_bias, iter([3.0, 2.0, 2.5, 2.0, 1.0])
    trainer.train_epoch = lambda epoch, _: float(tf.reduce_max(bias.assign(bias * 0 + epoch)))
    trainer.loss_of = lambda _: next(losses)
    assert len(trainer.train().val_loss) == 4
    assert load_checkpoint(scenes).model.decoder.word_bias.numpy()[0] == 2


def scripted_run(scenes, settings, bias, stop_at=None):
    """A run in which the model's loss is its `word_bias`."""
    trainer = Trainer(load_dataset(scenes), scenes, settings)
    weight = trainer.learner.average.decoder.word_bias

    def train_epoch(epoch, _):
        if epoch == stop_at:
            raise KeyboardInterrupt
        return float(tf.reduce_max(weight.assign(weight * 0 + bias)))

    trainer.train_epoch = train_epoch
    trainer.loss_of = lambda model: float(model.decoder.word_bias[0])
    with suppress(KeyboardInterrupt):
        return trainer.train()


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


def test_the_plain_trainer_uses_the_student_s_call_and_the_training_words(
    scenes, settings, monkeypatch
):
    dataset, modes, call = load_dataset(scenes), set(), ImageCaptioningModel.call
    dataset.dev[min(dataset.dev)].append("zebra")

    def noted(self, inputs, training=False):
        modes.add((training, inputs[1].shape[1] > 2))  # a model is built on two tokens
        return call(self, inputs, training)

    monkeypatch.setattr(ImageCaptioningModel, "call", noted)
    plain.train(dataset, scenes, replace(settings, epochs=1))
    assert {(True, True), (False, True)} <= modes
    for trained in (load_checkpoint(scenes), Trainer(dataset, scenes, settings)):
        assert "zebra" not in trained.tokenizer.word2idx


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
