"""Time every feature through every interface, beside the study's pipeline and the peers of our registration.

    python benchmarks/suite.py [EXAM...] [--made small tenth large ultrafast] [--parts command python ...]

Each measurement is a process of its own, so that peak memory is its own too. That is read on Linux and macOS. A peer
that is not installed is left out (see registration.py and study_pipeline.py). The exit status is 1 if a target is
missed. It takes about 20 minutes on two cores.
"""

import argparse
import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).parent
COMMAND = (sys.executable, "-m", "breast_dce")
HEADLESS = (sys.executable, "-m", "slicer_host.launcher", "--no-main-window", "--python-script")
HEADLESS += (HERE.parent / "BreastDCETraining" / "BreastDCETraining.py", "--")
MADE = ("small", "tenth", "large", "ultrafast")
PARTS = ("command", "python", "review", "headless", "cohort", "peers", "study")
STAGES = ("Reading the exam", "Finding the breasts", "Registering phase 1", "Running the detectors", "Measuring")


def run(*line):
    """Seconds from start to exit, peak GiB, and what it printed."""
    search = os.pathsep.join(filter(None, [str(HERE.parent / "Testing" / "host"), os.environ.get("PYTHONPATH")]))
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(line, stdout=out, stderr=errors, env=os.environ | {"PYTHONPATH": search})
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        out.seek(0), errors.seek(0)
        if process.returncode:
            sys.exit(f"{line} failed:\n{errors.read()}")
        return seconds, usage.ru_maxrss / 2 ** (30 if sys.platform == "darwin" else 20), out.read()


def script(name, *arguments):
    return json.loads(run(sys.executable, HERE / name, *arguments)[2])


def seconds_to_stop(exam, folder, stage):
    """From Ctrl-C, shortly after a stage began, to the end of the process."""
    with subprocess.Popen([*COMMAND, "analyze", exam, "-o", folder], stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if stage in line)
        time.sleep(0.05)
        start = time.perf_counter()
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert not list(folder.parent.glob(f"*{folder.name}*")), "something was left behind"
    return time.perf_counter() - start


def time_commands(exam, result, repeats):
    runs = []
    for _ in range(repeats):
        shutil.rmtree(result, ignore_errors=True)
        runs.append(run(*COMMAND, "analyze", exam, "-o", result))
    return {
        "analyze": statistics.median(seconds for seconds, _, _ in runs),
        "analyze GiB": max(gib for _, gib, _ in runs),
        "inspect": run(*COMMAND, "inspect", exam)[0],
        **dict(zip(("measure", "measure GiB"), run(*COMMAND, "measure", result), strict=False)),
    }


def time_exam(exam, scratch, parts, real):
    result, table = scratch / "result", scratch / "cohort.csv"
    figures = {"command": time_commands(exam, result, 3 if real else 1)}
    is_dicom = bool(json.loads((result / "analysis.json").read_bytes())["origin"])
    if "command" in parts:
        if is_dicom:
            figures["command"]["export"] = run(*COMMAND, "export", result, "-o", scratch / "export")[0]
        stops_s = [seconds_to_stop(exam, scratch / "stopped", stage) for stage in STAGES[: 5 if real else 1]]
        figures["command"]["slowest Ctrl-C"] = max(stops_s)
    for interface in {"python", "review"} & set(parts):
        figures[interface] = script("interfaces.py", interface, exam, scratch / interface)
        shutil.rmtree(scratch / interface)
    if "headless" in parts:
        table.write_text(f'patient,exam,id\np,"{exam.resolve()}",one\n', encoding="utf-8")
        figures["headless"] = {"batch of one": run(*HEADLESS, "batch", table, "-o", scratch / "batch")[0]}
    if real and "peers" in parts:
        figures |= {f"register, {name}": one for name, one in script("registration.py", result).items()}
    comparable = is_dicom and "study" in parts and "register, AffineFast" in figures
    if comparable and (steps := script("study_pipeline.py", exam)):
        steps["AffineFast"] = steps.pop("phases") * figures["register, AffineFast"]["seconds"]
        steps["sliding window"] = script("study_heatmap.py", exam, "20")["sliding_window"]["wall_s"]
        figures["study"] = steps | {"all": sum(steps.values())}
        figures["study"]["times ours"] = figures["study"]["all"] / figures["command"]["analyze"]
    return figures


