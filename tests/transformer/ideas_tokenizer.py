"""Experiments on the tokenizer. Each measures one idea, on inputs that leave the others idle."""

import numpy as np

from autograder.checks import maybe
from autograder.judge.compare import show

WORDS = ["a", "the", "dog", "cat", "runs", "sits", "on", "grass", "red", "ball", "in", "snow"]
SPECIALS = ["<PAD>", "<START>", "<END>", "<UNK>"]
PAD, START, END, UNK = range(4)
CAPPED = "It is right on small inputs, but a fixed limit cuts large ones short."


def some(run, count, among=WORDS):
    """Words that are in no alphabetical order."""
    words = sorted(run.rng.permutation(among)[:count].tolist())
    return words[1::2] + words[::2][::-1]


def countable(run, count):
    """If `fit` counts characters, these are words of one letter, so that the rest can be judged."""
    found = run(captions={"1.jpg": ["dog"] * 9}, min_word_freq=1)["word2idx"]
    return some(run, count, [*"abcdefghijkl"] if "d" in found else WORDS)


def everywhere(words, gap=" "):
    """Captions in which later words are rarer, but none is rare however they are counted."""
    shuffled = words[2::3] + words[::3] + words[1::3]  # nor do they first come in that order

    def caption(count):
        return gap.join(word for word in shuffled if word in words[:count])

    whole = [caption(99) + gap + caption(99)] * 3
    lines = [*whole, *map(caption, range(1, len(words))), *whole]
    return {f"{image}.jpg": lines for image in range(6)}


def vocabulary(run, captions, **limits):
    """Its words, in the order of their ids."""
    ids = run(captions=captions, **limits)["word2idx"]
    return [word for word in sorted(ids, key=ids.get) if word not in [*SPECIALS, " "]]


def splitting(run):
    words = ["café", "2", "end", *some(run, 3)]
    found = vocabulary(run, everywhere(words), min_word_freq=1)
    if strange := [word for word in found if word not in words]:
        if all(len(word) == 1 for word in strange):
            yield "`fit` counts single characters, and not words."
        elif any(".jpg" in word for word in strange):
            yield "`fit` counts the images' names, and not the words of their captions."
        elif all(" " in word for word in strange):
            yield "`fit` takes a whole caption for one word."
        else:
            yield f"The vocabulary has {show(strange[0])}, which is no word of these captions."
    elif set(words[3:]) <= set(found) and (lost := set(words) - set(found)):
        yield f"`fit` leaves out the word {min(lost)!r} for what it is made of."
    elif set(vocabulary(run, everywhere(words, " \t "), min_word_freq=1)) != set(found):
        yield "`fit` splits at single spaces only, so other whitespace makes words of its own."


def rarest_kept(run, spread, limit):
    """Of words that occur 1 to 8 times, the counts of those that stay."""
    words = countable(run, 8)
    lines = [" ".join(words[start:]) for start in range(8)]
    captions = {
        "one caption": {"1.jpg": [" ".join(lines)]},
        "captions": {"1.jpg": lines},
        "images": {f"{n}.jpg": [line] for n, line in enumerate(lines)},
    }[spread]
    found = vocabulary(run, captions, min_word_freq=limit)
    assert set(found) <= set(words)
    return sorted(words.index(word) + 1 for word in found)


def counting(run):
    within, across, apart = (rarest_kept(run, s, 3) for s in ("one caption", "captions", "images"))
    if within == across == apart:
        return
    if across == apart:
        yield "A word that one caption repeats is counted only once there."
    elif within == across:
        yield "A word's count does not add up over the images: only one image's captions count."
    elif within == apart:
        yield "Only one caption of each image is counted."
    elif not (across or apart):
        yield "A word's count does not add up over the captions: it starts afresh."
    else:
        yield "A word's count depends on which captions and images its occurrences are in."


def threshold(run):
    spread = max(("captions", "one caption", "images"), key=lambda s: len(rarest_kept(run, s, 3)))
    low, high = (rarest_kept(run, spread, limit) for limit in (3, 6))
    if (low, high) == ([3, 4, 5, 6, 7, 8], [6, 7, 8]):
        return
    if (low[:1], high[:1]) == ([4], [7]):
        yield "A word that occurs exactly `min_word_freq` times is left out."
    elif low == high and len(low) == 8:
        yield "Rare words stay in the vocabulary: `min_word_freq` has no effect."
    elif low == high and low:
        yield f"Words stay from {low[0]} occurrences on, whatever `min_word_freq` is."
    elif low and high and max(low) <= 3 and max(high) <= 6:
        yield "`min_word_freq` drops the frequent words, and keeps rare ones."
    else:
        yield maybe(f"With min_word_freq=3, the words that stay are those with counts {low}.")


