import csv
import json
import os
import resource
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress

import distributed
import filelock
import numpy as np
import psutil
import pytest
from playwright.sync_api import sync_playwright

from breast_dce.cli.main import main
from breast_dce.core.errors import InputError
from breast_dce.core.grid import Volume
from breast_dce.io.nifti import read_volume, write_volume
from breast_dce.phantom import PhantomSpec, make_phantom
from breast_dce.workflows.batch.capacity import Machine, worker_environments
from breast_dce.workflows.batch.cluster import TlsFiles, check_address
from breast_dce.workflows.batch.run import time_left
from exams import write_phases

GOOD = {"007": {"side": "left"}, "=b #%é": {"side": "right", "motion_mm": 6.0}, "t1": {"posts": 0}}
HOSTILE = "=1+1<img src=x>"
GIB = 2**30


def table(root, name, *ids):
    with (root / name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("patient", "exam", "status"), *((HOSTILE, f"exams/{i}", "new") for i in ids)])
    return root / name


def rows(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def statuses(output):
    return [row["status"] for row in rows(output / "summary.csv")]


def figures(output, exam_id):
    return json.loads((output / exam_id / "result.json").read_text()) | {"timings_s": None}


def stages(output):
    return list(output.glob(".*.partial-*"))


def until(condition):
    deadline = time.monotonic() + 300
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return value


@contextmanager
def running(*arguments, **options):
    process = psutil.Popen([sys.executable, "-m", *map(str, arguments)], **options)
    try:
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            process.kill()
        process.wait()


def batch(*arguments):
    return main(["batch", *map(str, arguments)])


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    root = tmp_path_factory.mktemp("cohort")
    for name, spec in GOOD.items():
        phantom = make_phantom(PhantomSpec(**{"plane": "sagittal", "pixel_mm": 2.5, "posts": 2} | spec))
        write_phases(phantom.exam, root / "exams" / name)
    (root / "exams" / "broken.nii").write_bytes(b"not an image")
    cohort = table(root, "all.csv", "broken.nii", *GOOD, "gone")
    command = [sys.executable, "-m", "breast_dce", "batch", cohort, "-o", root / "out", "--workers", "2"]
    return root, subprocess.run(command, capture_output=True, text=True)


@pytest.fixture
def root(first_run, tmp_path):
    """Another place, with the files' times kept."""
    return shutil.copytree(first_run[0], tmp_path / "moved")


def test_bad_exams_cost_only_themselves_and_are_listed_with_their_reasons(first_run):
    root, run = first_run
    assert run.returncode == 1, run.stderr
    assert "3 analysed, 2 failed." in run.stdout
    assert run.stderr.index("gone") < run.stderr.index("2 at a time") < run.stderr.index("s left")
    summary = rows(root / "out" / "summary.csv")
    assert [row["id"] for row in summary] == ["broken.nii", "007", "'=b #%é", "t1", "gone"]
    assert statuses(root / "out") == ["failed", "done", "done", "done", "failed"]
    assert "broken.nii" in summary[0]["reason"]
    assert "no file or folder" in summary[4]["reason"]
    assert {(row["patient"], row["cohort_status"]) for row in summary} == {(f"'{HOSTILE}", "new")}
    assert {path.name for path in (root / "out").iterdir() if path.is_dir()} == set(GOOD)


def test_the_tables_hold_each_results_figures_and_leave_the_unknown_empty(first_run):
    output = first_run[0] / "out"
    _, left, _, plain, _ = rows(output / "summary.csv")
    result = figures(output, "007")
    assert int(left["lesion_count"]) == len(result["lesions"]) > 0
    assert float(left["top_score"]) == pytest.approx(result["lesions"][0]["score"], abs=1e-3)
    assert float(left["bpe_left_percent"]) == pytest.approx(result["bpe"]["left"]["percent"], abs=1e-3)
    assert left["bpe_right_percent"] == plain["lesion_count"] == plain["lesion_volume_ml"] == plain["motion_mm"] == ""
    listed = [(int(row["lesion"]), row["side"]) for row in rows(output / "lesions.csv") if row["id"] == "007"]
    assert listed == [(lesion["id"], "left") for lesion in result["lesions"]]


def test_the_lesion_table_names_each_curve_and_excel_can_read_the_tables(first_run):
    output = first_run[0] / "out"
    row, kinetics = rows(output / "lesions.csv")[0], figures(output, "007")["lesions"][0]["kinetics"]
    assert kinetics["worst"]["early_percent"] != kinetics["mean"]["early_percent"]
    for curve in ("worst", "mean"):
        assert row[f"{curve}_curve"] == kinetics[curve]["type"]
        for name in ("early_percent", "late_change_percent"):
            assert float(row[f"{curve}_{name}"]) == pytest.approx(kinetics[curve][name], abs=1e-3)
            assert name not in row
    assert [path.read_bytes()[:6] for path in output.glob("*.csv")] == ["id,".encode("utf-8-sig")] * 2


def test_the_overview_shows_thumbnails_links_reports_and_sorts_unknown_values_last(first_run):
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])
        page, complaints = browser.new_context(offline=True).new_page(), []
        page.on("console", lambda message: complaints.append(message.text))
        page.goto((first_run[0] / "out" / "overview.html").as_uri())
        assert page.locator("img").evaluate_all("all => Promise.all(all.map(image => image.decode()))") == [None] * 2
        assert page.locator("small").first.inner_text() == HOSTILE
        for expected in (["=b #%é", "007"], ["007", "=b #%é"]):
            page.get_by_role("button", name="Motion").click()
            assert page.locator("td:first-child > a").all_inner_texts() == [*expected, "t1"]
        page.get_by_role("link", name="=b #%é", exact=True).click()
        assert page.title() == "Breast MRI analysis"
        assert not complaints


