# The source of recurrent.ipynb, which `captionlab stencil` writes with and without solutions.
# "# %%" starts a cell. "# %% [task]" cells become the definition that they import.
# ruff: noqa: E402, E501, F401, I001

# %% [markdown]
# # Images and sentences: captioning or retrieval
#
# A frozen image network and an LSTM can be joined in two ways. **Do one of them.**
#
# | | You build | Papers |
# |---|---|---|
# | Part 1 | a model that describes a photograph, first without attention and then with it | Vinyals et al., *Show and Tell*, 2015; Xu et al., *Show, Attend and Tell*, 2015 |
# | Part 2 | a search engine from sentences to photographs and back | Kiros et al., *Unifying Visual-Semantic Embeddings*, 2014 |
#
# `README.md` has the points. If you do both parts, the better one counts. Skip or delete the cells
# of the part that you leave out, unless your own part calls them.
#
# **Working.** Replace each `raise NotImplementedError` with your code. The docstring above it
# gives the shapes and says where you have a choice. Keep the names of the classes and functions,
# and their arguments; name everything else as you like. Tasks are checked apart, so do them in
# any order. Add cells and helpers freely. The checks run your definitions and what those use, but
# nothing that loads data or trains: a task must work from its arguments, not from `data` or from
# a trained model.
#
# **Rules for all tasks.**
#
# - You may import the standard library, NumPy, SciPy, TensorFlow, Keras, h5py, Matplotlib, Pillow,
#   tqdm and `src`. Any other import costs nothing unless a task uses it. Gradescope has Python 3.10.
# - Make a layer's parts in `__init__` or `build`, and use `tf` operations on tensors. The trainer
#   runs layers, losses and the similarity under `tf.function`, and needs a gradient for every weight.
# - You do not need `@tf.function` yourself. It keeps its points if your layer still learns under the
#   provided trainer. Outside that, on Keras 3, one on a `call` whose sublayers are not yet built
#   loses their gradients.
# - Do not modify what is passed in, round a result, or keep anything from one call to the next.
#
# **Handing in.** Run your part from top to bottom, on your course's data. Save this notebook
# *with its outputs*, and upload that one file, or a zip if it imports `.py` files of your own.
# The last cell shows your score at any time.

# %%
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from src.data.encoders import pretrained_encoder
from src.evaluation.corpus import corpus_bleu
from src.recurrent.captioner import Captioner
from src.recurrent.data import default_encoder, load_coco, load_demo, load_flickr8k
from src.recurrent.pictures import gallery, photograph
from src.recurrent.resnet import pooled_resnet50_encoder
from src.recurrent.retriever import (
    Retriever,
    lengthen_memory,
    reconstruction_accuracy,
    train_autoencoder,
)
from src.recurrent.scores import recall_at, sentence_bleu
from src.recurrent.training import Schedule
from src.recurrent.vgg import vgg16_encoder
from src.recurrent.vocabulary import END, PAD, START, WORD_INITIALIZER

keras.utils.set_random_seed(0)

# %% [markdown]
# ## Steps 1.1 and 2.1: the data and the image encoder (provided)
#
# VGG-16, trained on ImageNet, sees each photograph once, and two of its layers are stored: `fc2`,
# 4,096 numbers for the whole image, and the last pooling layer, 512 numbers for each region of a
# 7 by 7 grid. Read `src/recurrent/vgg.py` to see how. It is never trained again.
#
# Start with the demo, which needs no download and trains in about a minute. Then set `DATASET` to the one
# that your course uses, and `FOLDER` to where you unpacked it. The first load runs VGG-16, at
# about two images a second on each CPU core, and continues where it stopped if you interrupt it.
# If your course allows it, `ENCODER = pooled_resnet50_encoder()` is four times as fast, and
# `ENCODER = pretrained_encoder("clip")` is nearly that fast and much better. Your code stays the same.
#
# | `DATASET` | Training | Testing |
# |---|---|---|
# | `"demo"` | 828 drawn scenes, two sentences each | 138 scenes |
# | `"coco"` | 20,000 photographs, one sentence each | 100 photographs, five sentences each |
# | `"flickr8k"` | 6,000 photographs, five sentences each | 1,000 photographs, five sentences each |
#
# COCO's folder needs `captions_train*.json`, `captions_val*.json` and their images, of 2014 or 2017.
# Flickr8k's needs `captions.txt` or `Flickr8k.token.txt`, and the images. Subfolders are searched.
#
# A sentence is a row of token ids: `START`, its words, `END`, and then `PAD` up to the length of
# the longest in its batch.

