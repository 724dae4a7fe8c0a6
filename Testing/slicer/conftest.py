"""One host for all tests, and one analysis of each exam, made by clicking. Each test works on a copy of it."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest

from breast_dce.phantom import PhantomSpec, make_phantom
from breast_dce.phantom.dicom import write_dicom
from real_data import unpacked


@pytest.fixture(scope="session")
def host(tmp_path_factory):
    from slicer_host.application import Host

    host = Host(tmp_path_factory.mktemp("host"))
    yield host
    host.widget.cleanup()


@pytest.fixture
def reader(host, tmp_path):
    """Afterwards, nothing may have been raised in a slot or an observer, or reported by Slicer's libraries."""
    from slicer_host.reader import Reader

    reader = Reader(host)
    reader.logic.settings = type(reader.logic.settings)(results=str(tmp_path / "results"))
    yield reader
    host.packaging.absent.clear()
    folder = reader.case and reader.case.session.folder
    reader.logic.campaign.close()
    reader.logic.close()
    reader.go_to(1)
    if folder:
        reader.logic.refreshes.stop(folder)
    host.scene.Clear(0)
    reader.pause()
    assert host.take_complaints() == ""
    assert not host.dialogs.answers


@pytest.fixture(scope="session")
def phantom(tmp_path_factory):
    phantom, folder = make_phantom(PhantomSpec(pixel_mm=1.6)), tmp_path_factory.mktemp("phantom")
    write_dicom(phantom.exam, folder)
    return SimpleNamespace(exam=phantom.exam, folder=folder)


def _analysed(host, exam, results):
    """The result folder, and what could be seen at each step of the progress bar."""
    from slicer_host.reader import Reader

    reader, seen = Reader(host), []
    reader.logic.settings = replace(reader.logic.settings, results=str(results))
    reader.open_folder(exam)
    reader.click("analyseButton")

    def ended():
        if preview := reader.logic.preview:
            bar = reader.find("progressBar")
            seen.append((bar.value(), bar.format(), bool(preview.images.raws), preview.overlays.name))
        return reader.logic.job is None

    reader.until(ended)
    assert reader.text("problemLabel") == ""
    folder = reader.case.session.folder
    reader.logic.close()
    return SimpleNamespace(exam=exam, folder=folder, seen=seen)


@pytest.fixture(scope="session")
def phantom_result(host, phantom, tmp_path_factory):
    return _analysed(host, phantom.folder, tmp_path_factory.mktemp("results"))


@pytest.fixture(scope="session")
def real_result(host, tmp_path_factory):
    return _analysed(host, unpacked("ispy1-1002"), tmp_path_factory.mktemp("results"))


def _opened(reader, result, tmp_path):
    reader.click("resultButton", answer=str(shutil.copytree(result.folder, tmp_path / "result")))
    reader.wait()
    return reader.case


@pytest.fixture
def case(phantom_result, reader, tmp_path):
    """The phantom's result, open."""
    return _opened(reader, phantom_result, tmp_path)


@pytest.fixture(params=["phantom_result", "real_result"])
def result(request):
    """Axial with both breasts, and sagittal with the right one."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def either_case(result, reader, tmp_path):
    return _opened(reader, result, tmp_path)
