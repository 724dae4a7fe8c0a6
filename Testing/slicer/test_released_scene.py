import json
import tarfile
from pathlib import Path

import slicer

RELEASED = Path(__file__).parents[1] / "released" / "0.1.0"


def test_a_scene_opens_with_its_outlines_and_decisions(reader):
    with tarfile.open(RELEASED / "result.tar.xz") as archive:
        before = json.load(archive.extractfile("./result.json"))
    assert slicer.mrmlScene.ReadFromMRB(str(RELEASED / "scene.mrb"), True)
    reader.until(lambda: reader.case or reader.logic.problem)
    reader.wait()
    after = reader.case.findings.as_json()
    assert after["review"] == before["review"]
    assert [lesion["volume_ml"] for lesion in after["lesions"]] == [lesion["volume_ml"] for lesion in before["lesions"]]
