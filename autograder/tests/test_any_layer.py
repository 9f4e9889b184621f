"""The harness on layers from neither assignment, with model-written readings and mistakes."""

import shutil

import pytest

COURSE = {
    "reference/requirements.txt": "",
    "reference/src/__init__.py": "",
    "reference/src/layers.py": '''
import keras
import tensorflow as tf


class Cell(keras.layers.Layer):
    def __init__(self, width, units):
        super().__init__()
        # BEGIN SOLUTION 1.1
        self.maps = [[keras.layers.Dense(units) for _ in "ifgo"] for _ in "xh"]
        # END SOLUTION

    def call(self, x, h, c):
        # BEGIN SOLUTION 1.1
        sums = [w(x) + u(h) for w, u in zip(*self.maps)]
        i, f, g, o = sums
        c = tf.sigmoid(f) * c + tf.sigmoid(i) * tf.tanh(g)
        return tf.sigmoid(o) * tf.tanh(c), c
        # END SOLUTION


class Mix(keras.layers.Layer):
    def __init__(self, width):
        super().__init__()
        # BEGIN SOLUTION 1.4
        self.near = keras.layers.Conv1D(7, 3, padding="same")
        self.all = keras.layers.Dense(3 * width)
        # END SOLUTION

    def call(self, x):
        # BEGIN SOLUTION 1.4
        a, b, c = tf.split(self.all(self.near(x)), 3, -1)
        return a * tf.sin(b) + c
        # END SOLUTION


class Norm(keras.layers.Layer):
    def __init__(self, width):
        super().__init__()
        # BEGIN SOLUTION 1.3
        self.gain = self.add_weight(name="gamma", shape=[width], initializer="ones")
        self.shift = self.add_weight(name="beta", shape=[width], initializer="zeros")
        # END SOLUTION

    def call(self, x):
        # BEGIN SOLUTION 1.3
        return self.gain * tf.nn.l2_normalize(x, -1) + self.shift
        # END SOLUTION


class Fusion(keras.layers.Layer):
    def __init__(self, width):
        """Task 1.2: make the parts."""
        super().__init__()
        # BEGIN SOLUTION 1.2
        self.gate = keras.layers.Dense(width, activation="sigmoid")
        self.seen = keras.layers.Dense(width)
        # END SOLUTION

    def call(self, text, image):
        # BEGIN SOLUTION 1.2
        return text + self.gate(text) * self.seen(image)[:, None]
        # END SOLUTION
''',
    "tests/layers/assignment.toml": 'title = "Layers"\ntask_files = ["src/*.py"]\n'
    'packages = ["tensorflow", "keras"]\n',
    "tests/layers/test_layers.py": '''
from gradescope_utils.autograder_utils.decorators import tags
from autograder.checks import LayerChecks

@tags("task-1.1")
class TestCell(LayerChecks):
    """LSTM cell"""
    layer, points, outputs = "Cell", 10, ["hidden state", "cell state"]
    sizes = {"width": [5], "units": [7]}
    inputs = {"x": ("batch", "width"), "h": ("batch", "units"), "c": ("batch", "units")}

@tags("task-1.4")
class TestMix(LayerChecks):
    """Three maps in one"""
    layer, points = "Mix", 10
    sizes, inputs = {"width": [5]}, {"x": ("batch", "length", "width")}

@tags("task-1.3")
class TestNorm(LayerChecks):
    """Norm"""
    layer, points, biases = "Norm", 10, True
    sizes, inputs = {"width": [5]}, {"x": ("batch", "width")}

@tags("task-1.2")
class TestFusion(LayerChecks):
    """Gated fusion"""
    layer, points = "Fusion", 10
    sizes = {"width": [11, 13]}
    inputs = {"text": ("batch", "length", "width"), "image": ("batch", "width")}
''',
    "reference/catalogue/layers/all.toml": """
[[reading]]
name = "one matrix for all gates and both inputs"
task = "1.1"
within = "Cell"
body.__init__ = "self.all = keras.layers.Dense(4 * units)"
edit."[w(x) + u(h) for w, u in zip(*self.maps)]" = "tf.split(self.all(tf.concat([h, x], 1)), 4, 1)"
edit."i, f, g, o" = "o, g, i, f"
[[reading]]
name = "eight transposed matrices, gate by gate"
task = "1.1"
within = "Cell"
body.__init__ = "self.m = [[self.add_weight(shape=(units, n)) for n in (5, 7)] for _ in 'abcd']"
edit."w(x) + u(h)" = "x @ tf.transpose(w) + h @ tf.transpose(u)"
edit."zip(*self.maps)" = "self.m"
edit."i, f, g, o" = "o, g, f, i"
[[reading]]
name = "three maps, made in another order"
task = "1.4"
edit."keras.layers.Dense(3 * width)" = "[keras.layers.Dense(width) for _ in 'cab']"
edit."a, b, c = " = "c, a, b = "
edit."tf.split(self.all(self.near(x)), 3, -1)" = "(f(self.near(x)) for f in self.all)"
[[reading]]
name = "padded by hand"
task = "1.4"
edit.', padding="same"' = ""
edit."self.near(x)" = "self.near(tf.pad(x, [[0, 0], [1, 1], [0, 0]]))"
[[reading]]
name = "other names, order and shapes"
task = "1.3"
within = "Norm"
body.__init__ = '''
self.shift = self.add_weight(name="bias", shape=[width], initializer="zeros")
self.gain = self.add_weight(shape=[1, width], initializer="ones")'''
[[reading]]
name = "weights by hand"
task = "1.2"
within = "Fusion"
body.__init__ = "self.u, self.w = (self.add_weight(shape=(width, width)) for _ in 'uw')"
body.call = "return tf.sigmoid(text @ self.w) * (image[:, None] @ tf.transpose(self.u)) + text"
[[mistake]]
name = "no tanh on the way out"
task = "1.1"
after = "one matrix for all gates and both inputs"
says = ["a tanh activation is missing"]
edit."tf.tanh(c)" = "c"
[[mistake]]
name = "nothing is forgotten"
task = "1.1"
says = ["a sigmoid activation is missing"]
edit."tf.sigmoid(f) * c" = "c"
[[mistake]]
name = "a gain that starts at 0"
task = "1.3"
says = ["no weight starts at 1"]
edit.'"ones"' = '"zeros"'
[[mistake]]
name = "a tanh for a gate"
task = "1.2"
says = ["a tanh activation stands where the task has a sigmoid"]
within = "Fusion"
edit.sigmoid = "tanh"
[[mistake]]
name = "no shortcut"
task = "1.2"
says = ["the returned output takes in nothing of `text`"]
edit."text + " = ""
[[mistake]]
name = "a sum for the product"
task = "1.2"
says = ["`image` through a learned map, with no gate"]
edit."(text) * " = "(text) + "
""",
}


@pytest.mark.slow
def test_other_layers_get_full_marks_and_true_causes_from_a_few_lines(lab):
    done = lab.captionlab("audit", "--task", 1, "--sample", 0, cwd=lab.course_of(COURSE))
    assert done.returncode == 0, done.stdout + done.stderr
    assert "6 readings, of which 0 lose points" in done.stdout
    assert "one mistake       6       0     100.0%         0.0%" in done.stdout


@pytest.mark.slow
def test_the_examples_accept_every_style_and_name_their_slips(lab):
    course = lab.empty_course()
    shutil.copytree(course / "docs/examples", course, dirs_exist_ok=True)
    assert "worth 25 points" in lab.captionlab("update", cwd=course).stdout
    done = lab.captionlab("audit", "--sample", 0, cwd=course)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "15 readings, of which 0 lose points" in done.stdout
    assert "one mistake      36       0      97.2%         0.0%" in done.stdout
