"""These defaults take effect if `src` is imported before TensorFlow."""

import os
import platform

# TensorFlow turns its fast CPU kernels on by itself only for the newest x86 chips.
if platform.machine().lower() in ("x86_64", "amd64"):
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
