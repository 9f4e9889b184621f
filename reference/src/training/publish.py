# STAFF ONLY
"""Writes the features and the trained model as two zips, for `setup.sh --published` to fetch."""

import argparse
import json
import sys
import tempfile
import zipfile
from pathlib import Path

import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))  # so that it runs as a script

from src import hyperparameters as hp
from src.checkpoint import CHECKPOINT_FORMAT, LABEL, Checkpoint, load_checkpoint
from src.console import exit_on_bad_input
from src.data.data_loader import load_features
from src.data.download_data import archive_name
from src.workspace import FLICKR8K, Workspace, atomic_write


def publish(workspace: Workspace, out: Path) -> None:
    checkpoint = load_checkpoint(workspace)
    checkpoint.check_encoder(load_features(workspace.features))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / hp.PROVIDED_MODEL_PATH.name
        export_model(checkpoint, folder)
        _zip(folder, out)
    _zip(workspace.features, out)


def export_model(checkpoint: Checkpoint, folder: Path) -> None:
    """Save the model as bare operations and constants: no classes, no source and no layer names."""
    model = checkpoint.model
    graphs = tf.Module()
    graphs.project = _freeze(
        tf.function(lambda features: model.image_projection(features, training=False)),
        tf.TensorSpec([None, None, model.image_feature_dim]),
    )
    graphs.decode = _freeze(
        tf.function(lambda tokens, regions: model.decoder(tokens, regions, training=False)),
        tf.TensorSpec([None, None], tf.int32),
        tf.TensorSpec([None, None, model.embed_size]),
    )
    tf.saved_model.save(graphs, str(folder))
    checkpoint.tokenizer.save(folder / "vocab.json")
    label = {"format": CHECKPOINT_FORMAT, "encoder": checkpoint.encoder}
    (folder / LABEL).write_text(json.dumps(label), encoding="utf-8")


def _freeze(function: tf.function, *signature: tf.TensorSpec) -> tf.function:
    frozen = convert_variables_to_constants_v2(function.get_concrete_function(*signature))
    graph = frozen.graph.as_graph_def()
    graph.ClearField("debug_info")
    numbers = {node.name: f"op{number}" for number, node in enumerate(graph.node)}

    def rename(reference: str) -> str:  # "name", "name:1" for an output, or "^name" for an order
        name = reference.lstrip("^").partition(":")[0]
        return reference.replace(name, numbers[name], 1)

    for node in graph.node:
        node.name, node.input[:] = rename(node.name), [rename(source) for source in node.input]
        node.ClearField("experimental_debug_info")
    inputs = [rename(tensor.name) for tensor in frozen.inputs]
    output = rename(frozen.outputs[0].name)

    def run(*arguments: tf.Tensor) -> tf.Tensor:
        return tf.import_graph_def(graph, dict(zip(inputs, arguments, strict=True)), [output])[0]

    return tf.function(run, input_signature=signature, autograph=False)


def _zip(source: Path, out: Path) -> None:
    with (
        atomic_write(out / archive_name(source)) as draft,
        zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for path in [source, *sorted(source.rglob("*"))]:
            archive.write(path, path.relative_to(source.parent))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the folder to write, and then to put on the web")
    with exit_on_bad_input():
        publish(FLICKR8K, parser.parse_args().out)
