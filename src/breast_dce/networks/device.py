"""Where tensors live, and in which precision networks run there."""

from __future__ import annotations

import os

import torch

from breast_dce.core.errors import InputError


def choose_device(name: str = "auto") -> torch.device:
    """The device that a user named: ``auto``, ``cpu``, ``cuda``, ``cuda:N`` or ``mps``.

    ``auto`` takes a CUDA GPU where there is one, and else the CPU. It never takes Apple's MPS, whose builds differ in
    which 3D operators they have.
    """
    present = ["cpu"]
    if torch.cuda.is_available():
        present += ["cuda", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if torch.backends.mps.is_available():
        present.append("mps")
    wanted = name.strip().lower()
    if wanted == "auto":
        return torch.device("cuda" if "cuda" in present else "cpu")
    if wanted not in present:
        raise InputError(f"This computer has no device '{name}'. Choose one of: auto, {', '.join(present)}.")
    return torch.device(wanted)


def network_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware computes in it, else float32: emulating it is several times slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        native = device.type == "cpu" and _cpu_has_bfloat16()
    return torch.bfloat16 if native else torch.float32


def _cpu_has_bfloat16() -> bool:
    # oneDNN runs the convolutions, and these variables can hold it below what the processor offers.
    cap = (os.environ.get("ONEDNN_MAX_CPU_ISA") or os.environ.get("DNNL_MAX_CPU_ISA") or "ALL").upper()
    if cap not in ("ALL", "DEFAULT") and not any(feature in cap for feature in ("BF16", "FP16", "AMX", "AVX10")):
        return False
    # torch has no public query. Builds without this one get float32, which is always safe.
    query = getattr(torch.cpu, "_is_avx512_bf16_supported", None)
    return torch.backends.mkldnn.is_available() and query is not None and bool(query())


def mixed_precision(device: torch.device) -> torch.autocast:
    """For a forward pass: bfloat16 where the device computes in it, which needs no scaling of the loss."""
    return torch.autocast(device.type, torch.bfloat16, enabled=network_dtype(device) == torch.bfloat16)
