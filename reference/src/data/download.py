"""Downloads a large file, and continues it after a lost connection."""

from http import HTTPStatus
from pathlib import Path

import requests
from tqdm import tqdm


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
