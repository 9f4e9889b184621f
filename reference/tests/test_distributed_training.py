import json
import os
import socket
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path

import pytest

from src.data.data_loader import load_dataset
from src.tuned.trainer import Trainer

WORKER = Path(__file__).with_name("distributed_worker.py")


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


@pytest.mark.slow
def test_two_devices_and_two_machines_learn_what_one_device_does(scenes, small_settings):
    settings = replace(small_settings, epochs=2, batch_size=4, min_word_freq=1)

    def start(mode, folder, **environment):
        out = scenes.dataset / folder
        paths = vars(replace(scenes, vocabulary=out / "vocab.json", model=out / "m.keras")).values()
        command = [sys.executable, WORKER, mode, json.dumps(asdict(settings)), *paths]
        return subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | environment)

    cluster = {"worker": [free_address(), free_address()]}
    workers = [start("devices", "mirrored")]
    for index in range(2):
        config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
        workers.append(start("cluster", f"machine{index}", TF_CONFIG=config, no_proxy="127.0.0.1"))
    try:
        alone = Trainer(load_dataset(scenes), scenes, settings).train().val_loss
        for worker in workers:
            replicas, val_loss = json.loads(worker.communicate(timeout=240)[0])
            assert replicas == 2
            assert val_loss == pytest.approx(alone, rel=1e-3)
    finally:
        for worker in workers:
            worker.kill()
    assert {path.parent.name for path in scenes.dataset.glob("*/m.keras")} == {
        "mirrored",
        "machine0",
    }
