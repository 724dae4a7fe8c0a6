"""The whole search for lesions: the detectors, then the candidates and their classifier."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from breast_dce.anatomy.masks import Anatomy
from breast_dce.core.exam import DceExam
from breast_dce.core.grid import Array, Volume
from breast_dce.core.result import ModelInfo
from breast_dce.detection.classifier import Classifier
from breast_dce.detection.marks import Marks, find_marks
from breast_dce.detection.scene import Scene
from breast_dce.detection.zones import find_zones
from breast_dce.imaging.resample import resample
from breast_dce.inference.heatmaps import Detection, Detectors, detect


@dataclass(frozen=True, eq=False)
class LesionSearch:
    detectors: Detectors
    classifier: Classifier

    @property
    def models(self) -> tuple[ModelInfo, ...]:
        return *self.detectors.models, self.classifier.info

    def run(
        self,
        exam: DceExam,
        anatomy: Anatomy,
        otsu: Array | None = None,
        on_heatmaps: Callable[[dict[str, Volume]], None] = lambda _: None,
    ) -> tuple[Detection, Marks]:
        """Search a registered exam in standard order. ``otsu`` is as in ``detect``."""
        detection, scene = heated_scene(exam, anatomy.tissues, anatomy.midline, self.detectors, otsu)
        on_heatmaps(detection.heatmaps)
        return detection, find_marks(scene, anatomy.body, self.classifier)


def heated_scene(
    exam: DceExam,
    tissues: Volume,
    midline: float,
    detectors: Detectors,
    otsu: Array | None = None,
    mammary: Array | None = None,
) -> tuple[Detection, Scene]:
    """Run the detectors over the breasts. ``mammary`` replaces that zone, for a part of an exam that has no midline."""
    zones = find_zones(tissues, midline)
    zones = zones if mammary is None else replace(zones, mammary=mammary)
    detection = detect(exam, resample(Volume(zones.breasts, tissues.grid), exam.grid, labels=True), detectors, otsu)
    fused = detection.heatmaps["fused"]
    heat = Volume(fused.array / max(detection.threshold, 0.01), fused.grid)
    return detection, Scene(exam, tissues, midline, zones, heat)
