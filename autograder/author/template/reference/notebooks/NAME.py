# The source of NAME.ipynb, in jupytext's percent format. `captionlab update` writes the notebook.
# A "[task]" cell becomes the definition that it imports, without its solution.
# ruff: noqa: F401, I001

# %% [markdown]
# # TITLE
#
# Replace each `raise NotImplementedError` with your code. The docstring above it states the task.
# `README.md` has the points and the rules. Hand in this notebook.

# %%
import keras
import tensorflow as tf

# %% [markdown]
# ## A function

# %% [task]
from src.NAME.functions import long_words

# %% [markdown]
# ## A layer

# %% [task]
from src.NAME.layers import FeedForward

# %% [markdown]
# ## Check your work
#
# Save the notebook first: the checks read the file.

# %%
import sys

# !"{sys.executable}" -m pytest ../tests -q --assignment ASSIGNMENT --submission .
