"""What all the code in a worker shares, and one piece of it could spoil for the rest."""

import os
import random
import sys
import threading
import time
from typing import Any

import numpy as np

from autograder.wire import Raised

OUT_OF_MEMORY = ("MemoryError", "ResourceExhaustedError")
IDLE_THREADS = 8  # tqdm, for one, leaves a thread asleep

_entropy = random.Random()


def settings() -> dict[str, Any]:
    """Those that change what other code computes."""
    found: dict[str, Any] = {"the recursion limit": min(sys.getrecursionlimit(), 1000)}
    if (tf := sys.modules.get("tensorflow")) and (keras := sys.modules.get("keras")):
        inner = sys.modules["tensorflow.python"]  # for settings that have no public getter
        found |= {
            "Keras' precision": (
                keras.mixed_precision.global_policy().name,
                keras.backend.floatx(),
            ),
            "Keras' epsilon": keras.backend.epsilon(),
            "eager execution": (tf.executing_eagerly(), tf.config.functions_run_eagerly()),
            "TensorFlow's behaviour": tf.__internal__.tf2.enabled(),
            "the choice of Keras": os.environ.get("TF_USE_LEGACY_KERAS"),
            "the checking of numerics": len(inner.eager.context.context().op_callbacks),
            "the promotion of types": inner.framework.ops.is_auto_dtype_conversion_enabled(),
            "compilation by XLA": tf.config.optimizer.get_jit(),
        }
    return found


def harm_since(before: dict[str, Any], error_kind: str) -> Raised | None:
    """Why the code that has just run leaves this worker unfit for more, if it does."""
    if error_kind in OUT_OF_MEMORY:
        return Raised(error_kind, "")
    if changed := [name for name, value in settings().items() if before.get(name, value) != value]:
        return Raised(
            "", f"It changes {changed[0]} for all other code, and the checks keep the default."
        )
    if threading.active_count() > 1:
        started = time.process_time()
        time.sleep(0.01)
        if time.process_time() - started > 0.003 or threading.active_count() > IDLE_THREADS:
            return Raised("", "It leaves a thread running.")
    return None


def fix_chance() -> None:
    """Generators that ask the system for a seed get the same ones on every run."""
    seed = random.Random.seed

    def seed_from_entropy(self: random.Random, a: Any = None, version: int = 2) -> None:
        seed(self, _entropy.getrandbits(64) if a is None else a, version)

    os.urandom = random._urandom = _entropy.randbytes  # type: ignore[attr-defined]
    random.Random.seed = seed_from_entropy  # type: ignore[method-assign]
    random.seed = random._inst.seed
    if tf := sys.modules.get("tensorflow"):
        tf.random.set_seed(0)
        tf.random.Generator.from_non_deterministic_state = lambda alg=None: (
            tf.random.Generator.from_seed(_entropy.getrandbits(32), alg)
        )


def reseed(seed: int = 0) -> None:
    """Before each case, so that what it draws does not depend on which others ran."""
    _entropy.seed(seed)
    random.seed(seed)
    np.random.seed(seed)