# %%
DATASET = "demo"
FOLDER = "data/coco"
ENCODER = default_encoder()  # VGG-16, or CLIP if the other assignment has prepared its features

if DATASET == "demo":
    data, size = load_demo(), 64
    quick = Schedule(30, 32, 2e-2, weight_decay=0.0, feature_dropout=0.0)
    captioning, attending = quick, replace(quick, epochs=12)
    autoencoding = replace(quick, epochs=10, batch_size=16, learning_rate=5e-3)
    frozen = tuning = replace(quick, epochs=3, batch_size=16)
else:
    data, size = {"coco": load_coco, "flickr8k": load_flickr8k}[DATASET](FOLDER, ENCODER), 300
    captioning = Schedule(10, 64, 3e-3, weight_decay=0.2, feature_dropout=0.6, word_dropout=0.1)
    attending = replace(captioning, feature_dropout=0.8, region_dropout=0.3)
    autoencoding = Schedule(epochs=1, learning_rate=5e-3)
    frozen = Schedule(epochs=2, batch_size=128)
    tuning = Schedule(12, 128, 5e-3, weight_decay=0.5, feature_dropout=0.4, word_dropout=0.15)

vocabulary, test = data.vocabulary, data.test
shown = range(5)
print(f"{len(data.train.sentences)} training sentences, {len(vocabulary)} tokens")
print(test.sentences[0], "->", vocabulary.ids(test.sentences[:1])[0])
figure = gallery([photograph(test, i) for i in shown], [test.references(i)[0] for i in shown])

# %% [markdown]
# ## For both parts: how an LSTM remembers
#
# A plain recurrent network rewrites its whole state at every word, so early words soon fade, and so
# do their gradients. An LSTM keeps a memory, the *cell state* $c$, that changes only as far as its
# *gates* allow. What it shows of that memory is the *hidden state* $h$.
#
# ![The cell state runs straight through one step. The forget gate scales it, and the input gate adds a share of the candidate. The output gate lets some of the result out as the hidden state.](guide/recurrent/lstm.png)
#
# $$c_t = f \odot c_{t-1} + i \odot g \qquad h_t = o \odot \tanh c_t$$
#
# The gates $f$, $i$ and $o$ are sigmoids, from shut (0) to open (1). The *candidate* $g$ is a tanh.
# Each is a learned function of the token's embedding and of $h_{t-1}$, and $\odot$ multiplies entry
# by entry. So one entry can hold on to the subject while another follows the grammar.
#
# **Worked example.** Follow one entry, which starts at `c = 1`. Suppose that its gates come out so:
#
# | Step | f | i | g | o | c | h |
# |---|--:|--:|--:|--:|--:|--:|
# | keep | 0.9 | 0.1 | 0.5 | 0.1 | 0.95 | 0.07 |
# | show | 0.9 | 0.1 | 0.7 | 0.9 | 0.93 | 0.66 |
# | overwrite | 0.1 | 0.9 | -0.8 | 0.9 | -0.63 | -0.50 |
#
# The first two steps remember nearly the same, and show very different amounts of it. That is why
# the state is a pair: later layers read $h$, but to go on from where it stopped, an LSTM needs $c$ too.
# The first state need not be zeros, either. Whatever you put there is a memory from before the first word.
#
# Keras' `LSTMCell` is one such step, and `LSTM` repeats it along a sentence with the same weights.
#
# **Test yourself.** Does the state stay as it is while the LSTM reads `PAD`?
#
# <details><summary>Answer</summary>
#
# Not by itself. `PAD` has an embedding like any other token, and moves the gates like any other.
# The states before it are safe, since nothing flows from later steps to earlier ones.
#
# </details>

