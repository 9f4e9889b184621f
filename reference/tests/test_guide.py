"""The guide's worked examples, read from its pages, are what the reference computes."""

import math
import re
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from guide.draw import FIGURES, GUIDE, Page, next_tokens
from PIL import Image

from autograder.author.belongings import Belongings, own_files
from autograder.author.catalogue import Catalogue, applied
from autograder.course import Assignment
from src.evaluation.metrics import compute_bleu_score, compute_f1_score, compute_ngrams
from src.generation.beam_search import BeamSearchDecoder
from src.generation.generation import greedy_decode
from src.models.cross_attention import CrossAttentionHead, MultiHeadCrossAttention
from src.preprocessing.preprocess import CaptionTokenizer
from src.recurrent.captioning import LSTMDecoder, sample_caption
from src.recurrent.retrieval import ranking_loss
from src.training.plain import masked_loss, teacher_forcing

REFERENCE = GUIDE.parent


def numbers(cells):
    return np.array([cell.split() for cell in cells], np.float32)


def assert_shown(cells, values):
    """The page's numbers are these values, rounded to as many digits as it shows."""
    shown = re.findall(r"-?[\d.]+", " ".join(np.ravel(cells)))
    for text, value in zip(shown, np.ravel(values), strict=True):
        decimals = len(text.partition(".")[2])
        assert float(text) == pytest.approx(value, abs=0.501 * 0.1**decimals if decimals else 1e-4)


def columns(page, heading):
    return [*zip(*page.rows(heading), strict=True)]


def bold(page):
    return re.findall(r"\*\*([\d.]+)\*\*", page.text)


def fitted(captions, **settings):
    tokenizer = CaptionTokenizer(**{"min_word_freq": 1} | settings)
    tokenizer.fit({"image": [*captions]})
    return tokenizer


def spy(layer):
    """Returns a list, which gets the first argument and the result of each of the layer's calls."""
    calls, call = [], layer.call

    def recorded(inputs, *more, **options):
        calls.append((inputs, call(inputs, *more, **options)))
        return calls[-1][1]

    layer.call = recorded
    return calls


def test_tokens():
    page = Page("tokens")
    settings = {name: int(value) for name, value in page.settings.items()}
    captions, rows, decoded = columns(page, "Caption")
    tokenizer = fitted(captions, min_word_freq=settings["min_word_freq"])
    for token, token_id, _ in page.rows("Token"):
        assert tokenizer.word2idx[f"<{token}>"] == int(token_id)
    words, counts, ids = columns(page, "Word")
    assert dict(zip(words, map(int, counts), strict=True)) == Counter(" ".join(captions).split())
    assert_shown(ids, tokenizer.encode(" ".join(words), add_special_tokens=False))
    padded = tokenizer.pad_sequences([*map(tokenizer.encode, captions)], settings["max_length"])
    assert_shown(rows, padded)
    assert tuple(map(tokenizer.decode, padded)) == decoded

    capped = fitted(captions, max_vocab_size=settings["max_vocab_size"])
    [lost] = tokenizer.word2idx.keys() - capped.word2idx.keys()
    assert f'\n"{lost}".' in page.text


def test_attention():
    page = Page("attention")
    size = int(page.settings["head_size"])
    keys, values = map(numbers, columns(page, "Region")[1:])
    _, queries, products, scaled, weights, outputs = columns(page, "Token")
    # Each input has two halves, and each of the head's maps picks one.
    tokens = tf.constant(np.tile(numbers(queries), 2)[None])
    regions = tf.constant(np.hstack([keys, values])[None])
    head = CrossAttentionHead(2 * size, size)
    head(tokens, regions)
    for layer, offset in [(head.query, 0), (head.key, 0), (head.value, -size)]:
        layer.set_weights([np.eye(2 * size, size, offset)])
    matrix = spy(head.attention_matrix)
    assert_shown(outputs, head(tokens, regions))
    assert_shown(weights, matrix[0][1])
    assert_shown(products, numbers(queries) @ keys.T)
    assert_shown(scaled, numbers(products) / math.sqrt(size))
    assert_shown(outputs, head(tokens, regions[:, ::-1]))


def test_attention_shapes():
    page = Page("attention")
    names = ("batch", "length", "regions", "embed_size", "num_heads")
    batch, length, regions, width, heads = (int(page.settings[name]) for name in names)
    layer = MultiHeadCrossAttention(width, heads)
    head = layer.heads[0]
    parts = [*map(spy, [head.query, head.key, head.attention_matrix, head])]
    output = layer(tf.ones((batch, length, width)), tf.ones((batch, regions, width)))
    shapes = [calls[-1][1].shape for calls in parts] + [output.shape]
    assert_shown(columns(page, "Tensor")[1], [[*shape] for shape in shapes])


