"""Part 1: from caption text to token ids, and back."""

from __future__ import annotations

import html
import json
import re
import sys
import unicodedata
import zipfile
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np

if __name__ == "__main__":  # so that `python FILE` finds `src`
    sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from src.preprocessing.caption_files import read_caption_file

VOCABULARY_FORMAT = 1


def clean_text(text: str) -> str:
    """Lower-case a caption and keep only its words: no URLs, HTML or punctuation."""
    text = re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), text)
    text = unicodedata.normalize("NFC", text)  # macOS may store an accent apart from its letter
    text = re.sub(r"https?://\S+|www\.\S+|<[^<>]*>", " ", text.lower())
    return " ".join(re.findall(r"[^\W_]+", text))


def load_captions(path: str | Path | zipfile.Path) -> dict[str, list[str]]:
    """Return {image name: [clean caption, ...]} from a CSV, a Flickr8k token file or COCO's JSON.

    A caption with no words is left out.
    """
    captions: dict[str, list[str]] = {}
    for image, written in read_caption_file(Path(path) if isinstance(path, str) else path):
        if caption := clean_text(written):
            captions.setdefault(image, []).append(caption)
    if not captions:
        raise ValueError(f"{path}: no caption has any words")
    return captions


class CaptionTokenizer:
    """Numbers the words of the captions. Ids 0 to 3 belong to the special tokens, in this order."""

    PAD_TOKEN = "<PAD>"
    START_TOKEN = "<START>"
    END_TOKEN = "<END>"
    UNK_TOKEN = "<UNK>"

    def __init__(self, max_vocab_size: int = 10000, min_word_freq: int = 5) -> None:
        self.max_vocab_size = max_vocab_size
        self.min_word_freq = min_word_freq
        self.word2idx: dict[str, int] = {}
        self.idx2word: dict[int, str] = {}
        self.vocab_size = 0

    def fit(self, captions: dict[str, list[str]]) -> None:
        """Task 1.1: build the vocabulary, in `word2idx`, `idx2word` and `vocab_size`.

        `captions` maps each image's name to its captions, which are already clean. Words are
        separated by whitespace of any kind and length. PAD, START, END and UNK take ids 0 to 3.
        From id 4 come the words that occur at least `min_word_freq` times, the most frequent first.

        `max_vocab_size` caps the whole vocabulary, special tokens included. Words of equal
        count may come in any order.
        """
        raise NotImplementedError("Task 1.1")

    def encode(self, caption: str, add_special_tokens: bool = True) -> list[int]:
        """Task 1.2: return the ids of a caption's words, which are separated by whitespace.

        Take its words as they are: do not clean them, or change their case. One that is not in
        the vocabulary becomes UNK. With `add_special_tokens`, START comes first and END last.
        """
        raise NotImplementedError("Task 1.2")

    def decode(self, indices: list[int], skip_special_tokens: bool = True) -> str:
        """Task 1.3: return the words of these ids as one string, with a space between words.

        With `skip_special_tokens`, all four special tokens are left out, UNK too. Decode the
        whole list; stopping at the first END is also accepted.
        """
        raise NotImplementedError("Task 1.3")

    def pad_sequences(
        self, sequences: list[list[int]], max_length: int = 40, padding: str = "post"
    ) -> np.ndarray:
        """Task 1.4: return the sequences as an int32 array [len(sequences), max_length].

        A short sequence is filled up with PAD: behind it for "post", in front of it for "pre".
        A long one keeps its first `max_length` ids; for "pre", keeping its last is also
        accepted. Leave `sequences` as it was. `np.pad` is allowed; Keras' `pad_sequences` is not.
        No sequence is empty.
        """
        raise NotImplementedError("Task 1.4")

    def save(self, path: str | Path) -> None:
        """Write the vocabulary as JSON."""
        stored = {
            "format": VOCABULARY_FORMAT,
            "max_vocab_size": self.max_vocab_size,
            "min_word_freq": self.min_word_freq,
            "words": [self.idx2word[index] for index in range(self.vocab_size)],
        }
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(json.dumps(stored), encoding="utf-8")

    @classmethod
    def load(cls, path: str | Path) -> CaptionTokenizer:
        """Read a vocabulary that `save` wrote."""
        stored = json.loads(Path(path).read_bytes())
        if stored.get("format") != VOCABULARY_FORMAT:
            raise ValueError(f"{path} is not a vocabulary of format {VOCABULARY_FORMAT}")
        words = stored["words"][4:]

        def fitted(*more: str) -> CaptionTokenizer:
            tokenizer = cls(stored["max_vocab_size"], stored["min_word_freq"])
            with suppress(NotImplementedError):
                tokenizer.fit({"": [" ".join(words)] * tokenizer.min_word_freq + [*more]})
            return tokenizer

        # `fit` may set attributes of your own, so it has to find these words in this order.
        # Wherever it breaks a tie the other way, the words up to there are counted once more.
        ids = [*map(fitted().word2idx.get, words, [0] * len(words))]
        tokenizer = fitted(
            *(" ".join(words[:n]) for n in range(1, len(ids)) if ids[n] < ids[n - 1])
        )
        tokenizer.idx2word = dict(enumerate(stored["words"]))
        tokenizer.word2idx = {word: index for index, word in tokenizer.idx2word.items()}
        tokenizer.vocab_size = len(tokenizer.idx2word)
        return tokenizer
