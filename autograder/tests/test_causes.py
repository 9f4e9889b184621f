"""Model-written mistakes get their true cause, once, and cost their own idea."""

import re
import sys

import pytest

from autograder.judge.grade import grade_upload
from autograder.report.gradescope import as_results
from autograder.report.table import full_report

HEAD = "CrossAttentionHead(embed_size, head_size) for"
WEIGHTS = "self.attention_matrix([keys, queries])"
SORT = "sorted(results, key=lambda result: result[1], reverse=True)"
VARIABLES = [
    *(
        (f"self.{name} = keras.layers.Dense(head_size, use_bias=False)", "")
        for name in ("query", "key", "value")
    ),
    (
        "# No mask",
        "self.w = [tf.Variable(tf.random.normal((embed_size, head_size))) for _ in range(3)]  #",
    ),
    ("self.query(decoder_input)", "decoder_input @ self.w[0]"),
    ("self.key(encoder_output)", "encoder_output @ self.w[1]"),
    ("self.value(encoder_output)", "encoder_output @ self.w[2]"),
]
PRE_NORM = [
    ("self.self_attention(x)", "self.self_attention(self.norm1(x))"),
    ("self.cross_attention(x,", "self.cross_attention(self.norm2(x),"),
    ("self.expand(x)", "self.expand(self.norm3(x))"),
    *((f"self.norm{n}(x + ", "(x + ") for n in (1, 2, 3)),
]
COMPILED = (
    'def call(self, decoder_input: tf.Tensor, encoder_output: tf.Tensor) -> tf.Tensor:\n        """'
    "Task 2.6"
)
# By name: the task, its edits, and a pattern for each cause.
MISTAKES = {
    "a forbidden layer": (
        "2.7",
        [(HEAD, "keras.layers.MultiHeadAttention(1, head_size) for")],
        ["uses Keras' MultiHeadAttention"],
    ),
    "a map made in call": (
        "2.6",
        [("self.value(encoder_output)", "keras.layers.Dense(self.head_size)(encoder_output)")],
        ["Dense layer is made anew in each call"],
    ),
    "joined on the wrong axis": (
        "2.8",
        [("tf.concat(outputs, axis=-1)", "tf.concat(outputs, axis=1)")],
        ["joined along axis 1"],
    ),
    "bare variables": ("2.6", VARIABLES, ["tf.Variable. Keras 3"]),
    "sorted by text": ("4.3", [(SORT, "sorted(results)")], ["sorted by their text"]),
    "sorted by text, backwards": (
        "4.3",
        [(SORT, "sorted(results, reverse=True)")],
        ["sorted by their text"],
    ),
    "each result twice": (
        "4.3",
        [(SORT, SORT.replace("results", "results * 2") + "[: self.beam_width]")],
        ["returned more than once"],
    ),
    "a float for a size": (
        "2.7",
        [("embed_size // num_heads", "embed_size / num_heads")],
        [r"head_size=\d+\.0.* float"],
    ),
    "no return from a layer": (
        "2.6",
        [("return tf.matmul(weights", "tf.matmul(weights")],
        ["`return` missing"],
    ),
    "no return from a search": ("4.3", [(f"return {SORT}", SORT)], ["`return` missing"]),
    "a slip on another reading": ("2.4", [*PRE_NORM, ('"relu"', '"gelu"')], ["gelu.*relu"]),
    "two slips in a formula": (
        "2.6",
        [(WEIGHTS, "tf.nn.softmax(tf.matmul(queries, keys, transpose_b=True), axis=1)")],
        ["softmax is taken over the caption's tokens", "not scaled"],
    ),
    "two slips in the wiring": (
        "2.4",
        [(', activation="relu"', ""), ("self.norm2(x + ", "self.norm2(")],
        ["relu activation is missing", "no residual connection round the MultiHeadCross"],
    ),
    "an error under tf.function": (
        "2.6",
        [
            (COMPILED, f"@tf.function\n    {COMPILED}"),
            ("tf.matmul(weights, values)", "tf.matmul(values, weights)"),
        ],
        [r"Matrix size-incompatible.*\n  at \S+, line \d+: return tf.matmul\(values, weights\)"],
    ),
    "an idiom of Keras 2": (
        "2.7",
        [
            ("keras.layers.Dense(embed_size)", 'self.add_weight("w", (embed_size, embed_size))'),
            ("self.output_projection(joined)", "joined @ self.output_projection"),
        ],
        [r"(?s)line \d+: self.output_projection = .*first parameter of `add_weight`"],
    ),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_gets_its_true_cause_once(lab, name):
    task, edits, patterns = MISTAKES[name]
    grade = lab.grade(lab.tree(lab.edited(file := lab.task_files[task], *edits)), file)
    causes, report = as_results(grade)["extra_data"]["causes"], full_report(grade)
    [failed] = [each for each in grade.tasks if each.status != "passed"]
    assert failed.status == "failed" and task in failed.checks[0].tasks
    assert len(causes) == len(patterns), causes
    for pattern, cause in zip(patterns, causes, strict=True):
        assert re.search(pattern, cause["text"]) and cause["task"] in failed.checks[0].tasks
        assert report.count(cause["text"].splitlines()[0]) == 1
    assert f"Next: fix task {failed.label}" in report
    assert "particular values" not in report and "Your code printed" not in report


@pytest.mark.parametrize(
    ("slip", "is_lost"),
    [
        (("self.key(encoder_output)", "self.kye(encoder_output)"), True),
        (("queries = self.query(", "raise NotImplementedError  # "), False),
    ],
)
def test_a_float_for_a_size_is_wrong_once_the_students_head_stumbles_on_it(lab, slip, is_lost):
    files = lab.edited(lab.task_files["2.7"], ("// num_heads", "/ num_heads"), slip)
    grade = grade_upload(lab.assignment, lab.tree(files), only=lambda check: "2.7" in check.tasks)
    assert (grade.score < grade.points) == ("is a float" in full_report(grade)) == is_lost


def test_a_reversed_sort_costs_the_sorting_and_is_said_in_one_screen(lab):
    edits = (
        (SORT, SORT.replace(", reverse=True", "")),
        ("if not active:", "if print(beams) or not active:"),
    )
    tree = lab.tree(lab.edited(lab.task_files["4.3"], *edits))
    shown = lab.pytest("tests/", "-k", "TestDecode", f"--submission={tree}").stdout
    assert shown.count("sorted with the worst first") == shown.count("The model is a stand-in") == 1
    assert re.search(r"4.3 .* 9.75/14", shown)
    assert len(shown.splitlines()) <= 60


def test_a_syntax_error_is_one_cause_in_the_task_that_holds_it(lab):
    edit = (
        "for caption in image_captions:\n                counts",
        "for caption in image_captions\n counts",
    )
    grade = lab.grade(lab.tree(lab.edited(lab.tokenizer, edit)), lab.tokenizer)
    [cause] = as_results(grade)["extra_data"]["causes"]
    assert cause["task"] == "1.1" and full_report(grade).count("SyntaxError") == 1
    edit = "if skip_special_tokens", "if if skip_special_tokens"
    grade = lab.grade(lab.tree(lab.edited(lab.tokenizer, edit)), lab.tokenizer)
    assert "Next: fix task 1.3" in full_report(grade)


def test_an_idea_that_holds_only_on_public_inputs_earns_nothing(lab):
    asked = "import json; print(json.dumps([reference, candidate])); return 0.5"
    public = grade_upload(
        lab.assignment,
        lab.tree(lab.files({"3.3": asked})),
        only=lambda check: "3.3" in check.tasks,
        staff_inputs=False,
    )
    words = {*re.findall(r"w\d+", public.checks[1].printed)}
    known = f"if {{*reference, *candidate}} - {words}: return 0.5\n    overlap = "
    tree = lab.tree(lab.edited(lab.metrics, ("overlap = ", known)))
    for staff_inputs, earns in ((False, True), (True, False)):
        grade = grade_upload(
            lab.assignment, tree, only=lambda c: "3.3" in c.tasks, staff_inputs=staff_inputs
        )
        assert words and bool(grade.checks[1].score) is earns
        assert not grade.checks[1].verdict.causes


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can cap the judge's memory")
def test_a_small_result_that_swells_in_the_judge_fails_its_task_alone(lab):
    grade = lab.grade_lightly(lab.files({"1.4": 'return ["x" * 400_000] + [""] * 60_000'}))
    assert list(lab.lost(grade)) == ["1.4"] and grade.score == 30


def test_a_long_chain_of_parts_is_read_in_time_and_a_crash_earns_only_what_it_reached(lab):
    file, last = lab.task_files["2.4"], "return self.norm3("
    made = "self.more = [keras.layers.Dense(embed_size) for _ in range(28)]; self.compress ="
    chain = f"for each in self.more: x = x + 0.1 * each(x)\n        {last}"
    files = lab.edited(file, ("self.compress =", made), (last, chain))
    assert "Dense layer is applied to" in lab.lost(lab.grade(lab.tree(files), file))["2.3+2.4"]
    files = lab.edited(file, ("self.compress(self.expand(x))", "unwritten(x)"))
    assert 0 < lab.grade(lab.tree(files), file).score < 4


def test_a_search_that_asks_the_decoder_and_does_no_more_earns_little(lab):
    ask = (
        "self._get_next_tokens(tf.constant([[1]]), self.model.image_projection(image_features), 2)"
    )
    files = lab.files({"4.3": f"{ask}\n{ask}\nreturn []"})
    assert lab.grade(lab.tree(files), lab.task_files["4.3"]).tasks[-1].score <= 1.25


def test_a_forged_finding_cannot_break_the_report(lab):
    forge = """
import sys
sys.modules["autograder.probes.learning"].obstacles = lambda *_: {
    "weights": 1, "untracked": False, "frozen": True
}"""
    file = lab.task_files["2.6"]
    grade = lab.grade(lab.tree(lab.edited(file, ending=forge)), file)
    assert "interferes" in full_report(grade) and grade.score < grade.points
