"""The tissue segmenter's loss."""

from __future__ import annotations

import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from breast_dce.anatomy.network import Pose, TissueNet
from breast_dce.anatomy.training.samples import Sample
from breast_dce.core.tissues import AROUND_BREAST, BEHIND_WALL, BREAST, PARTIAL_MEANINGS, Partial, Tissue
from breast_dce.networks.device import mixed_precision

_ALLOWED = torch.tensor(
    [
        [float(tissue in meaning) for tissue in Tissue]
        for meaning in [*([one] for one in Tissue), *PARTIAL_MEANINGS.values()]
    ]
)
"""For each label, the tissues that it may stand for."""
_REGIONS = torch.tensor(
    [
        [float(tissue in region) for region in ((Tissue.AIR,), BEHIND_WALL, (*BREAST, *AROUND_BREAST, Tissue.IMPLANT))]
        for tissue in Tissue
    ]
)
_ALLOWED_REGIONS = (_ALLOWED @ _REGIONS @ _REGIONS.T).clamp(max=1)
"""The same, widened to air, to all that lies behind the chest wall, or to all in between."""
_WEIGHTS = torch.ones(max(Partial) + 1)
_WEIGHTS[[Tissue.NIPPLE, Tissue.NODE]] = torch.tensor([12.0, 4.0])
_WEIGHTS[Tissue.CHEST_CAVITY] = 0.6
_INNER = torch.tensor([float(one in (Tissue.FAT, Tissue.GLAND, Tissue.VESSEL, Tissue.IMPLANT)) for one in Tissue])
_IS_INNER = torch.cat([_INNER, torch.zeros(len(Partial))])
_INNER_WEIGHT = 3.0
"""Telling fat from gland counts so much more, because it decides density."""


def sample_loss(network: TissueNet, sample: Sample, device: torch.device, rng: Generator) -> Tensor:
    """Add up the cross-entropies of the pose and, where the patient lies upright, of tissues, regions and sides."""
    inputs = sample.inputs.to(device)
    with mixed_precision(device):
        features = network(inputs)
        loss = 0.08 * functional.cross_entropy(
            features.pose, torch.tensor(sample.pose, device=device), label_smoothing=0.02
        )
        if sample.pose not in (Pose.UPRIGHT, Pose.NO_BREAST):
            return loss
        # A quarter of the voxels teach nearly as much as all.
        some = (slice(rng.integers(2), None, 2), slice(None), slice(rng.integers(2), None, 2))
        logits = network.tissue_head(network.hidden(features.coarse, inputs)[some])
    shares, labels = logits.float().flatten(0, 2).softmax(dim=1), sample.labels[some].flatten().to(device)
    right, in_region = (
        ((shares * one.to(device)[labels]).sum(dim=1) + 1e-6).log() for one in (_ALLOWED, _ALLOWED_REGIONS)
    )
    # Taken among the inner tissues alone, this term does not move the skin or the chest wall.
    among_inner = (right - (shares @ _INNER.to(device) + 1e-6).log()) * _IS_INNER.to(device)[labels]
    # Where gland does not show, the network could only learn where it usually lies, and would then invent it there.
    inner_weight = _INNER_WEIGHT if sample.shows_gland else -1
    loss = loss - (_WEIGHTS.to(device)[labels] * right + in_region + inner_weight * among_inner).mean()

    cells = (slice(2, None, 4),) * 3
    left = sample.left[cells].to(device) * (sample.labels[cells] != Tissue.AIR).to(device)
    return loss + 0.2 * (functional.softplus(-left * features.left) * left.abs()).mean()
