"""What is installed, whether it works, and how to mend it.

Packages are tried in a child process, since a broken one can end the process that imports it. Nothing is downloaded.
"""

from __future__ import annotations

import multiprocessing
import os
import platform
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from graphlib import TopologicalSorter
from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from breast_dce import __version__
from breast_dce.core.errors import InputError
from breast_dce.core.requirements import Requirement, engine_requirements, requirements_of

_YOLO = "ultralytics-opencv-headless"
_MODULES = {"pillow": "PIL.Image", "scikit-image": "skimage.filters", "scikit-learn": "sklearn.metrics"}
_MODULES |= {"scipy": "scipy.ndimage", "simpleitk": "SimpleITK", _YOLO: "ultralytics"}
"""What to import, where that is not the package's name, or where importing that would load none of its code."""
_EXTRAS = {"ants": "--register ants", "cluster": "batch --scheduler", "download": "download"}
_PIP = f'"{sys.executable}" -m pip install'


@dataclass(frozen=True)
class Check:
    """``untried`` is what cannot be tried until something else is mended."""

    name: str
    found: str
    status: Literal["ok", "missing", "wrong version", "broken", "untried"] = "ok"
    remedy: str | None = None


def examine(device: str = "auto", models: Sequence[str] = ()) -> dict[str, list[Check]]:
    """The checks of the ``system``, ``packages``, ``device``, ``models`` and ``extras``."""
    needed = engine_requirements()
    system = [
        Check("breast-dce", f"{__version__} in {Path(__file__).parents[1]}"),
        Check("python", f"{platform.python_version()} at {sys.executable}"),
        Check("computer", f"{platform.platform()}, {os.cpu_count()} cores"),
    ]
    with _Child() as child:
        packages = _packages(needed[""], child)
        failed = [check.name for check in packages if check.status not in ("ok", "wrong version")]
        devices = [_untried("device", ["torch"])] if "torch" in failed else child.checks("device", _device, device)
        on = device if devices[0].status == "ok" else "cpu"
        loaded = [_untried("models", failed)] if failed else child.checks("models", _models, models, on)
    extras = [_extra(requirement, use) for extra, use in _EXTRAS.items() for requirement in needed[extra]]
    return {"system": system, "packages": packages, "device": devices, "models": loaded, "extras": extras}


def is_healthy(checks: dict[str, list[Check]]) -> bool:
    return all(check.status == "ok" for group, some in checks.items() if group != "extras" for check in some)


class _Child(ExitStack):
    """One process for all trials, and a new one after each crash."""

    _pool: ProcessPoolExecutor | None = None

    def checks(self, name: str, trial: Callable[..., Iterator[Check]], *arguments: Any) -> list[Check]:
        if self._pool is None:
            self._pool = self.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _silence))
        try:
            return self._pool.submit(_tried, name, trial, *arguments).result()
        except BrokenProcessPool:
            self._pool = None
            return [Check(name, "it crashes Python", "broken")]


def _silence() -> None:
    """What a library prints must not get into the report."""
    for descriptor in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def _tried(name: str, trial: Callable[..., Iterator[Check]], *arguments: Any) -> list[Check]:
    checks: list[Check] = []
    try:
        checks.extend(trial(*arguments))
    except InputError as error:
        checks.append(Check(name, "cannot be used", "broken", str(error)))
    except (Exception, SystemExit) as error:
        checks.append(Check(name, " ".join(f"{type(error).__name__}: {error}".split()), "broken"))
    return checks


def _packages(requirements: list[Requirement], child: _Child) -> list[Check]:
    """A package is tried after those that it needs, so that only the cause of a fault is blamed."""
    by_name = {requirement.name: requirement for requirement in requirements}
    needs = {name: sorted(_needs(name) & by_name.keys()) for name in by_name}
    checks: dict[str, Check] = {}
    for name in TopologicalSorter(needs).static_order():
        if causes := [need for need in needs[name] if checks[need].status not in ("ok", "wrong version")]:
            checks[name] = _untried(name, causes)
            continue
        (check,) = child.checks(name, _package, by_name[name])
        # torchvision works only with the torch that it was built for.
        together = [by_name[one] for one in (("torch", "torchvision") if name.startswith("torch") else (name,))]
        options = "--force-reinstall " * (check.status == "broken")
        remedy = f"{_PIP} {options}" + " ".join(f'"{requirement.text}"' for requirement in together)
        checks[name] = Check(name, check.found, check.status, None if check.status == "ok" else remedy)
    return [checks[name] for name in by_name]


def _needs(name: str) -> set[str]:
    with suppress(metadata.PackageNotFoundError):
        return {requirement.name for requirement in requirements_of(name)[""]}
    return set()


def _untried(name: str, causes: list[str]) -> Check:
    return Check(name, f"needs {', '.join(causes)}", "untried")


def _package(requirement: Requirement) -> Iterator[Check]:
    module = _MODULES.get(requirement.name, requirement.name.replace("-", "_"))
    top = module.partition(".")[0]
    if find_spec(top) is None:
        yield Check(requirement.name, "not installed", "missing")
        return
    if requirement.name == _YOLO:
        # Imported directly, it would look for the network and write to the user's home.
        import_module("breast_dce.networks.yolo").build_yolo("yolov5n")
    import_module(module)
    version = str(getattr(sys.modules[top], "__version__", None) or metadata.version(requirement.name))
    yield Check(requirement.name, version, "ok" if requirement.admits(version) else "wrong version")


def _extra(requirement: Requirement, use: str) -> Check:
    with suppress(metadata.PackageNotFoundError):
        if requirement.admits(version := metadata.version(requirement.name)):
            return Check(requirement.name, f"{version}, for {use}")
    return Check(requirement.name, f"needed only for {use}", "missing", f'{_PIP} "{requirement.text}"')


def _device(name: str) -> Iterator[Check]:
    import torch

    from breast_dce.networks.device import choose_device, network_dtype

    device, remedy = choose_device(name), None
    dtype = network_dtype(device)
    # A build of torch can see a GPU and still have no code for it.
    torch.nn.Conv2d(1, 1, 3).to(device, dtype)(torch.ones(1, 1, 8, 8, device=device, dtype=dtype)).sum().item()
    found = f"{device}, {torch.get_num_threads()} thread(s)"
    if device.type == "cuda":
        gpu = torch.cuda.get_device_properties(device)
        found = f"{device}, {gpu.name}, {gpu.total_memory / 2**30:.0f} GiB, CUDA {torch.version.cuda}"
    elif shutil.which("nvidia-smi") and not torch.cuda.is_available():
        remedy = "NVIDIA's driver is here, but torch sees no GPU. Install a CUDA build of torch that suits the driver."
    yield Check("device", found, remedy=remedy)
    yield Check("precision", str(dtype).removeprefix("torch."))


def _models(names: Sequence[str], device: str) -> Iterator[Check]:
    """Those that an analysis would use, loaded as it loads them."""
    from breast_dce.networks.device import choose_device
    from breast_dce.workflows.models import load_models

    models = load_models(names, choose_device(device))
    for info in (models.segmenter.info, *models.search.models, *(assessor.info for assessor in models.assessors)):
        yield Check(info.name, f"{info.kind}, SHA-256 {info.sha256[:12]}")
