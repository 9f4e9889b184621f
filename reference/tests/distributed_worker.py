"""Trains on two logical CPUs, or as one machine of the cluster in TF_CONFIG."""

import json
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import tensorflow as tf

from src.data.data_loader import load_dataset
from src.training.run import Settings
from src.tuned.trainer import Trainer, choose_strategy
from src.workspace import Workspace

cpu = tf.config.list_physical_devices("CPU")[0]
if sys.argv[1] == "devices":
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
else:
    strategy = choose_strategy()
workspace = Workspace(*map(Path, sys.argv[3:]))
trainer = Trainer(load_dataset(workspace), workspace, Settings(**json.loads(sys.argv[2])), strategy)
print(json.dumps([strategy.num_replicas_in_sync, trainer.train().val_loss]))
