"""``breast-dce doctor``. As ``python -m breast_dce.cli.doctor`` it needs no package at all, not even cyclopts."""

from __future__ import annotations

import argparse
import sys
from dataclasses import asdict
from json import dumps

from breast_dce.cli.terminal import say, table


def doctor(*, json: bool = False, model: list[str] | None = None, device: str = "auto") -> int:
    """Check the packages, the device and the models, and say how to mend what is missing.

    Parameters
    ----------
    json
        Print the checks as a JSON object.
    model
        A model folder to check. May be given several times.
    device
        auto, cpu, cuda, cuda:N or mps.
    """
    from breast_dce.workflows.doctor import examine, is_healthy

    checks = examine(device, model or ())
    healthy = is_healthy(checks)
    if json:
        groups = {group: list(map(asdict, some)) for group, some in checks.items()}
        say(dumps({"ok": healthy, **groups}, indent=2))
        return 0 if healthy else 1
    lines = ["Everything that is needed works." if healthy else "Something must be mended."]
    for group, some in checks.items():
        lines += ["", group.capitalize()]
        for check, line in zip(some, table([(check.name, check.status, check.found) for check in some]), strict=True):
            lines += [f"  {line}", *([f"    To mend it: {check.remedy}"] if check.remedy else [])]
    say("\n".join(lines))
    return 0 if healthy else 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--model", action="append")
    parser.add_argument("--device", default="auto")
    sys.exit(doctor(**vars(parser.parse_args())))
