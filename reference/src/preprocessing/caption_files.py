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
# Such as "caption", "Caption 2", "comment" or "sentence_0", but not "caption_id".
_CAPTION_HEADING = re.compile(
    r"(caption|comment|description|sentence|text)s?[\W_]*\d*", re.IGNORECASE
)
_UNCLEAR = (
    "has several cells after the image's name, and no header says which are captions: "
    "add a first line such as 'image,caption' or 'image,caption_1,caption_2'"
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

    reader = csv.reader(
        (line + "\n" for line in lines),
        delimiter=delimiter,
        skipinitialspace=True,
        # The token file has quotes that never close, and no caption of two lines.
        quoting=csv.QUOTE_NONE if delimiter == "\t" else csv.QUOTE_MINIMAL,
    )
    pairs: list[tuple[str, str]] = []
    header: list[str] = []
    widths: list[int] = []
    for row in reader:
        cells = [cell.strip().strip('"') for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        images = [_IMAGE_CELL.fullmatch(cell) for cell in cells]
        if not (image := next(filter(None, images), None)):
            if pairs and cells and cells != header:
                raise ValueError(f"line {reader.line_num} names no image: {delimiter.join(row)!r}")
            header = cells if len([*filter(None, cells)]) > 1 else header
            continue
        try:
            line = lines[reader.line_num - 1]
            captions = _captions_in(cells, images.index(image), header, delimiter, line)
        except ValueError as error:
            raise ValueError(f"line {reader.line_num} {error}") from None
        for caption in captions:
            if any(_BESIDE_IMAGE.match(line) for line in caption.splitlines()[1:]):
                raise ValueError(f"a caption of {image[1]} opens a quote that it does not close")
            if re.fullmatch(r"\[\s*['\"].*['\"]\s*\]", caption, re.DOTALL):
                raise ValueError(f"line {reader.line_num} has a list in one cell: give each a row")
            pairs.append((image[1], caption))
        widths.append(len(cells) - images.index(image))
    if not header and len(widths) > 2 and min(widths) > 2:
        raise ValueError(f"every line {_UNCLEAR}")
    return pairs


def _captions_in(
    cells: list[str], name: int, header: list[str], delimiter: str, line: str
) -> list[str]:
    """The captions in a row, whose cell number `name` names the image."""
    columns = [column for column, title in enumerate(header) if _CAPTION_HEADING.fullmatch(title)]
    if not columns and len(header) == name + 2:
        columns = [name + 1]
    if not columns:
        # In prose a space follows a comma. Anything else may be a second caption, or a number.
        unspaced = len(
            re.findall(rf"{re.escape(delimiter)}\S", re.sub(r"&#?\w+;", "", line.rstrip(delimiter)))
        )
        is_prose = delimiter in ",;" and unspaced <= name + 1 and not header
        if len(cells) > name + 2 and not is_prose:
            raise ValueError(_UNCLEAR)
        return [f"{delimiter} ".join(cells[name + 1 :])]
    if len(cells) <= len(header):
        return [cells[column] for column in columns if column < len(cells)]
    if columns != [len(header) - 1]:
        raise ValueError(
            f"has more cells than the header: put quotes round a caption with a {delimiter!r}"
        )
    return [f"{delimiter} ".join(cells[columns[0] :])]  # commas often go unquoted
