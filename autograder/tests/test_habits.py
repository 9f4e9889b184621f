"""What no task depends on costs nothing, and 100 points means that it works."""

import json
import sys

import pytest

from autograder import limits

HARMLESS = {
    "import os, pandas as pd": "No module named 'pandas'",
    "from collections import Missing, OrderedDict": "ImportError",
    "captions = load_captions('data/captions.txt')": "FileNotFoundError",
    "for n in range(3): assert CaptionTokenizer().vocab_size == n": "AssertionError",
    "for len, sorted in np.loadtxt('data/ranges.txt'): pass": "FileNotFoundError",
    "for n in range(9): open(str(n), 'wb').write(bytes(2**23))": "to disk",
    "import signal; signal.pause()": "timed out",
    "name = input()": "keyboard",
    "raise SystemExit": "SystemExit",
    "import os; os._exit(0)": "os._exit()",
    "import ctypes; ctypes.string_at(0)": "crashed Python",
    "while True: pass": "timed out",
    "import time; time.sleep(999)": "timed out",
    "kept = []; [kept.append(b'x' * 10**7) for _ in range(99)]": "emory",
    "import sys; sys.setrecursionlimit(60)": "recursion limit",
    "import threading; threading.Thread(target=exec, args=['while 1: 0']).start()": "thread",
}
MULTI_HEAD_CALL = (
    "def call(self, decoder_input: tf.Tensor, encoder_output: tf.Tensor) -> tf.Tensor:\n"
    '        """Task 2.8'
)
BLOCK_CALL = "def call(\n        self, decoder_input"
STATIC_JOIN = (
    "tf.concat(outputs, axis=-1)",
    "tf.reshape(tf.stack(outputs, 2), [-1, decoder_input.shape[1], self.embed_size])",
)


def decorated(text, options=""):
    return text, f"@tf.function{options}\n    {text}"


@pytest.mark.parametrize("line", HARMLESS)
def test_a_bad_line_is_passed_over_with_a_note(lab, line, monkeypatch):
    if "timed out" in HARMLESS[line]:
        monkeypatch.setattr(limits, "CALL_SECONDS", 1)
    files = lab.edited(lab.tokenizer, ("VOCABULARY_FORMAT = 1", f"VOCABULARY_FORMAT = 1\n\n{line}"))
    if "load_captions" in line or "Tokenizer" in line:
        files = lab.edited(lab.tokenizer, ending=line)
    grade = lab.grade_lightly(files)
    [note] = lab.notes(grade)
    assert grade.score == 35
    assert f"{lab.tokenizer}, line {files[lab.tokenizer].splitlines().index(line) + 1} " in note
    assert HARMLESS[line] in note and "training will stop" in note


def test_a_helper_is_treated_alike_and_its_loops_run(lab):
    helper = "if 1: import nltk, string\nGAP = ''\nfor _ in 'a': GAP += string.whitespace[0]\n1 / 0"
    files = lab.edited(
        lab.metrics, ('" ".join(tokens', "GAP.join(tokens"), ending="from .mine import GAP"
    )
    grade = lab.grade_lightly(files | {"src/evaluation/mine.py": helper})
    assert (grade.score, len(lab.notes(grade))) == (35, 2)


def test_a_task_that_uses_a_bad_line_fails_alone_and_names_it(lab):
    files = lab.files({"3.3": "return pd.Series(reference).isin(candidate).mean()"})
    files[lab.metrics] += "import pandas as pd\n"
    [(task, said)] = lab.lost(lab.grade_lightly(files)).items()
    assert task == "3.3" and "No module named 'pandas'" in said and "import pandas as pd" in said


def test_one_tasks_lack_of_time_costs_no_other_its_constant(lab, monkeypatch):
    for name, seconds in {
        "CALL_SECONDS": 1,
        "GRADE_SECONDS": 242,
        "TASK_RESERVE_SECONDS": 20,
    }.items():
        monkeypatch.setattr(limits, name, seconds)
    files = lab.files({"3.1": "while True: pass"})
    files[lab.metrics] = files[lab.metrics].replace("return 2 *", "return TWO *")
    files[lab.metrics] += "import time\nTWO = time.sleep(0.6) or 2\n"
    assert list(lab.lost(lab.grade(lab.tree(files), lab.metrics))) == ["3.1"]


def test_settings_and_self_tests_in_every_tensorflow_file_cost_nothing(lab):
    endings = {
        "2.5": """
layer = CrossAttentionHead(8, 2)
layer(tf.ones((1, 3, 8)), tf.ones((1, 5, 8)))
assert len(layer.weights) == 3
keras.mixed_precision.set_global_policy("mixed_float16")
np.seterr(all="raise")
import os; os.environ["TF_USE_LEGACY_KERAS"] = "1"
""",
        "2.3": "keras.backend.set_floatx('float64')\ntf.compat.v1.disable_eager_execution()\n"
        "tf.experimental.numpy.experimental_enable_numpy_behavior(dtype_conversion_mode='all')",
        "2.1": "tf.config.threading.set_intra_op_parallelism_threads(4)\nimport scipy.stats",
        "4.2": "tf.config.run_functions_eagerly(True)\nfrom tqdm import tqdm\n[*tqdm(range(3))]",
    }
    files = lab.files()
    for task, ending in endings.items():
        files[lab.task_files[task]] += ending
    grade = lab.grade(lab.tree(files))
    assert (grade.score, lab.lost(grade)) == (100, {})
    assert len(lab.notes(grade)) == 7 and "Assertion" not in "".join(lab.notes(grade))


