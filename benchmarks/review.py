"""How fast the review module answers, in the test host: ``python benchmarks/review.py EXAM RESULT``.

RESULT is an analysis of EXAM. It is copied, and stays as it is. Each time runs from the reader's action until the
views have been drawn, in software.
"""

import os
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "Testing" / "host"))

from breast_dce.workflows.campaign.folder import create_campaign
from slicer_host.application import Host
from slicer_host.checks import POST, SUB
from slicer_host.reader import Reader

EXAMS_IN_A_ROW = 10


def timed(action, *arguments):
    """Seconds by the clock, and of processor time in all threads and in the engine, and in the window's thread."""

    def now():
        engine_s = os.times().children_user + os.times().children_system
        return time.perf_counter(), time.process_time() + engine_s, time.thread_time()

    start = now()
    action(*arguments)
    return [end - begin for begin, end in zip(start, now(), strict=True)]


def report(name, times_s, limit_s):
    clock_s, *processor_s = zip(*times_s, strict=True)
    figures_s = statistics.median(clock_s), max(clock_s), *map(statistics.median, processor_s), limit_s
    print(f"{name:34}", *(f"{1000 * seconds:7.0f}" for seconds in figures_s), f"{len(times_s):5}", flush=True)


def rest(reader, seconds):
    """The module prepares phases and overlays while the reader looks at the first images."""
    until = time.monotonic() + seconds
    reader.until(lambda: time.monotonic() > until)


def switch_overlay(reader, index):
    reader.find("overlayCombo").setCurrentIndex(index)
    reader.find("overlayCombo").activated.emit(index)
    reader.pause()


def time_edits(reader):
    case, grows, numbers = reader.case, [], []
    lesion = case.lesions[case.selected]
    point, layer = lesion.kinetics.worst_lps_mm, case.outlines.layers["lesions"]
    case.hanging.jump(point)

    def fresh():
        reader.until(lambda: case.measured and not case.outlines.layers["lesions"].touched)

    for _ in range(5):
        layer.node.GetSegmentation().RemoveSegment(layer.segment_ids[case.selected])
        reader.wait()
        reader.click("growButton")
        grows.append(timed(reader.drag, SUB, point))
        reader.wait()
        numbers.append(timed(lambda: (reader.slide("thresholdSlider", 60), fresh())))
        reader.wait()
    report("grow from a click", grows, 0.5)
    report("fresh numbers after an edit", numbers, 1)


def time_campaign(reader, result, home):
    """Hard links make a batch of the one result."""
    ids = [f"exam-{number}" for number in range(EXAMS_IN_A_ROW + 1)]
    for exam_id in ids:
        shutil.copytree(result, home / "batch" / exam_id, copy_function=os.link)
    (home / "batch" / "summary.csv").write_text("id,patient,status\n" + "".join(f"{i},{i},done\n" for i in ids))
    reader.join(create_campaign(home / "batch", home / "campaign").folder, "reader")
    moves, memory_mib = [], []
    for exam_id in ids[1:]:
        for _ in reader.case.lesions:
            reader.press("A")
        reader.wait()
        memory_mib.append(psutil.Process().memory_info().rss / 2**20)
        moves.append(timed(reader.press, "D"))
        assert reader.case.session.exam_id == exam_id
    report("move to the next exam", moves, 1)
    print("MiB in use with each exam of the campaign:", *(f"{size:.0f}" for size in memory_mib))
    reader.logic.campaign.close()


def main(exam, result, home):
    reader = Reader(Host(home))
    reader.logic.settings.results = str(home / "results")
    print(f"{'milliseconds':34} {'median':>7} {'worst':>7} {'CPU':>7} {'window':>7} {'target':>7} {'runs':>5}")
    report("first images", [timed(reader.open_folder, exam) for _ in range(3)], 5)

    folder, opens, memory_mib = shutil.copytree(result, home / "result"), [], []
    for _ in range(EXAMS_IN_A_ROW):
        opens.append(timed(reader.open_folder, folder))
        rest(reader, 3)
        memory_mib.append(psutil.Process().memory_info().rss / 2**20)
    report("open a saved result", opens, 3)

    phases = len(reader.case.images.phases)
    report("switch phase", [timed(reader.slide, "phaseSlider", turn % phases) for turn in range(2, 22)], 0.1)
    overlays = reader.find("overlayCombo").count()
    report("switch overlay", [timed(switch_overlay, reader, turn % overlays) for turn in range(2, 20)], 0.1)
    x, y, z = reader.case.lesions[reader.case.selected].center_lps_mm
    report("curve under the pointer", [timed(reader.hover, POST, (x, y + step, z)) for step in range(-10, 10)], 0.03)
    time_edits(reader)
    print("MiB in use with each exam in a row:", *(f"{size:.0f}" for size in memory_mib))
    reader.logic.close()
    reader.logic.refreshes.stop(folder)
    time_campaign(reader, folder, home)
    reader.host.widget.cleanup()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(sys.argv[2]), Path(scratch))