def test_a_second_run_does_only_what_is_out_of_date_and_keeps_a_readers_edits(root, capsys):
    cohort, output = table(root, "good.csv", *GOOD), root / "out"
    before = {path: path.stat().st_mtime_ns for path in output.glob("*/*") if path.name != "batch.json"}
    assert batch(cohort, "-o", output) == 0
    assert "3 up to date." in capsys.readouterr().out
    assert before == {path: path.stat().st_mtime_ns for path in output.glob("*/*") if path.name != "batch.json"}

    mask = output / "007" / "lesions.nii.gz"
    lesions = read_volume(mask)
    write_volume(mask, Volume((lesions.array == 1) * np.uint8(7), lesions.grid))
    edit = mask.read_bytes(), mask.stat().st_mtime_ns
    (output / "t1" / "phase-0.nii").unlink()
    (root / "exams" / "=b #%é" / "phase2.nii").unlink()
    assert batch(cohort, "-o", output, "--workers", 1) == 0
    assert "2 analysed, 1 measured after edits." in capsys.readouterr().out
    assert [row["phase_count"] for row in rows(output / "summary.csv")] == ["3", "2", "1"]

    assert batch(table(root, "one.csv", "007"), "-o", output, "--register", "none") == 0
    assert "1 analysed." in capsys.readouterr().out
    assert (mask.read_bytes(), mask.stat().st_mtime_ns) == edit
    assert [row["lesion"] for row in rows(output / "lesions.csv")] == ["7"]
    assert [(row["edited"], row["motion_mm"]) for row in rows(output / "summary.csv")] == [("lesions", "")]

    # Whose exam a result is stays known when the summary lists other exams.
    assert batch(table(root, "other.csv", "t1"), "-o", output) == 0
    assert main(["import", "results", str(output), "-o", str(root / "read.csv")]) == 0
    assert [(row["id"], row["patient"]) for row in rows(root / "read.csv")] == [("007", f"'{HOSTILE}")]


def test_a_tables_masks_are_measured_unless_they_are_boxes_and_edits_under_an_old_id_are_named(root, capsys):
    output = root / "out"
    lesions = read_volume(output / "007" / "lesions.nii.gz")
    for path in (root / "mask.nii", output / "007" / "lesions.nii.gz"):
        write_volume(path, Volume((lesions.array == 1) * np.uint8(7), lesions.grid))
    lines = ["id,patient,exam,lesions,outline", "a,1,exams/007,mask.nii,", "b,1,exams/007,mask.nii,box"]
    (root / "masks.csv").write_text("\n".join([*lines, "c,1,exams/007,typo.nii,"]))
    assert batch(root / "masks.csv", "-o", output, "--workers", 1, "--register", "none") == 1
    assert [(row["id"], row["lesion"]) for row in rows(output / "lesions.csv")][:2] == [("a", "7"), ("b", "1")]
    assert [row["given_masks"] for row in rows(output / "summary.csv")] == ["lesions", "", ""]
    printed = capsys.readouterr().out
    assert "There is no mask" in printed and "1 exam(s) are boxes" in printed and "the id '007'" in printed


