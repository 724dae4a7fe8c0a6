"""The controls that every step shares: phase, overlay, and the subtraction as scanned."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from slicer.i18n import tr as _

from BreastDCELib.panels.base import choose, fill
from BreastDCELib.scene.overlays import overlay_titles

if TYPE_CHECKING:
    from BreastDCELib.panels.main import MainPanel


class ViewControls:
    def __init__(self, main: MainPanel) -> None:
        self._logic, self._ui = main.logic, main.ui
        ui = main.ui
        actions = (
            (ui.phaseSlider, "valueChanged(int)", lambda item: self._shown.images.browser.SetSelectedItemNumber(item)),
            (ui.scannedCheck, "clicked(bool)", lambda on: self._shown.images.show_as_scanned(on)),
            (ui.hideCheck, "clicked(bool)", lambda on: self._shown.hide_overlays(on)),
            (ui.overlayCombo, "activated(int)", lambda index: self._show_overlay(ui.overlayCombo.itemData(index))),
            (ui.overlayThresholdSlider, "valueChanged(int)", lambda n: self._shown.overlays.show(threshold=n / 100)),
            (ui.opacitySlider, "valueChanged(int)", lambda percent: self._shown.overlays.show(opacity=percent / 100)),
        )
        for widget, signal, action in actions:
            main.connect(widget, signal, action)

    def step_phase(self, step: int) -> None:
        if self._shown:
            self._shown.images.step_phase(step)

    def refresh(self) -> None:
        ui, shown = self._ui, self._shown
        ui.viewControls.visible = ui.viewControls.enabled = shown is not None
        if shown is None:
            return
        images, overlays = shown.images, shown.overlays
        ui.phaseSlider.maximum = len(images.phases) - 1
        ui.phaseSlider.value = images.browser.GetSelectedItemNumber()
        ui.phaseLabel.text = images.phase_name(images.phase)
        ui.scannedCheck.checked, ui.scannedCheck.enabled = images.as_scanned, bool(images.raws)
        ui.hideCheck.checked = overlays.hidden
        fill(ui.overlayCombo, {"": _("None")} | {name: overlay_titles()[name] for name in overlays.makers})
        choose(ui.overlayCombo, overlays.name)
        scored = overlays.shows_scores
        ui.overlayThresholdSlider.value, ui.overlayThresholdSlider.enabled = round(100 * overlays.threshold), scored
        ui.overlayThresholdLabel.text = f"{overlays.threshold:.2f}" if scored else ""
        ui.opacitySlider.value, ui.opacitySlider.enabled = round(100 * overlays.opacity), bool(overlays.name)

    @property
    def _shown(self) -> Any:
        return self._logic.case or self._logic.preview

    def _show_overlay(self, name: str) -> None:
        self._shown.overlays.show(name)
        self._shown.hide_overlays(False)
