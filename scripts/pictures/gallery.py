"""Lays out the panels, with their labels, as gallery.png."""

import errno
from pathlib import Path

import numpy as np
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont

import panels
from data import load
from render import BACKGROUND, HEIGHT, WIDTH

PANELS = (panels.dam_break, panels.galaxy, panels.vortex, panels.gray_scott, panels.chute, panels.polymer)
COLUMNS = 3
LABEL_HEIGHT = 76
MOST_BYTES = 690_000


def font(weight: str, size: int) -> ImageFont.FreeTypeFont:
    """The font comes with matplotlib, so it is the same everywhere."""
    return ImageFont.truetype(font_manager.findfont(font_manager.FontProperties("DejaVu Sans", weight=weight)), size)


def tile(panel: panels.Panel) -> Image.Image:
    label = np.tile(BACKGROUND, (2 * LABEL_HEIGHT, WIDTH, 1))
    pixels = np.vstack([panel.image[::-1], label])
    image = Image.fromarray(np.rint(255 * pixels).astype(np.uint8)).reduce(2)
    pen = ImageDraw.Draw(image)
    pen.text((image.width / 2, HEIGHT / 2), panel.title, "#e8edf4", font("bold", 23), anchor="ma")
    pen.text((image.width / 2, HEIGHT / 2 + 31), panel.detail, "#a3afc0", font("normal", 19), anchor="ma")
    return image


def save(gallery: Image.Image, path: Path) -> None:
    """Rounds the colours no more than the limit on the file's size demands."""
    for step in (1, 2, 3, 4, 6, 8, 12):
        levels = [min(255, step * round(level / step)) for level in range(256)]
        gallery.point(3 * levels).save(path, optimize=True)
        if path.stat().st_size < MOST_BYTES:
            return


def draw(data: Path, path: Path) -> None:
    tiles = []
    for panel in PANELS:
        try:
            tiles.append(tile(panel(load(data, panel.__name__))))
        except FileNotFoundError as error:
            print(f"{path.name}: a panel is left out, for lack of {error.filename}")
    if not tiles:
        raise FileNotFoundError(errno.ENOENT, "no panel has data", data / "*.npz")

    width, height = tiles[0].size
    rows = [tiles[first : first + COLUMNS] for first in range(0, len(tiles), COLUMNS)]
    gallery = Image.new("RGB", (COLUMNS * width, len(rows) * height), tiles[0].getpixel((0, height - 1)))
    for row, images in enumerate(rows):
        margin = (COLUMNS - len(images)) * width // 2
        for column, image in enumerate(images):
            gallery.paste(image, (margin + column * width, row * height))
    save(gallery, path)
