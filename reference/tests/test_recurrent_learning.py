"""Both parts learn the drawn scenes, and are right about scenes that they have not seen."""

import re
from pathlib import Path

import keras
import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

from autograder.author.belongings import Belongings
from autograder.course import Assignment
from autograder.writing import write_tree
from src.recurrent import captioning, retrieval
from src.recurrent.beam import beam_caption
from src.recurrent.data import load_demo
from src.recurrent.retriever import Retriever, lengthen_memory
from src.recurrent.training import Schedule
from src.recurrent.vocabulary import END, START

ASSIGNMENT = Assignment.load(Path(__file__).resolve().parents[2], "recurrent")


@pytest.mark.slow
def test_the_solved_notebook_learns_with_only_the_handouts_files(tmp_path):
    write_tree(tmp_path, Belongings(ASSIGNMENT).stencil)
    notebook = nbformat.read(ASSIGNMENT.reference / "recurrent.ipynb", as_version=4)
    del notebook.cells[-1]  # the checks, which have tests of their own
    NotebookClient(notebook, timeout=300).execute(cwd=str(tmp_path))

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    printed = "".join(output.get("text", "") for output in outputs)

    def figures(pattern):
        return [float(found) for found in re.findall(pattern, printed)]

    plain, attentive = figures(r"corpus BLEU-4 (\S+)")
    assert plain > 80 and attentive > 80
    assert figures(r"(\d+)% of the tokens")[0] > 90
    assert figures(r"recall at 5 (\S+),")[1] > 90 and figures(r"recall at 5 \S+ (\S+)")[1] > 90
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 7


def test_a_frozen_encoder_stays_as_it_was_and_a_search_cleans_its_query(tmp_path):
    data = load_demo(tmp_path, count=40)
    encoder, embedding = (
        retrieval.SentenceEncoder(len(data.vocabulary), 8, 8),
        retrieval.ImageEmbedding(8),
    )
    retriever = Retriever(embedding, encoder, retrieval.cosine_similarity, data.vocabulary)
    before = encoder(data.test.tokens)
    retriever.train(retrieval.ranking_loss, data, Schedule(epochs=1))
    np.testing.assert_array_equal(encoder(data.test.tokens), before)

    query = data.test.sentences[0]
    best = np.argsort(-retriever.compare(data.test)[:, 0]).tolist()
    assert retriever.find_images(data.test, query.upper() + "!") == best


def test_beam_search_finds_the_caption_that_greedy_misses():
    odds = {(START,): {4: 0.55, 5: 0.45}, (START, 4): {6: 0.5, 7: 0.5}}

    def step(token, state):
        fed, logits = (*state, token), np.full(8, -30, np.float32)
        for word, probability in odds.get(fed, {END: 1.0}).items():
            logits[word] = np.log(probability)
        return logits, fed

    assert captioning.greedy_caption(step, (), 5) == [4, 6]
    assert beam_caption(step, (), 5) == [5]


def test_a_long_memory_keeps_the_first_word_and_its_lstm_can_learn_slowly(tmp_path):
    data = load_demo(tmp_path, count=40).with_words(9)
    assert data.train.tokens.max() == len(data.vocabulary) - 1 == 12
    keras.utils.set_random_seed(0)
    encoder = retrieval.SentenceEncoder(len(data.vocabulary), 8, 8)

    def first_word_matters():
        return np.ptp(encoder(np.array([[word, *[4] * 20] for word in (5, 6)])), axis=0).max()

    before = first_word_matters()
    lengthen_memory(encoder)
    assert first_word_matters() > 5 * before

    [words], lstm = encoder.embedding.get_weights(), encoder.lstm.get_weights()
    image = retrieval.ImageEmbedding(8)
    retriever = Retriever(image, encoder, retrieval.cosine_similarity, data.vocabulary)
    retriever.train(retrieval.ranking_loss, data, Schedule(1, lstm_rate=0.0), tune_text=True)
    np.testing.assert_equal(encoder.lstm.get_weights(), lstm)
    assert not np.allclose(encoder.embedding.get_weights()[0], words)