def cap(run):
    words = countable(run, 12)
    captions = everywhere(words)
    tables = [run(captions=captions, max_vocab_size=n, min_word_freq=1) for n in (7, 9, 99)]
    sizes = [len(each["word2idx"]) for each in tables]
    assert set(tables[2]["word2idx"]) >= set(words)
    if sizes[0] == sizes[2]:
        yield "`max_vocab_size` has no effect on the vocabulary."
    elif sizes[:2] == [11, 13]:
        yield "The special tokens are not counted towards `max_vocab_size`, so it is exceeded by 4."
    elif sizes[:2] != [7, 9] and sizes[2] == 16:
        yield f"With max_vocab_size=7 and words to spare, the vocabulary has {sizes[0]} tokens."
    kept = [word for word in tables[0]["word2idx"] if word in words]
    if set(kept) != set(words[: len(kept)]) and not any(counting(run)) and not any(order(run)):
        yield "The cap cuts words before they are ranked, so common words are lost for rare ones."
    many = {"1.jpg": [" ".join(f"w{number}" for number in range(5200))] * 6}
    if 4000 < len(vocabulary(run, many, min_word_freq=1)) < 5200:
        yield CAPPED


def order(run):
    words = countable(run, 7)
    found = vocabulary(run, captions := everywhere(words), min_word_freq=1)
    assert sorted(found) == sorted(words)
    seen = list(dict.fromkeys(captions["0.jpg"][0].split()))
    ways = {
        "the rarest first": words[::-1],
        "in alphabetical order": sorted(words),
        "in reverse alphabetical order": sorted(words)[::-1],
        "in the order of their first appearance": seen,
    }
    if found != words and not any(counting(run)):
        way = next((name for name, each in ways.items() if each == found), "in another order")
        yield f"The words get their ids {way}, and not by falling frequency."


def ids(run):
    table = run(captions=everywhere(some(run, 5)), min_word_freq=1)["word2idx"]
    special = [table.get(token) for token in SPECIALS]
    others = sorted(index for word, index in table.items() if word not in SPECIALS)
    if None in special:
        yield f"`word2idx` lacks the special token {SPECIALS[special.index(None)]}."
    elif special != [0, 1, 2, 3]:
        yield f"PAD, START, END and UNK get the ids {special}, and not 0 to 3 in this order."
    elif len(set(others)) < len(others):
        yield "Several words get the same id."
    elif others[0] != 4:
        yield f"The words' ids start at {others[0]}, and not just after the special tokens'."
    else:
        table = run(captions={"1.jpg": ["a dog dog cat cat cat"]}, min_word_freq=2)["word2idx"]
        if others[-1] != len(others) + 3 or max(table.values()) >= len(table):
            yield "The words' ids have gaps."
    yield from order(run)


def tables(run):
    a, b, c, d = some(run, 4)
    captions = {"1.jpg": [f"{a} {b} {b} {c} {c} {c}"] * 2, "2.jpg": [d]}
    found = run(captions=captions, min_word_freq=2, max_vocab_size=20)
    forward, backward, size = found.values()
    reverse = {index: word for word, index in forward.items()}
    if backward == forward:
        yield "`idx2word` maps words to ids, as `word2idx` does, and not the other way."
    elif not backward:
        yield "`idx2word` is left empty."
    elif lost := [word for word in reverse.values() if word not in backward.values()]:
        what = "the special tokens" if set(lost) <= set(SPECIALS) else "words that `word2idx` has"
        yield f"`idx2word` lacks {what}."
    elif backward != reverse and len(reverse) == len(forward):
        yield "`idx2word` and `word2idx` disagree about the ids."
    if size != len(forward):
        meanings = {
            0: "is never set",
            20: "is `max_vocab_size`",
            len(forward) - 4: "leaves out the special tokens",
        }
        meaning = meanings.get(size, f"is {show(size)} when `word2idx` has {len(forward)} tokens")
        yield f"`vocab_size` {meaning}, so it is not the size of the vocabulary."
        return
    forward, _, size = run(captions=captions, min_word_freq=1, max_vocab_size=6).values()
    if size != len(forward):
        yield "`vocab_size` also counts the words that `max_vocab_size` cuts off."


