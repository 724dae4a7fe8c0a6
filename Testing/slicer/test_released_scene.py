import json
import tarfile

import pytest
import slicer

from released import RELEASED


@pytest.mark.parametrize("version", ["0.1.0", "0.3.0"])
def test_a_scene_opens_with_its_outlines_and_decisions(reader, version):
    with tarfile.open(RELEASED / version / "result.tar.xz") as archive:
        before = json.load(archive.extractfile("./result.json"))
    assert slicer.mrmlScene.ReadFromMRB(str(RELEASED / version / "scene.mrb"), True)
    reader.until(lambda: reader.case or reader.logic.problem)
    reader.wait()
    after = reader.case.findings.as_json()
    assert after["review"] == before["review"]
    for key in ("volume_ml", "center_lps_mm"):
        assert [lesion[key] for lesion in after["lesions"]] == [lesion[key] for lesion in before["lesions"]]
    now, then = ([one["malignancy"]["probability"] for one in figures["lesions"]] for figures in (after, before))
    assert now == then