# %% [markdown]
# # Part 1: captioning
#
# ## Step 1.2: a decoder that starts from the image
#
# An LSTM carries two vectors from word to word, its hidden state and its cell state. Here the
# image supplies the first value of both. From then on the decoder is a language model: given the
# tokens so far, it scores every token of the vocabulary as the next one. Its loss is the
# cross-entropy of the true next token. Padding is not part of any caption, and must not count.

# %% [task]
from src.recurrent.captioning import InitialState

# %% [task]
from src.recurrent.captioning import LSTMDecoder

# %% [task]
from src.recurrent.captioning import caption_loss

# %% [markdown]
# ## Step 1.3: training (provided)
#
# In training the decoder always reads the true caption, whatever it would have written itself
# ("teacher forcing"). `size` is the width of the embedding and of the state; 512 also works well.

# %%
plain = Captioner(InitialState(size), LSTMDecoder(len(vocabulary), size, size), vocabulary)
history = plain.train(caption_loss, data, captioning)

# %% [markdown]
# ## Step 1.4: writing captions
#
# With no true caption to read, the decoder is fed its own choices, one token at a time. Always
# choosing the likeliest token gives one safe caption. Drawing by probability gives many, more
# varied and more often wrong.
#
# Logits are not probabilities: they may be negative, and only their differences matter. The softmax
# turns them into shares of a line from 0 to 1. To *sample* is to pick a point of that line at random,
# and take the token that owns it. A *temperature* $T$, which is optional here, divides the logits first.
#
# **Worked example.** After "a", suppose that only four tokens are in the running.
#
# | Token | Logit | T = 0.5 | T = 1 | T = 2 |
# |---|--:|--:|--:|--:|
# | goat | 2 | 0.865 | 0.644 | 0.455 |
# | sheep | 1 | 0.117 | 0.237 | 0.276 |
# | rock | 0 | 0.016 | 0.087 | 0.167 |
# | kite | -1 | 0.002 | 0.032 | 0.102 |
#
# ![Three lines from 0 to 1, each divided among the four tokens. The goat's share shrinks as the temperature rises, so that one random point falls on "goat", then "sheep", then "rock".](guide/recurrent/sampling.png)
#
# Greedy decoding takes "goat" at any temperature, and sampling comes closer to that as $T$ falls.
# A rare token is unlikely in one draw, but a caption takes many draws. Once "kite" is drawn, the
# decoder reads it as the truth and writes on about a kite. The end is drawn like any other token, so
# lengths vary too.
#
# **Test yourself.** You add 100 to every logit. What changes?
#
# <details><summary>Answer</summary>
#
# None of the probabilities, as the differences are the same. But $e^{100}$ does not fit in a
# `float32`, so a softmax that is computed carelessly gives NaN.
#
# </details>

# %% [task]
from src.recurrent.captioning import greedy_caption

# %% [task]
from src.recurrent.captioning import sample_caption

# %%
titles = [
    f"greedy: {plain.write(test, i, greedy_caption)}\n"
    f"sampled: {plain.write(test, i, sample_caption)}"
    for i in shown
]
figure = gallery([photograph(test, i) for i in shown], titles)

# %% [markdown]
# ## Step 1.5: how good are they?
#
# BLEU measures how many of a caption's runs of one to four words occur in a reference. People
# describe the same photograph very differently, so a caption has done well if it is close to any
# one of them. Papers report another figure, corpus BLEU, which is printed beside yours.
# Expect that to be above 80 on the demo, and near 20 on Flickr8k.

# %% [task]
from src.recurrent.captioning import mean_best_bleu


# %%
def report_bleu(captioner: Captioner, strategy: Callable = greedy_caption) -> None:
    images = range(len(test.paths))
    captions = [captioner.write(test, image, strategy) for image in images]
    references = [test.references(image) for image in images]
    print(f"mean best sentence BLEU {mean_best_bleu(captions, references, sentence_bleu):.3f}")
    print(f"corpus BLEU-4 {100 * corpus_bleu(references, captions, 4):.1f}")


report_bleu(plain)

# %% [markdown]
# ## Step 1.6: attention
#
# So far, all that the decoder knows of the image has to survive in its state. Attention lets it
# look again at every step. A query $q_t$ gives each region $r_i$ a score, the scores become weights
# that sum to one over the regions, and the weighted regions make a context:
#
# $$e_{ti} = v^\top \tanh(W q_t + U r_i) \qquad
# a_{ti} = \frac{\exp e_{ti}}{\sum_j \exp e_{tj}} \qquad c_t = \sum_i a_{ti} r_i$$
#
# The LSTM then reads the context along with the word: 300 + 512 numbers in each step.

