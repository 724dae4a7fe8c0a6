"""A scripted reader, who works the window with the mouse and the keyboard."""

import time

from PySide6 import QtCore, QtGui, QtWidgets
from PySide6.QtTest import QTest

from slicer_host import pythonqt
from slicer_host.pythonqt import raw

Qt = QtCore.Qt


class Reader:
    """Widgets go by their names in the ``.ui`` files, and must be in sight and enabled to be used."""

    def __init__(self, host):
        self.host, self.logic, self.panel = host, host.widget.logic, host.widget.panel

    @property
    def case(self):
        return self.logic.case

    def find(self, name):
        (widget,) = self.host.window.findChildren(QtWidgets.QWidget, name)
        return widget

    def text(self, name):
        widget = self.find(name)
        return "" if widget.isHidden() else widget.property("text") or widget.property("plainText") or ""

    def rows(self, name):
        table = self.find(name)
        return [[table.item(r, c).text() for c in range(table.columnCount())] for r in range(table.rowCount())]

    def view(self, name):
        return self.host.layout.views[name]

    def go_to(self, step):
        """``step`` counts from 1, as on the tabs."""
        bar = self.find("steps").tabBar()
        QTest.mouseClick(bar, Qt.LeftButton, pos=bar.tabRect(step - 1).center())
        assert bar.currentIndex() == step - 1
        self.pause()

    def click(self, target, answer=None):
        """``answer`` is for the dialog that the click opens."""
        self.host.dialogs.answers += [] if answer is None else [answer]
        widget = self._usable(target)
        QTest.mouseClick(getattr(widget, "header", widget), Qt.LeftButton, pos=QtCore.QPoint(8, 10))
        self.pause()

    def click_cell(self, name, row, column, tick=False):
        table = self._usable(name)
        cell = table.visualItemRect(table.item(row, column))
        point = QtCore.QPoint(cell.left() + 10, cell.center().y()) if tick else cell.center()
        QTest.mouseClick(table.viewport(), Qt.LeftButton, pos=point)
        self.pause()

    def pick(self, target, text):
        combo = self._usable(target)
        index = combo.findText(text)
        assert index >= 0, f"{text!r} is not on offer"
        combo.showPopup()
        combo.view().setCurrentIndex(combo.model().index(index, 0))
        QTest.keyClick(combo.view(), Qt.Key_Return)
        self.pause()

    def slide(self, name, *values):
        slider = self._usable(name)
        slider.setSliderDown(True)
        for value in values:
            slider.setSliderPosition(value)
            self.pause()
        slider.setSliderDown(False)

    def type(self, target, text):
        widget = self._usable(target)
        widget.setFocus()
        widget.selectAll()
        QTest.keyClicks(widget, text)
        widget.clearFocus()
        self.pause()

    def press(self, keys):
        self.host.window.activateWindow()
        self.pause()
        QTest.keySequence(self.host.window, QtGui.QKeySequence(keys))
        self.pause()

    def hover(self, name, lps_mm):
        self._move(self.view(name), self.view(name).point_of(lps_mm), Qt.NoButton)
        self.pause()

    def drag(self, name, *path_lps_mm):
        """With one point, a click."""
        view = self.view(name)
        points = [view.point_of(point) for point in path_lps_mm]
        assert all(view.rect().contains(point) for point in points), "the point is out of sight"
        self._move(view, points[0], Qt.NoButton)
        QTest.mousePress(view, Qt.LeftButton, pos=points[0])
        for point in points[1:]:
            self._move(view, point, Qt.LeftButton)
        QTest.mouseRelease(view, Qt.LeftButton, pos=points[-1])
        self.until(lambda: not (self.case and self.case.tools.pending))

    def open_folder(self, folder):
        self.go_to(1)
        self.click("folderButton", answer=str(folder))
        self.wait()

    def join(self, campaign, name):
        self.go_to(5)
        self.type("readerEdit", name)
        self.click("openCampaignButton", answer=str(campaign))
        self.wait()

    def wait(self):
        """Until the engine has ended, and every edit is measured and saved."""

        def idle():
            case, logic = self.case, self.logic
            working = logic.job or logic.refreshes or logic.campaign.is_loading_ahead
            return not (working or (case and (case.busy and not case.save_problem)))

        self.until(idle)

    def until(self, condition, limit_s=240):
        deadline = time.monotonic() + limit_s
        self.pause()
        while not condition():
            assert time.monotonic() < deadline, "it did not happen in time"
            time.sleep(0.005)
            self.pause()
        self.pause()

    def pause(self):
        self.host.qt.processEvents()
        self.host.qt.sendPostedEvents(None, QtCore.QEvent.DeferredDelete)
        if pythonqt.slot_errors:
            raise pythonqt.slot_errors.pop()

    def screenshot(self, path):
        self.pause()
        self.host.window.grab().save(str(path))

    def _usable(self, target):
        self.pause()
        widget = self.find(target) if isinstance(target, str) else raw(target)
        assert widget.isVisible() and widget.isEnabled(), f"{widget.objectName()} cannot be used"
        return widget

    def _move(self, view, point, buttons):
        at = QtCore.QPointF(point)
        event = QtGui.QMouseEvent(QtCore.QEvent.MouseMove, at, at, Qt.NoButton, buttons, Qt.NoModifier)
        self.host.qt.sendEvent(view, event)
