"""Contact sheets of the masks: the breast in yellow, the chest wall in red, FGT in magenta and the nipples in cyan."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from skimage.segmentation import find_boundaries

from breast_dce.anatomy.checks import NoBreast
from breast_dce.anatomy.masks import Anatomy
from breast_dce.core.grid import Volume
from breast_dce.core.masks import CHEST
from breast_dce.io.load import load_standard
from public_images import axial_slice, sagittal_slice, uta_volume

EXAMS = ("duke-153", "ispy1-1002", "nact-06", "uta-24")
_TILE_PX, _COLUMNS, _ROWS = 170, 7, 5
Segment = Callable[[Volume], Anatomy]


def draw_sheets(data: Path, segment: Segment, out: Path) -> None:
    """Draw seven slices of each volume, one sagittal slice of each patient, and every axial slice."""
    out.mkdir(parents=True, exist_ok=True)
    volumes = [(name, load_standard([data / name])[0].pre) for name in EXAMS]
    volumes += [(f"v{number}", uta_volume(data, f"v{number}")) for number in range(1, 10)]
    patients: dict[str, list[Path]] = {}
    for path in sorted((data / "sagittal-slices").glob("*.jpg")):
        patients.setdefault(path.stem.rpartition("-")[0], []).append(path)
    collections = {
        "volumes": volumes,
        "sagittal": [(name[-4:], sagittal_slice(paths[len(paths) // 2])) for name, paths in patients.items()],
        "axial": [(str(number), axial_slice(path)) for number, path in enumerate(sorted(data.glob("t1-slices/*.jpg")))],
    }
    for title, images in collections.items():
        tiles = [tile for name, image in images for tile in _tiles(name, image, segment)]
        for first in range(0, len(tiles), _COLUMNS * _ROWS):
            sheet = Image.new("RGB", (_COLUMNS * _TILE_PX, _ROWS * _TILE_PX))
            for place, tile in enumerate(tiles[first : first + _COLUMNS * _ROWS]):
                sheet.paste(tile, (place % _COLUMNS * _TILE_PX, place // _COLUMNS * _TILE_PX))
            sheet.save(out / f"{title}-{first // (_COLUMNS * _ROWS)}.png")


def _tiles(name: str, image: Volume, segment: Segment) -> Iterator[Image.Image]:
    shape, spacing_mm = image.grid.shape, image.grid.spacing_mm
    axis = 2 if shape[2] * spacing_mm[2] < 170 else 0
    try:
        anatomy = segment(image)
    except NoBreast:
        empty = np.zeros(shape, np.uint8)
        anatomy = Anatomy(empty, empty, empty, image, {}, 0.5, "No breast")
    size_mm = np.delete(shape * spacing_mm, axis)
    size_px = tuple(np.rint(size_mm[::-1] * _TILE_PX / size_mm.max()).astype(int).tolist())
    for index in np.unique(np.linspace(0.1, 0.9, _COLUMNS) * shape[axis] // 1).astype(int):
        grey, breast, chest, fgt = (
            np.asarray(
                Image.fromarray(one.take(index, axis)[:: -1 if axis else 1].astype("f")).resize(size_px, Image.BOX)
            )
            for one in (image.array, anatomy.breast != 0, anatomy.body == CHEST, anatomy.fgt)
        )
        colours = np.repeat(255 * (grey / np.percentile(grey, 99.5)).clip(0, 1)[..., None] ** 0.6, 3, axis=2)
        colours[..., 1] *= 1 - 0.7 * fgt
        for mask, colour in ((chest, (255, 40, 40)), (breast, (255, 230, 0))):
            colours[find_boundaries(mask > 0.5, mode="outer")] = colour
        tile = Image.fromarray(colours.astype(np.uint8))
        draw = ImageDraw.Draw(tile)
        draw.text((2, 0), name + " doubtful" * bool(anatomy.doubt), "lime")
        for at in map(image.grid.to_index, anatomy.nipples_lps_mm.values()):
            if abs(at[axis] - index) < max(0.07 * shape[axis], 16 / spacing_mm[axis]):
                row, column = np.delete((at + 0.5) / shape, axis)
                draw.circle((column * size_px[0], (1 - row if axis else row) * size_px[1]), 3, outline="cyan")
        yield tile
