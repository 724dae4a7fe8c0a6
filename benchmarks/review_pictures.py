"""Make the pictures of the review module from the phantom: ``python benchmarks/review_pictures.py``."""

import shutil
import sys
import tempfile
from pathlib import Path

from PIL import Image

sys.path.insert(0, str(Path(__file__).parents[1] / "Testing" / "host"))

from slicer_host.application import CHECKOUT, Host
from slicer_host.checks import POST, WASHOUT, select
from slicer_host.reader import Reader


def picture(reader, name, page="reading"):
    path = Path(reader.logic.settings.results).with_name("screen.png")
    reader.wait()
    reader.screenshot(path)
    Image.open(path).convert("RGB").save(CHECKOUT / "docs" / "images" / f"{page}-{name}.webp", quality=80, method=6)


def campaign(reader, result, home):
    """The one result stands in for each exam of a batch."""
    ids = [f"phantom-{number}" for number in range(1, 7)]
    for exam_id in ids:
        shutil.copytree(result, home / "batch" / exam_id)
    (home / "batch" / "summary.csv").write_text("id,patient,status\n" + "".join(f"{i},{i},done\n" for i in ids))
    reader.logic.campaign.create(home / "batch", home / "campaign", "reader 1")
    for key in "AX":
        reader.wait()
        for _ in reader.case.lesions:
            reader.press(key)
        reader.press("D")
    reader.wait()
    reader.pick("skipCombo", "Poor image quality")
    reader.click("skipButton")
    reader.wait()
    reader.go_to(5)
    picture(reader, "worklist", "annotating")
    reader.logic.campaign.close()


def main(home):
    reader = Reader(Host(home))
    reader.host.window.resize(1400, 900)
    reader.logic.settings.results = str(home / "results")
    reader.click("phantomButton")
    picture(reader, "open")
    reader.click("analyseButton")
    reader.wait()
    select(reader, WASHOUT)
    reader.hover(POST, WASHOUT)
    picture(reader, "lesions")
    reader.go_to(2)
    reader.pick("overlayCombo", "None")
    reader.click_cell("motionTable", 2, 1)
    reader.press("M")
    picture(reader, "quality")
    reader.press("M")
    reader.slide("phaseSlider", 1)
    reader.go_to(3)
    reader.pick("overlayCombo", "Kinetic colours")
    reader.click("editButton")
    reader.drag(POST, *((x, -58, 17) for x in range(-92, -72, 2)))
    picture(reader, "correct")
    reader.press("Ctrl+Z")
    reader.click("assessFold")
    reader.pick("biradsCombo", "5")
    reader.click("assessFold")
    reader.go_to(4)
    reader.pick("overlayCombo", "BPE map")
    reader.click("slabFold")
    reader.pick("rightBpeCombo", "mild")
    reader.pick("rightBiradsCombo", "5")
    reader.wait()
    reader.find("folderEdit").setText("…/phantom")
    picture(reader, "report")
    reader.click("slabFold")
    result = reader.case.session.folder
    reader.logic.close()
    reader.wait()
    campaign(reader, result, home)
    reader.host.widget.cleanup()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
