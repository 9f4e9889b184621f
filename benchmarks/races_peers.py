"""The contestants of races.py from other libraries, with random weights."""

import tempfile
from functools import partial
from typing import Any

import ctranslate2
import numpy as np
import races_shared as sizes
import torch
import transformers
from races_shared import EMBED, FF, HEADS, LAYERS, THREADS, VOCAB, Work
from torch import nn

FEATURES = torch.rand(sizes.IMAGES_IN_BATCH, sizes.REGIONS, sizes.FEATURES)


def new_projection() -> nn.Module:
    return nn.Sequential(nn.Linear(sizes.FEATURES, EMBED), nn.Dropout(0.1), nn.LayerNorm(EMBED))


def torch_trainer() -> Work:
    """`TransformerDecoder` on captions padded to 40, each with its own copy of the image."""
    length = sizes.MAX_LENGTH - 1
    layer = nn.TransformerDecoderLayer(EMBED, HEADS, FF, dropout=0.1, batch_first=True)
    # It would also drop attention weights and hidden units, which the assignment does not.
    layer.self_attn.dropout = layer.multihead_attn.dropout = layer.dropout.p = 0.0
    project, decoder = new_projection(), nn.TransformerDecoder(layer, LAYERS)
    words, positions = nn.Embedding(VOCAB, EMBED), nn.Embedding(length, EMBED)
    classify = nn.Linear(EMBED, VOCAB)
    classify.weight = words.weight
    parts = nn.ModuleList([project, decoder, words, positions, classify])
    optimizer = torch.optim.AdamW(parts.parameters(), fused=True)
    causal = nn.Transformer.generate_square_subsequent_mask(length)
    tokens = torch.randint(4, VOCAB, (sizes.CAPTIONS_IN_BATCH, sizes.MAX_LENGTH))
    tokens[:, 13:] = sizes.PAD
    nn.init.normal_(words.weight, std=0.02)

    def step() -> int:
        x = words(tokens[:, :-1]) + positions.weight
        x = decoder(x, project(FEATURES[: len(tokens)]), tgt_mask=causal, tgt_is_causal=True)
        logits, targets = classify(x).flatten(0, 1), tokens[:, 1:].flatten()
        optimizer.zero_grad()
        nn.functional.cross_entropy(logits, targets, ignore_index=sizes.PAD).backward()
        optimizer.step()
        return len(tokens)

    return step


def transformers_search(images: int) -> Work:
    """BART's decoder, which has the assignment's layers, on the projected features."""
    config = transformers.BartConfig(
        vocab_size=VOCAB,
        d_model=EMBED,
        encoder_layers=0,
        decoder_layers=LAYERS,
        decoder_attention_heads=HEADS,
        decoder_ffn_dim=FF,
        activation_function="relu",
    )
    model = transformers.BartForConditionalGeneration(config).eval()
    project = new_projection().eval()
    steps = {"min_new_tokens": sizes.STEPS, "max_new_tokens": sizes.STEPS}

    @torch.inference_mode()
    def search() -> int:
        regions = transformers.modeling_outputs.BaseModelOutput(project(FEATURES[:images]))
        return len(model.generate(encoder_outputs=regions, num_beams=sizes.BEAMS, **steps))

    return search


def ctranslate2_search(images: int) -> Work:
    """It takes no features, so it encodes 49 tokens with one thin layer. That favours it:
    the layer is about a third of the arithmetic of the image projection that it stands for.
    """
    spec = ctranslate2.specs.TransformerSpec.from_config((1, LAYERS), HEADS, pre_norm=False)
    rng = np.random.default_rng(0)

    def random(*shape: int) -> np.ndarray:
        return rng.normal(0, 0.05, shape).astype(np.float32)

    def fill(linears: list, shapes: list[tuple[int, int]], norm: Any = None) -> None:
        for linear, shape in zip(linears, shapes, strict=True):
            linear.weight, linear.bias = random(*shape), random(shape[0])
        if norm:
            norm.gamma, norm.beta = np.ones(EMBED, np.float32), random(EMBED)

    square = (EMBED, EMBED)
    for layers, hidden in ((spec.encoder.layer, 8), (spec.decoder.layer, FF)):
        for layer in layers:
            attention, ffn = layer.self_attention, layer.ffn
            fill(attention.linear, [(3 * EMBED, EMBED), square], attention.layer_norm)
            fill([ffn.linear_0, ffn.linear_1], [(hidden, EMBED), (EMBED, hidden)], ffn.layer_norm)
    for layer in spec.decoder.layer:
        cross = layer.attention
        fill(cross.linear, [square, (2 * EMBED, EMBED), square], cross.layer_norm)
    fill([spec.decoder.projection], [(VOCAB, EMBED)])
    spec.encoder.embeddings[0].weight = random(VOCAB, EMBED)
    spec.decoder.embeddings.weight = random(VOCAB, EMBED)
    words = ["<blank>", "<s>", "</s>", "<unk>", *map(str, range(4, VOCAB))]
    spec.register_source_vocabulary(words)
    spec.register_target_vocabulary(words)
    spec.validate()
    spec.optimize()
    with tempfile.TemporaryDirectory() as folder:
        spec.save(folder)
        translator = ctranslate2.Translator(folder, compute_type="float32", intra_threads=THREADS)

    sources = rng.choice(words[4:], (images, sizes.REGIONS)).tolist()
    steps = {"min_decoding_length": sizes.STEPS, "max_decoding_length": sizes.STEPS}
    return lambda: len(translator.translate_batch(sources, beam_size=sizes.BEAMS, **steps))


if __name__ == "__main__":
    torch.set_num_threads(THREADS)
    transformers.logging.set_verbosity_error()
    sizes.serve(
        {
            "torch_trainer": torch_trainer,
            "transformers_alone": partial(transformers_search, 1),
            "transformers_batch": partial(transformers_search, sizes.IMAGES_IN_BATCH),
            "ctranslate2_alone": partial(ctranslate2_search, 1),
            "ctranslate2_batch": partial(ctranslate2_search, sizes.IMAGES_IN_BATCH),
        }
    )
