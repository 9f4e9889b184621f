"""Mark a handout with its release, and tell an upload that came from another."""

import re
from collections.abc import Iterable

STAMP = "# Handout {}. Gradescope tells by this line whether you have the latest checks.\n"
STAMPED = re.compile(rb"^# Handout ([0-9a-f]{16})\.", re.MULTILINE)
OLDER = (
    "This work came from an older handout, whose checks may differ from these. Unless you have "
    "done so, get update.zip from your course, and unpack it over the handout. It spares your work."
)


def is_older(texts: Iterable[bytes], version: str) -> bool:
    """An update renews the stamp among the provided files, and not the one in a notebook."""
    stamps = {stamp.decode() for text in texts for stamp in STAMPED.findall(text)}
    return bool(version and stamps) and version not in stamps