@pytest.mark.parametrize(("column", "reading"), [(1, None), (2, "norm before each sublayer")])
def test_decoder_block(column, reading):
    start, reads, proposes, total, passed_on = columns(Page("decoder"), "Stage")[column]
    assignment = Assignment.load(REFERENCE.parent, "transformer")
    catalogue = Catalogue(assignment, Belongings(assignment).layout)
    entries = [e for e in catalogue.entries if e.name == reading]
    source = applied((REFERENCE / "src/models/decoder.py").read_text("utf-8"), *entries)
    exec(re.sub(r"@keras.utils.register.*\n", "", source), module := {"__name__": "block"})

    def swap_the_middle(x):
        assert_shown(reads, x)
        assert_shown(proposes, swapped := tf.gather(x, [0, 2, 1, 3], axis=-1))
        return swapped

    # The other two sublayers do nothing.
    block = module["DecoderBlock"](4, 1, 4)
    block.self_attention = swap_the_middle
    block.cross_attention = block.compress = lambda x, *_: 0 * x
    x = tf.constant(numbers([start])[None])
    assert_shown(passed_on, block.call(x, x))
    assert_shown(total, numbers([start]) + numbers([proposes]))


def test_teacher_forcing():
    page = Page("teacher_forcing")
    inputs, targets, chances, losses, counts = columns(page, "Input")
    captions = re.findall(r'The caption is "(.*?)"', page.text)
    tokenizer, length = fitted(captions), int(page.settings["max_length"])
    tokens = tokenizer.pad_sequences([tokenizer.encode(captions[0])], length)
    *pair, [mask] = teacher_forcing(tokens)
    for shown, [ids] in zip((inputs, targets), pair, strict=True):
        assert shown == tuple(tokenizer.idx2word[each].strip("<>") for each in ids)
    assert counts == tuple("yes" if each else "no" for each in mask)

    chance, size = numbers(chances), tokenizer.vocab_size
    logits = tf.math.log(np.where(np.eye(size)[ids], chance, (1 - chance) / (size - 1)))
    assert_shown(losses, tf.nn.sparse_softmax_cross_entropy_with_logits(ids, logits))
    even = tf.zeros((len(ids), int(page.settings["vocab_size"])))
    models = [lambda _, training, given=given: given[None] for given in (logits, even)]
    assert_shown(bold(page), [masked_loss(model, None, tokens, False) for model in models])


def test_bleu():
    page = Page("bleu")
    reference, candidate = (sentence.split() for _, sentence in page.rows("Role"))
    assert f"exp(1 - {len(reference)}/{len(candidate)})" in page.text
    penalty = compute_bleu_score(reference, reference[: len(candidate)])  # all of a prefix matches
    assert_shown(bold(page), penalty)
    for n, precision, *shown in page.rows("n"):
        wanted, found = (compute_ngrams(words, int(n)) for words in (reference, candidate))
        assert precision == f"{(wanted & found).total()}/{found.total()}"
        score = compute_bleu_score(reference, candidate, int(n))
        assert_shown(shown, [score / penalty, score])
    for sentence, *shown in page.rows("Candidate"):
        scores = [compute_bleu_score(reference, sentence.split(), n) for n in (1, 2)]
        assert_shown(shown, [*scores, compute_f1_score(reference, sentence.split())])


