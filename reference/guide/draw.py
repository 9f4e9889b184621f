# STAFF ONLY
"""Draw the guide's figures from its pages' worked examples: `python reference/guide/draw.py`."""

import hashlib
import io
import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image, PngImagePlugin

GUIDE = Path(__file__).resolve().parent
INK, FAINT = "#1c1c1c", "#666666"
BLUE, ORANGE, GREEN, PINK, GREY = "#b9dcf5", "#fbd38d", "#b4e4c9", "#f3c9e0", "#ececec"
UNIT = 0.55  # inches

Point = tuple[float, float]


class Page:
    """The Markdown file, or the notebook's cell, that shows the figure `name`."""

    def __init__(self, name: str) -> None:
        if (path := GUIDE / "transformer" / f"{name}.md").exists():
            self.figure, self.text = path.with_suffix(".png"), path.read_text("utf-8")
        else:
            cells = (GUIDE.parent / "notebooks/recurrent.py").read_text("utf-8").split("\n# %%")
            [cell] = [cell for cell in cells if f"/{name}.png)" in cell]
            self.figure, self.text = GUIDE / f"recurrent/{name}.png", re.sub("(?m)^# ?", "", cell)
        self.settings = {k: float(v) for k, v in re.findall(r"`(\w+) = ([\d.]+)`", self.text)}
        self.tables: dict[str, list[list[str]]] = {}  # by their first heading, with that row
        for table in re.findall(r"(?m)(?:^\|.*\n)+", self.text):
            head, _, *rows = (
                [c.strip() for c in row.split("|")[1:-1]] for row in table.splitlines()
            )
            self.tables[head[0]] = [head, *rows]

    def rows(self, heading: str) -> list[list[str]]:
        return self.tables[heading][1:]

    @property
    def stamp(self) -> str:
        """Stored in the figure, so that a test can tell when it must be drawn again."""
        return hashlib.sha256(repr((self.settings, self.tables)).encode()).hexdigest()[:16]


class Sheet:
    """Squared paper, with y running down. It is opaque, so that it reads on a dark page too."""

    def __init__(self, width: float, height: float) -> None:
        self.figure = Figure((width * UNIT, height * UNIT), dpi=100, facecolor="white")
        self.axes = self.figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
        self.axes.set_axis_off()

    def text(self, x: float, y: float, text: str, **style: Any) -> None:
        usual: dict[str, Any] = {"ha": "center", "va": "center", "size": 11, "color": INK}
        self.axes.text(x, y, text, **usual | style)

    def note(self, x: float, y: float, text: str, **style: Any) -> None:
        self.text(x, y, text, color=FAINT, size=10, **style)

    def box(self, x: float, y: float, text: str, fill: str, w: float = 1, h: float = 0.8) -> None:
        """Centred on (x, y). A white box is a faint one."""
        ink = FAINT if fill == "white" else INK
        edge = "#bbbbbb" if fill == "white" else FAINT
        self.axes.add_patch(Rectangle((x - w / 2, y - h / 2), w, h, fc=fill, ec=edge, zorder=3))
        self.text(x, y, text, color=ink, zorder=4)

    def grid(self, x: float, y: float, rows: Sequence[Sequence[str]], fill: str, w: float) -> None:
        for down, row in enumerate(rows):
            for across, text in enumerate(row):
                self.box(x + across * w, y + down * 0.8, text, fill, w)

    def line(self, *points: Point, **style: Any) -> None:
        usual: dict[str, Any] = {"color": INK, "lw": 1.2}
        self.axes.plot(*zip(*points, strict=True), **usual | style)

    def arrow(self, *points: Point) -> None:
        self.line(*points[:-1])
        head = {"arrowstyle": "-|>", "color": INK, "lw": 1.2, "shrinkA": 0, "shrinkB": 0}
        self.axes.annotate("", points[-1], points[-2], arrowprops=head)

    def save(self, page: Page) -> None:
        self.figure.savefig(drawn := io.BytesIO(), format="png")
        (info := PngImagePlugin.PngInfo()).add_text("stamp", page.stamp)
        few_colours = Image.open(drawn).convert("RGB").quantize(96, Image.Quantize.MAXCOVERAGE)
        few_colours.save(page.figure, optimize=True, pnginfo=info)


