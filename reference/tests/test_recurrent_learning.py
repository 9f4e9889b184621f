"""Both parts learn the drawn scenes, and are right about scenes that they have not seen."""

from dataclasses import replace

import keras
import numpy as np
import pytest

from src.recurrent import captioning, retrieval
from src.recurrent.beam import beam_caption
from src.recurrent.captioner import Captioner
from src.recurrent.data import load_demo
from src.recurrent.retriever import Retriever
from src.recurrent.scores import recall_at
from src.recurrent.training import Schedule
from src.recurrent.vocabulary import END, START

SIZE = 64
QUICK = Schedule(epochs=12, batch_size=16, learning_rate=2e-2, feature_dropout=0.0)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return load_demo(tmp_path_factory.mktemp("recurrent"))


@pytest.fixture(autouse=True)
def seeded():
    keras.utils.set_random_seed(0)


def test_the_attending_captioner_describes_new_scenes(data):
    decoder = captioning.AttentionDecoder(len(data.vocabulary), SIZE, SIZE, 8)
    captioner = Captioner(captioning.InitialState(SIZE), decoder, data.vocabulary, attends=True)
    captioner.train(captioning.caption_loss, data, QUICK)

    captions = [captioner.write(data.test, i, captioning.greedy_caption) for i in range(100)]
    # Chance is 1 in 552. A query that is only the last word mixes up two like objects.
    assert np.mean([text in data.test.references(i) for i, text in enumerate(captions)]) > 0.5
    assert captioner.attention(data.test, 0, captions[0]).shape == (len(captions[0].split()), 49)


def test_retrieval_finds_new_scenes_and_a_frozen_encoder_stays_as_it_was(data):
    encoder = retrieval.SentenceEncoder(len(data.vocabulary), SIZE, SIZE)
    embedding = retrieval.ImageEmbedding(SIZE)
    retriever = Retriever(embedding, encoder, retrieval.cosine_similarity, data.vocabulary)
    before = encoder(data.test.tokens)
    retriever.train(retrieval.ranking_loss, data, Schedule(epochs=1))
    np.testing.assert_array_equal(encoder(data.test.tokens), before)

    retriever.train(retrieval.ranking_loss, data, replace(QUICK, epochs=3), tune_text=True)
    assert min(recall_at(retriever.compare(data.test), data.test.owners, 5)) > 90
    assert 0 in retriever.find_images(data.test, data.test.sentences[0].upper() + "!")
    assert set(data.test.references(0)) & set(retriever.find_sentences(data.test, 0))


def test_beam_search_finds_the_caption_that_greedy_misses():
    odds = {(START,): {4: 0.55, 5: 0.45}, (START, 4): {6: 0.5, 7: 0.5}}

    def step(token, state):
        fed, logits = (*state, token), np.full(8, -30, np.float32)
        for word, probability in odds.get(fed, {END: 1.0}).items():
            logits[word] = np.log(probability)
        return logits, fed

    assert captioning.greedy_caption(step, (), 5) == [4, 6]
    assert beam_caption(step, (), 5) == [5]
