"""Running a BPE or density grader on an exam."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import nn

from breast_dce.core.findings import Findings
from breast_dce.core.masks import SIDE_LABELS, Side
from breast_dce.core.result import Analysis, ModelInfo
from breast_dce.core.review import BREAST_TERMS
from breast_dce.inference.grader_inputs import GRADER_INPUTS, Samples, make_samples, network_input
from breast_dce.io.grades import Part, of_part
from breast_dce.metrics.grading import Verdict
from breast_dce.networks.fallback import on_device_or_cpu
from breast_dce.networks.graders import ARCHITECTURES, GraderCard, build_grader
from breast_dce.networks.model_folder import load_weights, model_folder, read_card


@dataclass(frozen=True, eq=False)
class Grader:
    """A network for each fold. They move to ``device`` at their first use."""

    members: nn.ModuleList
    card: GraderCard
    info: ModelInfo
    device: torch.device

    @property
    def subject(self) -> str:
        return self.card.subject

    @property
    def needs_plain_t1(self) -> bool:
        return self.card.source.startswith("plain")

    def grade(self, analysis: Analysis, findings: Findings) -> dict[Side, dict[str, float]]:
        """Each category's probability, for each breast that can be graded. If none can, InputError says why."""
        verdicts = self.verdicts(make_samples(self.card.source, analysis, findings))
        return {
            side: dict(zip(BREAST_TERMS[self.subject], verdict.probabilities, strict=True))
            for side in SIDE_LABELS
            if side in (findings.density or {}) and (verdict := of_part(verdicts, side))
        }

    def verdicts(self, samples: Samples) -> dict[Part, Verdict]:
        def run(device: torch.device) -> dict[Part, Verdict]:
            return judge(self.members.to(device), samples, self.card.view, self.card.size_px, device)

        return on_device_or_cpu(run, self.device)


def load_grader(model: str | Path, device: torch.device) -> Grader:
    folder = model_folder(model)
    card = read_card(folder, GraderCard, ARCHITECTURES, GRADER_INPUTS)
    # Drawing starting weights for a VGG19 would take seconds, and move the caller's random sequence.
    with torch.device("meta"):
        design = (card.architecture, card.view, card.size_px, card.width)
        members = nn.ModuleList(build_grader(*design) for _ in range(card.folds))
    info = load_weights(members.to_empty(device="cpu"), folder, card, f"{card.subject}-grader")
    return Grader(members, card, info, device)


@torch.inference_mode()
def judge(
    members: Iterable[nn.Module], samples: Samples, view: str, size_px: int, device: torch.device
) -> dict[Part, Verdict]:
    """The mean probabilities of all networks, and of a breast's slabs."""
    verdicts = {}
    for part, sample in samples.items():
        pictures = network_input(view, sample.picture, size_px).to(device)
        measures = sample.measures.to(device).expand(len(pictures), -1)
        probabilities = torch.cat([member(pictures, measures).softmax(dim=1) for member in members]).mean(dim=0)
        verdicts[part] = Verdict.of(probabilities.tolist())
    return verdicts
