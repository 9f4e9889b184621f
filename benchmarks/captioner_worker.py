"""What both sides of benchmarks/captioner.py share: the sizes, and the stopwatch."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Callable, Mapping

VOCAB, EMBED, HEADS, LAYERS, FF, MAX_LENGTH = 3000, 128, 4, 2, 256, 40
REGIONS, FEATURES = 49, 2048
PAD, START, END = 0, 1, 2
BEAMS, STEPS, IMAGES_IN_BATCH = 5, 12, 64  # no contestant may end a caption before STEPS
CAPTIONS_IN_BATCH = 16  # the handout's
MIN_SECONDS = 1.0

Work = Callable[[], int]  # does some work, and returns the number of items done


def serve(contestants: Mapping[str, Callable[[], Work]]) -> None:
    """For each name on standard input, time that contestant. Its first run is not timed."""
    ready: dict[str, Work] = {}
    for name in map(str.strip, sys.stdin):
        if name not in ready:
            ready[name] = contestants[name]()
            ready[name]()
        items, wall, cpu = 0, time.perf_counter(), time.process_time()
        while time.perf_counter() - wall < MIN_SECONDS:
            items += ready[name]()
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        print(json.dumps({"per_second": items / wall, "per_cpu_second": items / cpu}), flush=True)