# %% [task]
from src.recurrent.captioning import AdditiveAttention

# %% [task]
from src.recurrent.captioning import AttentionDecoder

# %%
decoder = AttentionDecoder(len(vocabulary), size, size, attention_size=64)
attentive = Captioner(InitialState(size), decoder, vocabulary, attends=True)
history = attentive.train(caption_loss, data, attending)

# %% [markdown]
# ## Step 1.7: where did it look?
#
# Score the new model, then draw its attention. Each picture shows the step that wrote the word
# above it. On photographs, see what lights up as the caption goes on. On the demo's scenes the first
# state already tells the decoder everything, so it may look at either shape.

# %% [task]
from src.recurrent.captioning import attention_picture

# %%
report_bleu(attentive)
for image in shown[:3]:
    caption = attentive.write(test, image, greedy_caption)
    pixels = photograph(test, image)
    looks = [attention_picture(pixels, step) for step in attentive.attention(test, image, caption)]
    figure = gallery([pixels, *looks], ["", *caption.split()], caption)

# %% [markdown]
# # Part 2: retrieval
#
# Images and sentences both become vectors of one space, trained so that those that belong
# together point the same way. Searching is then a matter of sorting.
#
# ## Step 2.2: images as vectors

# %% [task]
from src.recurrent.retrieval import ImageEmbedding

# %% [markdown]
# ## Steps 2.3 and 2.4: sentences as vectors
#
# An autoencoder needs no images to learn from. One LSTM reads a sentence, and a second must repeat
# it from nothing but the first one's final hidden state. That state, unchanged, serves as the
# sentence's vector. Take care with padding: a sentence's vector must not depend on how long the
# others in its batch are, and predicting `PAD` earns nothing. "How an LSTM remembers", above
# Part 1, explains the two halves of the state.
#
# On the demo it should get nearly every token right. Near 55%, the decoder knows the grammar but
# ignores the vector: see what the docstrings say about learning slowly.

# %% [task]
from src.recurrent.retrieval import SentenceDecoder

# %% [task]
from src.recurrent.retrieval import reconstruction_loss

# %% [task]
from src.recurrent.retrieval import SentenceEncoder

# %%
encoder = SentenceEncoder(len(vocabulary), size, size)
repeater = SentenceDecoder(len(vocabulary), size, size)
history = train_autoencoder(encoder, repeater, reconstruction_loss, data, autoencoding)
print(f"{reconstruction_accuracy(encoder, repeater, data.dev):.0%} of the tokens on dev are right")

# %% [markdown]
# ## Step 2.5: similarity
#
# Only directions matter: $d(x, y) = \dfrac{x \cdot y}{\lVert x \rVert \, \lVert y \rVert}$. Despite
# its letter, $d$ is no distance. It is largest for vectors that agree.

# %% [task]
from src.recurrent.retrieval import cosine_similarity