def tokens(page: Page) -> Sheet:
    sheet, length = Sheet(13.3, 6), int(page.settings["max_length"])
    special = {token_id: token for token, token_id, _ in page.rows("Token")}
    fills = {"PAD": GREY, "START": GREEN, "END": GREEN, "UNK": ORANGE}
    for row, (caption, ids, _) in enumerate(page.rows("Caption")):
        y, words = 1.2 + 1.6 * row, ["", *caption.split(), "END", *[""] * length]
        for column, token_id in enumerate(ids.split()):
            x, name = 1.2 + 1.5 * column, special.get(token_id, "")
            sheet.box(x, y, f"{token_id} {name}".strip(), fills.get(name, BLUE), 1.5)
            sheet.text(x, y - 0.68, words[column].removeprefix("END"))
        for column, word in enumerate(filter(None, words[length:]), length):
            sheet.box(1.6 + 1.5 * column, y, word, "white", 1.5)
    edge = 0.65 + 1.5 * length
    sheet.line((edge, 0.4), (edge, 5.7), ls="--")
    sheet.note(edge - 0.2, 5.4, f"max_length = {length}", ha="right")
    sheet.note(edge + 0.2, 5.4, "cut off", ha="left")
    return sheet


def attention(page: Page) -> Sheet:
    sheet, regions, words = Sheet(14.4, 7.6), page.rows("Region"), page.rows("Token")
    for index, (name, key, value) in enumerate(regions):
        x = 5.3 + 1.3 * index
        sheet.text(x, 0.5, name)
        sheet.grid(x, 1.3, [[entry] for entry in key.split()], ORANGE, 0.7)
        sheet.text(9.8, 2.1 + 0.8 * index, name, ha="right")
        sheet.grid(10.5, 2.1 + 0.8 * index, [value.split()], GREEN, 1)
    for index, (name, query, _, _, weights, output) in enumerate(words):
        y = 5 + 0.8 * index
        sheet.text(1, y, name, ha="right")
        sheet.grid(1.6, y, [query.split()], BLUE, 0.7)
        for column, weight in enumerate(weights.split()):
            fill = PINK if weight == max(weights.split(), key=float) else GREY
            sheet.box(5.3 + 1.3 * column, y, weight, fill, 1.3)
        sheet.grid(10.5, y, [output.split()], GREY, 1)
    sheet.text(4.6, 2.5, "keys", ha="right", weight="bold")
    sheet.text(12, 1.3, "values", weight="bold")
    for x, name, shape in [
        (2.65, "queries", "[tokens, head_size]"),
        (6.6, "weights", "[tokens, regions]"),
        (12, "output", "[tokens, head_size]"),
    ]:
        sheet.text(x, 6.6, name, weight="bold")
        sheet.note(x, 7.1, shape)
    sheet.arrow((4.1, 5.4), (4.6, 5.4))
    sheet.arrow((6.6, 4.15), (6.6, 4.55))
    sheet.arrow((8.7, 5.4), (9.9, 5.4))
    sheet.arrow((12, 4.15), (12, 4.55))
    return sheet


def decoder(page: Page) -> Sheet:
    sheet = Sheet(14.4, 7.6)
    for x, title in [
        (4.3, "One block"),
        (8.8, "Norm after\nthe sum"),
        (12.4, "Norm before\nthe sublayer"),
    ]:
        sheet.text(x, 0.7, title, weight="bold")
    sheet.note(4.3, 1.6, "a vector for each token")
    for y, name, fill in [
        (2.8, "self-attention", BLUE),
        (4.2, "cross-attention", ORANGE),
        (5.6, "feed-forward", GREEN),
    ]:
        sheet.arrow((4.3, y - 1), (4.3, y - 0.4))
        sheet.box(4.3, y, name, fill, 3.2)
    sheet.arrow((4.3, 6), (4.3, 6.8))
    sheet.note(4.3, 7.1, "the same shape")
    sheet.box(1.15, 4.2, "image\nregions", GREY, 1.6, 1.2)
    sheet.arrow((1.95, 4.2), (2.7, 4.2))
    sheet.line((6.9, 0.3), (6.9, 7.3), color="#bbbbbb")
    fills = {"sublayer": BLUE, "norm": PINK, "+": GREY}
    for x, parts in [(8.8, ["sublayer", "+", "norm"]), (12.4, ["norm", "sublayer", "+"])]:
        sheet.line((x, 1.5), (x, 1.8))
        for y, part in zip((2.8, 4.2, 5.6), parts, strict=True):
            sheet.arrow((x, y - 1), (x, y - 0.4))
            sheet.box(x, y, part, fills[part], 0.8 if part == "+" else 2)
            if part == "+":
                sheet.arrow((x, 1.85), (x + 1.5, 1.85), (x + 1.5, y), (x + 0.4, y))
        sheet.arrow((x, 6), (x, 6.8))
    sheet.note(10.6, 7.1, "for each sublayer; dropout is not drawn")
    return sheet


