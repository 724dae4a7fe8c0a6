"""An export from the panel carries the source's patient where the module can find the source."""

import pydicom
import pytest

from slicer_host.services import DicomDatabase


@pytest.mark.parametrize("source", ["opened", "in the database", "gone"])
def test_the_patient_is_copied_from_the_source(case, host, reader, phantom, tmp_path, monkeypatch, source):
    monkeypatch.setattr(host, "database", DicomDatabase())
    if source == "opened":
        reader.logic.close()
        reader.open_folder(phantom.folder)
    elif source == "in the database":
        host.database.add(phantom.folder)
    reader.go_to(4)
    reader.click("exportButton", answer=str(tmp_path))
    reader.wait()
    names = {str(pydicom.dcmread(path).PatientName) for path in (tmp_path / "result-export").glob("*.dcm")}
    assert names == {"" if source == "gone" else "Phantom^Breast"}
    assert ("lack the patient's name" in reader.text("noticeLabel")) == (source == "gone")
