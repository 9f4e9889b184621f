"""Times the captioner beside the handout's plain code and its peers, and prints the ratios.

It needs `bash reference/setup.sh` to have run. The peers need torch, transformers and
ctranslate2, which may be in another environment: name its Python with --peers.
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent

# (unit, ours, the other, target ratio); a name is a contestant in captioner_ours or captioner_peers
RACES: dict[str, list[tuple[str, str, str, float]]] = {
    "features": [("images/s", "resnet", "keras_predict", 1.3)],
    "training": [
        ("captions/s", "trainer", "handout_trainer", 3),
        ("captions/s", "trainer", "torch_trainer", 2),
    ],
    "student": [
        ("images/s", "beam_by_beam_compiled", "beam_by_beam_eager", 10),
        ("images/s", "all_beams_compiled", "beam_by_beam_eager", 10),
    ],
    "cached": [
        ("images/s", "cached_alone", "transformers_alone", 2),
        ("images/s", "cached_batch", "transformers_batch", 2),
        ("images/s", "cached_alone", "ctranslate2_alone", 1),
        ("images/s", "cached_batch", "ctranslate2_batch", 1),
    ],
}
PEERS = ("torch", "transformers", "ctranslate2")


def start_worker(python: str, script: str, threads: int) -> subprocess.Popen[str]:
    command = [python, str(HERE / script), str(threads)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def time_once(worker: subprocess.Popen[str], contestant: str) -> dict[str, float]:
    assert worker.stdin and worker.stdout
    print(contestant, file=worker.stdin, flush=True)
    if reply := worker.stdout.readline():
        return json.loads(reply)
    sys.exit(f"{contestant} failed; its error is above")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", metavar="PYTHON", help="without it, the peers are left out")
    parser.add_argument("--only", nargs="+", choices=RACES, default=list(RACES))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()

    ours = start_worker(sys.executable, "captioner_ours.py", options.threads)
    peers = options.peers and start_worker(options.peers, "captioner_peers.py", options.threads)
    print("| Ours | Against | Unit | Ours | Theirs | Ratio | Ratio by CPU time | Target |")
    print("|---|---|---|--:|--:|--:|--:|--:|")
    for work in options.only:
        races = [race for race in RACES[work] if peers or not race[2].startswith(PEERS)]
        runs: dict[str, list[dict[str, float]]] = {name: [] for race in races for name in race[1:3]}
        for _ in range(options.rounds):  # in turns, so that a busy spell slows all of them
            for name in runs:
                runs[name].append(time_once(peers if name.startswith(PEERS) else ours, name))
        wall, cpu = (
            {name: statistics.median(run[clock] for run in runs[name]) for name in runs}
            for clock in ("per_second", "per_cpu_second")
        )
        for unit, us, them, target in races:
            cells = (us, them, unit, f"{wall[us]:.1f}", f"{wall[them]:.2f}")
            ratios = (f"{wall[us] / wall[them]:.2f}", f"{cpu[us] / cpu[them]:.2f}", target)
            print("", *cells, *ratios, "", sep=" | ", flush=True)
    for worker in filter(None, (ours, peers)):
        worker.communicate()


if __name__ == "__main__":
    main()
