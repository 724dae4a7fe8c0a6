"""What the candidate classifier sees. Training and inference both make their input here."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from breast_dce.core.grid import Array, Grid
from breast_dce.core.tissues import Tissue
from breast_dce.detection.profiles import PROFILE_VALUES, radial_profiles
from breast_dce.detection.scene import BACKGROUND_PERCENTILES, Scene
from breast_dce.imaging.resample import as_tensor

INPUTS = "pre, early, late, heat and tissue labels in cubes of 20 voxels of 1 mm and of 3 mm; background enhancement"
SIDE, STEPS_MM = 20, (1.0, 3.0)
_GROUPS = (
    (Tissue.AIR,),
    (Tissue.SKIN, Tissue.OTHER_SKIN),
    (Tissue.NIPPLE,),
    (Tissue.GLAND,),
    (Tissue.MUSCLE, Tissue.CHEST_CAVITY),
    (Tissue.AXILLA, Tissue.NODE),
    (Tissue.IMPLANT,),
)
_GROUP_CHANNELS = torch.tensor([[float(tissue in group) for group in _GROUPS] for tissue in Tissue])
CHANNELS, MEASURES = 5 + len(_GROUPS), 2 * len(BACKGROUND_PERCENTILES) + 7 + PROFILE_VALUES


class Patches(NamedTuple):
    """For n places. ``images`` is (n, 2, 4, z, y, x): for each of ``STEPS_MM``, pre, early and late in units of the
    tissue level, and the heat. ``labels`` is (n, 2, z, y, x). ``context`` is (n, values): the background enhancement
    of the own and the other breast, whether there is another breast, whether there is a late phase, and the zone.
    """

    images: Tensor
    labels: Tensor
    context: Tensor


def cut_patches(scene: Scene, places: Array) -> Patches:
    """``places`` are (n, 3) indices on the scene's grid. Beyond the field of view, its last voxels are repeated."""
    fine_step, coarse_step = STEPS_MM
    positions = scene.grid.to_lps(places)
    fine = _cubes(scene.exam_grid, positions, fine_step)
    near, wide = (_cubes(scene.grid, positions, step) for step in (fine_step, coarse_step))
    images = [
        [*(_sampled(phase, where) / scene.level for phase in phases), _sampled(scene.heat, on_coarse)]
        for phases, where, on_coarse in ((scene.phases, fine, near), (scene.coarse, wide, wide))
    ]
    tissues = as_tensor(scene.tissues)
    labels = torch.stack([_sampled(tissues, where, "nearest") for where in (near, wide)], dim=1).byte()
    context = [
        _context(scene, index) for index in np.rint(places).astype(int).clip(0, np.subtract(scene.grid.shape, 1))
    ]
    stacked = torch.stack([torch.stack(channels, dim=1) for channels in images], dim=1)
    return Patches(stacked, labels, as_tensor(np.reshape(context, (len(places), -1))))


def network_inputs(patches: Patches) -> tuple[Tensor, Tensor, Tensor]:
    """Return the near and the wide cubes as (n, ``CHANNELS``, z, y, x), and the (n, ``MEASURES``) measures."""
    pre, early, late, heat = patches.images.float().unbind(2)
    rise, middle = early - pre, (slice(None), 0, *(slice(SIDE // 2 - 2, SIDE // 2 + 2),) * 3)
    own, own_late, own_pre = (image[middle].mean(dim=(1, 2, 3)) for image in (rise, late - early, pre))
    # Relative to the spot itself its shape shows alike however bright it is.
    scale = rise[middle].amax(dim=(1, 2, 3)).clamp(min=0.1).view(-1, 1, 1, 1, 1)
    images = [
        _squashed(rise),
        _squashed(2 * rise / scale),
        _squashed(2 * (late - early) / scale),
        _squashed(pre),
        heat.sqrt(),
    ]
    groups = _GROUP_CHANNELS.to(pre.device)[patches.labels.long()]
    near, wide = torch.cat([torch.stack(images, dim=-1), groups], dim=-1).permute(1, 0, 5, 2, 3, 4)
    count = 2 * len(BACKGROUND_PERCENTILES)
    background = _squashed(2 * patches.context[:, :count] / scale.view(-1, 1))
    curve = _squashed(torch.stack([own, 3 * own_late / scale.flatten(), own / (own_pre + 0.1)], dim=1))
    profiles = _squashed(radial_profiles(rise[:, 0], (late - early)[:, 0]))
    return near, wide, torch.cat([background, patches.context[:, count:], curve, profiles], dim=1)


def _squashed(values: Tensor) -> Tensor:
    return 3 * values / (2 + values.abs())


def _context(scene: Scene, index: Array) -> Array:
    label, nothing = int(scene.sides[index[2]]), np.zeros(len(BACKGROUND_PERCENTILES))
    own, other = scene.background.get(label, nothing), scene.other_background(label)
    flags = [other is not None, scene.has_late, scene.zones.axillae[*index], scene.zones.mammary[*index]]
    return np.concatenate([own, nothing if other is None else other, flags])


def _cubes(grid: Grid, centers_lps_mm: Array, step_mm: float) -> Tensor:
    """Give the sampling positions of a cube around each centre, as ``grid_sample`` wants them."""
    size = np.array(grid.shape)
    offsets = (np.moveaxis(np.indices((SIDE,) * 3), 0, -1) - (SIDE - 1) / 2) * step_mm / grid.spacing_mm
    centers = (2 * grid.to_index(centers_lps_mm) + 1) / size - 1
    return as_tensor(centers[:, ::-1]).view(-1, 1, 1, 1, 3) + as_tensor((2 * offsets / size)[..., ::-1])


def _sampled(image: Array | Tensor, where: Tensor, mode: str = "bilinear") -> Tensor:
    # As a batch, the cubes are shared among the cores.
    volume = as_tensor(image)[None, None].expand(len(where), -1, -1, -1, -1)
    return functional.grid_sample(volume, where, mode, "border", align_corners=False)[:, 0]
