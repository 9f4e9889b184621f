"""Make a submission's words safe and short enough to show."""

import re

COLOUR_CODES = re.compile(r"\x1b\[[0-9;]*m")
# Control characters could drive a terminal, and lone surrogates cannot be encoded.
UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return UNPRINTABLE.sub("?", COLOUR_CODES.sub("", text).replace("\r\n", "\n"))


def shorten(text: str, characters: int, lines: int = 1000) -> str:
    kept = "\n".join(text[:characters].split("\n")[:lines])
    return printable(kept + (" ... (cut)" if text[len(kept) :].strip() else ""))


def last_error(log: str) -> str | None:
    """The line that ends the last traceback in a process's output."""
    errors: list[str] = re.findall(r"^\w*Error\b.*", log, re.MULTILINE)
    return errors[-1] if errors else None