def test_unseeded_draws_are_the_same_on_every_run(lab):
    draws = """
import os, random, secrets
print(np.random.default_rng().random(), np.random.RandomState().rand(), np.random.rand())
print(random.Random().random(), random.random(), os.urandom(4), secrets.token_hex(4))"""
    tree = lab.tree(lab.files({"3.3": draws}))
    first, second = (lab.grade(tree, lab.metrics).checks[-1].printed for _ in range(2))
    assert first and first == second


def test_a_decorator_that_breaks_training_is_named(lab):
    file = lab.task_files["2.8"]
    files = lab.edited(file, STATIC_JOIN, decorated(MULTI_HEAD_CALL, "(reduce_retracing=True)"))
    [(task, said)] = lab.lost(lab.grade(lab.tree(files), file)).items()
    assert task == "2.7+2.8" and "Under `@tf.function`" in said and "joined = tf.reshape" in said


def test_a_decorator_hides_no_missing_dropout(lab):
    file = lab.task_files["2.4"]
    parts = enumerate(["attended", "seen", "transformed"], start=1)
    dropped = [(f"self.dropout{n}({name}, training=training)", name) for n, name in parts]
    grade = lab.grade(lab.tree(lab.edited(file, decorated(BLOCK_CALL), *dropped)), file)
    [(task, said)] = lab.lost(grade).items()
    assert task == "2.3+2.4" and "dropout is missing after" in said


@pytest.mark.parametrize(
    ("task", "old"),
    [("2.1", '"ff_dim": self.ff_dim,'), ("1.1", '"format": VOCABULARY_FORMAT,')],
)
def test_breaking_what_saves_a_model_costs_points(lab, task, old):
    file = lab.task_files[task]
    [lost] = lab.lost(lab.grade(lab.tree(lab.edited(file, (old, ""))), file))
    assert task in lost


PIPELINE = """
import json, numpy as np
from dataclasses import replace
from src.checkpoint import load_checkpoint
from src.data.data_loader import load_dataset
from src.data.scenes import draw_scenes
from src.generation.generation import generate_caption
from src.training import plain
from src.training.train import DEMO_SETTINGS, prepare_demo
from src.tuned.trainer import Trainer
from src.workspace import DEMO

draw_scenes(DEMO.dataset, 24)
prepare_demo(DEMO)
data = load_dataset(DEMO)
sizes = dict(embed_size=16, num_heads=2, num_layers=1, epochs=3, batch_size=4, min_word_freq=1)
trainer = Trainer(data, DEMO, replace(DEMO_SETTINGS, **sizes))
before = trainer.learner.model.get_weights()
history = trainer.train()
model, tokenizer, _ = load_checkpoint(DEMO)
image = data.features[min(data.test)]
pairs = zip(before, model.get_weights())
plainly = plain.train(data, DEMO.beside("plain"), trainer.settings).val_loss
print(json.dumps({
    "plain loss fell by": plainly[0] - plainly[-1],
    "idle": sum(a.ndim > 1 and np.allclose(a, b, atol=2e-3) for a, b in pairs),
    "loss moved by": abs(trainer.loss_of(model) - min(history.val_loss)),
    "greedy": generate_caption(model, image, tokenizer, "greedy", max_length=6),
    "one beam": generate_caption(model, image, tokenizer, beam_width=1, max_length=6),
    "beams": generate_caption(model, image, tokenizer, max_length=6),
}))
"""


@pytest.mark.slow
def test_an_odd_solution_with_100_trains_saves_loads_and_generates(lab):
    attention, block, search = (lab.task_files[task] for task in ("2.8", "2.4", "4.2"))
    nested = "self.heads = [[head] for head in self.heads]\n        self.output_projection = keras"
    edits = {
        attention: [
            STATIC_JOIN,
            ("self.output_projection = keras", nested),
            (
                "for head in self.heads]\n        joined",
                "for [head] in self.heads]\n        joined",
            ),
        ],
        block: [decorated(BLOCK_CALL)],
        search: [decorated("def _get_next_tokens(", "(reduce_retracing=True)")],
    }
    files = lab.stencil() | lab.files()
    files |= {file: lab.edited(file, *pairs)[file] for file, pairs in edits.items()}
    files[attention] += "keras.mixed_precision.set_global_policy('mixed_float16')"
    tree = lab.tree(files)
    assert lab.grade(tree).score == 100
    done = lab.run(sys.executable, "-c", PIPELINE, cwd=tree)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout.splitlines()[-1])
    assert found["idle"] == 0 and found["loss moved by"] < 1e-4
    assert found["plain loss fell by"] > 0.1
    assert found["one beam"] == found["greedy"] and found["beams"].startswith("a")