def time_cohort(scratch):
    """A short training, its evaluation and a batch, on small phantoms."""
    figures = {"python": script("interfaces.py", "cohort", scratch / "python")}
    table = scratch / "python" / "cohort.csv"
    for name, start in (("command", COMMAND), ("headless", HEADLESS)):
        model, settings = scratch / f"{name}-model", ("--set", "start=starter-resnet", "--set", "epochs=3")
        figures[name] = {
            "train": run(*start, "train", "resnet-detector", table, "-o", model, *settings)[0],
            "evaluate": run(*start, "evaluate", model, table, "-o", scratch / f"{name}-scores", "--seen", "skip")[0],
            "batch": run(*start, "batch", table, "-o", scratch / f"{name}-batch")[0],
        }
    return figures


def targets(all_figures):
    yield "--help within 0.3 s", all_figures["start"]["command"]["--help"] <= 0.3
    for name, figures in all_figures.items():
        command = figures["command"]
        if "slowest Ctrl-C" in command:
            yield f"{name}: Ctrl-C within 1 s", command["slowest Ctrl-C"] <= 1
        if ants := figures.get("register, AffineFast"):
            share, ours = command["analyze"] / ants["seconds"], figures["register, ours"]
            yield f"{name}: the whole exam within one AffineFast ({share:.2f})", share <= 1
            yield f"{name}: at most 3 GiB", command["analyze GiB"] <= 3
            for peer in ("AffineFast", "elastix", "FireANTs"):
                if (theirs := figures.get(f"register, {peer}")) and theirs["residue"] <= ours["residue"]:
                    ratio = theirs["seconds"] / ours["seconds"]
                    yield f"{name}: twice as fast as {peer}, which reaches our residue ({ratio:.1f})", ratio >= 2
    if {"tenth", "large"} <= all_figures.keys():
        for key in ("analyze", "analyze GiB"):
            growth = all_figures["large"]["command"][key] / all_figures["tenth"]["command"][key]
            yield f"{key} grows at most tenfold with ten times the voxels ({growth:.1f})", growth <= 10


def show(name, figures):
    print(name)
    for interface, values in figures.items():
        print(f"  {interface:23}", ", ".join(f"{key} {value:.2f}" for key, value in values.items()), flush=True)
    return figures


def main(options):
    # A shell's background job ignores Ctrl-C, and would pass that on.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    help_s = statistics.median(run(*COMMAND, "--help")[0] for _ in range(5))
    figures = {"start": show("start", {"command": {"--help": help_s}})}
    for exam in (*options.exams, *options.made):
        with tempfile.TemporaryDirectory() as folder:
            real, scratch = isinstance(exam, Path), Path(folder)
            if not real:
                run(sys.executable, HERE / "made_exams.py", exam, scratch / exam)
                exam = scratch / exam
            figures[exam.name] = show(exam.name, time_exam(exam, scratch, options.parts, real))
    if "cohort" in options.parts:
        with tempfile.TemporaryDirectory() as folder:
            show("ten small phantoms", time_cohort(Path(folder)))
    outcomes = dict(targets(figures))
    for name, met in outcomes.items():
        print("met   " if met else "MISSED", name)
    return all(outcomes.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("exams", type=Path, nargs="*")
    parser.add_argument("--made", nargs="*", choices=MADE, default=MADE, help="phantoms, as in made_exams.py")
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS)
    sys.exit(0 if main(parser.parse_args()) else 1)
