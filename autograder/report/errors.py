"""An exception in words, and what its text gives away."""

import re

from autograder.text import shorten
from autograder.wire import Raised

# What an error's text gives away. Most are idioms of the other Keras version.
SYMPTOMS = {
    r"`squeeze` turned the shape": (
        "Without `axis`, `squeeze` drops every axis of length 1, even a batch of one example."
    ),
    r"first called on other shapes": (
        "A new layer takes this input, so the first call has fixed a size that may vary, such as "
        "the length. Does a norm, a Dense layer or a weight use the wrong axis?"
    ),
    r"^TypeError.*'complex'": (
        "A negative number to a fractional power is complex. What does the power apply to?"
    ),
    r"truth value of an array[\s\S]*\bchoice\(": (
        "The third parameter of NumPy's `choice` is `replace`. Pass probabilities by keyword."
    ),
    r"Only input tensors may be passed as positional": (
        "Keras 2 took arguments such as `training` by position. Keras 3 wants them by keyword."
    ),
    r"add_weight\(\) got multiple values|Cannot convert '\w+' to a shape"
    r"|interpret initializer identifier: [(\[]": (
        "The first parameter of `add_weight` is the name in Keras 2 and the shape in Keras 3. "
        "Keywords work in both."
    ),
    r"has no attribute 'ops'|cannot import name 'ops'|No module named 'keras\.ops'": (
        "`keras.ops` is new in Keras 3, and this grader has Keras 2. `tf` has the same operations."
    ),
    r"module 'keras[\w.]*backend' has no attribute": (
        "Keras 3 dropped most of `keras.backend`. `tf` has the same operations."
    ),
    r"Unrecognized keyword arguments|Keyword argument not understood": (
        "Keras 2 and 3 accept different arguments. Check this one against your version's manual."
    ),
    r"'(Symbolic)?Tensor' object has no attribute 'numpy'|convert a symbolic|as a Python `bool`": (
        "Inside `tf.function` a tensor has no value yet. Can `tf` operations do this step?"
    ),
    r"Failed to convert elements of .*None|None values not supported": (
        "Under `@tf.function`, `.shape` has None for a length that varies. Try `tf.shape`."
    ),
    r"'float' object cannot be interpreted as an int|invalid value for `units`|convert '.*\.0": (
        "A size is a float. Where is it computed, and which division gives a whole number?"
    ),
    r"Argument `name` must be a string|multiple values for argument 'name'": (
        "A layer stands where a name belongs. Does `Sequential` take layers singly, or as a list?"
    ),
    r"attr 'Tindices' of float|'indices' has DataType float": (
        "Floats stand where token ids belong. Are two arguments in each other's places?"
    ),
    r"'(_TupleWrapper|tuple)' object is not callable": (
        "A tuple stands where a layer belongs. Does the line that makes it end in a comma?"
    ),
    r"probabilities do not sum to 1": (
        "NumPy allows for float32's rounding only in an array of its own, and not in a tensor."
    ),
    r"attr 'T' of bool|but is a bool tensor": "A mask of booleans needs a cast before arithmetic.",
    r"expects 1 input\(s\), but it received [23]": (
        "Several tensors stand where one belongs. Does the layer before return its state too?"
    ),
    r"mixed types to Tensor": "A list holds tensors beside plain numbers. What does `int()` do?",
    r"Matrix size-incompatible|Dimensions must be equal.*MatMul": (
        "Two shapes do not fit a matrix product. Are the tensors in the right order?"
    ),
    r"^IndexError[\s\S]*initial_state": "How many tensors make up an LSTM's state?",
    r"null bytes|codec can't decode|Non-UTF-8|encoding problem": (
        "Python cannot decode this file. Save it as UTF-8."
    ),
    r"^RecursionError": "A function calls itself without end.",
    r"^(MemoryError|ResourceExhaustedError)": "It ran out of memory. Does something keep growing?",
    r"^SystemExit": "sys.exit() or exit() was called.",
    r"^(PermissionError|BlockingIOError)": (
        "The checks let code use its working folder, but no other file, process or network."
    ),
}
# TensorFlow writes its own frames and node names into an error's text.
LIBRARY_NOISE = re.compile(
    r'\{\{function_node .*?\}\} ?|\n? *File "(/|\w:).*\n.*|in user code:\n|\s*; NodeDef: .*'
    r"| \[Op:\w+\]( name:? ?)?"
)


def describe_error(raised: Raised) -> str:
    headline = f"{raised.kind}: {raised.text}".removeprefix(": ").removesuffix(": ")
    headline = shorten(LIBRARY_NOISE.sub("", headline), 700, lines=8)
    frames = [f"  at {shorten(frame, 200, lines=1)}" for frame in raised.frames[-6:]]
    said = "\n".join([headline, *frames])
    hints = [hint for symptom, hint in SYMPTOMS.items() if re.search(symptom, said)]
    return "\n".join([said, *hints[:1]])


def describe_passing_over(line: str, raised: Raised) -> str:
    said = describe_error(raised).splitlines()[0]
    return (
        f"{shorten(line, 200)} was passed over, which costs nothing unless a task uses it. "
        f"{shorten(said, 200).rstrip('.')}{'.' * (not said.endswith('?'))} "
        "If it fails or hangs on your machine too, training will stop at that line."
    )