def test_beam_search():
    page = Page("beam_search")
    width, power = int(page.settings["beam_width"]), page.settings["length_penalty"]
    tokenizer = fitted(re.findall("[a-z]+", " ".join(columns(page, "After")[1])))
    names = [word.strip("<>") for word in tokenizer.word2idx]
    chances = np.array([[next_tokens(page, a).get(b, 0) for b in names] for a in names])
    assert chances.sum(axis=1) == pytest.approx(1)
    model = SimpleNamespace(
        image_projection=lambda features, training: features,
        decoder=lambda ids, features, training: tf.gather(np.log(chances + 1e-12), ids),
    )
    image = tf.zeros((1, 1, 1))

    def search(width, steps=9, power=0):
        return dict(BeamSearchDecoder(model, tokenizer, width, steps, power).decode(image))

    plain, final = search(width), search(width, power=power)
    assert columns(page, "Result")[0] == (*final,)
    for text, *shown in page.rows("Result"):
        length = len(tokenizer.encode(text))
        assert_shown(shown, [plain[text], length, plain[text] / final[text], final[text]])

    everything, greedy = search(len(names)), greedy_decode(model, image, tokenizer)
    best = max(everything, key=everything.get)
    assert re.findall(r'"([a-z ]+)", with probability', page.text) == [greedy, best]
    assert_shown(bold(page), np.exp([everything[greedy], everything[best]]))
    assert best in search(width + 1).keys() - plain.keys()

    tokenizer.decode = lambda ids: " ".join(names[each] for each in ids[1:])  # keeps END
    steps, texts, probabilities, scores = columns(page, "Step")
    kept = [(n, *beam) for n in range(1, int(steps[-1]) + 1) for beam in search(width, n).items()]
    assert [(str(n), text) for n, text, _ in kept] == [*zip(steps, texts, strict=True)]
    assert_shown(scores, [score for *_, score in kept])
    assert_shown(probabilities, [math.exp(score) for *_, score in kept])


def test_lstm():
    page = Page("lstm")
    f, i, g, o = (numbers(column) for column in columns(page, "Step")[1:5])
    decoder = LSTMDecoder(vocab_size=len(f), embed_size=4, state_size=1)
    state = [tf.zeros((1, 1)), tf.fill((1, 1), page.settings["c"])]
    decoder(tf.constant([[0]]), state)
    # Token n's embedding is what the gates of step n get, in Keras' order.
    i, f, o = (np.log(gate / (1 - gate)) for gate in (i, f, o))
    decoder.embedding.set_weights([np.hstack([i, f, np.arctanh(g), o])])
    decoder.lstm.set_weights([np.eye(4), np.zeros((1, 4)), np.zeros(4)])
    for token, (*_, cell, hidden) in enumerate(page.rows("Step")):
        _, state = decoder(tf.constant([[token]]), state)
        assert_shown([hidden, cell], state)


def test_sampling(monkeypatch):
    page, drawn_from = Page("sampling"), []
    _, logits, *shown = columns(page, "Token")
    monkeypatch.setattr(np.random, "choice", lambda size, p: drawn_from.append(p) or 0)
    for heading in page.tables["Token"][0][2:]:
        tempered = numbers(logits).ravel() / float(heading.removeprefix("T = "))
        sample_caption(lambda token, state: (state, state), tempered, max_length=1)
    assert_shown(shown, drawn_from)


def test_ranking_loss():
    page = Page("ranking")
    margin, images = page.settings["margin"], np.array(columns(page, "Pair")[1])
    similarities = np.array([row[2:] for row in page.rows("Pair")], np.float32)
    ids = tf.constant(np.unique(images, return_inverse=True)[1])
    totals = [ranking_loss(s, ids, margin) for s in (similarities, np.ones_like(similarities))]
    assert_shown(bold(page), totals)

    negatives = np.argwhere(images[:, None] != images)
    for (i, j), row in zip(negatives, page.rows("True pair"), strict=True):
        expected = [i + 1, j + 1]
        for rival in similarities[i, j], similarities[j, i]:
            alone = tf.constant([[similarities[i, i], rival], [-9.0, 9.0]])  # no other term costs
            expected += [similarities[i, i] - rival, ranking_loss(alone, tf.range(2), margin)]
        assert_shown(row, expected)


@pytest.mark.parametrize("name", [draw.__name__ for draw in FIGURES])
def test_figure_is_current_and_described(name):
    page = Page(name)
    with Image.open(page.figure) as image:
        assert image.info["stamp"] == page.stamp, "Run python reference/guide/draw.py"
    assert re.search(rf"!\[.{{40,}}\]\(\S*{name}\.png\)", page.text)


def test_each_handout_has_its_own_guide_and_no_dead_link():
    for name in ("transformer", "recurrent"):
        files = {REFERENCE / path for path in own_files(Assignment.load(REFERENCE.parent, name))}
        guide = {path for path in files if path.is_relative_to(GUIDE)}
        assert guide == {*(GUIDE / name).glob("[!.]*")}
        texts = {path: path.read_text("utf-8") for path in files if path.suffix == ".md"}
        if name == "recurrent":
            texts[REFERENCE / "recurrent.ipynb"] = (REFERENCE / "notebooks/recurrent.py").read_text(
                "utf-8"
            )
        linked = {
            (path.parent / link).resolve()
            for path, text in texts.items()
            for link in re.findall(r"\]\(([\w./]+)[#)]", text)
        }
        assert guide <= linked <= files