def encoded(run, caption, *flag):
    option = {"add_special_tokens": flag[0]} if flag else {}
    return np.asarray(run(vocabulary=some(run, 4), caption=caption, **option), object).tolist()


def unmarked(run, caption):
    found = encoded(run, caption, False) or encoded(run, caption, True)
    return [i for i in found if i not in (START, END, *SPECIALS[1:3])]


def word_ids(run):
    a, b, c, _ = some(run, 4)
    found = unmarked(run, text := f"{b} {a} {c} {a}")
    if found == text.split():
        yield "`encode` returns the words themselves, and not their ids."
    elif len(found) > 4:
        yield "`encode` goes through the caption's characters, and not its words."
    elif found != [5, 4, 6, 4]:
        yield f"`encode` turns words whose ids are [5, 4, 6, 4] into {show(found)}."
    elif unmarked(run, f" {b}  {a}\t{c} {a}") != found:
        yield "`encode` splits at single spaces only, so other whitespace makes words of its own."
    elif 4 in run(vocabulary=["dog", "Dog", "dog."], caption="Dog dog.", add_special_tokens=False):
        yield "`encode` cleans its words or changes their case, and does not take them as they are."
    if 4 == len(found) < len(unmarked(run, " ".join([a] * 300))) < 300:
        yield CAPPED


def markers(run):
    word = some(run, 4)[0]
    core, on, off = unmarked(run, word), encoded(run, word, True), encoded(run, word, False)
    assert core
    if on == core and off != core:
        yield "START and END are added when `add_special_tokens` is False, and not when it is True."
        return
    if not off:
        yield "With `add_special_tokens` False, the words are left out as well as START and END."
    elif off != core:
        yield "START or END is added even when `add_special_tokens` is False."
    ways = {
        "neither START nor END is added": core,
        "END is added but START is not": [*core, END],
        "START is added but END is not": [START, *core],
        "END comes first and START last": [END, *core, START],
        "START and END are added as text, and not as their ids": ["<START>", *core, "<END>"],
    }
    if on != [START, *core, END]:
        other = f"a word whose id is 4 becomes {show(on)}"
        way = next((name for name, each in ways.items() if each == on), other)
        yield f"With `add_special_tokens`, {way}."
    elif len(encoded(run, f"{word} {word}", True)) > 2 * len(core) + 2:
        yield "START or END is added for every word, and not once for the caption."


def unknown_words(run):
    word = some(run, 4)[0]
    assert unmarked(run, word) == [4]
    found = unmarked(run, f"{word} zebra {word}")
    middle = found[found.index(4) + 1 :]
    middle = middle[: middle.index(4)] if 4 in middle else None
    if not middle:
        what = "is dropped" if middle == [] else "ends the caption"
        yield f"A word that is not in the vocabulary {what}, and does not become UNK."
    elif middle != [UNK]:
        what = {PAD: "PAD's id", "<UNK>": "the text '<UNK>'"}.get(middle[0], show(middle[0]))
        yield f"A word that is not in the vocabulary becomes {what}, and not UNK's id."


def decoded(run, indices, *flag):
    """The known tokens in the text, however they are joined."""
    words = some(run, 3, ["dog", "cat", "runs", "sits", "grass", "red", "ball", "snow"])
    option = {"skip_special_tokens": flag[0]} if flag else {}
    text = str(run(vocabulary=words, indices=indices, **option)).replace(" ", "")
    tokens = SPECIALS + words
    return [
        i for start in range(len(text)) for i, t in enumerate(tokens) if text.startswith(t, start)
    ]


def joining(run):
    words = some(run, 4)
    found = run(vocabulary=words, indices=[5, 6, 6, 7], skip_special_tokens=False)
    wanted = [words[1], words[2], words[2], words[3]]
    if isinstance(found, list):
        yield "`decode` returns a list, and not one string."
    elif found == "".join(wanted):
        yield "`decode` puts no space between the words."
    elif found.strip() == " ".join(wanted) != found:
        yield "`decode` leaves a space at one end of the text."
    elif found != " ".join(wanted):
        yield f"`decode` turns the ids of {wanted} into {show(found)}."
    elif "  " in run(vocabulary=words, indices=[5, START, PAD, UNK, 6]):
        yield "A token that is skipped still leaves its space in the text."


