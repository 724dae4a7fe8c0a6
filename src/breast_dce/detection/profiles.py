"""How a spot's enhancement falls off with distance. A mass ends in all directions, while a vessel goes on in two."""

from __future__ import annotations

from functools import cache
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn import functional

_EDGES = (0.0, 1.7, 2.6, 3.6, 4.6, 5.6, 6.8, 8.2, 10.0)
"""Of the shells around a cube's centre, in voxels."""
PROFILE_VALUES = 4 * (len(_EDGES) - 1) + 3


def radial_profiles(rise: Tensor, later: Tensor) -> Tensor:
    """Describe (n, z, y, x) cubes of the early rise and of the later change by values that no rotation alters.

    Each shell gives its mean, its maximum, its maximum at two opposite places, and its mean later change. All are
    relative to the spot's contrast with the outermost shell.
    """
    smooth = functional.avg_pool3d(rise[:, None], 2, stride=1).flatten(1)
    later = functional.avg_pool3d(later[:, None], 2, stride=1).flatten(1)
    shells = _shells(rise.shape[-1] - 1, rise.device)
    outer = smooth[:, shells[-1]]
    level = outer.median(dim=1, keepdim=True).values
    contrast = (smooth[:, torch.cat(shells[:2])].amax(dim=1, keepdim=True) - level).clamp(min=0.03)
    relative = (smooth - level) / contrast
    opposite = torch.minimum(relative, relative.flip(1))
    profiles = [
        torch.stack(
            [relative[:, at].mean(1), relative[:, at].amax(1), opposite[:, at].amax(1), later[:, at].mean(1)], 1
        )
        for at in shells
    ]
    scales = torch.cat([torch.ones_like(contrast).expand(-1, 3), contrast], dim=1)
    spread = (outer - level).abs().mean(dim=1, keepdim=True) / contrast
    return torch.cat([*(2 * one / scales for one in profiles), contrast.log(), level / contrast, 4 * spread], dim=1)


def spot_shapes(rise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Give each cube's contrast, and relative to that its brightest value 6 to 8 voxels out and its mean 2 out."""
    profiles = radial_profiles(rise, torch.zeros_like(rise))
    return profiles[:, -3].exp(), profiles[:, [21, 25]].amax(dim=1) / 2, profiles[:, 4] / 2


@cache
def _shells(side: int, device: torch.device) -> list[Tensor]:
    """List each shell's indices in a flattened cube."""
    with torch.inference_mode(False):
        steps = torch.arange(side, device=device) - (side - 1) / 2
        distance = torch.cartesian_prod(steps, steps, steps).norm(dim=1)
        return [((distance >= inner) & (distance < outer)).nonzero()[:, 0] for inner, outer in pairwise(_EDGES)]