def test_a_killed_worker_costs_its_exam_and_a_killed_batch_leaves_whole_results_only(root):
    output = root / "new"
    command = ("breast_dce", "batch", table(root, "good.csv", *GOOD), "-o", output, "--workers", 1)

    def worker(process):
        (child,) = (child for child in process.children() if "spawn_main" in " ".join(child.cmdline()))
        return child

    def begun():
        return {stage for stage in stages(output) if (stage / "files").exists()}

    with running(*command) as process:
        until(begun)
        worker(process).kill()
        assert process.wait() == 1
    assert statuses(output) == ["failed", "done", "done"]
    assert "worker was killed" in rows(output / "summary.csv")[0]["reason"]

    abandoned = stages(output)
    with running(*command) as process:
        until(lambda: begun() - set(abandoned))
        orphan = worker(process)
        # Held still, so that it cannot finish the exam before the batch is dead.
        orphan.suspend()
        process.kill()
        process.wait()
        orphan.resume()
        until(lambda: not orphan.is_running() or orphan.status() == psutil.STATUS_ZOMBIE)
    assert not (output / "007").exists()

    with running(*command, stdout=subprocess.PIPE, text=True) as process:
        assert "1 analysed, 2 up to date." in process.communicate()[0]
    assert statuses(output) == ["done"] * 3
    assert not stages(output)


