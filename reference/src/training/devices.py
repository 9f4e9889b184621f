"""Chooses what to train on: one device, all of this machine's GPUs, or several machines."""

import os

import tensorflow as tf


def choose_strategy() -> tf.distribute.Strategy:
    """Call this before any other TensorFlow operation. `TF_CONFIG` describes a cluster."""
    for gpu in tf.config.list_physical_devices("GPU"):
        tf.config.experimental.set_memory_growth(gpu, True)
    if "TF_CONFIG" in os.environ:
        return tf.distribute.MultiWorkerMirroredStrategy()
    if len(tf.config.list_logical_devices("GPU")) > 1:
        return tf.distribute.MirroredStrategy()
    return tf.distribute.get_strategy()  # the GPU if there is one, else the CPU


def mean_over_replicas(strategy: tf.distribute.Strategy, value: float) -> float:
    """Give every machine the same number, so that all of them take the same decisions."""
    values = strategy.experimental_distribute_values_from_function(lambda _: tf.constant(value))
    return float(strategy.reduce("MEAN", values, axis=None))
