"""The captioner's inner loops, beside the handout's plain code and other libraries."""

import statistics
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent

# (unit, ours, the other, target ratio); a name is a contestant in races_ours or races_peers
RACES: dict[str, list[tuple[str, str, str, float]]] = {
    "features": [("images/s", "resnet", "keras_predict", 1.3)],
    "training": [
        ("captions/s", "trainer", "handout_trainer", 3),
        ("captions/s", "trainer", "torch_trainer", 2),
    ],
    "student": [
        ("images/s", "beam_by_beam_compiled", "beam_by_beam_eager", 10),
    ],
    "cached": [
        ("images/s", "cached_alone", "transformers_alone", 2),
        ("images/s", "cached_batch", "transformers_batch", 2),
        ("images/s", "cached_alone", "ctranslate2_alone", 1),
        ("images/s", "cached_batch", "ctranslate2_batch", 1),
    ],
}
PEERS = ("torch", "transformers", "ctranslate2")
ROUNDS = 5


def _start(python: str, script: str) -> subprocess.Popen[str]:
    command = [python, str(HERE / script)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def _rate(worker: subprocess.Popen[str], contestant: str) -> float:
    assert worker.stdin and worker.stdout
    print(contestant, file=worker.stdin, flush=True)
    return float(worker.stdout.readline() or sys.exit(f"{contestant} failed; its error is above"))


def run(works: list[str], peers_python: str | None) -> None:
    ours = _start(sys.executable, "races_ours.py")
    peers = _start(peers_python, "races_peers.py") if peers_python else ours
    print("\n| Ours | Against | Unit | Ours | Theirs | Ratio | Target |")
    print("|---|---|---|--:|--:|--:|--:|")
    for work in works:
        races = [race for race in RACES[work] if peers_python or not race[2].startswith(PEERS)]
        rates: dict[str, list[float]] = {name: [] for race in races for name in race[1:3]}
        for _ in range(ROUNDS):  # in turns, so that a busy spell slows all of them
            for name in rates:
                rates[name].append(_rate(peers if name.startswith(PEERS) else ours, name))
        for unit, us, them, target in races:
            a, b = (statistics.median(rates[name]) for name in (us, them))
            print(f"| {us} | {them} | {unit} | {a:.1f} | {b:.2f} | {a / b:.2f} | {target} |")
    for worker in {ours, peers}:
        worker.communicate()