# %% [markdown]
# ## Step 2.6: the ranking loss
#
# An image $v_i$ should be more like its own sentence $s_i$ than like the sentence $s_j$ of another
# image, by a margin $\alpha$. It pays for any shortfall, and gains nothing from a surplus:
#
# $$\max\big(0,\; \alpha - d(v_i, s_i) + d(v_i, s_j)\big)$$
#
# A sentence can be held to the same rule against other images. A batch may hold two sentences of
# one image, and those are no wrong match for each other.
#
# Why not just pull true pairs together? A model could then give everything the same vector, and
# would be useless for searching. A search needs the true match to *beat* the wrong ones, the
# *negatives*. The margin asks for a clear win. Beyond it the cost is flat, so the gradient goes to
# the cases that are still confused.
#
# **Worked example.** A batch has three pairs, and `margin = 0.2`. Pairs 1 and 2 show the same photograph.
#
# | Pair | Image | Sentence 1 | Sentence 2 | Sentence 3 |
# |---|---|--:|--:|--:|
# | 1 | goat | 0.80 | 0.50 | 0.40 |
# | 2 | goat | 0.80 | 0.50 | 0.40 |
# | 3 | kite | 0.10 | 0.65 | 0.70 |
#
# ![Left: the similarities, with true pairs on the diagonal. An image's rivals are in its row, and a sentence's in its column. Right: the cost falls as the true match's lead grows, and is zero from the margin on.](guide/recurrent/ranking.png)
#
# A *lead* is the true pair's similarity less its rival's.
#
# | True pair | Negative | Its image leads by | Image pays | Its sentence leads by | Sentence pays |
# |---|---|--:|--:|--:|--:|
# | 1 | 3 | 0.40 | 0.00 | 0.70 | 0.00 |
# | 2 | 3 | 0.10 | 0.10 | -0.15 | 0.35 |
# | 3 | 1 | 0.60 | 0.00 | 0.30 | 0.00 |
# | 3 | 2 | 0.05 | 0.15 | 0.30 | 0.00 |
#
# The sum is **0.60**; the other forms that the docstring accepts give other totals. Both images rank a
# true sentence first, and still pay for narrow leads. Sentence 2 prefers the wrong image, and pays most.
#
# **Test yourself.** What is this batch's sum if the model gives everything the same vector?
#
# <details><summary>Answer</summary>
#
# Every lead is zero, so each of the eight comparisons costs the margin: **1.60**. If your loss settles at
# that level in training, see whether the vectors still differ.
#
# </details>

# %% [task]
from src.recurrent.retrieval import ranking_loss

# %% [markdown]
# ## Step 2.8: average rank
#
# This measure comes before step 2.7, so that you can watch training improve it. It is taken on the
# first 100 test images. Recall, which papers report, is the percentage of queries with a true match
# among their first results, on all the test images.

# %% [task]
from src.recurrent.retrieval import average_ranks

# %% [markdown]
# ## Step 2.7: training (provided)
#
# First only the image embedding learns, while both encoders stay frozen. Then the sentence encoder
# joins in.


# %%
def report_ranks(retriever: Retriever) -> None:
    similarities = retriever.compare(test)
    first = test.owners < 100
    ranks = average_ranks(similarities[:100, first], test.owners[first])
    print("image to sentence, sentence to image")
    print("average rank {:.1f}, {:.1f}".format(*ranks))
    for k in (1, 5, 10):
        print("recall at {} {:.1f}, {:.1f}".format(k, *recall_at(similarities, test.owners, k)))


retriever = Retriever(ImageEmbedding(size), encoder, cosine_similarity, vocabulary)
history = retriever.train(ranking_loss, data, frozen)
report_ranks(retriever)

# %%
history = retriever.train(ranking_loss, data, tuning, tune_text=True)
report_ranks(retriever)

# %% [markdown]
# On photographs, *which* words a sentence has matters far more than their order. A new LSTM halves its
# memory at every word, and the autoencoder has taught it to care about order. So it pays to start again
# from an encoder whose forget gates are open, and to change its LSTM slowly. Rarer words help too.
# The drawn scenes do depend on order, and skip this.

# %%
if DATASET != "demo":
    wordy = data.with_words(5000)
    adding = SentenceEncoder(len(wordy.vocabulary), size, size)
    lengthen_memory(adding)
    retriever = Retriever(ImageEmbedding(size), adding, cosine_similarity, wordy.vocabulary)
    gently = Schedule(7, 256, 2e-2, 0.2, feature_dropout=0.4, word_dropout=0.1, lstm_rate=0.03)
    history = retriever.train(ranking_loss, wordy, gently, tune_text=True)
    report_ranks(retriever)

# %% [markdown]
# Now search, in both directions. Put in a sentence of your own.

# %%
query = test.sentences[0]
found = retriever.find_images(test, query)
figure = gallery([photograph(test, i) for i in found], [f"rank {n + 1}" for n in shown], query)

titles = ["\nor: ".join(retriever.find_sentences(test, i, count=2)) for i in shown]
figure = gallery([photograph(test, i) for i in shown], titles, "The two nearest sentences")

# %% [markdown]
# # Check your work
#
# **Save the notebook first**: the checks read the file, not what is in memory.

# %%
import sys

# !"{sys.executable}" -m pytest ../tests -q --assignment recurrent --submission .