def skipping(run):
    assert decoded(run, [5, 6], False) == [5, 6]
    after = {token: decoded(run, [5, token, 6], True) for token in range(4)}
    kept = [SPECIALS[token] for token, found in after.items() if token in found]
    if len(kept) == 4 and START not in decoded(run, [5, START, 6], False):
        yield "Special tokens are skipped when `skip_special_tokens` is False, and kept when True."
    elif kept:
        yield f"With `skip_special_tokens`, the text still has {', '.join(kept)}."
    if stops := [SPECIALS[t] for t, found in after.items() if t != END and found[-1:] == [5]]:
        yield f"`decode` stops at {stops[0]}, and loses the words after it."
    elif decoded(run, [4, 5, 6], True) != [4, 5, 6]:
        yield "With `skip_special_tokens`, an ordinary word is left out too."
    elif not kept and decoded(run, [START, UNK, PAD, 5, END], True) != [5]:
        yield "Of special tokens that follow each other, some are not skipped."


def not_skipping(run):
    found = decoded(run, [PAD, START, UNK, 5, END], False)
    assert 5 in found or any(skipping(run))
    lost = [SPECIALS[token] for token in range(4) if token not in found]
    if lost and 5 in found and (len(lost) < 4 or START not in decoded(run, [5, START, 6], True)):
        what = (
            "Special tokens are"
            if len(lost) == 4
            else f"{', '.join(lost)} {'are' if lost[1:] else 'is'}"
        )
        yield f"{what} left out even when `skip_special_tokens` is False."


def rows(run, sequence, padding):
    """One sequence's row at a length of 5. A full one stands beside it, in case that matters."""
    found = run(sequences=[sequence, [9] * 5], max_length=5, padding=padding)
    return np.asarray(found[0]).tolist()


def array(run):
    other = int(run.rng.integers(8, 99))
    found = run(sequences=[[5, other], [7]], max_length=6)
    if not isinstance(found, np.ndarray):
        yield "`pad_sequences` returns a list, and not an array."
    elif found.dtype != np.int32:
        yield f"`pad_sequences` returns an array of {found.dtype}, and not of int32."
    shape = np.shape(found)
    widths = {(2, 2): "the longest sequence's length", (2, 40): "40"}
    if shape in widths:
        yield f"The rows are padded to {widths[shape]}, whatever `max_length` is."
    elif shape != (2, 6):
        yield f"Two sequences with max_length=6 give the shape {shape}."
    elif any(number not in row for number, row in zip((5, 7), np.asarray(found), strict=True)):
        yield "A sequence's ids do not end up in its own row."
    elif sorted(run(sequences=[[7], [5, other]], max_length=6)[1]) != sorted(found[0]):
        yield "A sequence's row depends on the sequences before it."


def filling(run):
    sequence = run.rng.permutation(np.arange(5, 99))[:2].tolist()
    post, pre = (rows(run, sequence, padding) for padding in ("post", "pre"))
    assert set(sequence) <= set(post) | set(pre)
    if filler := set(post + pre) - {PAD, *sequence}:
        yield f"Short sequences are filled up with {min(filler):g}, which is not PAD's id."
    behind, in_front = (
        [part == sequence for part in parts]
        for parts in ((post[:2], pre[:2]), (post[-2:], pre[-2:]))
    )
    if in_front[0] and behind[1]:
        yield 'The meanings of "pre" and "post" are swapped.'
    elif all(behind) or all(in_front):
        side = "behind" if all(behind) else "in front of"
        yield f"The padding goes {side} the sequence, whatever `padding` is."
    elif not (behind[0] and in_front[1]):
        padding, row = ("pre", pre) if behind[0] else ("post", post)
        if sequence[::-1] in (row[:2], row[-2:]):
            yield f'With "{padding}", a sequence comes out reversed.'
            return
        yield f'With "{padding}" and max_length=5, {sequence} becomes {show(row)}.'


def truncation(run):
    ids = run.rng.permutation(np.arange(10, 99))[:8].tolist()
    swapped = rows(run, [7], "post")[-1] == 7
    for padding, accepted in (("post", [ids[:5]]), ("pre", [ids[:5], ids[3:]])):
        row = rows(run, ids, padding)
        assert set(row) & set(ids)
        if len(row) > 8 or row in accepted or row[::-1] in accepted or (swapped and row == ids[3:]):
            continue
        if row == ids[3:]:
            yield 'With "post", a long sequence keeps its last ids, and not its first.'
        elif row == ids:
            yield "A long sequence is not cut to `max_length`."
        elif (count := len(set(row) & set(ids))) != 5:
            yield f"A long sequence keeps {count} of its ids when `max_length` is 5."
        else:
            yield f"With max_length=5, {ids} is cut to {show(row)}."
        return
