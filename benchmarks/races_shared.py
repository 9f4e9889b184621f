"""What both sides of races.py share: the sizes, and the stopwatch."""

import sys
import time
from collections.abc import Callable, Mapping

VOCAB, EMBED, HEADS, LAYERS, FF, MAX_LENGTH = 3000, 128, 4, 2, 256, 40
REGIONS, FEATURES = 49, 2048
PAD, END = 0, 2
BEAMS, STEPS, IMAGES_IN_BATCH = 5, 12, 64  # no contestant may end a caption before STEPS
CAPTIONS_IN_BATCH = 16  # the handout's
THREADS, MIN_SECONDS = 2, 1.0

Work = Callable[[], int]  # does some work, and returns the number of items done


def serve(contestants: Mapping[str, Callable[[], Work]]) -> None:
    """For each name on standard input, print its items a second. Its first run is not timed."""
    ready: dict[str, Work] = {}
    for name in map(str.strip, sys.stdin):
        if name not in ready:
            ready[name] = contestants[name]()
            ready[name]()
        items, started = 0, time.perf_counter()
        while time.perf_counter() - started < MIN_SECONDS:
            items += ready[name]()
        print(items / (time.perf_counter() - started), flush=True)
