"""The grey images: the phases as a sequence, the subtraction of the phase on show, and the MIP."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer
import vtk
from numpy.typing import ArrayLike
from slicer.i18n import tr as _

from breast_dce.core.exam import Timing
from breast_dce.core.grid import Array, Grid
from breast_dce.core.masks import Masks
from breast_dce.measure.projection import projected, source_voxel
from breast_dce.measure.timing import early_and_late, seconds_since_injection
from BreastDCELib.scene.hanging import Hanging
from BreastDCELib.scene.layout import CROSS, MIP, POST, SUBTRACTION
from BreastDCELib.scene.nodes import Nodes, array_of, image_of, set_volume

CACHE_BYTES = 2**30
"""Subtractions are kept up to this size, which holds all those of a usual exam."""


class Images:
    """Phases go by their number in the exam, 0 being pre-contrast. A preview has only some of them.

    ``raws`` holds the phases as scanned, where those in use are corrected.
    """

    def __init__(
        self,
        nodes: Nodes,
        hanging: Hanging,
        grid: Grid,
        phases: dict[int, Array],
        times_s: Sequence[float | None],
        timing: Timing,
        early_subtraction: Array | None = None,
    ) -> None:
        self.grid, self.phases = grid, dict(phases)
        self.raws: dict[int, Array] = {}
        self.as_scanned = False
        self.early = early_and_late(times_s, timing)[0] if len(phases) > 1 else 0
        middles_s = seconds_since_injection(times_s, timing)
        self.seconds = [0.0, *middles_s] if middles_s else None
        self._hanging = hanging
        self._masks: Masks | None = None
        self._subtractions: dict[tuple[int, bool], Any] = {}
        if early_subtraction is not None:
            self._subtractions[self.early, False] = image_of(early_subtraction)

        self.post = nodes.add_volume(_("Phase"), "post")
        self.subtraction = nodes.add_volume(_("Subtraction"), "subtraction")
        self.mip = nodes.add_volume(_("Subtraction MIP"), "mip")
        self.sequence = nodes.add("vtkMRMLSequenceNode", _("Phases"), "phases")
        self.sequence.SetIndexName("time" if self.seconds else "phase")
        self.sequence.SetIndexUnit("s" if self.seconds else "")
        for phase, array in phases.items():
            # The sequence copies what it is given, so it is given an empty node.
            value = f"{self.seconds[phase]:.6g}" if self.seconds else str(phase)
            set_volume(self.sequence.SetDataNodeAtValue(slicer.vtkMRMLScalarVolumeNode(), value), image_of(array), grid)
        set_volume(self.post, self.sequence.GetNthDataNode(0).GetImageData(), grid)
        self.browser = nodes.add("vtkMRMLSequenceBrowserNode", _("Phase browser"))
        with slicer.util.NodeModify(self.browser):
            self.browser.AddProxyNode(self.post, self.sequence, False)
            # Otherwise each change of phase copies all its voxels.
            self.browser.SetSaveChanges(self.sequence, True)
            self.browser.SetOverwriteProxyName(self.sequence, False)
            self.browser.SetSelectedItemNumber(list(phases).index(self.early))
        nodes.observe(self.browser, vtk.vtkCommand.ModifiedEvent, self._update)
        nodes.observe(self.browser, vtk.vtkCommand.ModifiedEvent, hanging.restore)
        self.tissue_level = _level(phases[0], 95)
        self._update()

    @property
    def phase(self) -> int:
        return list(self.phases)[max(self.browser.GetSelectedItemNumber(), 0)]

    def show_phase(self, phase: int) -> None:
        self.browser.SetSelectedItemNumber(list(self.phases).index(phase))

    def step_phase(self, step: int) -> None:
        self.browser.SetSelectedItemNumber(
            int(np.clip(self.browser.GetSelectedItemNumber() + step, 0, len(self.phases) - 1))
        )

    def show_as_scanned(self, on: bool) -> None:
        self.as_scanned = on
        self._update()

    def phase_name(self, phase: int) -> str:
        if phase == 0:
            return _("pre-contrast")
        name = _("post {number}").format(number=phase)
        return "{}, {}:{:02}".format(name, *divmod(round(self.seconds[phase]), 60)) if self.seconds else name

    def replace_phase(self, phase: int, array: Array, raw: Array | None) -> None:
        self.raws = {key: value for key, value in (self.raws | {phase: raw}).items() if value is not None}
        if array is not self.phases[phase]:
            self.phases[phase] = array
            self._subtractions.pop((phase, False), None)
            image = image_of(array)
            self.sequence.GetNthDataNode(list(self.phases).index(phase)).SetAndObserveImageData(image)
            if phase == self.phase:
                self.post.SetAndObserveImageData(image)
        self._update()

    def project(self, masks: Masks | None, set_windows: bool = False, ready: Array | None = None) -> None:
        """Show the MIP, made anew unless ``ready``. As one slice as thick as the exam, scrolling cannot lose it."""
        self._masks, axis = masks, self._hanging.axis
        image = projected(array_of(self._subtracted(self.early, False)), masks, axis) if ready is None else ready
        set_volume(self.mip, image_of(image), self.grid.resized(image.shape))
        if set_windows:
            white = max(1.1 * float(np.percentile(image, 99.9)), 0.8 * self.tissue_level)
            # A lesion that is burnt out shows no inner pattern.
            brightest = max(_level(self.phases[self.early], 99.7), white + 0.6 * self.tissue_level * bool(self.early))
            self.post.GetDisplayNode().SetWindowLevelMinMax(0, brightest)
            self.mip.GetDisplayNode().SetWindowLevelMinMax(0, white)
            # Black lies below zero, so that motion shows as paired dark and bright edges.
            self.subtraction.GetDisplayNode().SetWindowLevelMinMax(-0.08 * white if self.early else 0, white)
            self._hanging.show(self.subtraction, self.post, self.mip)
        self._hanging.title(MIP, _("MIP, {phase}").format(phase=self.phase_name(self.early)))

    def behind_mip(self, lps_mm: ArrayLike) -> Array | None:
        """Where the brightest voxel on the ray through a point of the MIP lies."""
        index = np.rint(self.grid.to_index(lps_mm)).astype(int)
        index[self._hanging.axis] = 0
        if (index < 0).any() or (index >= self.grid.shape).any():
            return None
        early = array_of(self._subtracted(self.early, False))
        return self.grid.to_lps(source_voxel(early, self._masks, self._hanging.axis, tuple(index)))

    def prepare_one(self) -> bool:
        """Subtract a phase ahead of need. False when there is nothing more to do."""
        wanted = [(phase, False) for phase in self.phases if phase] + [(phase, True) for phase in self.raws]
        lacking = [key for key in wanted[: self._capacity] if key not in self._subtractions]
        if lacking and len(self._subtractions) < self._capacity:
            self._subtracted(*lacking[0])
            return True
        return False

    @property
    def _capacity(self) -> int:
        return max(CACHE_BYTES // self.phases[0].nbytes, 2)

    def _subtracted(self, phase: int, raw: bool) -> Any:
        """An exam without contrast has nothing to subtract, and shows its one image."""
        if (phase, raw) not in self._subtractions:
            if len(self._subtractions) >= self._capacity:
                del self._subtractions[next(key for key in self._subtractions if key != (self.early, False))]
            array = (self.raws if raw else self.phases)[phase]
            self._subtractions[phase, raw] = image_of(array - self.phases[0] if phase else array)
        return self._subtractions[phase, raw]

    def _update(self) -> None:
        # Beside the pre-contrast image, whose own subtraction is blank, the early one is of most use.
        phase = self.phase or self.early
        raw = self.as_scanned and phase in self.raws
        if self.subtraction.GetImageData() is not (image := self._subtracted(phase, raw)):
            set_volume(self.subtraction, image, self.grid)
        state = _("corrected") if phase in self.raws and not raw else _("as scanned")
        title = _("Subtraction, {phase}, {state}").format(phase=self.phase_name(phase), state=state)
        self._hanging.title(SUBTRACTION, title if phase else _("No post-contrast phase"))
        self._hanging.title(CROSS, _("Subtraction") if phase else "")
        self._hanging.title(POST, self.phase_name(self.phase).capitalize())


def _level(array: Array, percent: float) -> float:
    """A percentile of tissue, which is what is brighter than the mean."""
    sample = array[::4, ::4, ::4]
    return float(np.percentile(sample[sample >= min(sample.mean(), sample.max())], percent)) or 1.0
