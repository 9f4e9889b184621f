"""Reads the three kinds of caption file: Kaggle's CSV, Flickr8k's token file and COCO's JSON."""

import codecs
import csv
import json
import re
import zipfile
from pathlib import Path

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff")

# "dog.jpg", or "dog.jpg#0" in the token file, which also has one stray "dog.jpg.1#0".
_NAME = rf"[^\t,;|\"]+?(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))})(?:\.\d+)?"
_IMAGE_CELL = re.compile(rf"({_NAME})(?:#\d+)?", re.IGNORECASE)
_BESIDE_IMAGE = re.compile(
    rf"{_NAME}(?:#\d+)?[\" ]*([\t,;|])|([\t,;|])[\" ]*{_NAME}", re.IGNORECASE
)


def read_caption_file(path: Path | zipfile.Path) -> list[tuple[str, str]]:
    """Return (image name, caption as written) pairs, in the file's order."""
    raw = path.read_bytes()
    wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # Excel's "Unicode text"
    try:
        text = raw.decode("utf-16" if wide else "utf-8-sig")
        return _read_coco(text) if text.lstrip().startswith(("{", "[")) else _read_table(text)
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise ValueError(f"{path}: line {line} is not UTF-8; save the file as UTF-8") from error
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path}: {error}") from error


def _read_coco(text: str) -> list[tuple[str, str]]:
    coco = json.loads(text)
    try:
        names = {image["id"]: image["file_name"] for image in coco["images"]}
        notes = [(note["image_id"], note["caption"]) for note in coco["annotations"]]
    except (KeyError, TypeError) as error:
        raise ValueError(
            "not COCO's captions: expected 'images' with an id and a file_name each, "
            f"and 'annotations' with an image_id and a caption each ({error!r})"
        ) from error
    for image, caption in notes:
        if not isinstance(caption, str):
            raise ValueError(f"a caption of image {image} is {caption!r}, which is not text")
    # An id that is not listed stands in as the name, and is later reported as a missing image.
    return [(names.get(image, f"image_id {image}"), caption) for image, caption in notes]


def _read_table(text: str) -> list[tuple[str, str]]:
    """Read rows of an image's name and a caption. Titles and headers name no image."""
    lines = re.split(r"\r\n|\r|\n", text)
    beside = next(filter(None, map(_BESIDE_IMAGE.search, lines)), None)
    if beside is None:
        raise ValueError("no captions found: expected lines such as 'dog.jpg,A dog runs .'")
    delimiter = beside[1] or beside[2]

    pairs: list[tuple[str, str]] = []
    caption_column = None
    reader = csv.reader(
        (line + "\n" for line in lines),
        delimiter=delimiter,
        skipinitialspace=True,
        # The token file has quotes that never close, and no caption of two lines.
        quoting=csv.QUOTE_NONE if delimiter == "\t" else csv.QUOTE_MINIMAL,
    )
    for row in reader:
        cells = [cell.strip().strip('"') for cell in row]
        images = [_IMAGE_CELL.fullmatch(cell) for cell in cells]
        image = next(filter(None, images), None)
        headings = [cell.lower() for cell in cells]
        if image is None:
            if "caption" in headings and any(headings[headings.index("caption") + 1 :]):
                caption_column = headings.index("caption")  # other columns follow it
            elif "caption" in headings:
                caption_column = None
            elif pairs and any(cells):
                raise ValueError(f"line {reader.line_num} names no image: {delimiter.join(row)!r}")
            continue
        if caption_column is None:  # all that follows the name, since commas often go unquoted
            caption = " ".join(cells[images.index(image) + 1 :])
        else:
            caption = " ".join(cells[caption_column : caption_column + 1])
        if any(_BESIDE_IMAGE.match(line) for line in caption.splitlines()[1:]):
            raise ValueError(f"a caption of {image[1]} opens a quote that it does not close")
        pairs.append((image[1], caption))
    return pairs
