"""The harness on layers from neither assignment, with model-written readings and mistakes."""

COURSE = {
    "reference/requirements.txt": "",
    "reference/src/__init__.py": "",
    "reference/src/layers.py": '''
import keras
import tensorflow as tf


class Residual(keras.layers.Layer):
    def __init__(self, channels):
        """Task 1.1: make the parts."""
        super().__init__()
        # BEGIN SOLUTION 1.1
        self.first = keras.layers.Conv2D(channels, 3, padding="same")
        self.second = keras.layers.Conv2D(channels, 3, padding="same")
        self.norms = [keras.layers.BatchNormalization() for _ in range(2)]
        # END SOLUTION

    def call(self, images, training=False):
        # BEGIN SOLUTION 1.1
        hidden = tf.nn.relu(self.norms[0](self.first(images), training=training))
        return tf.nn.relu(images + self.norms[1](self.second(hidden), training=training))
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
class TestResidual(LayerChecks):
    """Residual block"""
    layer, points = "Residual", 10
    sizes = {"channels": [5, 6]}
    inputs = {"images": ("batch", 4, 7, "channels")}

@tags("task-1.2")
class TestFusion(LayerChecks):
    """Gated fusion"""
    layer, points = "Fusion", 10
    sizes = {"width": [11, 13]}
    inputs = {"text": ("batch", "length", "width"), "image": ("batch", "width")}
''',
    "reference/catalogue/layers/all.toml": """
[[reading]]
name = "made in another order, with layers for the arithmetic"
task = "1.1"
within = "Residual"
body.__init__ = '''
conv = lambda: keras.layers.Conv2D(channels, 3, padding="same", use_bias=False)
self.b, self.a = (keras.Sequential([conv(), keras.layers.BatchNormalization()]) for _ in "ba")'''
body.call = '''
y = self.b(keras.layers.ReLU()(self.a(images, training=training)), training=training)
return keras.activations.relu(keras.layers.add([y, images]))'''
[[reading]]
name = "weights by hand"
task = "1.2"
within = "Fusion"
body.__init__ = "self.u, self.w = (self.add_weight(shape=(width, width)) for _ in 'uw')"
body.call = "return tf.sigmoid(text @ self.w) * (image[:, None] @ tf.transpose(self.u)) + text"
[[mistake]]
name = "no shortcut, and no first ReLU"
task = "1.1"
says = ["no residual connection round the Conv2Ds", "relu activation is missing after the first"]
edit."images + " = ""
edit."hidden = tf.nn.relu" = "hidden = "
[[mistake]]
name = "always training"
task = "1.1"
says = ["batch norm is in training mode even when"]
edit."self.first(images), training=training" = "self.first(images), training=True"
[[mistake]]
name = "a larger kernel"
task = "1.1"
says = ["the second Conv2D has kernel_size=[5, 5], where the task has kernel_size=[3, 3]"]
edit."second = keras.layers.Conv2D(channels, 3" = "second = keras.layers.Conv2D(channels, 5"
[[mistake]]
name = "ReLU before the shortcut"
task = "1.1"
says = ["relu activation is applied to the second batch norm's result, and none to the sum"]
edit."tf.nn.relu(images + " = "images + tf.nn.relu("
[[mistake]]
name = "a tanh for a gate"
task = "1.2"
says = ["a tanh activation stands where the task has a sigmoid"]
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


def test_other_layers_get_full_marks_and_true_causes_from_a_few_lines(lab):
    done = lab.captionlab("audit", "--task", 1, "--sample", 0, cwd=lab.course_of(COURSE))
    assert done.returncode == 0, done.stdout + done.stderr
    assert "2 readings, of which 0 lose points" in done.stdout
    assert "one mistake       7       0     100.0%         0.0%       0.0%" in done.stdout