def test_a_disk_that_takes_no_more_leaves_the_earlier_result_as_it_was(root):
    def contents():
        return {path: path.read_bytes() for path in (root / "out" / "007").rglob("*") if path.is_file()}

    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    before = contents()
    command = ("breast_dce", "batch", table(root, "one.csv", "007"), "-o", root / "out", "--register", "none")
    with running(*command, preexec_fn=no_room, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        assert b"File too large" in process.communicate()[0]
    assert statuses(root / "out") == ["failed"]
    assert contents() == before


def certificate(stem):
    """Made as the manual says. Returns the options that name it."""
    cert, key = f"{stem}.pem", f"{stem}.key"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 30 -subj /CN=breast-dce"
    subprocess.run([*request.split(), "-out", cert, "-keyout", key], check=True, capture_output=True)
    return "--tls-ca-file", cert, "--tls-cert", cert, "--tls-key", key


def test_only_a_scheduler_on_this_computer_may_lack_tls():
    # The function only reads the address, and connects to nothing.
    assert check_address("tls://head.invalid:8786", TlsFiles()) is None
    for address in ("tcp://127.0.0.1:8786", "localhost:8786", "tcp://[::1]:8786"):
        assert "any user of this computer" in check_address(address, TlsFiles())
    for address in ("tcp://head.invalid:8786", "head.invalid:8786", "ws://localhost.invalid:8786"):
        with pytest.raises(InputError, match="does not use TLS"):
            check_address(address, TlsFiles())
    with pytest.raises(InputError, match="does not use them"):
        check_address("tcp://127.0.0.1:8786", TlsFiles(cert="mine.pem"))


def test_a_cluster_with_tls_that_loses_a_worker_gives_the_results_of_a_local_run(root, monkeypatch):
    output, address_file = root / "new", root / "scheduler.json"
    private = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    private += ("--scheduler-file", address_file, "--protocol", "tls")
    tls, stranger = certificate(root / "ours"), certificate(root / "theirs")
    private += tls
    security = distributed.Security(tls_ca_file=tls[1], tls_client_cert=tls[3], tls_client_key=tls[5])
    with ExitStack() as stack:
        scheduler = stack.enter_context(running("dask", "scheduler", "--port", 0, *private))
        plain = ("--nthreads", 1, "--no-nanny", "--local-directory", root)
        workers = [stack.enter_context(running("dask", "worker", *private, *plain)) for _ in range(2)]
        client = stack.enter_context(distributed.Client(scheduler_file=address_file, timeout=120, security=security))
        client.wait_for_workers(2, timeout=120)
        addresses = {pid: address for address, pid in client.run(os.getpid).items()}
        command = ("batch", root / "all.csv", "-o", output, "--scheduler", client.scheduler.address)
        with monkeypatch.context() as patch:
            patch.setattr("breast_dce.workflows.batch.cluster._CONNECT_S", 1)
            assert batch(*command[1:]) == batch(*command[1:], *tls[:2], *stranger[2:]) == 2
        command += tls
        process = stack.enter_context(running("breast_dce", *command))
        until(lambda: stages(output))
        assert psutil.CONN_LISTEN not in {connection.status for connection in process.net_connections()}
        until(lambda: [worker for worker in workers if client.processing()[addresses[worker.pid]]])[0].kill()
        assert process.wait() == 1
        assert len(client.nthreads()) == 1

        command = ("batch", root / "all.csv", "-o", root / "cut off", "--scheduler", client.scheduler.address, *tls)
        client.close()
        process = stack.enter_context(running("breast_dce", *command, stderr=subprocess.PIPE, text=True))
        until(lambda: stages(root / "cut off"))
        scheduler.kill()
        complaint = process.communicate()[1]
        assert "is gone" in complaint
        assert "Traceback" not in complaint
    assert statuses(output) == statuses(root / "out")
    assert not stages(output)
    for exam_id in GOOD:
        here, there = figures(root / "out", exam_id), figures(output, exam_id)
        for kind in ("bpe", "density"):
            percents = [{side: grade["percent"] for side, grade in (one[kind] or {}).items()} for one in (here, there)]
            assert percents[0] == pytest.approx(percents[1], rel=0.02)
        volumes = [sorted(lesion["volume_ml"] for lesion in one["lesions"] or ()) for one in (here, there)]
        assert volumes[0] == pytest.approx(volumes[1], rel=0.02)


@pytest.mark.parametrize(
    ("ids", "options", "cause"),
    [
        (["007"], ["--model", "nowhere"], "is not a model"),
        (["007"], ["--workers", "0"], "1 or more"),
        (["007"], ["--scheduler", ""], "No Dask scheduler"),
        (["gone", "lost"], [], "No exam of"),
        ([".."], [], "inside the exam"),
        (["t1", "T1"], [], "same folder"),
    ],
)
def test_what_no_exam_could_survive_is_refused_and_changes_nothing(root, ids, options, cause, capsys):
    before = (root / "out" / "summary.csv").read_bytes()
    assert batch(table(root, "some.csv", *ids), "-o", root / "out", *options) == 2
    assert cause in capsys.readouterr().err
    assert (root / "out" / "summary.csv").read_bytes() == before
    assert (root / "out" / "007" / "batch.json").exists()


def test_two_batches_cannot_share_a_folder(root, capsys):
    with filelock.FileLock(root / "out" / ".batch.lock"):
        assert batch(root / "all.csv", "-o", root / "out") == 2
    assert "Another batch" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("machine", "exams", "wanted", "threads", "gpus"),
    [
        (Machine(4, 64 * GIB, {}), 100, None, "1", [None] * 4),
        (Machine(8, 7 * GIB, {}), 100, None, "4", [None] * 2),
        (Machine(8, GIB, {}), 100, None, "8", [None]),
        (Machine(8, 64 * GIB, {}), 2, None, "4", [None] * 2),
        (Machine(2, GIB, {}), 100, 3, "1", [None] * 3),
        (Machine(16, 64 * GIB, {"2": 8 * GIB, "5": 8 * GIB}), 100, None, "4", ["2", "5", "2", "5"]),
    ],
)
def test_workers_are_sized_to_cores_memory_and_gpus(machine, exams, wanted, threads, gpus):
    environments = worker_environments(machine, exams, wanted)
    assert [environment.get("CUDA_VISIBLE_DEVICES") for environment in environments] == gpus
    assert {environment["OMP_NUM_THREADS"] for environment in environments} == {threads}


def test_the_time_left_is_told_in_fitting_units():
    assert [time_left(s) for s in (42, 600, 7190)] == ["about 42 s left", "about 10 min left", "about 2 h 0 min left"]
