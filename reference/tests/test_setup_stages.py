import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from zipfile import ZipFile

import pytest

from src.data.captioned import find_files
from src.data.download_data import download, download_dataset, fetch_published, import_dataset
from src.preprocessing.preprocess import load_captions


class Handler(BaseHTTPRequestHandler):
    """Serves `server.folder`, and hangs up once after `server.cut` bytes."""

    def do_GET(self):
        path = self.server.folder / self.path[1:]
        if not path.exists():
            self.send_error(404)
            return
        start = int(self.headers["Range"][6:-1]) if self.server.ranges else 0
        self.server.starts.append(start)
        body = path.read_bytes()[start:]
        self.send_response(206 if self.server.ranges else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        cut, self.server.cut = self.server.cut, None
        self.wfile.write(body[:cut])


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves two zips that are laid out as the original Flickr8k's are."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    folder = tmp_path / "served"
    folder.mkdir()
    with ZipFile(folder / "Flickr8k_Dataset.zip", "w") as images:
        for name in ("a.jpg", "b.jpg", "uncaptioned.jpg"):
            images.writestr(f"Flicker8k_Dataset/{name}", name)
            images.writestr(f"__MACOSX/Flicker8k_Dataset/._{name}", "")
    with ZipFile(folder / "Flickr8k_text.zip", "w") as text:
        text.writestr("Flickr8k.token.txt", "a.jpg#0\tDogs .\nb.jpg#0\tCats .\nc.jpg.1#0\tGone .\n")
        text.writestr("Flickr8k.lemma.token.txt", "a.jpg#0\tdog\n")
        text.writestr("Flickr_8k.trainImages.txt", "a.jpg\n")

    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        url = f"http://127.0.0.1:{httpd.server_port}"
        vars(httpd).update(folder=folder, url=url, cut=None, ranges=True, starts=[])
        threading.Thread(target=httpd.serve_forever, args=[0.01]).start()
        yield httpd
        httpd.shutdown()


def test_flickr8k_is_downloaded_once(server, tmp_path, caplog):
    folder = tmp_path / "flickr8k"
    download_dataset(folder, server.url)
    download_dataset(folder, server.url)
    assert len(server.starts) == 2
    assert load_captions(folder / "captions.txt") == {"a.jpg": ["dogs"], "b.jpg": ["cats"]}
    assert list(find_files(folder / "images")) == ["a.jpg", "b.jpg"]
    assert (folder / "Flickr_8k.trainImages.txt").exists()
    assert "c.jpg.1 has captions but no image" in caplog.text


@pytest.mark.parametrize("ranges", [True, False])
def test_a_cut_download_goes_on(ranges, server, tmp_path):
    content = os.urandom(300_000)
    (server.folder / "big").write_bytes(content)
    server.cut, server.ranges = 200_000, ranges
    with pytest.raises(OSError, match="run again"):
        download(f"{server.url}/big", tmp_path / "big")
    assert not (tmp_path / "big").exists()
    download(f"{server.url}/big", tmp_path / "big")
    assert (tmp_path / "big").read_bytes() == content
    assert (server.starts[1] > 100_000) == ranges


def test_a_missing_download_is_named(server, tmp_path):
    with pytest.raises(OSError, match=r"elsewhere/Flickr8k_text\.zip.*404"):
        download_dataset(tmp_path / "flickr8k", f"{server.url}/elsewhere")


def test_a_published_file_is_fetched(server, tmp_path):
    with ZipFile(server.folder / "features.zip", "w") as archive:
        archive.writestr("features.h5", "content")
    fetch_published(server.url, tmp_path / "data" / "features.h5")
    assert [path.read_text() for path in (tmp_path / "data").iterdir()] == ["content"]


def test_a_zip_gives_what_its_folder_gives(scenes, tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    import_dataset(scenes.dataset, out / "a")
    import_dataset(Path(shutil.make_archive(out / "kaggle", "zip", scenes.dataset)), out / "b")
    for copy in (out / "a", out / "b"):
        assert load_captions(copy / "captions.txt") == load_captions(scenes.captions)
        assert len(find_files(copy / "images")) == 24


def test_coco_is_imported(shared_data, tmp_path):
    import_dataset(shared_data / "coco-sample", tmp_path)
    assert (
        len(load_captions(tmp_path / "captions.txt")) == len(find_files(tmp_path / "images")) == 100
    )


@pytest.mark.parametrize(
    ("name", "given", "cause"),
    [
        ("a.zip", "nowhere", "does not exist"),
        ("a.zip", "a.zip", "is not a whole zip"),
        ("a.jpg", ".", "has no caption file"),
        ("captions.txt", ".", "has none of the captioned images"),
    ],
)
def test_setup_says_what_is_wrong(name, given, cause, tree, tmp_path):
    (tmp_path / name).write_text("a.jpg,A dog\n")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = ["bash", tree / "setup.sh", given]
    run = subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert run.returncode == 1
    assert run.stderr.startswith(f"Error: {given} {cause}")
