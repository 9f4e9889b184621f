"""How the commands talk: plain progress messages, and one line for a bad input."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager


def show_messages() -> None:
    """Print what this project logs, on standard error, and leave the libraries' logs alone."""
    log = logging.getLogger("src")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False


@contextmanager
def exit_on_bad_input() -> Iterator[None]:
    """Turn an error about a file or an option into its message. Keep your own code outside."""
    try:
        yield
    except (OSError, ValueError) as error:
        sys.exit(f"Error: {error}")
