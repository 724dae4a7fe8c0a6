"""Installing what the module needs, with the user's consent, and without touching what Slicer has."""

from __future__ import annotations

import importlib
import importlib.metadata
import tempfile
from pathlib import Path

import slicer
import slicer.packaging
from slicer.i18n import tr as _

from breast_dce.core.errors import InputError
from breast_dce.core.requirements import engine_requirements

_REQUIREMENTS = {extra: [one.text for one in some] for extra, some in engine_requirements().items()}
ENGINE = _REQUIREMENTS[""]
VIEWER = [requirement for requirement in ENGINE if requirement.startswith(("filelock", "nibabel"))]
"""All that Slicer's own Python needs where the engine runs in another."""
(ANTS,) = _REQUIREMENTS["ants"]
_ANTS_NEEDS = ["matplotlib", "pandas", "pyyaml", "requests", "scikit-learn", "statsmodels", "webcolors"]
"""Its own pins would downgrade numpy and scipy, so it is installed without them."""
_TORCH = ("torch", "torchvision")


def ensure(requirements: list[str]) -> None:
    """Ask before installing those that are missing. A refusal or a failure raises ``InputError``."""
    lacking = missing(requirements)
    if not lacking:
        return
    question = _(
        "BreastDCE needs {count} more Python package(s). Download and install them now?\n\n"
        "This can take several minutes. No package that Slicer already has will be replaced."
    ).format(count=len(lacking))
    if not slicer.util.confirmOkCancelDisplay(question, _("BreastDCE"), detailedText="\n".join(lacking)):
        raise InputError(_("Nothing was installed. Try again to install, or choose another Python under Advanced."))
    install(lacking)


def install(lacking: list[str]) -> None:
    """For a caller who has the user's consent."""
    try:
        _install(lacking)
    except InputError:
        raise
    except Exception as error:
        raise InputError(_("The installation failed: {error}").format(error=error)) from error
    importlib.invalidate_caches()
    if lacking := missing(lacking):
        raise InputError(_("These packages are still missing: {names}.").format(names=", ".join(lacking)))


def missing(requirements: list[str]) -> list[str]:
    return [requirement for requirement in requirements if not slicer.packaging.pip_check(requirement)]


def _install(lacking: list[str]) -> None:
    if any(requirement.startswith(_TORCH) for requirement in lacking):
        _install_torch()
    packages = [name for name in lacking if name != ANTS and not name.startswith(_TORCH)]
    packages += _ANTS_NEEDS if ANTS in lacking else []
    if not packages:
        return
    with tempfile.TemporaryDirectory() as scratch:
        constraints = Path(scratch, "constraints.txt")
        installed = {entry.name for entry in importlib.metadata.distributions() if entry.name}
        constraints.write_text("".join(f"{name}=={importlib.metadata.version(name)}\n" for name in installed), "utf-8")
        slicer.packaging.pip_install(
            packages,
            constraints=constraints,
            no_deps_requirements=[ANTS] if ANTS in lacking else None,
            requester="BreastDCE",
        )


def _install_torch() -> None:
    try:
        import PyTorchUtils
    except ModuleNotFoundError:
        raise InputError(
            _("Install the PyTorch extension with the Extensions Manager, restart Slicer and try again.")
        ) from None
    bound = next(text.removeprefix("torch") for text in ENGINE if text.startswith("torch>"))
    PyTorchUtils.PyTorchUtilsLogic().installTorch(askConfirmation=False, torchVersionRequirement=bound)
