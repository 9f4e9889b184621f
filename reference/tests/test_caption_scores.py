import csv

import pytest

from src.evaluation.cider import cider_d
from src.evaluation.metrics import evaluate_captions
from src.preprocessing.preprocess import load_captions


@pytest.mark.parametrize("name", ["par_1.txt", "merge_1.txt", "init_2.txt"])
def test_corpus_scores_match_the_coco_toolkit(name, shared_data):
    folder = shared_data / "scored-captions"
    rows = csv.DictReader((folder / "scores.tsv").read_text().splitlines(), delimiter="\t")
    published = next(row for row in rows if row["file"] == name)
    captions = load_captions(shared_data / "flickr8k/captions.txt")
    images = (shared_data / "flickr8k/Flickr_8k.testImages.txt").read_text().split()
    references = [captions[image] for image in images]
    candidates = (folder / name).read_text().splitlines()

    scores = evaluate_captions(references, candidates)
    for n in range(1, 5):
        assert scores[f"corpus BLEU-{n}"] == pytest.approx(float(published[f"Bleu_{n}"]), abs=1e-5)
    assert cider_d(references, candidates) == pytest.approx(float(published["CIDEr"]), abs=1e-5)


def test_each_image_counts_with_its_best_reference():
    references = [["a cat sits down", "A dog runs home."], "two birds fly south"]
    scores = evaluate_captions(references, ["a dog runs home", "two fish swim north"])
    assert scores["BLEU-1"] == scores["F1"] == pytest.approx((1 + 1 / 4) / 2)
    assert scores["BLEU-4"] == 0.5
    assert scores["corpus BLEU-1"] == pytest.approx(5 / 8)


def test_cider_runs_from_0_to_10():
    texts = ["a dog runs home", "two birds fly south"]
    assert cider_d([[text] for text in texts], texts) == pytest.approx(10)
    assert cider_d([[text] for text in texts], ["", "nothing alike"]) == 0


def test_every_image_needs_a_candidate_and_a_reference():
    with pytest.raises(ValueError, match="2 images, and 1 candidates"):
        evaluate_captions(["a", "b"], ["a"])
    with pytest.raises(ValueError, match="image 1 has no reference"):
        evaluate_captions([["a"], []], ["a", "b"])
