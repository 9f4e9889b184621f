"""Fetches what the course's staff have published: image features, and a trained model."""

import logging
import shutil
import tempfile
import zipfile
import zlib
from pathlib import Path

from src.data.download import download

log = logging.getLogger(__name__)


def archive_name(target: Path) -> str:
    """A file or folder is published alone, in a zip that is named after it."""
    return f"{target.stem}.zip"


def fetch_published(location: str, target: Path) -> None:
    """Unpack `target` from the URL or folder `location`, unless it is here already."""
    if target.exists():
        log.info("%s is here already", target)
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    if location.startswith(("http://", "https://")):
        archive = target.with_name(archive_name(target))
        download(f"{location.rstrip('/')}/{archive.name}", archive)
        _unpack(archive, target)
        archive.unlink()
    else:
        _unpack(Path(location) / archive_name(target), target)


def _unpack(archive: Path, target: Path) -> None:
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        try:
            with zipfile.ZipFile(archive) as opened:
                opened.extractall(scratch)
        except (zipfile.BadZipFile, zlib.error) as error:
            raise ValueError(f"{archive} is not a whole zip: delete it and get it again") from error
        shutil.move(Path(scratch) / target.name, target)