def teacher_forcing(page: Page) -> Sheet:
    sheet, rows = Sheet(13.4, 5.4), page.rows("Input")
    sheet.text(4.2, 0.5, "What each position can see", weight="bold")
    sheet.text(9.8, 0.5, "Its target", weight="bold")
    for position, (_, target, _, _, counts) in enumerate(rows):
        y = 1.4 + 0.8 * position
        for column, (token, *_) in enumerate(rows):
            is_seen = column <= position
            sheet.box(
                1.2 + 1.5 * column,
                y,
                token if is_seen else "masked",
                BLUE if is_seen else "white",
                1.5,
            )
        sheet.arrow((8.1, y), (8.9, y))
        sheet.box(9.8, y, target, ORANGE if counts == "yes" else GREY, 1.5)
        sheet.note(10.8, y, "" if counts == "yes" else "not counted", ha="left")
    return sheet


def bleu(page: Page) -> Sheet:
    sheet = Sheet(14, 9.7)
    reference, candidate = (sentence.split() for _, sentence in page.rows("Role"))
    for y, role, words in [(0.6, "reference", reference), (1.6, "candidate", candidate)]:
        sheet.note(2, y, role, ha="right")
        sheet.grid(3, y, [words], GREY if words is reference else BLUE, 1.4)
    y = 2.6
    for n, (_, precision, *_) in enumerate(page.rows("n"), 1):
        unused = Counter(tuple(reference[at : at + n]) for at in range(len(reference)))
        sheet.note(2, y + 0.25 * (n - 1), f"{n}-grams", ha="right")
        sheet.text(12.8, y + 0.25 * (n - 1), precision, weight="bold")
        for at in range(len(candidate) - n + 1):
            run = tuple(candidate[at : at + n])
            fill = GREEN if unused[run] > 0 else ORANGE if run in unused else "white"
            if run in unused:
                unused[run] -= 1
            x = 3 + 1.4 * (at + (n - 1) / 2)
            sheet.box(x, y + 0.5 * (at % n), " ".join(run), fill, 1.4 * n - 0.1, 0.44)
        y += 0.5 * n + 0.3
    for x, name, fill in [
        (4.8, "matched", GREEN),
        (7.2, "clipped", ORANGE),
        (9.6, "not found", "white"),
    ]:
        sheet.box(x, y + 0.3, name, fill, 2.1, 0.6)
    return sheet


def next_tokens(page: Page, last: str) -> dict[str, float]:
    """The toy model of the page on beam search, likeliest first."""
    model = {row[0]: row[1] for row in page.rows("After")}
    choices = model.get(last, model["any other word"]).split(", ")
    return {token: float(chance) for token, chance in map(str.split, choices)}


def beam_search(page: Page) -> Sheet:
    sheet, width = Sheet(15, 6.6), int(page.settings["beam_width"])
    sheet.box(0.95, 3.2, "START", BLUE, 1.4)
    beams = [("START", 0.0, 3.2)]  # text, score and height on the sheet
    for step in sorted({int(row[0]) for row in page.rows("Step")}):
        kept = [f"START {text}" for number, text, *_ in page.rows("Step") if int(number) == step]
        x, grown = 0.3 + 3.3 * step, []
        for text, score, y in beams:
            if text.endswith("END"):
                grown.append((text, score, y, "--"))
                continue
            for token, chance in [*next_tokens(page, text.split()[-1]).items()][:width]:
                grown.append((f"{text} {token}", score + math.log(chance), y, "-"))
        sheet.text(x, 0.5, f"Step {step}", weight="bold")
        beams = []
        for place, (text, score, parent, dashes) in enumerate(grown):
            y = 1 + 4.4 * (place + 0.5) / len(grown)
            fill = "white" if text not in kept else GREEN if text.endswith("END") else BLUE
            sheet.line((x - 2.1 if step > 1 else 1.65, parent), (x - 1.2, y), ls=dashes)
            sheet.box(x, y, f"{text.split()[-1]}  {score:.2f}", fill, 2.4)
            beams += [(text, score, y)] * (text in kept)
    for x, name, fill in [(3.6, "kept", BLUE), (5.9, "finished", GREEN), (8.2, "dropped", "white")]:
        sheet.box(x, 6, name, fill, 2, 0.6)
    sheet.line((9.7, 6), (10.6, 6), ls="--")
    sheet.note(10.8, 6, "carried forward", ha="left")
    return sheet


