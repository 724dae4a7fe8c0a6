"""Public exams from the Imaging Data Commons. Choosing them uses the client's own index, and no network."""

from __future__ import annotations

import difflib
import logging
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from breast_dce.core.errors import InputError
from breast_dce.core.events import OnProgress, Progress

_STAGE = ".partial-download"


@dataclass(frozen=True, eq=False)
class Order:
    """``series`` is the client's index, cut down to the chosen MR series."""

    client: Any
    series: Any

    def missing(self, output: Path) -> Order:
        absent = [not (output / _place(series)).is_dir() for series in self.series.itertuples()]
        return Order(self.client, self.series.loc[absent])

    @property
    def size_bytes(self) -> float:
        return float(self.series["series_size_MB"].sum()) * 1e6

    def describe(self) -> list[str]:
        patients, studies = (self.series[name].nunique() for name in ("PatientID", "StudyInstanceUID"))
        sources = self.series[["license_short_name", "source_DOI"]].drop_duplicates().to_numpy()
        return [
            f"{studies} exam(s) of {patients} patient(s): {len(self.series)} series, {self.size_bytes / 1e9:.2f} GB.",
            *(f"Licence: {licence}. Terms and citation: https://doi.org/{doi}" for licence, doi in sources),
        ]


def choose_exams(collection: str, patients: Sequence[str], first: int | None) -> Order:
    """The MR series of the named patients, or of the ``first`` few by id, or of all."""
    if first is not None and first < 1:
        raise InputError(f"--first is {first}. Give 1 or more, or leave it out.")
    if find_spec("idc_index") is None:
        raise InputError("Downloading needs the IDC client. Run 'pip install idc-index'.")
    from idc_index import IDCClient

    logging.getLogger("idc_index").setLevel(logging.WARNING)
    client = IDCClient.client()
    scans = client.index[client.index["Modality"] == "MR"]
    name = re.sub(r"[- ]", "_", collection.strip().lower())
    series = scans[scans["collection_id"] == name]
    if series.empty:
        known = sorted(scans["collection_id"].unique())
        near = [other for other in known if name in other] or difflib.get_close_matches(name, known, 5, 0)
        raise InputError(f"IDC has no collection '{collection}' with MR images. Nearest: {', '.join(near)}.")
    present = {patient.lower(): patient for patient in sorted(series["PatientID"].unique())}
    if unknown := [patient for patient in patients if patient.lower() not in present]:
        example = next(iter(present.values()))
        raise InputError(f"{name} has no MR images of {', '.join(unknown)}. Its patients have ids such as {example}.")
    chosen = [present[patient.lower()] for patient in patients or present][:first]
    return Order(client, series[series["PatientID"].isin(chosen)])


def download(order: Order, output: Path, on_progress: OnProgress) -> None:
    """A series appears in ``output/<patient>/<study>/<series>`` only when it is whole."""
    output.mkdir(parents=True, exist_ok=True)
    if (free := shutil.disk_usage(output).free) < order.size_bytes:
        raise InputError(f"{output} has only {free / 1e9:.2f} GB free. Choose fewer patients, or another disk.")
    studies, stage = order.series.groupby(["PatientID", "StudyInstanceUID"]), output.resolve() / _STAGE
    for index, ((patient, _), study) in enumerate(studies):
        on_progress(Progress("download", f"Exam {index + 1} of {len(studies)}: {patient}", index / len(studies)))
        shutil.rmtree(stage, ignore_errors=True)
        try:
            order.client.download_from_selection(
                str(stage),
                seriesInstanceUID=study["SeriesInstanceUID"].tolist(),
                dirTemplate="%SeriesInstanceUID",
                show_progress_bar=False,
            )
            for series in study.itertuples():
                # The client only logs a transfer that failed.
                if (count := len([*stage.glob(f"{series.SeriesInstanceUID}/*.dcm")])) != series.instanceCount:
                    raise ConnectionError(
                        f"{count} of the {series.instanceCount} files of a series of {patient} arrived. "
                        "Check the connection. The same command goes on from here."
                    )
                (output / _place(series)).parent.mkdir(parents=True, exist_ok=True)
                (stage / series.SeriesInstanceUID).rename(output / _place(series))
        finally:
            shutil.rmtree(stage, ignore_errors=True)


def _place(series: Any) -> Path:
    return Path(series.PatientID, series.StudyInstanceUID, series.SeriesInstanceUID)
