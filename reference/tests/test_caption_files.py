import json
import subprocess
import sys
from collections import Counter

import pytest

from src.data.captioned import split_images
from src.preprocessing.preprocess import CaptionTokenizer, load_captions

EXPECTED = {"a.jpg": ["a dog running", "the café"], "b.png": ["a big cat"]}
KAGGLE = 'image,caption\na.jpg,"A dog, running ."\na.jpg,The café\nb.png,"A ""big"" cat"\n'
COCO = {
    "images": [{"id": 7, "file_name": "a.jpg"}, {"id": 8, "file_name": "b.png"}],
    "annotations": [
        {"image_id": 7, "caption": "A dog, running.\n"},
        {"image_id": 8, "caption": "A big cat"},
        {"image_id": 7, "caption": "The café"},
    ],
}
FORMS = {
    "accents apart": KAGGLE.replace("é", "e\u0301").encode(),
    "kaggle": KAGGLE.encode(),
    "tokens": 'a.jpg#0\t" A dog , running .\na.jpg#1\tThe café\nb.png#0\tA big cat\n'.encode(),
    "coco": json.dumps(COCO).encode(),
    "excel": KAGGLE.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": KAGGLE.replace("\n", "\r").encode(),
    "unicode text": KAGGLE.replace("g,", "g\t").replace("e,", "e\t").encode("utf-16"),
    "semicolons": "sep=;\na.jpg;A dog, running\na.jpg;The café\nb.png;A big cat\n;\n".encode(),
    "title and blank rows": f"My captions,\n,\n{KAGGLE}\n,\n".encode(),
    "unquoted commas": "a.jpg,A dog, running\na.jpg,The café\nb.png,A big cat".encode(),
    "a caption of two lines": KAGGLE.replace("dog, ", "dog,\n").encode(),
    "a caption with no words": f"{KAGGLE}c.jpg, .\n".encode(),
    "a column for each caption": (
        "image,caption_0,Caption 1,caption_id\na.jpg,A dog running,The café,7\nb.png,A big cat,,8"
    ).encode(),
    "numbered, as Flickr30k": (
        "image_name| comment_number| comment\na.jpg| 0| A dog, running\na.jpg| 1| The café\n"
        "b.png| 0| A big cat"
    ).encode(),
    "unquoted commas under a header": (
        "image,caption\na.jpg,A dog,running\na.jpg,The café\nimage,caption\nb.png,A big cat"
    ).encode(),
    "HTML entities": KAGGLE.replace("é", "&eacute;").replace("dog,", "dog &amp;&#33;").encode(),
    "other columns": (
        "id,Caption,Image,by\n1,A dog running,a.jpg,x\n2,The café,a.jpg,y\n3,A big cat,b.png,z"
    ).encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_captions(form, tmp_path):
    (tmp_path / "captions").write_bytes(FORMS[form])
    assert load_captions(tmp_path / "captions") == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no captions found"),
        (KAGGLE.encode("cp1252"), "line 3 is not UTF-8"),
        (b"a.jpg,A dog\nA cat\n", "line 2 names no image"),
        (b'a.jpg,"A dog\nb.jpg,A cat\n', "opens a quote"),
        (b"a.jpg,A dog runs,A cat sits", "line 1 has several cells"),
        (b'a.jpg,"A dog, running","A cat"', "line 1 has several cells"),
        (b"a.jpg, A dog, A cat\n" * 3, "every line has several cells"),
        (b"image,first,second\na.jpg,A dog,A cat", "line 2 has several cells"),
        (b"image,caption,by\na.jpg,A dog, running,Ann", "line 2 has more cells than the header"),
        (b"image,caption\na.jpg,\"['A dog', 'A cat']\"", "line 2 has a list"),
        (b'{"images": []}', "not COCO's captions"),
        (b'{"images": [', "line 1 column"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(content, cause, tmp_path):
    (tmp_path / "bad.txt").write_bytes(content)
    with pytest.raises(ValueError, match=f"bad.txt.*{cause}"):
        load_captions(tmp_path / "bad.txt")


def test_the_real_files(shared_data):
    kaggle = load_captions(shared_data / "flickr8k/captions.txt")
    original = load_captions(shared_data / "flickr8k/Flickr8k.token.txt")
    assert original.pop("2258277193_586949ec62.jpg.1")
    assert original == kaggle
    assert sum(map(len, kaggle.values())) == 40455
    splits = split_images(kaggle, shared_data / "flickr8k")
    assert [len(names) for names in splits.values()] == [6000, 1000, 1000]
    assert len(load_captions(shared_data / "coco-sample/annotations/captions_val2017.json")) == 50


def test_splits_divide_the_images_whatever_their_order(tmp_path):
    names = [f"{number}.jpg" for number in range(80)]
    splits = split_images(names, tmp_path)
    assert splits == split_images(reversed(names), tmp_path)
    assert [len(split) for split in splits.values()] == [60, 10, 10]
    assert {name for split in splits.values() for name in split} == set(names)


def test_split_files_must_be_complete_and_disjoint(tmp_path):
    for split in ("train", "dev"):
        (tmp_path / f"My.{split}Images.txt").write_text(f"{split}.jpg\n")
    with pytest.raises(ValueError, match="testImages"):
        split_images([], tmp_path)
    (tmp_path / "My.testImages.txt").write_text("train.jpg\n")
    with pytest.raises(ValueError, match=r"train\.jpg is in two"):
        split_images([], tmp_path)


def test_the_tokenizer_and_the_metrics_import_nothing_heavy(tree):
    code = "import sys, src.evaluation.metrics, src.preprocessing.preprocess; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=tree, text=True).split()
    assert not {"tensorflow", "tqdm", "sacrebleu", "src.hyperparameters"}.intersection(loaded)


@pytest.mark.parametrize("tie", [str, lambda word: word[::-1], lambda word: -ord(word[0])])
def test_loading_a_vocabulary_restores_a_students_own_word_list(tie, tmp_path):
    class Own(CaptionTokenizer):
        def fit(self, captions):
            super().fit(captions)
            counts = Counter(" ".join(*captions.values()).split())
            self.words = sorted(counts, key=lambda word: (-counts[word], tie(word)))
            self.word2idx |= {word: index for index, word in enumerate(self.words, 4)}
            self.idx2word = dict(map(reversed, self.word2idx.items()))

    (saved := Own(min_word_freq=1)).fit({"a": ["the the the on on cat cat a red dog is"]})
    saved.save(tmp_path / "vocab.json")
    assert Own.load(tmp_path / "vocab.json").words == saved.words