def lstm(page: Page) -> Sheet:
    sheet, times = Sheet(14.4, 6.4), r"$\times$"
    sheet.text(1.1, 1, "cell state\n$c_{t-1}$")
    sheet.text(13.2, 1, "cell state\n$c_t$")
    sheet.text(13.2, 3, "hidden\nstate $h_t$")
    sheet.text(1.1, 5.6, "token, and\n$h_{t-1}$")
    for start, end in pairwise([1.7, 3.3, 6.6, 12.7]):
        sheet.arrow((start + 0.35, 1), (end - 0.35, 1))
    for x, y, sign in [(3.3, 1, times), (6.6, 1, "+"), (6.6, 2.5, times), (10.6, 3, times)]:
        sheet.box(x, y, sign, GREY, 0.7, 0.7)
    for x, name, fill in [
        (3.3, "forget\n$f$", ORANGE),
        (5.5, "input\n$i$", ORANGE),
        (7.7, "candidate\n$g$", BLUE),
        (10.6, "output\n$o$", ORANGE),
    ]:
        sheet.box(x, 4.4, name, fill, 1.9, 1.1)
        sheet.arrow((2.2, 5.6), (x, 5.6), (x, 4.95))
    sheet.arrow((3.3, 3.85), (3.3, 1.35))
    sheet.arrow((5.5, 3.85), (5.5, 2.5), (6.25, 2.5))
    sheet.arrow((7.7, 3.85), (7.7, 2.5), (6.95, 2.5))
    sheet.arrow((6.6, 2.15), (6.6, 1.35))
    sheet.arrow((10.6, 1), (10.6, 2.65))
    sheet.box(10.6, 1.75, "tanh", GREY, 1.2, 0.6)
    sheet.arrow((10.6, 3.85), (10.6, 3.35))
    sheet.arrow((10.95, 3), (12.35, 3))
    return sheet


def sampling(page: Page) -> Sheet:
    sheet, (head, *rows) = Sheet(14.4, 5.2), page.tables["Token"]
    left, width, point = 1.8, 12, 0.75
    for column in range(2, len(head)):
        x, y = left, 1.1 * column - 0.7
        sheet.text(left - 0.2, y, head[column], ha="right")
        for row, fill in zip(rows, (BLUE, ORANGE, GREEN, PINK), strict=True):
            share = width * float(row[column])
            sheet.box(x + share / 2, y, row[0] if share > 0.9 else "", fill, share)
            x += share
        sheet.line((left + width * point, y - 0.4), marker="v", ms=9, zorder=5)
    sheet.line((left + width * point, 0.75), (left + width * point, 4.3), ls="--")
    sheet.text(left + width * point, 0.45, "one random point")
    for tick in (0, 0.25, 0.5, 0.75, 1):
        sheet.note(left + width * tick, 4.6, f"{tick:g}")
    return sheet


def ranking(page: Page) -> Sheet:
    sheet, rows, margin = Sheet(14.4, 6), page.rows("Pair"), page.settings["margin"]
    sheet.text(4.4, 0.5, "sentence")
    for i, (pair, image, *similarities) in enumerate(rows):
        sheet.text(2.8 + 1.6 * i, 1, pair)
        sheet.text(1.8, 1.9 + 1.2 * i, f"image {pair}\n({image})", ha="right")
        for j, similarity in enumerate(similarities):
            role = "true" if i == j else "same\nimage" if rows[j][1] == image else "rival"
            fill = {"true": GREEN, "same\nimage": "white", "rival": ORANGE}[role]
            sheet.box(2.8 + 1.6 * j, 1.9 + 1.2 * i, f"{similarity}\n{role}", fill, 1.6, 1.2)

    def at(lead: float) -> Point:
        return 9.5 + 6 * lead, 4.5 - 8 * max(0, margin - lead)

    sheet.arrow((7.8, 4.5), (14.1, 4.5))
    sheet.arrow((9.5, 4.5), (9.5, 0.9))
    sheet.text(9.5, 0.5, "cost")
    sheet.text(11, 5.5, "the true match's lead")
    sheet.line(at(-0.25), at(margin), at(0.72), color="#0072b2", lw=2.5)
    sheet.note(9.5, 4.9, "0")
    sheet.note(at(margin)[0], 4.9, "margin")
    for _, _, image_lead, _, sentence_lead, _ in page.rows("True pair"):
        for lead in float(image_lead), float(sentence_lead):
            x, y = at(lead)
            sheet.line((x, y), marker="o", zorder=5)
            sheet.note(x + 0.15, y - 0.2, f"{margin - lead:.2f}" * (lead < margin), ha="left")
    return sheet


FIGURES: list[Callable[[Page], Sheet]] = [
    tokens,
    attention,
    decoder,
    teacher_forcing,
    bleu,
    beam_search,
    lstm,
    sampling,
    ranking,
]

if __name__ == "__main__":
    for draw in FIGURES:
        shown_on = Page(draw.__name__)
        draw(shown_on).save(shown_on)
