"""Gets a data set, from a download, a folder or a zip, into the one layout that training reads:

images/*.jpg, captions.txt (clean, as CSV), and the split files if the source has them.

It also gets what a course has published: image features, and a trained model.
"""

import csv
import logging
import shutil
import sys
import tempfile
import zipfile
import zlib
from contextlib import ExitStack
from fnmatch import fnmatch
from http import HTTPStatus
from pathlib import Path

import requests
from tqdm import tqdm

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))  # so that it runs as a script

from src import hyperparameters as hp
from src.console import exit_on_bad_input, show_messages
from src.data.captioned import SPLIT_FILES, captions_with_images
from src.workspace import atomic_write

log = logging.getLogger("src.data")

FLICKR8K_URL = "https://github.com/jbrownlee/Datasets/releases/download/Flickr8k"
FLICKR8K_ZIPS = ("Flickr8k_text.zip", "Flickr8k_Dataset.zip")

Files = dict[str, Path | zipfile.Path]  # by their names, without folders


def download_dataset(folder: Path, url: str = FLICKR8K_URL) -> None:
    """Download Flickr8k into `folder`, unless a data set is there already."""
    if (folder / "captions.txt").exists():
        log.info("%s is ready", folder)
        return
    downloads = folder.with_name(f"{folder.name}-download")
    for name in FLICKR8K_ZIPS:
        download(f"{url.rstrip('/')}/{name}", downloads / name)
    import_dataset(downloads, folder)
    shutil.rmtree(downloads)


def import_dataset(source: Path, folder: Path) -> None:
    """Copy the captioned images of a zip, or of a folder and the zips in it, into `folder`."""
    if not source.exists():
        raise FileNotFoundError(f"{source} does not exist")
    if source.resolve() == folder.resolve():
        return
    with ExitStack() as open_zips:
        files = _list_files(source, open_zips)
        captions = captions_with_images(files, source)

        (folder / "captions.txt").unlink(missing_ok=True)  # written last: it marks a whole copy
        for stale in folder.glob(SPLIT_FILES):
            stale.unlink()
        for name in files:
            if fnmatch(name, SPLIT_FILES):
                _copy(files[name], folder / name)
        for name in tqdm(captions, desc="images", unit="image"):
            _copy(files[name], folder / "images" / name)

    rows = [(name, caption) for name in captions for caption in captions[name]]
    with (
        atomic_write(folder / "captions.txt") as draft,
        draft.open("w", encoding="utf-8", newline="") as file,
    ):
        csv.writer(file).writerows([("image", "caption"), *rows])
    log.info("%s holds %d images with %d captions", folder, len(captions), len(rows))


def _list_files(source: Path, open_zips: ExitStack) -> Files:
    found: list[Path | zipfile.Path] = []
    for path in sorted(source.rglob("[!.]*")) if source.is_dir() else [source]:
        if path == source or path.suffix.lower() == ".zip":
            try:
                archive = open_zips.enter_context(zipfile.ZipFile(path))
            except zipfile.BadZipFile as error:
                raise ValueError(
                    f"{path} is not a whole zip: delete it and get it again"
                ) from error
            found += [zipfile.Path(archive, member) for member in archive.namelist()]
        else:
            found.append(path)
    return {path.name: path for path in found if path.is_file() and not path.name.startswith(".")}


def _copy(source: Path | zipfile.Path, target: Path) -> None:
    try:
        content = source.read_bytes()
    except (zipfile.BadZipFile, zlib.error) as error:
        log.warning("Skipped: %s is damaged (%s)", source, error)
        return
    if not (target.exists() and target.read_bytes() == content):
        with atomic_write(target) as draft:
            draft.write_bytes(content)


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


def download(url: str, path: Path) -> None:
    """Save `url` at `path`, unless that exists. Until it is whole, it has another name."""
    if path.exists():
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(path.name + ".partial")
    partial.touch()
    try:
        _continue_download(url, partial)
    except requests.RequestException as error:
        raise OSError(f"could not download {url}; run again to continue ({error})") from error
    partial.replace(path)


def _continue_download(url: str, partial: Path) -> None:
    # Pooch and Keras' `get_file` would start again from the first byte.
    # Asking for the last byte again keeps the range valid when the file is already whole.
    start = max(0, partial.stat().st_size - 1)
    headers = {"Range": f"bytes={start}-", "Accept-Encoding": "identity"}
    with requests.get(url, headers=headers, stream=True, timeout=60) as response:
        response.raise_for_status()
        if response.status_code != HTTPStatus.PARTIAL_CONTENT:
            start = 0  # this server always sends the whole file
        size = start + int(response.headers.get("Content-Length", 0))
        progress = tqdm(desc=partial.stem, initial=start, total=size, unit="B", unit_scale=True)
        with partial.open("r+b") as file, progress:
            file.truncate(start)
            file.seek(start)
            for chunk in response.iter_content(1 << 16):
                progress.update(file.write(chunk))
            if file.tell() < size:
                raise requests.ConnectionError(f"got {file.tell()} of {size} bytes")


if __name__ == "__main__":
    show_messages()
    with exit_on_bad_input():
        download_dataset(hp.DATASET_DIR)
